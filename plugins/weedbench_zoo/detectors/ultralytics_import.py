"""Import ultralytics offline, and revert the process-wide side effects of the import."""

import logging
import os
import tempfile
import warnings
from contextlib import ExitStack
from functools import cache
from typing import Any
from unittest import mock

import numpy as np
import torch
from PIL import Image

# ultralytics reads these once, at import. YOLO_OFFLINE also disables its analytics and crash reports.
IMPORT_ENVIRONMENT = {"YOLO_OFFLINE": "1", "YOLO_AUTOINSTALL": "false", "YOLO_VERBOSE": "false"}
SILENCED_LOGGER_NAMES = ("coremltools", "sentry_sdk")  # ultralytics raises their levels


@cache
def import_ultralytics() -> Any:
    """Return the ultralytics package, imported with no network access, package installation or user settings file."""
    import cv2

    patched_functions = [(Image, "open"), (torch, "save"), (cv2, "imread"), (cv2, "imwrite"), (cv2, "imshow")]
    with (
        tempfile.TemporaryDirectory() as config_directory,
        mock.patch.dict(os.environ, IMPORT_ENVIRONMENT, YOLO_CONFIG_DIR=config_directory),
        np.printoptions(),
        torch._tensor_str.printoptions(),
        warnings.catch_warnings(),
        ExitStack() as cleanup,
    ):
        cleanup.callback(cv2.setNumThreads, cv2.getNumThreads())
        for module, name in patched_functions:
            cleanup.callback(setattr, module, name, getattr(module, name))
        for logger in map(logging.getLogger, SILENCED_LOGGER_NAMES):
            cleanup.callback(logger.setLevel, logger.level)

        import ultralytics.models.utils.loss  # RT-DETR would otherwise import it at its first training step
        import ultralytics.nn.tasks
    return ultralytics

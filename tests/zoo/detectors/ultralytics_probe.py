"""Run ultralytics models in a new process, and print their outputs and side effects as JSON."""

import json
import logging
import os
import sys
import warnings

import cv2
import numpy as np
import scipy.optimize  # noqa: F401 (SciPy adds its own warning filters at import)
import torch
import torch._dynamo  # imported before the first snapshot, like torchvision, since it sets environment variables
import torchvision  # noqa: F401
from PIL import Image

import weedbench

MODEL_NAMES = ("yolov8n", "yolov10n", "yolo26n", "rtdetr-resnet50")
NETWORK_EVENTS = ("socket.connect", "socket.getaddrinfo", "socket.gethostbyname")


def snapshot_settings():
    loggers = {name: logger for name, logger in logging.root.manager.loggerDict.items() if name != "ultralytics"}
    return {
        "environment": dict(os.environ),
        "numpy print options": np.get_printoptions(),
        "torch print options": dict(vars(torch._tensor_str.PRINT_OPTS)),
        "thread counts": (cv2.getNumThreads(), torch.get_num_threads()),
        "functions": (Image.open, torch.load, torch.save, cv2.imread, cv2.imwrite, cv2.imshow),
        "warning filters": list(warnings.filters),
        "logger levels": {name: logger.level for name, logger in loggers.items() if getattr(logger, "level", 0)},
        "root logger": (logging.root.level, list(logging.root.handlers)),
    }


def run_model(model_name):
    """Run inference and a backward pass, and return the keys of the detections."""
    network = weedbench.create("detector", "ultralytics", model=model_name)
    (detections,) = network(torch.rand(1, 3, 70, 90))
    target = {"boxes": torch.tensor([[9.0, 9, 99, 80]]), "labels": torch.tensor([2])}
    network.net.train()(torch.rand(2, 3, 128, 128), [target, target]).backward()
    return sorted(detections)


def main():
    blocked_events = []

    def block_network_access(event, arguments):
        if event in NETWORK_EVENTS or (event == "subprocess.Popen" and "pip" in str(arguments[1])):
            blocked_events.append(event)
            raise PermissionError(f"{event} is blocked in this test")

    sys.addaudithook(block_network_access)
    weedbench.create("deblurrer", "none")  # imports the harness, so that the snapshots compare only ultralytics
    settings_before = snapshot_settings()
    detection_keys = {model_name: run_model(model_name) for model_name in MODEL_NAMES}
    settings_after = snapshot_settings()

    from ultralytics.utils import ONLINE
    from ultralytics.utils.events import events

    report = {
        "detection_keys": detection_keys,
        "changed_settings": [name for name, value in settings_before.items() if settings_after[name] != value],
        "blocked_events": blocked_events,
        "telemetry_enabled": bool(ONLINE or events.enabled),
    }
    print(json.dumps(report))


if __name__ == "__main__":
    main()

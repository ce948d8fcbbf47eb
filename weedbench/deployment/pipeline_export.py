"""Export of a whole segmentation pipeline as one ONNX model, which needs only ONNX Runtime."""

import json
import logging
from pathlib import Path

from weedbench.deployment.schema import BundleManifest, BundleStep
from weedbench.tasks import load_task
from weedbench.utils.extras import require_onnx

logger = logging.getLogger(__name__)

PIPELINE_FILENAME = "pipeline.onnx"


def export_pipeline_model(manifest: BundleManifest, steps: list[BundleStep], directory: Path) -> str | None:
    """Compose the ONNX models of `steps` in `directory`. Return the file name; None if they have no such form."""
    *earlier_steps, last_step = steps
    if not _predicts_mask(last_step):
        return None
    if preprocessor := next((step for step in earlier_steps if not step.is_network), None):
        logger.warning(
            "no %s is written, because the preprocessor %s is Python code; `weedbench predict` runs the bundle",
            PIPELINE_FILENAME,
            preprocessor.label,
        )
        return None

    require_onnx("onnx")
    from weedbench.backends.onnx.pipeline_model import ExportedNetwork, write_pipeline_model

    networks = []
    for step in steps:
        filename = step.int8 or step.onnx  # like `predict`, an int8 run stays int8
        assert filename is not None
        assert step.framing is not None
        networks.append(ExportedNetwork(directory / filename, step.framing, step.input or {}))
    metadata = {
        "classes": manifest.classes,
        "bands": manifest.bands,
        "gsd_mm": manifest.gsd_mm,
        "bit_depth": manifest.bit_depth,
        "precision": "int8" if last_step.int8 else "float32",
        "run": manifest.run,
    }
    encoded_metadata = {name: json.dumps(value) for name, value in metadata.items()}
    *deblurrers, segmenter = networks
    write_pipeline_model(directory / PIPELINE_FILENAME, deblurrers, segmenter, len(manifest.bands), encoded_metadata)
    return PIPELINE_FILENAME


def _predicts_mask(step: BundleStep) -> bool:
    if not step.is_network:
        return False
    task = load_task(step.kind)
    return task.has_dense_output and task.spec.predicts_classes

"""A run's whole pipeline, loaded for inference on new images."""

import logging
import tempfile
from pathlib import Path
from typing import Any, Literal

import numpy as np

from weedbench.data.images import MAX_PIXELS
from weedbench.data.sample import Pixels
from weedbench.deployment.components import CodeUnavailableError, ComponentLoader
from weedbench.deployment.prediction import Prediction
from weedbench.deployment.resampling import PixelSize, Scaler, compute_resampled_size, resize_outputs
from weedbench.deployment.schema import BundleManifest, BundleStep
from weedbench.errors import WeedbenchError
from weedbench.hardware import Hardware, resolve_hardware
from weedbench.inference.predictor import Predictor, move_to_host
from weedbench.models.factory import create_constraint_placeholder
from weedbench.models.input_geometry import InputGeometry
from weedbench.plugins.config import ComponentConfig
from weedbench.profiling.memory import count_weight_bytes
from weedbench.tasks import load_task
from weedbench.tasks.base import Outputs, Task
from weedbench.training.resizing import resize_pixels
from weedbench.utils.band_names import format_band_names
from weedbench.utils.extras import require_onnx

logger = logging.getLogger(__name__)

MAX_LIGHT_WEIGHT_BYTES = 8 * 2**20


class Pipeline:
    """A run's deblurrer, preprocessor and model, as `weedbench.load` returns them. Call it on an image.

    Attributes:
        run: The run id.
        classes: The model's class names in output order; empty without a model.
        bands: The name of each channel of an input image.
        gsd_mm: The millimetres per pixel of the training images; None if they are unknown.
        hardware: The device, runtime and precision of inference.
        min_score: The minimum score of a returned detection.
    """

    def __init__(self, loader: ComponentLoader, hardware: Hardware, min_score: float) -> None:
        manifest = loader.bundle.manifest
        self.run = manifest.run
        self.classes = manifest.classes
        self.bands = manifest.bands
        self.gsd_mm = manifest.gsd_mm
        self.hardware = hardware
        self.min_score = min_score
        self._steps: list[tuple[Any, Task | None]] = []  # a preprocessor has no task
        for step in manifest.steps:
            if step.is_network:
                task = load_task(step.kind)
                self._steps.append((self._create_predictor(step, task, loader), task))
            else:
                self._steps.append((loader.resolve_config(step).build(), None))
        self.tasks = [task for _, task in self._steps if task]
        self.output_names = list_output_names(manifest)
        self.input_geometry = manifest.steps[-1].framing or InputGeometry()  # of the last network
        self.scaler = Scaler(self.gsd_mm, is_enabled=bool(self.classes) and not self.input_geometry.resize)

    def __call__(
        self, image: Pixels, *, gsd_mm: PixelSize | None = None, probabilities: bool | Literal["coarse"] = False
    ) -> Prediction:
        """Apply each step to the output of the previous one.

        Args:
            image: An upright image with the pipeline's `bands`, as a height × width × bands array of uint8.
            gsd_mm: Its millimetres per pixel, or a pixel's height and width. The image is then resampled to the
                pipeline's `gsd_mm`, and the outputs are converted back to the image's pixels.
            probabilities: Whether to also return a segmenter's class probabilities. With "coarse", they are
                `outputs["coarse_probabilities"]` instead, at the network's resolution, which is faster.

        Returns:
            The outputs of every network.

        Raises:
            WeedbenchError: `image` has another dtype or shape, or is too large; `gsd_mm` is too far from the
                pipeline's; `probabilities` is set without a segmenter; a network's output is invalid; or the restored
                image has a restoration artifact.
        """
        image = np.asarray(image)
        band_count = len(self.bands)
        if image.dtype != np.uint8 or image.shape[2:] != (band_count,) or not 0 < image.size <= band_count * MAX_PIXELS:
            raise WeedbenchError(
                f"expected the bands {format_band_names(self.bands)} as uint8 of shape (height, width, {band_count}), "
                f"up to {MAX_PIXELS // 10**6} megapixels, not {image.dtype} of shape {image.shape}"
            )
        if probabilities and "probabilities" not in self.output_names:
            raise WeedbenchError(f"probabilities need a segmenter, and {self.run} has none")
        size = compute_resampled_size(image.shape[:2], self.scaler.compute_scale(gsd_mm))
        with self.hardware.lock_device(False), self.hardware.limit_threads():
            if size == image.shape[:2]:
                task_outputs = self._apply_steps(image, probabilities)
            else:
                resampled_outputs = self._apply_steps(resize_pixels(image, *size), probabilities)
                task_outputs = [
                    (task, resize_outputs(outputs, size, image.shape[:2])) for task, outputs in resampled_outputs
                ]
        return Prediction(image, self.classes, task_outputs, self.bands)

    def _apply_steps(self, image: Pixels, probabilities: bool | str) -> list[tuple[Task, Outputs]]:
        task_outputs = []
        device_image: Any = image  # the same pixels, still on the device if a network produced them
        for step, task in self._steps:
            if task is None:
                image = device_image = step(image)
            elif probabilities and "probabilities" in task.output_names:
                is_coarse = probabilities == "coarse"
                prediction, planes = step.predict_probabilities(device_image, is_coarse=is_coarse)
                outputs = task.unpack_prediction(image, prediction, self.min_score)
                outputs["coarse_probabilities" if is_coarse else "probabilities"] = planes
                task_outputs.append((task, outputs))
            else:
                device_image = step.predict_on_device(device_image)
                prediction = move_to_host(device_image)
                task_outputs.append((task, task.unpack_prediction(image, prediction, self.min_score)))
                image = prediction
        return task_outputs

    def _create_predictor(self, step: BundleStep, task: Task, loader: ComponentLoader) -> Predictor:
        assert step.framing is not None
        onnx_path = _find_onnx_model(step, loader, self.hardware)
        if onnx_path and step.input is not None:  # the network's code is not needed
            config = ComponentConfig.from_name(step.kind, step.name, **step.settings)
            network = create_constraint_placeholder(step.input)
        else:
            config = loader.resolve_config(step)
            network = loader.load_network(step)
        with tempfile.TemporaryDirectory() as temporary_directory:
            if self.hardware.provider and not onnx_path:
                require_onnx()
                logger.info("exporting %s to ONNX; a bundle from `weedbench export` loads faster", step.label)
                onnx_path = Path(temporary_directory, "model.onnx")
                task.export_onnx(network, config, step.framing, onnx_path)
            return task.predictor(config, network, step.framing, self.hardware, len(self.classes), onnx_path)


def is_light_pipeline(pipeline: Pipeline) -> bool:
    """Return whether it is one small network on a CPU that several threads may call, as a plugin may not be."""
    (step, task), *other_steps = pipeline._steps
    if other_steps or task is None or pipeline.hardware.is_gpu or pipeline.hardware.provider:
        return False
    is_built_in = step.config.source is None
    return is_built_in and task.has_dense_output and count_weight_bytes(step.network) <= MAX_LIGHT_WEIGHT_BYTES


def list_output_names(manifest: BundleManifest) -> set[str]:
    """Return the attributes of a `Prediction` that a bundle's pipeline can fill."""
    return {name for step in manifest.steps if step.is_network for name in load_task(step.kind).output_names}


def has_spatial_outputs(manifest: BundleManifest) -> bool:
    """Return whether every network's output has a position in the image, so that a raster can be split."""
    tasks = [load_task(step.kind) for step in manifest.steps if step.is_network]
    return all({"restored", "mask", "boxes"}.intersection(task.output_names) for task in tasks)


def _find_onnx_model(step: BundleStep, loader: ComponentLoader, hardware: Hardware) -> Path | None:
    """Return the bundle's ONNX model for `hardware`; None if the runtime is torch or the bundle has none."""
    if hardware.precision == "int8" and step.is_network:
        if step.int8 is None:
            run = loader.bundle.manifest.run
            raise WeedbenchError(f"{run} is not an int8 run; `run --precision int8` calibrates and scores one")
        return loader.bundle.paths[step.int8]
    if hardware.provider and step.onnx:
        return loader.bundle.paths[step.onnx]
    return None


def find_changed_code(loader: ComponentLoader, hardware: Hardware) -> dict[str, str]:
    """Return by component kind the source digest of each step that would run other code than the run did."""
    manifest = loader.bundle.manifest
    digests = {}
    for step in manifest.steps:
        needs_code = _find_onnx_model(step, loader, hardware) is None or step.input is None
        digest = loader.get_source_digest(step) if needs_code else step.source
        recorded = manifest.get_recorded_component(step)
        if recorded is None or digest != recorded.source:
            digests[step.kind] = digest
    return digests


def select_hardware(loader: ComponentLoader, profile: str | Path, precision: str) -> Hardware:
    """Resolve the hardware. By default an int8 run stays int8, and a network without its code runs on ONNX Runtime."""
    steps = loader.bundle.manifest.steps
    if profile == "auto" and precision == "auto":
        if any(step.int8 for step in steps):
            precision = "int8"
        elif any(step.onnx is not None and not _has_code(step, loader) for step in steps):
            profile = "cpu-onnx"
    return resolve_hardware(profile, precision)


def _has_code(step: BundleStep, loader: ComponentLoader) -> bool:
    try:
        loader.find_code(step)
    except CodeUnavailableError:
        logger.info("the code of %s is not installed or has changed; running the bundle's ONNX model", step.label)
        return False
    return True

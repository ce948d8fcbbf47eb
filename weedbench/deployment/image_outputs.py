"""The output files of a plain image."""

from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

from PIL import Image

from weedbench.data.band_files import get_image_suffix, write_image
from weedbench.data.file_discovery import PREDICT_OUTPUT_SUFFIXES
from weedbench.data.mask_classes import create_class_chunk
from weedbench.data.tiff_bands import write_tiff_bands
from weedbench.deployment.prediction import JPEG_QUALITY, Prediction

MAX_JPEG_SIZE = 65_500  # pixels of width or height


def list_image_outputs(prediction: Prediction) -> Iterator[tuple[str, str, Callable[[Path], object]]]:
    """Yield the subdirectory and suffix of each file, with a function that writes it to a path."""
    for task, outputs in prediction.task_outputs:
        for subdirectory, content in task.get_output_files(outputs, prediction.classes).items():
            if isinstance(content, str):
                suffix = PREDICT_OUTPUT_SUFFIXES.get(subdirectory, "txt")
                yield subdirectory, suffix, partial(Path.write_bytes, data=content.encode())
            elif isinstance(content, Image.Image):
                chunk = create_class_chunk(prediction.classes) if subdirectory == "masks" else None
                yield subdirectory, "png", partial(content.save, format="PNG", compress_level=1, pnginfo=chunk)
            else:
                suffix = get_image_suffix(prediction.bands).removeprefix(".")
                yield subdirectory, suffix, partial(write_image, pixels=content, bands=prediction.bands)
    if prediction.probabilities is not None:
        pixels = prediction.probabilities.transpose(1, 2, 0)
        yield "probabilities", "tif", partial(write_tiff_bands, pixels=pixels, bands=prediction.classes)
    if any(task.spec.predicts_classes for task, _ in prediction.task_outputs):
        overlay = prediction.overlay()
        overlay.thumbnail((MAX_JPEG_SIZE, MAX_JPEG_SIZE))
        yield "overlays", "jpg", partial(overlay.save, format="JPEG", quality=JPEG_QUALITY)

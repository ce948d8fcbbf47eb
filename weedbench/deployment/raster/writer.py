"""The outputs of a raster while they are written, with the checkpoint from which a later call resumes."""

import time
from pathlib import Path
from typing import Any

import numpy as np
from PIL import ImageDraw

from weedbench.deployment.pipeline import Pipeline
from weedbench.deployment.prediction import JPEG_QUALITY, Prediction
from weedbench.deployment.raster.blending import Layers, WindowBlender
from weedbench.deployment.raster.boxes import BoxTable, WindowBoxes, write_boxes
from weedbench.deployment.raster.filling import BoolArray
from weedbench.deployment.raster.layer_file import LayerFile, MaskFile
from weedbench.deployment.raster.preview import Preview
from weedbench.deployment.raster.reader import Raster
from weedbench.deployment.raster.windows import AxisLayout, Window, get_region_shape, list_windows
from weedbench.deployment.resampling import resize_planes
from weedbench.errors import InvalidFileError
from weedbench.utils.files import write_atomically
from weedbench.utils.hashing import hash_values
from weedbench.visualization.drawing import get_class_colors

CHECKPOINT_INTERVAL_SECONDS = 3


class RasterWriter:
    """Receives the prediction of each window in order, from `completed_count` on. It is not thread-safe."""

    def __init__(
        self,
        raster: Raster,
        pipeline: Pipeline,
        layouts: tuple[AxisLayout, AxisLayout],
        has_probabilities: bool,
        directory: Path,
    ) -> None:
        self.windows = list_windows(layouts, raster.height, raster.width)
        self.completed_count = 0
        self._layouts = layouts
        self._raster = raster
        self._pipeline = pipeline
        self._data_pixel_count = 0
        self._class_pixel_counts = np.zeros(len(pipeline.classes), np.int64)
        self._blender = WindowBlender()
        self._boxes = WindowBoxes(directory) if "boxes" in pipeline.output_names else None
        files = {
            "restored": LayerFile(directory / "restored.tif", pipeline.bands),
            "mask": MaskFile(directory / "masks.tif", pipeline.classes),
        }
        self._files = {name: file for name, file in files.items() if name in pipeline.output_names}
        if has_probabilities:
            self._files["probabilities"] = LayerFile(directory / "probabilities.tif", pipeline.classes)
        self._checkpoint_path = directory / f"checkpoint-{hash_values(repr(layouts))[:16]}.npz"
        self._checkpoint_time = time.monotonic()
        is_resumed = self._checkpoint_path.exists()
        self._preview = Preview(directory / "preview", raster.height, raster.width, is_resumed)
        if is_resumed:
            self._load_checkpoint()
        else:
            for file in self._files.values():
                file.create_file(raster, (layouts[0].tile_size, layouts[1].tile_size))

    def write_window(self, window: Window, prediction: Prediction | None, has_data: BoolArray) -> None:
        """Write the block of `window`. `prediction` is None if the window was skipped for lack of data."""
        block = window.to_local(window.block)
        if prediction is None:
            self._blender.skip_window(window)
            layers = dict.fromkeys(self._files, np.zeros((1, *has_data[block].shape), np.uint8))
        else:
            layers = self._blender.blend_window(window, self._get_layers(window, prediction))
            image = layers["restored"].transpose(1, 2, 0) if "restored" in layers else prediction.image[block]
            mask = layers["mask"][0] if "mask" in layers else None
            self._preview.add_block(window.block, image, self._pipeline.bands, mask, has_data[block])
            if self._boxes:
                self._boxes.write_window(window, prediction, has_data)
        for name, file in self._files.items():
            file.write_block(window.block, layers[name], has_data[block])
        self._count_pixels(layers, has_data[block])
        self.completed_count += 1
        if time.monotonic() - self._checkpoint_time >= CHECKPOINT_INTERVAL_SECONDS:
            self.save_checkpoint()

    def flush_files(self) -> None:
        for file in self._files.values():
            file.flush_file()

    def save_checkpoint(self) -> None:
        self.flush_files()
        arrays: dict[str, Any] = {
            f"tail/{key}/{name}": planes for key, tail in self._blender.tails.items() for name, planes in tail.items()
        }
        counts = [self.completed_count, self._data_pixel_count, *self._class_pixel_counts]
        with write_atomically(self._checkpoint_path) as path, path.open("wb") as file:
            np.savez(file, counts=counts, **arrays)
        self._checkpoint_time = time.monotonic()

    def write_outputs(self, directory: Path) -> dict[str, Any]:
        """Write the complete output files to `directory`, and return the area and the model's columns."""
        if not self._data_pixel_count:
            raise InvalidFileError(self._raster.path, "has no pixels with data")
        self.save_checkpoint()
        for file in self._files.values():
            file.write_final_copy(directory / file.path.name)
        classes = self._pipeline.classes
        columns = {}
        table = np.zeros((0, 6))
        if "mask" in self._files:
            covers = self._class_pixel_counts / self._data_pixel_count
            columns = {f"cover_{name}": cover for name, cover in zip(classes, covers.tolist(), strict=True)}
        if self._boxes:
            table = self._boxes.merge_windows(self.windows)
            write_boxes(directory / "boxes.geojson", table, classes, self._raster.georeference)
            columns = self._pipeline.tasks[-1].summarize_outputs({"labels": table[:, 5]}, classes)
        if classes:
            self._write_overlay(directory / "overlays.jpg", table)
        return columns | {"area_ha": self._raster.georeference.compute_hectares(self._data_pixel_count)}

    def _get_layers(self, window: Window, prediction: Prediction) -> Layers:
        layers = {}
        if prediction.restored is not None:
            layers["restored"] = prediction.restored.transpose(2, 0, 1)
        if prediction.mask is not None:
            layers["mask"] = prediction.mask[None]
        if prediction.probabilities is not None:
            layers["probabilities"] = prediction.probabilities
        elif (coarse := prediction.outputs.get("coarse_probabilities")) is not None:  # only blending needs them
            size = get_region_shape(window.region)
            layers["probabilities"] = np.zeros((len(coarse), *size), np.uint8)
            zones = [(rows, slice(None)) for rows in window.rows.list_blend_zones(self._layouts[0].blend_size)]
            zones += [(slice(None), axis) for axis in window.columns.list_blend_zones(self._layouts[1].blend_size)]
            for zone in zones:
                layers["probabilities"][:, *zone] = resize_planes(coarse, size, zone)
        return layers

    def _count_pixels(self, layers: Layers, has_data: BoolArray) -> None:
        self._data_pixel_count += int(np.count_nonzero(has_data))
        if "mask" in layers:
            mask = layers["mask"][0] if has_data.all() else layers["mask"][0][has_data]
            for index in range(len(self._class_pixel_counts)):
                self._class_pixel_counts[index] += np.count_nonzero(mask == index)

    def _load_checkpoint(self) -> None:
        with np.load(self._checkpoint_path) as arrays:
            self.completed_count, self._data_pixel_count = arrays["counts"][:2].tolist()
            self._class_pixel_counts = arrays["counts"][2:]
            for array_name in set(arrays) - {"counts"}:
                _, key, name = array_name.split("/")
                self._blender.tails.setdefault(key, {})[name] = arrays[array_name]

    def _write_overlay(self, path: Path, boxes: BoxTable) -> None:
        """Draw the mask, or the boxes without their labels, which would hide them at this size."""
        overlay = self._preview.get_image()
        classes = self._pipeline.classes
        if "mask" in self._files:
            self._pipeline.tasks[-1].draw_overlay(overlay, {"mask": self._preview.get_mask()}, classes)
        colors = [tuple(color) for color in get_class_colors(classes).tolist()]
        draw = ImageDraw.Draw(overlay)
        for row in boxes:
            draw.rectangle((row[:4] / self._preview.step).tolist(), outline=colors[int(row[5])])
        overlay.save(path, "JPEG", quality=JPEG_QUALITY)

"""The detections in a raster: stored for each window, then merged across windows."""

from itertools import product
from pathlib import Path

import numpy as np
import torch
from numpy.typing import NDArray

from weedbench.deployment.prediction import Prediction
from weedbench.deployment.raster.filling import BoolArray
from weedbench.deployment.raster.georeference import Georeference
from weedbench.deployment.raster.vector_files import read_geojson_properties, write_geojson
from weedbench.deployment.raster.windows import Window
from weedbench.models.box_ops import Detections, merge_tile_detections

BoxTable = NDArray[np.float64]
"""N×6: x1, y1, x2 and y2 in raster pixels, the score, and the class index."""

COORDINATE_NAMES = ("x1", "y1", "x2", "y2")


class WindowBoxes:
    """The boxes of each window, in one file each."""

    def __init__(self, directory: Path) -> None:
        self.directory = directory

    def write_window(self, window: Window, prediction: Prediction, has_data: BoolArray) -> None:
        """Store the boxes whose center has data."""
        assert prediction.boxes is not None
        table = np.column_stack([prediction.outputs[name] for name in ("boxes", "scores", "labels")])
        x, y = np.minimum(_compute_centers(table).astype(int), np.subtract(has_data.shape[::-1], 1)).T
        table[:, :4] += [window.columns.start, window.rows.start] * 2
        np.save(self._get_path(window), table[has_data[y, x]])

    def merge_windows(self, windows: list[Window]) -> BoxTable:
        """Return one box for each object. Each window is merged with its neighbours only, so the time is linear."""
        grid = {(window.rows.index, window.columns.index): window for window in windows}
        tables = []
        for (row, column), window in grid.items():
            indices = product(range(row - 1, row + 2), range(column - 1, column + 2))
            tables.append(self._merge_neighbours(window, [grid[index] for index in indices if index in grid]))
        return np.concatenate(tables)

    def _merge_neighbours(self, window: Window, neighbours: list[Window]) -> BoxTable:
        """Return the merged boxes whose center is in the window's block. `neighbours` includes `window`."""
        origin = np.array([window.columns.start, window.rows.start] * 2)  # float32 needs small coordinates
        bounds = np.array([[w.columns.start, w.rows.start, w.columns.stop, w.rows.stop] for w in neighbours]) - origin
        size = [window.columns.stop, window.rows.stop] - origin[:2]
        detections: list[Detections] = []
        for neighbour in neighbours:
            path = self._get_path(neighbour)
            table = np.load(path) if path.exists() else np.zeros((0, 6))
            table[:, :4] -= origin
            values = torch.from_numpy(table[((table[:, :2] < size) & (table[:, 2:4] > 0)).all(1)]).float()
            detections.append({"boxes": values[:, :4], "scores": values[:, 4], "labels": values[:, 5].long()})
        merged = merge_tile_detections(detections, torch.from_numpy(bounds).float())
        boxes = (merged["boxes"].numpy() + origin).round(2)
        table = np.column_stack([boxes, merged["scores"].double().numpy().round(6), merged["labels"].numpy()])
        rows, columns = window.block
        centers = _compute_centers(table)
        return table[((centers >= [columns.start, rows.start]) & (centers < [columns.stop, rows.stop])).all(1)]

    def _get_path(self, window: Window) -> Path:
        return self.directory / f"boxes-{window.rows.index}-{window.columns.index}.npy"


def write_boxes(path: Path, table: BoxTable, classes: list[str], georeference: Georeference) -> None:
    """Write GeoJSON polygons, with the class, the score and the pixel coordinates as properties."""
    properties = {"class": np.array(classes, object)[table[:, 5].astype(int)], "score": table[:, 4]}
    write_geojson(path, georeference, table[:, :4], properties | dict(zip(COORDINATE_NAMES, table.T, strict=False)))


def read_boxes(path: Path, classes: list[str]) -> NDArray[np.float64]:
    """Return the N×4 pixel boxes of `classes` in a file from `write_boxes`."""
    features = (feature for feature in read_geojson_properties(path) if feature["class"] in classes)
    return np.fromiter(([feature[name] for name in COORDINATE_NAMES] for feature in features), (float, 4))


def _compute_centers(table: BoxTable) -> NDArray[np.float64]:
    return (table[:, :2] + table[:, 2:4]) / 2

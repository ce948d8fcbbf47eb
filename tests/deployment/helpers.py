"""Input images and trained runs for the deployment tests."""

import json
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np
import pytest
from PIL import ExifTags, Image

import weedbench
from tests.support import SMALL_DEMO, files, patch_profiler

SOIL = (200, 90, 60)
CROP = (40, 200, 60)
WEED = (90, 40, 200)
CANBERRA_GPS = {1: "S", 2: (35.0, 18.0, 27.0), 3: "E", 4: (149.0, 7.0, 27.9), 5: b"\0", 6: 577.5}


@dataclass(frozen=True)
class TrainedRun:
    id: str
    records: Path
    cache: Path

    @property
    def cli_options(self):
        return "--records", self.records, "--cache", self.cache

    def load(self, **options):
        return weedbench.load(self.id, records=self.records, cache=self.cache, **options)

    def predict(self, images, **options):
        return weedbench.predict(self.id, images, records=self.records, cache=self.cache, **options)

    def export(self, **options):
        return weedbench.export(self.id, records=self.records, cache=self.cache, **options)


def write_field_image(path, gps=None, orientation=1):
    """Write a 40x30 image with 50 pixels of crop and 16 of weed."""
    exif = Image.Exif()
    exif[ExifTags.Base.Orientation] = orientation
    exif[ExifTags.IFD.GPSInfo] = gps or {}
    pixels = np.array([SOIL, CROP, WEED], np.uint8)[files.create_class_mask()]
    return files.write_image(path, pixels, exif=exif.tobytes())


def train_run(directory, **options):
    """Train a run on the small demo dataset, with its records and cache in `directory`."""
    records = directory / "out"
    cache = directory / "cache"
    defaults = {"data": SMALL_DEMO, "steps": 8, "hardware": "cpu", "precision": "float32"}
    with pytest.MonkeyPatch.context() as patch:
        patch_profiler(patch)
        (run_id,) = weedbench.run(**defaults | options, out=records, cache=cache).run
    return TrainedRun(run_id, records, cache)


def export_edited_bundle(run, directory, **fields):
    """Export `run` without ONNX models, replace `fields` of its bundle.json, and return the bundle as a run."""
    path = run.export(out=directory, onnx=False) / "bundle.json"
    path.write_text(json.dumps(json.loads(path.read_bytes()) | fields))
    return replace(run, id=str(directory))

"""A benchmark of two small synthetic datasets, and the results of a few entries in it."""

import json
import shutil

from tests.support import get_tiny_plugin
from weedbench.data.loading import load_dataset, resolve_dataset
from weedbench.utils.hashing import hash_values

SHARP_DATASET = "demo:height=48,images=9,width=64"
CAPTURED_DATASET = "demo:height=48,images=9,seed=1,width=64"
DEBLURRER = get_tiny_plugin("Deblurrer")
SEGMENTER = get_tiny_plugin("Segmenter")
HEADER = """version = 1
budget = "standard:steps=2"
train_blur = { label = "trajectory", revision = 1 }
cost_dataset = "demo:height=48,images=9,width=64"
cost_image_size = [64, 48]
evaluation_revisions = {}
"""
SHARP_CONDITIONS = """conditions = [
    { name = "sharp" },
    { name = "trajectory", blur = { label = "trajectory", revision = 1 } },
    { name = "linear", blur = { label = "linear:length=4,noise=3", revision = 1 } },
]"""
CAPTURED_CONDITIONS = 'as_captured = true\nconditions = [{ name = "as captured" }]'


def write_definition(path, reference_segmenter="tiny.Segmenter"):
    tables = [
        _format_dataset(SHARP_DATASET, "sharp", reference_segmenter) + SHARP_CONDITIONS,
        _format_dataset(CAPTURED_DATASET, "captured", reference_segmenter) + CAPTURED_CONDITIONS,
    ]
    path.write_text("\n".join([HEADER, *tables]))
    return path


def copy_results(source, target):
    """Copy a results directory as a pull request does: without weights and figures."""
    return shutil.copytree(source, target, ignore=shutil.ignore_patterns("weights", "pictures"))


def _format_dataset(name, short_name, reference_segmenter):
    dataset = load_dataset(resolve_dataset(name))
    scan = dataset.scan()
    splits = dataset.get_splits()
    split_ids = {split: [sample.id for sample in samples] for split, samples in splits.items()}
    values = {
        "name": name,
        "classes": dataset.classes,
        "split": hash_values(split_ids)[:12],
        "test_groups": hash_values([[sample_id] for sample_id in split_ids["test"]])[:12],
        "test_pixel_counts": hash_values({key: scan.metadata[key].pixel_counts for key in split_ids["test"]})[:12],
        **{f"data.{split}": scan.hash_samples(splits[split], "image", "labels", "twin") for split in splits},
        "reference.segmenter": reference_segmenter,
        "reference.file": f"reference-{short_name}/model.safetensors",
        "reference.sha256": "",
    }
    return "[[datasets]]\n" + "".join(f"{key} = {json.dumps(value)}\n" for key, value in values.items())

"""Entries for the stages and the ids, from short runs in float32 on the CPU."""

import json
import os
import re
from functools import cache, partial
from itertools import product
from pathlib import Path
from unittest import mock

import numpy as np
import pytest
from PIL import Image

import weedbench
from tests.golden import tiny_plugins
from tests.golden.networks import write_vgg_weights
from tests.golden.revisions import select_component_revision, select_stage_revisions
from tests.golden.store import Entry
from tests.golden.values import Approximate
from weedbench.data.splits import SPLIT_REVISION
from weedbench.metrics.artifacts import find_restoration_artifact

PLUGINS = Path(tiny_plugins.__file__)
DATASET = f"{PLUGINS}:build_dataset"
DEFAULTS = {"data": DATASET, "blur": f"{PLUGINS}:build_blur", "steps": 6, "hardware": "cpu", "precision": "float32"}
SEGMENTATION = {"seg": f"{PLUGINS}:Segmenter", "scheme": "augmented-blurred", "data": f"{DATASET}:repeats=5"}
PIPELINES = {
    # At this width the segmenter's input is downscaled, and both networks need several tiles.
    "restoration": {
        "deblur": f"{PLUGINS}:Deblurrer",
        "seg": f"{PLUGINS}:Segmenter",
        "scheme": "sharp-restored",
        "data": f"{DATASET}:width=2100,height=72",
    },
    "segmentation": SEGMENTATION,
    "detection": {"det": f"{PLUGINS}:Detector", "scheme": "sharp-blurred", "data": f"{DATASET}:width=320,height=208"},
    "classification": {"cls": f"{PLUGINS}:Classifier", "scheme": "mixed-mixed", "data": f"{DATASET}:repeats=5"},
    "onnx": {**SEGMENTATION, "hardware": "cpu-onnx"},
    "int8": {**SEGMENTATION, "hardware": "cpu-int8", "precision": "int8"},
}
LOSS_TOLERANCE = 2e-5  # relative
SCORE_TOLERANCE = 1e-3  # a few pixels near a decision boundary may differ
INT8_TOLERANCE = 0.02  # integer kernels differ between instruction sets


def run_benchmark(directory, name, **options):
    """Run one pipeline, and return its row and its record."""
    output_directory = directory / name
    (row,) = weedbench.run(**DEFAULTS | options, out=output_directory, cache=directory / "cache").to_dict("records")
    (path,) = output_directory.glob(f"records/*/{row['run']}.json")
    return row, json.loads(path.read_text("utf-8"))


@cache
def compute_record(name, directory):
    return run_benchmark(directory, name, **PIPELINES[name])[1]


def describe_training(name, directory):
    values = {}
    for part, network in compute_record(name, directory)["networks"].items():
        training = network["training"]
        losses = [point["loss"] for point in training["curve"]]
        values[part] = {
            **{key: training[key] for key in ("steps", "best_step", "batch", "crop", "lr", "macs", "score")},
            "framing": network["framing"],
            "validation_steps": [point["step"] for point in training["curve"]],
            "losses": Approximate(losses, LOSS_TOLERANCE * abs(losses[0])),
            "validation_scores": Approximate([point["score"] for point in training["curve"]], SCORE_TOLERANCE),
        }
    return values


def describe_scores(name, directory):
    record = compute_record(name, directory)
    tolerance = INT8_TOLERANCE if name == "int8" else SCORE_TOLERANCE
    # The confusion matrix is a string of exact counts; the per-class scores derive from it.
    excluded = ("psnr", "ssim", "lpips", "confusion")
    scores = {key: value for key, value in record["scores"].items() if key not in excluded}
    values = {
        key: Approximate(value, tolerance) if isinstance(value, float) else value for key, value in scores.items()
    }
    values["interval"] = Approximate(record["interval"], tolerance) if record["interval"] else None
    if name == "int8":
        values["calibration"] = record["networks"]["model"]["graph"]["calibration"]
    return values


def describe_quality(name, directory):
    scores = compute_record(name, directory)["scores"]
    return {"psnr": Approximate(scores["psnr"], 1e-3), "ssim": Approximate(scores["ssim"], 2e-5)}


def describe_cost(name, directory):
    cost = compute_record(name, directory)["cost"]
    keys = ("params", "macs", "tiles", "tile")
    return {"size": cost["size"], **{stage["stage"]: {key: stage[key] for key in keys} for stage in cost["stages"]}}


def count_steps(flag, directory, *, width, budgets):
    values = {}
    for budget in budgets:
        options = {flag: f"{PLUGINS}:BudgetProbe:width={width}", "budget": budget, "steps": None}
        if flag != "deblur":
            options["scheme"] = "sharp-sharp"
        with pytest.raises(weedbench.RowsFailed, match="step_count=") as failure:
            run_benchmark(directory, "budgets", **options)
        values[budget] = int(re.search(r"step_count=(\d+)", str(failure.value))[1])
    return values


def write_dataset(directory):
    """Write the tiny dataset as image and mask files, and return the TOML file that describes them."""
    root = directory / "rectangles"
    for name in ("images", "masks"):
        (root / name).mkdir(parents=True, exist_ok=True)
    for sample in tiny_plugins.build_dataset(repeats=2).samples():
        Image.fromarray(sample.image).save(root / "images" / f"{sample.id}.png")
        Image.fromarray(sample.mask).save(root / "masks" / f"{sample.id}.png")
    path = directory / "rectangles.toml"
    path.write_text('root = "rectangles"\n[classes]\n0 = "soil"\n1 = "crop"\n2 = "weed"\n255 = "ignore"\n', "utf-8")
    return path


def compute_lpips(directory):
    """Score with a seeded VGG-16."""
    predictions = directory / "restored"
    predictions.mkdir(exist_ok=True)
    for sample in tiny_plugins.build_dataset().samples():
        if sample.split == "test":
            Image.fromarray(np.roll(sample.image, 1, axis=0)).save(predictions / f"{sample.id}.png")
    with mock.patch.dict(os.environ, WEEDBENCH_VGG16=str(write_vgg_weights(directory))):
        row = weedbench.score(data=DATASET, predictions=predictions, task="restored", lpips=True).iloc[0]
    return {"lpips": Approximate(row["lpips"], 1e-4 * row["lpips"])}


def describe_ids(directory):
    """Describe the portable ids of a run of built-ins. The run and pipeline ids depend on the hardware."""
    row, record = run_benchmark(
        directory,
        "ids",
        data=write_dataset(directory),
        blur="trajectory",
        deblur="unsharp",
        preprocess="clahe",
        seg="unet:width=4,batch=2",
        scheme="sharp-restored",
        steps=1,
    )
    spec = {key: value for key, value in record["spec"].items() if key != "hardware"}
    # A new key in the spec changes the ids, so the keys are pinned too.
    return {"board": row["board"], "spec_keys": sorted(record["spec"]), "spec": spec}


def locate_artifacts(directory):
    """Locate the artifact in stripes of each brightness and width, on both sides of each threshold."""
    positions = {}
    for background, level, width in product([128, 220], [155, 191, 194, 255], [24, 28]):
        image = np.full((64, 128, 3), background, np.uint8)
        restored = image.copy()
        restored[:, 64 : 64 + width] = level
        positions[f"{background} to {level}, width {width}"] = str(find_restoration_artifact(image, restored))
    return positions


def list_entries():
    entries = []

    def add_entry(name, stages, compute, required_module=None):
        entries.append(Entry(f"stages/{name}", select_stage_revisions(*stages), compute, True, required_module))

    # The stage that an entry tests comes first, followed by the stages that produce its input.
    for name in ("restoration", "segmentation", "detection", "classification"):
        inputs = ["restore", "train", "blur"] if name == "restoration" else ["train", "blur"]
        add_entry(f"{name}/training", ["train", "blur"], partial(describe_training, name))
        add_entry(f"{name}/scores", ["score", "predict", *inputs], partial(describe_scores, name))
        add_entry(f"{name}/cost", ["profile", "predict", *inputs[:-1]], partial(describe_cost, name))
    add_entry("restoration/quality", ["quality", "restore", "train", "blur"], partial(describe_quality, "restoration"))
    add_entry("segmentation/quality", ["quality", "blur"], partial(describe_quality, "segmentation"))
    onnx_stages = ["export", "score", "predict", "train", "blur"]
    add_entry("onnx/scores", onnx_stages, partial(describe_scores, "onnx"), "onnxruntime")
    add_entry("int8/scores", ["int8", *onnx_stages], partial(describe_scores, "int8"), "onnxruntime")
    add_entry("artifacts", ["artifacts"], locate_artifacts)
    lpips_revisions = select_component_revision("metric", "lpips") | select_stage_revisions("metric")
    entries.append(Entry("stages/lpips", lpips_revisions, compute_lpips, slow=True))

    budgets = ["quick", "standard", "long"]
    for flag in ("deblur", "seg", "det", "cls"):
        add_entry(f"budgets/{flag}", ["train"], partial(count_steps, flag, width=640, budgets=budgets))
    add_entry("budgets/limits", ["train"], partial(count_steps, "seg", width=1, budgets=[*budgets, "paper"]))

    revisions = {"split draw": SPLIT_REVISION} | select_stage_revisions(
        "train"
    )  # the spec lists raised stage revisions
    components = {"dataset": "folder", "blur": "trajectory", "deblurrer": "unsharp", "preprocess": "clahe"}
    for kind, name in {**components, "segmenter": "unet"}.items():
        revisions |= select_component_revision(kind, name)
    return [*entries, Entry("ids/built-ins", revisions, describe_ids, slow=True)]

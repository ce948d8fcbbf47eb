"""Entries for option defaults, blurs, preprocessors, schemes, the demo dataset and drawn splits."""

from functools import partial

import numpy as np

import weedbench
from tests.golden.revisions import REQUIRED_MODULES, list_components, select_component_revision
from tests.golden.store import Entry
from tests.golden.values import Approximate, compute_signature, create_rng
from weedbench.data.splits import SPLIT_REVISION
from weedbench.metrics.plugin import MetricPlugin
from weedbench.plugins.config import resolve_component

SPLITS = ("train", "val", "test")
# In 8-bit levels. Platforms may round a few pixels differently, and JPEG spreads that over a block.
PIXEL_TOLERANCE = 0.08
JPEG_TOLERANCE = 0.6
BLUR_SEED_COUNT = 6
BLUR_VARIANTS = {
    "trajectory": ["anxiety=0.005,exposure=0.5"],
    "linear": ["length=9,angle=30", "speed_kmh=10,shutter_s=1/250,gsd_mm=1"],
    "wind": ["length=8,gust=24"],
    "rotation": ["degrees=10"],
}
PREPROCESS_VARIANTS = {"clahe": ["clip=4,grid=3"]}


def create_image():
    """Create a 72x56 image of noisy 8x8 blocks."""
    rng = create_rng("image")
    blocks = rng.randint(10, 200, (7, 9, 3)).repeat(8, 0).repeat(8, 1)
    return (blocks + rng.randint(0, 50, blocks.shape)).astype(np.uint8)


def parse_defaults(row, directory):
    pairs = [option.partition("=") for option in row["options"].split(", ") if option]
    return {name: default if separator else "(required)" for name, separator, default in pairs}


def apply_blur(row, directory):
    required = {}
    if row["name"] == "kernels":
        required["path"] = directory / "kernels"
        required["path"].mkdir(exist_ok=True)
        for side in (5, 8):
            np.save(required["path"] / f"{side}.npy", create_rng("kernel").rand(side, side))
    common = [option for option in ("severity=1.5", "noise=4", "jpeg=60") if option.split("=")[0] in row["options"]]
    values = {}
    for options in ["", *common, *BLUR_VARIANTS.get(row["name"], [])]:
        blur = weedbench.create("blur", f"{row['name']}:{options}", **required)
        images = [blur(create_image(), np.random.default_rng(seed)) for seed in range(BLUR_SEED_COUNT)]
        values[options or "default"] = {
            "reach": getattr(blur, "reach", None),
            "pixels": compute_signature(images, absolute=JPEG_TOLERANCE if "jpeg" in options else PIXEL_TOLERANCE),
        }
    return values


def apply_preprocessor(row, directory):
    values = {}
    for options in ["", *PREPROCESS_VARIANTS.get(row["name"], [])]:
        preprocess = weedbench.create("preprocess", f"{row['name']}:{options}")
        values[options or "default"] = compute_signature(preprocess(create_image()), absolute=PIXEL_TOLERANCE)
    return values


def apply_mask_metric(row, directory):
    """Score a mask of 12x12 blocks, most of them soil, against a shifted copy with other errors."""
    labels = np.uint8([0] * 12 + [1, 1, 2, weedbench.IGNORE])
    mask = create_rng("mask").choice(labels, (12, 20)).repeat(12, 0).repeat(12, 1)
    prediction = np.roll(mask, 3, 1) % 3
    prediction[:60] %= 2
    sample = weedbench.Sample("mask", None, mask=mask)
    dataset = weedbench.Dataset(["soil", "crop", "weed"], [sample])
    metric = MetricPlugin.from_dataset(resolve_component("metric", row["name"]), dataset)
    scores = metric.aggregate([metric.compute_statistics(sample, prediction)])
    return {column: Approximate(score, 1e-6) for column, score in scores.items()}


def describe_scheme(row, directory):
    scheme = weedbench.create("scheme", row["name"])
    return {"train": scheme.train, "test": scheme.test, "train_blur": scheme.train_blur}


def describe_demo(directory):
    dataset = weedbench.create("dataset", "demo", images=9, width=160, height=128)
    samples = dataset.samples()
    return {
        "classes": dataset.classes,
        "splits": {split: [sample.id for sample in dataset.samples(split)] for split in SPLITS},
        "pixels": compute_signature([sample.image for sample in samples], absolute=PIXEL_TOLERANCE),
        "masks": compute_signature([sample.mask for sample in samples], absolute=0.005),
        "boxes": compute_signature(np.concatenate([sample.boxes for sample in samples]), absolute=1e-3),
        "labels": ["".join(map(str, sample.labels)) for sample in samples],
    }


def draw_split(directory, *, count=40, group_size=1, distinct_count=40, given_splits=(None,), **dataset_options):
    """Split `count` samples of three imbalanced classes. Images repeat after `distinct_count` samples."""
    samples = [
        weedbench.Sample(
            f"{index:02}",
            create_rng(f"split {index % distinct_count}").randint(0, 256, (32, 32, 3)).astype(np.uint8),
            label=(0, 0, 0, 1, 1, 2)[index % 6],
            group=f"group{index // group_size}",
            split=given_splits[index % len(given_splits)],
        )
        for index in range(count)
    ]
    dataset = weedbench.Dataset(["a", "b", "c"], samples, **dataset_options)
    return {split: " ".join(sample.id for sample in dataset.samples(split)) for split in SPLITS}


def list_entries():
    entries = []
    functions = {
        "blur": ("blurs", apply_blur),
        "preprocess": ("preprocessors", apply_preprocessor),
        "scheme": ("schemes", describe_scheme),
    }
    for row in list_components():
        revisions = select_component_revision(row["kind"], row["name"])
        entries.append(
            Entry(
                f"options/{row['kind']}/{row['name']}",
                revisions,
                partial(parse_defaults, row),
                required_module=REQUIRED_MODULES.get(row["name"]),
            )
        )
        if row["kind"] in functions:
            prefix, function = functions[row["kind"]]
            slow = row["kind"] == "blur"
            entries.append(Entry(f"{prefix}/{row['name']}", revisions, partial(function, row), slow))
        if row["kind"] == "metric" and row["name"] != "lpips":  # see stages/lpips
            entries.append(Entry(f"metrics/{row['name']}", revisions, partial(apply_mask_metric, row)))
    entries.append(Entry("datasets/demo", select_component_revision("dataset", "demo"), describe_demo, slow=True))
    split_cases = {
        "stratified": {},
        "seed-and-shares": {"split_seed": 3, "split_fractions": (0.5, 0.25, 0.25)},
        "grouped": {"group_size": 3},
        "duplicates": {"distinct_count": 30},
        "three-samples": {"count": 3},
        "given-train-and-test": {"given_splits": ("train", "train", "train", "train", "test")},
        "given-train-and-val": {"given_splits": ("train", "train", "train", "train", "val")},
    }
    for name, options in split_cases.items():
        entries.append(Entry(f"splits/{name}", {"split draw": SPLIT_REVISION}, partial(draw_split, **options)))
    return entries

"""Synthetic records that follow the built-in protocol of the benchmark."""

import json
import re
import tomllib
from functools import cache

import msgspec
import numpy as np
from msgspec.structs import replace

from tests.support import REPOSITORY_ROOT
from tests.support.records import MIB, create_record, create_stage_cost
from weedbench.metrics.cost import PipelineCost
from weedbench.plugins.registry import get_registry
from weedbench.results import schema
from weedbench.results.benchmark import load_benchmark
from weedbench.results.store import ResultStore
from weedbench.utils.hashing import create_rng, hash_values

GPU = schema.HardwareSpec(name="NVIDIA H100 80GB HBM3", device="cuda", precision="bfloat16", runtime="torch")
CPU = schema.HardwareSpec(name="AMD EPYC, 2 CPU threads", device="cpu", precision="float32", runtime="torch")
CWFID_TEST_NUMBERS = (1, 3, 4, 9, 10, 13, 15, 21, 22, 26, 28, 29, 30, 32, 35, 39, 44, 47, 48, 54, 60)
DATASET_DIFFICULTY = {"cwfid": 1.0, "peanut": 1.4, "uav-sorghum": 1.1}
CONDITION_DIFFICULTY = {"trajectory": 1.2, "severe": 1.7, "wind": 1.3, "linear": 1.5}
UNTRAINED_DEBLURRERS = ("unsharp",)
# The arguments of `create_entry_records` for each entry. Without `model`, it is in the deblurring track.
ENTRIES = (
    {"model": "steadynet", "error_rate": 0.090, "seeds": (0, 1, 2), "gmacs": 38},
    {"model": "steadynet", "deblurrer": "nafnet", "error_rate": 0.089, "seeds": (0, 1, 2), "gmacs": 330},
    {"model": "steadynet", "deblurrer": "nafnet", "joint": True, "error_rate": 0.087, "seeds": (0, 1), "gmacs": 330},
    {"model": "steadynet", "variant": "sharp", "error_rate": 0.15, "gmacs": 38, "datasets": ("cwfid", "peanut")},
    {"model": "steadynet-lite", "error_rate": 0.115, "seeds": (0, 1, 2), "gmacs": 4.2},
    {"model": "steadynet-lite:teacher=steadynet", "error_rate": 0.112, "seeds": (0, 1, 2), "gmacs": 4.2},
    {"model": "weedseg", "error_rate": 0.125, "seeds": (0, 1, 2), "gmacs": 160},
    {"model": "dinov2", "error_rate": 0.10, "gmacs": 410, "timed_on": ()},
    {"model": "unet", "error_rate": 0.19, "gmacs": 240, "datasets": ("cwfid", "uav-sorghum")},
    {"error_rate": 0.21, "gmacs": 4.2},
    {"deblurrer": "unsharp", "error_rate": 0.208, "gmacs": 4.3},
    {"deblurrer": "nafnet", "error_rate": 0.16, "seeds": (0, 1, 2), "gmacs": 296},
    {"deblurrer": "nafnet", "joint": True, "error_rate": 0.13, "seeds": (0, 1, 2), "gmacs": 296},
    {"deblurrer": "mimo-unet", "error_rate": 0.163, "seeds": (0, 1), "gmacs": 1290, "timed_on": (GPU,)},
    {"deblurrer": "wranet", "error_rate": 0.18, "gmacs": 1930, "timed_on": (GPU,), "datasets": ("cwfid",)},
)


def write_benchmark_store(directory, records=None):
    """Write `records`, by default those of ENTRIES, without splits or CSVs. Return the store."""
    store = ResultStore(directory)
    for record in create_benchmark_records() if records is None else records:
        path = store.get_record_path(record.spec.dataset, record.run)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(msgspec.to_builtins(replace(record, other_costs=[]))))
        for other in record.other_costs:
            store.add_timing(record.run, other.cost, other.hardware)
    return store


@cache
def create_benchmark_records():
    return tuple(record for arguments in ENTRIES for record in create_entry_records(**arguments))


def create_entry_records(*, seeds=(0,), datasets=None, **arguments):
    """Return a record for each dataset, condition and seed. Other arguments are those of `create_member_record`."""
    return [
        create_member_record(dataset.name, condition.name, seed=seed, **arguments)
        for dataset in load_benchmark().datasets
        if datasets is None or dataset.name in datasets
        for condition in dataset.conditions
        for seed in seeds
    ]


def create_member_record(
    dataset_name,
    condition_name,
    *,
    model=None,
    deblurrer=None,
    variant="augmented",
    joint=False,
    seed=0,
    error_rate=0.1,
    confusions=None,
    gmacs=10,
    timed_on=(GPU, CPU),
    hardware=GPU,
    **record_fields,
):
    """Return one record. `confusions` has a matrix for each test image, or one for all; the default is random."""
    benchmark = load_benchmark()
    dataset = benchmark.get_dataset(dataset_name)
    condition = next(condition for condition in dataset.conditions if condition.name == condition_name)
    blur = condition.blur or benchmark.train_blur
    train_variant = dataset.get_train_variant(variant, joint) if model else "sharp"
    view = {(0, 0): "sharp", (0, 1): "sharp_restored", (1, 0): "blurred", (1, 1): "restored"}[
        bool(condition.blur), bool(deblurrer)
    ]
    training_key = [model, deblurrer, train_variant, joint, seed, dataset_name]
    test_images = list_test_images(dataset_name)
    if confusions is None:
        confusions = _draw_confusions(error_rate, dataset_name, condition_name, training_key)
    confusions = np.broadcast_to(confusions, (len(test_images), 3, 3)).tolist()
    images = [
        {"id": sample_id, "group": group, "view": view, "confusion": confusion, "mse": 0.001, "ssim": 0.9}
        for (sample_id, group), confusion in zip(test_images, confusions, strict=True)
    ]
    options = "" if blur == benchmark.train_blur else f":train_blur={benchmark.train_blur.label}"
    record = create_record(
        images=images,
        classes=dataset.classes,
        blur=blur.label,
        deblurrer=deblurrer,
        model=model or f"{dataset.reference.segmenter}:weights={dataset.reference.file}@01234567",
        training_hardware=GPU,
        dataset=dataset_name,
        data=dataset.data,
        split=dataset.split,
        scheme=f"{train_variant if model else 'given'}-{view}{options}",
        sides=schema.ImageVariants(train=train_variant, test=view),
        budget=benchmark.budget,
        seed=seed,
        hardware=hardware,
        joint=joint,
        **record_fields,
    )
    record.spec.blur.source = _get_blur_source(record.spec.blur.name)
    record.origin = replace(record.origin, synthetic=False, as_captured=dataset.as_captured)
    record.interval = (record.scores["miou"] - 0.02, record.scores["miou"] + 0.02)
    record.class_roles = {dataset.classes[1]: "crop"}
    for role, network in record.networks.items():
        network.sha256 = hash_values(role, training_key)
    if model:
        record.spec.model.options = dict(re.findall(r"[:,](\w+)=([^,]+)", model))
    else:
        record.spec.model.settings = {"weights": {"sha256": dataset.reference.sha256}}
        record.networks["model"].training = None
    if deblurrer in UNTRAINED_DEBLURRERS:
        record.networks["deblurrer"].training = None
    record.cost = None
    if dataset_name == benchmark.cost_dataset and condition.blur == benchmark.train_blur:
        record.cost = _create_cost(gmacs, hardware, hardware in timed_on)
        other_hardware = [other for other in timed_on if other != hardware]
        record.other_costs = [
            schema.HardwareCost(hardware=other, cost=_create_cost(gmacs, other)) for other in other_hardware
        ]
    return record


def create_uniform_confusion(iou):
    """Return a matrix in which each class has `iou`, a multiple of 0.01, and the same union."""
    hit_count = round(400 * iou)
    return np.where(np.eye(3), hit_count, (400 - hit_count) // 4)


@cache
def list_test_images(dataset_name):
    """List the id and the group of each test image."""
    if dataset_name == "cwfid":
        return [(f"{number:03}_image",) * 2 for number in CWFID_TEST_NUMBERS]
    if dataset_name == "uav-sorghum":
        return [(f"test_{number:02}",) * 2 for number in (1, 2, 3)]
    ranges = tomllib.loads((REPOSITORY_ROOT / "plugins/weedbench_zoo/datasets/peanut_split.toml").read_text())["test"]
    return [(f"{number:04}", f"{first:04}-{last:04}") for first, last in ranges for number in range(first, last + 1)]


@cache
def _get_blur_source(name):
    return next(blur.source_digest for blur in get_registry().list_components("blur") if blur.name == name)


def _draw_confusions(error_rate, dataset_name, condition_name, training_key):
    """Each image has its own difficulty, and each training and each test add noise."""
    image_count = len(list_test_images(dataset_name))
    image_rng = create_rng(dataset_name)
    plant_pixels = image_rng.integers(20_000, 90_000, (image_count, 2))
    rates = error_rate * DATASET_DIFFICULTY[dataset_name] * CONDITION_DIFFICULTY.get(condition_name, 1.0)
    rates *= image_rng.lognormal(0, 0.3, (image_count, 1)) * create_rng(training_key).lognormal(0, 0.03)
    rates = rates * create_rng(training_key, condition_name).lognormal(0, 0.1, (image_count, 2))
    crop_errors, weed_errors = (plant_pixels * np.minimum(rates, 0.9) / 2).astype(int).T
    crop, weed = plant_pixels.T
    matrix = [
        [1_000_000 - crop_errors - weed_errors, crop_errors, weed_errors],
        [crop_errors, crop - 2 * crop_errors, crop_errors],
        [weed_errors, weed_errors, weed - 2 * weed_errors],
    ]
    return np.moveaxis(matrix, -1, 0)


def _create_cost(gmacs, hardware, is_timed=True):
    """The latency in milliseconds is 2 + gmacs / 20 on a GPU, and 10 * gmacs on a CPU."""
    latency_ms = 10.0 * gmacs if hardware.device == "cpu" else 2 + gmacs / 20
    stage = create_stage_cost(
        latency_ms=[latency_ms] * 2 if is_timed else [],
        macs=round(gmacs * 1e9),
        params=round(gmacs**0.5 * 1e6),
        working_bytes=round(40 * gmacs**0.5 * MIB),
    )
    return PipelineCost(size=(1296, 966), stages=[stage], latency_problem=None if is_timed else "the device was busy")

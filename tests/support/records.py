"""A factory of valid records, for tests that do not need a training run."""

import msgspec

from tests.support import REPOSITORY_ROOT
from weedbench.metrics.cost import PipelineCost, StageCost
from weedbench.models.input_geometry import InputGeometry
from weedbench.results import schema
from weedbench.results.leaderboard import update_leaderboard
from weedbench.results.scores import compute_scores, replace_nonfinite
from weedbench.results.store import ResultStore
from weedbench.task_specs import get_task_spec
from weedbench.utils.hashing import hash_values

COMMITTED_DIRECTORY = REPOSITORY_ROOT / "leaderboards"
FORMAT_1_DIRECTORY = REPOSITORY_ROOT / "tests/format-1"
MARKUP_NAME = "=<img src=x onerror=document.title=1>$\\bad{_&|"  # special in CSV, HTML, LaTeX and Markdown
SPLIT = {"train": ["a", "b"], "val": ["c"], "test": ["d"]}
CPU = schema.HardwareSpec(name="test CPU", device="cpu", precision="float32", runtime="torch")
MIB = 2**20


def create_component(label):
    """Return the spec of the component `label`, or None if `label` is None."""
    if label is None:
        return None
    name = label.partition(":")[0]
    return schema.ComponentSpec(label=label, name=name, revision=1, source="", fixed={}, options={}, settings={})


def supply_weights(record, role, budget):
    """Return `record` with user-supplied weights for the network in `role`, and `budget` as its label."""
    component = msgspec.structs.replace(getattr(record.spec, role), settings={"weights": {"sha256": "0" * 64}})
    spec = msgspec.structs.replace(record.spec, budget=budget, **{role: component})
    network = msgspec.structs.replace(record.networks[role], training=None, budget="unknown")
    run = "r" + hash_values(msgspec.to_builtins(spec))[:12]
    return msgspec.structs.replace(record, run=run, spec=spec, networks=record.networks | {role: network})


def create_stage_cost(**fields):
    defaults = {
        "stage": "segmenter",
        "name": "unet",
        "latency_ms": [10.0, 10.0],
        "params": 1000,
        "macs": 10**9,
        "uncounted": [],
        "weight_bytes": MIB,
        "working_bytes": MIB,
    }
    return StageCost(**(defaults | fields))


def create_images(statistics):
    """Complete each dictionary of `statistics` to an image with its own group and a PSNR of 20 dB."""
    return [
        {"id": f"image{index}", "group": f"image{index}", "view": "blurred", "mse": 0.01, "ssim": 0.9, **values}
        for index, values in enumerate(statistics)
    ]


def create_segmentation_images(error_count=10, image_count=6):
    """Return two-class images in which image `index` has `error_count + index` errors per 100 pixels of each class."""
    counts = range(error_count, error_count + image_count)
    return create_images({"confusion": [[100 - count, count], [count, 100 - count]]} for count in counts)


def create_record(
    *,
    images=None,
    error_count=10,
    classes=("soil", "weed"),
    blur="trajectory",
    deblurrer=None,
    model="unet",
    latency_ms=10.0,
    memory_mib=2,
    interval=(0.5, 0.9),
    supersedes=None,
    created="2026-01-01T00:00:00+00:00",
    training_hardware=CPU,
    **spec_fields,
):
    """Return a record whose scores match its images. Other keyword arguments are fields of its RunSpec."""
    test_variant = "restored" if deblurrer else "blurred"
    spec_defaults = {
        "task": "segmentation",
        "dataset": "field",
        "data": {"test": "digest"},
        "split": "0123456789ab",
        "scheme": f"sharp-{test_variant}" if model else None,
        "sides": schema.ImageVariants(train="sharp", test=test_variant),
        "blur": create_component(blur),
        "deblurrer": create_component(deblurrer),
        "preprocess": None,
        "model": create_component(model),
        "candidates": None,
        "budget": "quick",
        "seed": 0,
        "hardware": CPU,
    }
    spec = schema.RunSpec(**(spec_defaults | spec_fields))
    images = images or create_segmentation_images(error_count)
    labels = {"deblurrer": deblurrer, "model": model}
    stage_cost = create_stage_cost(
        latency_ms=[latency_ms, latency_ms] if latency_ms else [], working_bytes=(memory_mib - 1) * MIB
    )
    return schema.Record(
        format=schema.RECORD_FORMAT,
        run="r" + hash_values(msgspec.to_builtins(spec), supersedes, created)[:12],
        supersedes=supersedes,
        spec=spec,
        classes=list(classes),
        origin=schema.DatasetOrigin(synthetic=True, license="CC0", citation=""),
        networks={
            role: _create_network(label, spec.seed, training_hardware) for role, label in labels.items() if label
        },
        search=None,
        seen={test_variant: "digest"},
        scores=replace_nonfinite(compute_scores(get_task_spec(spec.task), images, classes)),
        interval=interval,
        images=images,
        cost=PipelineCost(size=(64, 48), stages=[stage_cost]),
        versions={"python": "3.11.0"},
        created=created,
    )


def write_store(directory, *records):
    """Write `records`, their split and their CSVs, and return the store."""
    store = ResultStore(directory)
    for record in records:
        store.add_record(record, SPLIT)
    update_leaderboard(store)
    return store


def _create_network(label, seed, hardware):
    curve = [schema.CurvePoint(step=1, loss=0.9, score=0.4), schema.CurvePoint(step=2, loss=0.5, score=0.6)]
    training = schema.TrainingRecord(
        steps=2,
        best_step=2,
        batch=4,
        crop=32,
        lr=0.001,
        macs=1,
        seconds=1.0,
        hardware=hardware,
        score="mIoU",
        curve=curve,
    )
    return schema.NetworkRecord(
        sha256=hash_values(label, seed), pretrained=False, training=training, framing=InputGeometry()
    )

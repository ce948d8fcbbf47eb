"""Checks that the records of the benchmark's entries are consistent with its protocol. They need no dataset."""

from collections import defaultdict
from collections.abc import Iterator

from weedbench.data.scheme import VARIANT_VIEWS
from weedbench.errors import truncate_list
from weedbench.results.benchmark import Benchmark, BenchmarkDataset, load_benchmark
from weedbench.results.entries import Entry, build_entries
from weedbench.results.identity import parse_budget_label
from weedbench.results.membership import find_membership, hash_pixel_counts
from weedbench.results.schema import Record
from weedbench.results.store import ResultStore
from weedbench.task_specs import RESTORATION, SEGMENTATION
from weedbench.training.budget import Budget
from weedbench.utils.hashing import hash_values


def find_protocol_violations(store: ResultStore) -> Iterator[str]:
    """Describe each record that claims the protocol's data and budget but contradicts them, and each such entry."""
    benchmark = load_benchmark()
    records = [record for record in store.read_records() if find_membership(record, benchmark)]
    for record in records:
        dataset = benchmark.get_dataset(record.spec.dataset)
        causes = [*_check_split(record, store), *_check_statistics(record, dataset), *_check_budget(record, benchmark)]
        yield from (f"{record.run}: {cause}" for cause in causes)
    for entry in build_entries(records, benchmark):
        yield from _check_weights(entry)


def _check_split(record: Record, store: ResultStore) -> Iterator[str]:
    split = store.read_split(record.spec)
    if split is None:
        yield f"its split is missing from {store.get_split_path(record.spec).parent}"
        return
    if hash_values(split)[:12] != record.spec.split:
        yield f"its stored split does not have the digest {record.spec.split}"
        return
    tested_ids = sorted(image["id"] for image in record.images)
    if leaked_ids := sorted({*split["train"], *split["val"]}.intersection(tested_ids)):
        yield f"it is tested on training or validation images: {truncate_list(leaked_ids)}"
    elif tested_ids != split["test"]:
        yield "it does not score each test image exactly once"


def _check_statistics(record: Record, dataset: BenchmarkDataset) -> Iterator[str]:
    if any(count < 0 for image in record.images for row in image["confusion"] for count in row):
        yield "a confusion matrix has a negative count"
    if hash_pixel_counts(record) != dataset.test_pixel_counts:
        yield "its confusion matrices do not sum to the class pixel counts of the test labels"
    views = VARIANT_VIEWS[record.spec.sides.test]
    if record.spec.deblurrer and any(image["view"] not in views for image in record.images):
        yield f"an image's view is not {record.spec.sides.test!r}"


def _check_budget(record: Record, benchmark: Benchmark) -> Iterator[str]:
    """Compare each step count with the budget's, at the recorded multiply-accumulates (MACs) per step."""
    budget = Budget(*parse_budget_label(benchmark.budget))
    trainings = {role: network.training for role, network in record.networks.items() if network.training}
    is_shared = record.spec.joint and record.spec.sides.train == "restored"  # two networks share two budgets
    for role, training in trainings.items():
        roles = list(trainings) if is_shared else [role]
        tasks = [RESTORATION if other == "deblurrer" else SEGMENTATION for other in roles]
        macs_per_step = sum(trainings[other].macs for other in roles) / max(training.steps, 1)
        allowed_steps = budget.divide_macs(tasks, macs_per_step)
        if training.steps > allowed_steps:
            yield f"its {role} trained for {training.steps} steps, but the budget {budget.label} allows {allowed_steps}"


def _check_weights(entry: Entry) -> Iterator[str]:
    """Each seed must use one set of weights in all conditions of a dataset."""
    checksums = defaultdict(set)
    for (dataset, _), records in entry.records.items():
        for record in records:
            trained = sorted(network.sha256 for network in record.networks.values() if network.training)
            checksums[dataset, record.spec.seed].add(tuple(trained))
    for (dataset, seed), weights in checksums.items():
        if len(weights) > 1:
            yield f"{entry.id} ({entry.label}): the conditions of {dataset} use different weights for seed {seed}"

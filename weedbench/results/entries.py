"""The entries of the benchmark: the records of one pipeline across all datasets, conditions and seeds."""

from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from typing import Any

import msgspec

from weedbench.results.benchmark import DEBLURRING_TRACK, PIPELINE_TRACK, TRAINING_VARIANTS, Benchmark
from weedbench.results.entry_scores import Conditions, Estimate, estimate_scores
from weedbench.results.identity import get_training_seed
from weedbench.results.membership import Membership, find_membership
from weedbench.results.ranking import average_measured_costs
from weedbench.results.revisions import LATEST, get_pipeline_revisions, label_revisions
from weedbench.results.rows import (
    NO_COMPONENT,
    CostSummary,
    format_hardware_profile,
    get_component_label,
    summarize_cost,
)
from weedbench.results.schema import ComponentSpec, HardwareCost, Record
from weedbench.utils.hashing import hash_values

TRACKS = (PIPELINE_TRACK, DEBLURRING_TRACK)
REFERENCE_MODEL = "reference"

Member = tuple[Record, Membership]


@dataclass(frozen=True, kw_only=True, eq=False)
class Entry:
    id: str
    track: str
    deblurrer: str
    preprocess: str
    model: str
    training_variant: str
    joint: bool
    is_quantized: bool
    records: dict[tuple[str, str], tuple[Record, ...]]  # by dataset and condition: one for each counted seed
    runs: frozenset[str]  # of all its records, counted or not
    score: Estimate | None  # None unless every dataset is complete
    dataset_scores: dict[str, Estimate]
    condition_scores: dict[tuple[str, str], Estimate]
    costs: dict[str, CostSummary]  # by hardware profile
    revision: str = LATEST  # among the entries that would otherwise have the same label
    rank: int | None = None
    is_tied: bool = False

    @property
    def label(self) -> str:
        """The name within its track. The deblurring track omits the model, which all its entries share."""
        return self._format_label([self.deblurrer]) if self.track == DEBLURRING_TRACK else self.pipeline_label

    @property
    def pipeline_label(self) -> str:
        components = (self.deblurrer, self.preprocess, self.model)
        return self._format_label([label for label in components if label != NO_COMPONENT])

    @property
    def seed_count(self) -> int:
        return min(map(len, self.records.values()))

    @property
    def macs(self) -> int | None:
        return next((cost.macs for cost in self.costs.values() if cost.macs is not None), None)

    @property
    def params(self) -> int | None:
        return next((cost.params for cost in self.costs.values()), None)

    def _format_label(self, components: Sequence[str]) -> str:
        has_default_training = self.track == DEBLURRING_TRACK or self.training_variant == TRAINING_VARIANTS[0]
        details = {
            f"{self.training_variant}-trained": not has_default_training,
            "joint": self.joint,
            "int8": self.is_quantized,
            self.revision: self.revision != LATEST,
        }
        return ", ".join([" + ".join(components), *(text for text, applies in details.items() if applies)])


def build_entries(records: Iterable[Record], benchmark: Benchmark) -> list[Entry]:
    """Return the unranked entries of those `records` that follow the protocol."""
    pipelines: dict[str, list[Member]] = defaultdict(list)
    for record in records:
        if membership := find_membership(record, benchmark):
            pipelines[_hash_pipeline(record, membership.track)].append((record, membership))
    entries = []
    for digest, members in pipelines.items():
        for variant in _list_training_variants(members):
            entry_id = "e" + hash_values(benchmark.version, digest, variant)[:12]
            variant_members = [member for member in members if variant in member[1].training_variants]
            entries.append(_build_entry(entry_id, variant, variant_members, benchmark))
    return _distinguish_revisions(entries)


def list_conditions(benchmark: Benchmark) -> dict[str, tuple[str, ...]]:
    return {dataset.name: tuple(condition.name for condition in dataset.conditions) for dataset in benchmark.datasets}


def _hash_pipeline(record: Record, track: str) -> str:
    """Hash what identifies an entry, apart from its training variant. Of all hardware, only int8 is part of that."""
    spec = record.spec
    model = spec.model if track == PIPELINE_TRACK else None
    fingerprints = [_get_fingerprint(component) for component in (spec.deblurrer, spec.preprocess, model)]
    return hash_values(track, fingerprints, spec.joint, _is_quantized(record), get_pipeline_revisions(spec))


def _get_fingerprint(component: ComponentSpec | None) -> dict[str, Any] | None:
    return msgspec.to_builtins(component) | {"label": None} if component else None


def _is_quantized(record: Record) -> bool:
    return record.spec.hardware.precision == "int8"


def _list_training_variants(members: Sequence[Member]) -> list[str]:
    """A record that counts for several variants adds its first one only if no other record has one of them."""
    variants: list[str] = []
    for choices in sorted({membership.training_variants for _, membership in members}, key=len):
        if not set(choices).intersection(variants):
            variants.append(choices[0])
    return variants


def _build_entry(entry_id: str, variant: str, members: Sequence[Member], benchmark: Benchmark) -> Entry:
    record, membership = members[0]
    spec = record.spec
    conditions = list_conditions(benchmark)
    records = _select_records(members, conditions)
    scores = estimate_scores(entry_id, records, conditions)
    return Entry(
        id=entry_id,
        track=membership.track,
        deblurrer=get_component_label(spec.deblurrer),
        preprocess=get_component_label(spec.preprocess),
        model=get_component_label(spec.model) if membership.track == PIPELINE_TRACK else REFERENCE_MODEL,
        training_variant=variant,
        joint=spec.joint,
        is_quantized=_is_quantized(record),
        records=records,
        runs=frozenset(record.run for record, _ in members),
        score=scores.overall,
        dataset_scores=scores.by_dataset,
        condition_scores=scores.by_condition,
        costs=_summarize_costs([record for record, _ in members if record.spec.dataset == benchmark.cost_dataset]),
    )


def _select_records(members: Sequence[Member], conditions: Conditions) -> dict[tuple[str, str], tuple[Record, ...]]:
    """Select one record for each condition and seed. If some seeds have all conditions of a dataset, only they count.

    Of several runs, that whose weights were tested in the most conditions counts, and then the newest.
    """
    tested_conditions = {
        (_get_weights(record), membership.dataset, membership.condition) for record, membership in members
    }
    condition_counts = Counter(weights for weights, _, _ in tested_conditions)

    def get_priority(member: Member) -> tuple[int, str, str]:
        return condition_counts[_get_weights(member[0])], member[0].created, member[0].run

    runs: dict[tuple[str, str], dict[int | None, Record]] = defaultdict(dict)
    for record, membership in sorted(members, key=get_priority):
        runs[membership.dataset, membership.condition][get_training_seed(record)] = record

    selected = {}
    for dataset, names in conditions.items():
        complete_seeds = set.intersection(*(set(runs[dataset, name]) for name in names))
        for name in names:
            if seeds := complete_seeds or set(runs[dataset, name]):
                records = (runs[dataset, name][seed] for seed in seeds)
                selected[dataset, name] = tuple(sorted(records, key=lambda record: (record.spec.seed, record.run)))
    return selected


def _get_weights(record: Record) -> tuple[str, ...]:
    return tuple(network.sha256 for _, network in sorted(record.networks.items()))


def _summarize_costs(records: Sequence[Record]) -> dict[str, CostSummary]:
    """Average each hardware profile's newest cost of each seed. Costs without a latency count only if all are so."""
    measurements: dict[str, dict[tuple[bool, int], HardwareCost]] = defaultdict(dict)
    for record in sorted(records, key=lambda record: (record.created, record.run)):
        own_costs = [HardwareCost(hardware=record.spec.hardware, cost=record.cost)] if record.cost else []
        for measurement in (*own_costs, *record.other_costs):
            is_timed = all(stage.latency_ms for stage in measurement.cost.stages)
            measurements[format_hardware_profile(measurement.hardware)][is_timed, record.spec.seed] = measurement
    costs = {}
    for profile, by_seed in sorted(measurements.items()):
        selected = [measurement for (is_timed, _), measurement in by_seed.items() if is_timed] or by_seed.values()
        summaries = [summarize_cost(item.cost.stages, item.hardware.device != "cpu") for item in selected]
        costs[profile] = average_measured_costs(summaries[-1], summaries)
    return costs


def _distinguish_revisions(entries: Sequence[Entry]) -> list[Entry]:
    groups: dict[tuple[str, str], list[Entry]] = defaultdict(list)
    for entry in entries:
        groups[entry.track, entry.label].append(entry)
    return [
        replace(entry, revision=revision)
        for group in groups.values()
        for entry, revision in zip(group, label_revisions(list(map(_get_newest_record, group))), strict=True)
    ]


def _get_newest_record(entry: Entry) -> Record:
    records = (record for seed_records in entry.records.values() for record in seed_records)
    return max(records, key=lambda record: (record.created, record.run))

"""The table of the benchmark: its entries, ranked within each track."""

from collections import Counter
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

from weedbench.errors import WeedbenchError, truncate_list
from weedbench.results.benchmark import load_benchmark
from weedbench.results.entries import TRACKS, Entry, build_entries, list_conditions
from weedbench.results.entry_scores import Estimate
from weedbench.results.schema import Record
from weedbench.results.selection import matches_hardware


@dataclass(frozen=True, kw_only=True)
class BenchmarkTable:
    version: int
    conditions: dict[str, tuple[str, ...]]  # the condition names of each dataset
    cost_dataset: str
    entries: tuple[Entry, ...]  # by track; in each, the ranked entries come first

    @cached_property
    def hardware_profiles(self) -> tuple[str, ...]:
        """The profiles that measured any entry. The first has the most latencies, and is the default."""
        scored_entries = [entry for entry in self.entries if entry.dataset_scores] or self.entries
        costs = (item for entry in scored_entries for item in entry.costs.items())
        latency_counts = Counter(profile for profile, cost in costs if cost.latency_ms is not None)
        profiles = {profile for entry in self.entries for profile in entry.costs}
        return tuple(sorted(profiles, key=lambda profile: (-latency_counts[profile], profile)))

    @cached_property
    def runs(self) -> frozenset[str]:
        return frozenset(run for entry in self.entries for run in entry.runs)

    @property
    def has_scores(self) -> bool:
        """Whether any entry has a complete dataset. An ordinary run can fill a single condition by chance."""
        return any(entry.dataset_scores for entry in self.entries)

    def list_track(self, track: str) -> list[Entry]:
        return [entry for entry in self.entries if entry.track == track]

    def list_missing(self, entry: Entry) -> list[str]:
        """List what `entry` lacks, as `DATASET` or `DATASET/CONDITION`."""
        missing = []
        for dataset, names in self.conditions.items():
            if dataset not in entry.dataset_scores:
                absent = [f"{dataset}/{name}" for name in names if (dataset, name) not in entry.records]
                missing += absent if 0 < len(absent) < len(names) else [dataset]
        return missing

    def find_entry(self, name: str) -> Entry:
        """Find the entry whose label is `name`, or whose id starts with it."""
        matches = [entry for entry in self.entries if name in (entry.label, entry.pipeline_label)]
        matches = matches or [entry for entry in self.entries if entry.id.startswith(name)]
        if len(matches) != 1:
            matching_ids = truncate_list([entry.id for entry in matches])
            cause = f"is ambiguous: it matches {matching_ids}" if matches else "matches no run, pipeline or entry"
            raise WeedbenchError(f"{name!r} {cause}; `weedbench leaderboard` shows the ids")
        return matches[0]

    def find_entry_of_run(self, *runs: str) -> Entry | None:
        """Find the entry that has the most of `runs`. A run on an as-captured dataset can belong to several."""
        matches = [entry for entry in self.entries if entry.runs.intersection(runs)]
        return max(matches, key=lambda entry: len(entry.runs.intersection(runs)), default=None)

    def find_hardware_profile(self, text: str | None) -> str | None:
        """Find the profile that is `text`, or else the first that contains it. Without `text`, return the default."""
        if text is None:
            return next(iter(self.hardware_profiles), None)
        matches = [profile for profile in self.hardware_profiles if matches_hardware(profile, text)]
        if not matches:
            raise WeedbenchError(
                f"no hardware profile contains {text!r}. Known: {'; '.join(self.hardware_profiles) or 'none'}"
            )
        return text if text in matches else matches[0]


def build_benchmark_table(records: Iterable[Record]) -> BenchmarkTable:
    """Build the table from those `records` that follow the protocol."""
    benchmark = load_benchmark()
    entries = build_entries(records, benchmark)
    tracks = ([entry for entry in entries if entry.track == track] for track in TRACKS)
    return BenchmarkTable(
        version=benchmark.version,
        conditions=list_conditions(benchmark),
        cost_dataset=benchmark.cost_dataset,
        entries=tuple(entry for track in tracks for entry in _rank_entries(track)),
    )


def assign_ranks(scores: Sequence[Estimate]) -> list[int]:
    """Rank `scores`, which are in descending order, as in 1, 1, 3.

    A score joins the current rank if its difference from every member of that rank is within noise. Otherwise it opens
    a new rank, whose number is its position.
    """
    ranks: list[int] = []
    first_index = 0
    for index, score in enumerate(scores):
        if not all((member - score).is_within_noise for member in scores[first_index:index]):
            first_index = index
        ranks.append(first_index + 1)
    return ranks


def _rank_entries(entries: Sequence[Entry]) -> list[Entry]:
    """Sort the entries of one track by score, followed by the incomplete ones, the most complete first."""
    scores = {entry: entry.score for entry in entries if entry.score}
    complete_entries = sorted(scores, key=lambda entry: (-scores[entry].value, entry.id))
    ranks = assign_ranks([scores[entry] for entry in complete_entries])
    ranked_entries = [
        replace(entry, rank=rank, is_tied=ranks.count(rank) > 1)
        for entry, rank in zip(complete_entries, ranks, strict=True)
    ]
    return ranked_entries + sorted((entry for entry in entries if entry not in scores), key=_get_unranked_sort_key)


def _get_unranked_sort_key(entry: Entry) -> tuple[int, int, float, str]:
    score_sum = sum(estimate.value for estimate in entry.dataset_scores.values())
    return -len(entry.dataset_scores), -len(entry.records), -score_sum, entry.label

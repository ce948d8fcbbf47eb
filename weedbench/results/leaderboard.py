"""The leaderboard CSVs, one per dataset and task and one of the benchmark: writing, verification and merging."""

import math
import re
import shutil
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from weedbench.errors import InvalidFileError
from weedbench.results.benchmark import load_benchmark
from weedbench.results.benchmark_columns import flatten_entries
from weedbench.results.benchmark_table import build_benchmark_table
from weedbench.results.formatting import format_csv
from weedbench.results.membership import find_membership
from weedbench.results.metric_columns import recompute_metric_scores
from weedbench.results.panels import PANELS_FILENAME, exclude_from_git
from weedbench.results.psnr import recompute_psnr
from weedbench.results.ranking import deduplicate_seeds, rank_rows
from weedbench.results.rows import build_row
from weedbench.results.schema import Record
from weedbench.results.scores import compute_scores, replace_nonfinite
from weedbench.results.store import ResultStore
from weedbench.task_specs import TASK_SPECS, get_task_spec
from weedbench.utils.files import write_atomically
from weedbench.utils.hashing import hash_file

SCORE_TOLERANCE = 1e-9  # absolute, between a stored and a recomputed score
CHECKSUM_FILENAME = re.compile(r"([0-9a-f]{64})\..*")


def update_leaderboard(store: ResultStore, dataset: str | None = None) -> None:
    """Write the outdated CSVs of `dataset`, or of all datasets."""
    benchmark = load_benchmark()
    with store.create_lock():
        records = store.read_records(dataset)
        tables = _format_tables(store, records)
        if dataset is None:
            tables |= _format_benchmark_table(store, records)
        elif any(find_membership(record, benchmark) for record in records):
            other_datasets = [other.name for other in benchmark.datasets if other.name != dataset]
            other_records = [record for name in other_datasets for record in store.read_records(name)]
            tables |= _format_benchmark_table(store, [*records, *other_records])
        for path, content in tables.items():
            if not path.exists() or path.read_bytes() != content:
                with write_atomically(path) as temporary_path:
                    temporary_path.write_bytes(content)


def find_inconsistencies(store: ResultStore) -> Iterator[str]:
    """Describe each score that does not match its per-image statistics, and each CSV that is outdated."""
    records = store.read_records()
    for record in records:
        task = get_task_spec(record.spec.task)
        expected_scores = replace_nonfinite(compute_scores(task, record.images, record.classes))
        expected_scores |= replace_nonfinite(dict(recompute_metric_scores(record)))
        for name, stored_score in record.scores.items():
            if (record.format, name, stored_score) == (1, "psnr", None):
                continue  # format 1 has no PSNR if any image is exact
            if not _is_close(stored_score, expected_scores.get(name)):
                yield f"{record.run}: {name} does not match the per-image statistics"
    expected_tables = _format_tables(store, records) | _format_benchmark_table(store, records)
    existing_paths = {path for name in TASK_SPECS for path in store.directory.glob(f"*-{name}.csv")}
    for path in sorted(existing_paths | expected_tables.keys()):
        if not path.exists() or path.read_bytes().replace(b"\r\n", b"\n") != expected_tables.get(path):
            yield f"{path} does not match the records"


def merge_stores(source: ResultStore, target: ResultStore) -> tuple[int, int]:
    """Copy the records that `target` lacks, and their files. Return the added and the skipped record count."""
    records = source.read_records()
    if not records:
        raise InvalidFileError(source.directory, "contains no records")
    new_records = [record for record in records if not target.has_record(record.spec.dataset, record.run)]
    new_runs = {record.run for record in new_records}
    paths = sorted(source.weights_directory.rglob("*"))
    for record in records:
        source.read_split(record.spec)  # validates every file before the first write
        paths += [
            *source.list_split_paths(record.spec),
            *source.list_timing_paths(record),
            *source.list_metric_paths(record),
            *source.list_dataset_metadata_paths(record),
        ]
    for record in new_records:
        figure_directory = source.get_figure_directory(record.run)
        paths += [*figure_directory.glob("*.png"), figure_directory / PANELS_FILENAME]
    copies = _plan_copies(paths, source.directory, target.directory)
    for path in source.list_record_paths():  # copied as files, since reading applies newer timings
        record = source.read_record(path)
        if record.run in new_runs:
            copies[path] = target.get_record_path(record.spec.dataset, record.run)
    with target.create_lock():
        for run in new_runs:
            if source.get_figure_directory(run).is_dir():
                exclude_from_git(target.get_figure_directory(run))
        for source_path, target_path in copies.items():
            with write_atomically(target_path) as temporary_path:
                shutil.copyfile(source_path, temporary_path)
        for record in new_records:
            target.get_failure_path(record.run).unlink(missing_ok=True)
    update_leaderboard(target)
    return len(new_records), len(records) - len(new_records)


def _plan_copies(paths: Sequence[Path], source_directory: Path, target_directory: Path) -> dict[Path, Path]:
    """Map each regular file that the target lacks to its target path. Verify those named by their checksum.

    Files in the weights index are named by a stage id instead.
    """
    copies = {}
    for path in paths:
        target_path = target_directory / path.relative_to(source_directory)
        if path.is_symlink() or not path.is_file() or path.suffix == ".partial" or target_path.exists():
            continue
        match = CHECKSUM_FILENAME.fullmatch(path.name)
        if match and path.parent.name != "index" and hash_file(path) != match[1]:
            raise InvalidFileError(path, "its SHA-256 does not match its name; restore the file, or delete it")
        copies[path] = target_path
    return copies


def _format_tables(store: ResultStore, records: Sequence[Record]) -> dict[Path, bytes]:
    """Return the content of each CSV, by path."""
    tables: dict[Path, list[dict[str, Any]]] = {}
    for row in rank_rows(deduplicate_seeds([build_row(record) for record in recompute_psnr(records)])):
        tables.setdefault(store.get_table_path(row.dataset, row.task), []).append(row.to_columns())
    return {path: format_csv(rows).encode() for path, rows in tables.items()}


def _format_benchmark_table(store: ResultStore, records: Sequence[Record]) -> dict[Path, bytes]:
    """Return the content of the benchmark's CSV by its path, if an entry has a score or the file exists."""
    table = build_benchmark_table(records)
    path = store.directory / f"benchmark-v{table.version}.csv"
    return {path: format_csv(flatten_entries(table)).encode()} if table.has_scores or path.exists() else {}


def _is_close(actual: object, expected: object) -> bool:
    if isinstance(actual, float) and isinstance(expected, float):
        return math.isclose(actual, expected, rel_tol=0, abs_tol=SCORE_TOLERANCE)
    return actual == expected

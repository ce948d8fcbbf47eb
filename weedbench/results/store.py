"""The result directory: one immutable JSON record per run, with its splits, timings, weights and figures."""

import os
from contextlib import suppress
from dataclasses import dataclass
from datetime import UTC, datetime
from functools import cache
from pathlib import Path
from typing import Any

import msgspec
from filelock import FileLock

from weedbench.errors import InvalidFileError, WeedbenchError
from weedbench.metrics.base import load_metric
from weedbench.metrics.cost import PipelineCost
from weedbench.metrics.result import METRIC_RESULT_FORMAT, MetricResult
from weedbench.results.metric_columns import apply_metric_results, select_current_results
from weedbench.results.schema import (
    DATASET_METADATA_FORMAT,
    RECORD_FORMAT,
    SPLIT_FORMAT,
    TIMING_FORMAT,
    DatasetMetadata,
    FormatHeader,
    HardwareCost,
    HardwareSpec,
    ImageMetadata,
    Record,
    RunSpec,
    Split,
    Timing,
    TransferSpec,
)
from weedbench.results.scores import list_scored_tasks
from weedbench.task_specs import get_task_spec
from weedbench.utils.files import slugify, write_json
from weedbench.utils.hashing import hash_values
from weedbench.utils.validation import validate_model

SPLIT_ID_GLOB = "[0-9a-f]" * 12


class _SpecHeader(msgspec.Struct):
    split: str


class _RecordHeader(msgspec.Struct):
    """The fields of a record that date its split."""

    spec: _SpecHeader
    created: str
    draw: str | None = None


class _SupersessionHeader(msgspec.Struct):
    supersedes: str | None = None


@dataclass(frozen=True)
class ResultStore:
    """The directory that `run --out` writes and `--records` reads."""

    directory: Path

    @classmethod
    def from_path(cls, directory: str | Path) -> "ResultStore":
        """Create a store from a user-supplied path, expanding `~`."""
        return cls(Path(directory).expanduser())

    @property
    def failure_directory(self) -> Path:
        return self.directory / "failures"

    @property
    def weights_directory(self) -> Path:
        return self.directory / "weights"

    def get_record_path(self, dataset: str, run: str) -> Path:
        return self.directory / "records" / slugify(dataset) / f"{run}.json"

    def get_split_path(self, spec: RunSpec | TransferSpec, draw: str | None = None) -> Path:
        """Return the path of a split. Each draw that yields it has its own file; format 1 has no draw."""
        return self.directory / "splits" / f"{slugify(spec.dataset)}-{slugify(spec.split)}{_get_split_suffix(draw)}"

    def get_table_path(self, dataset: str, task: str) -> Path:
        return self.directory / f"{slugify(dataset)}-{slugify(task)}.csv"

    def get_failure_path(self, run: str) -> Path:
        return self.failure_directory / f"{run}.json"

    def get_figure_directory(self, run: str) -> Path:
        return self.directory / "pictures" / run

    def has_record(self, dataset: str, run: str) -> bool:
        return self.find_record_path(dataset, run).exists()

    def find_record_path(self, dataset: str, run: str) -> Path:
        """Return the path of the record that supersedes `run`, or else that of its own record."""
        paths = self.list_record_paths(dataset)
        superseding_paths = (path for path in paths if _read_superseded_run(path, path.stat().st_mtime_ns) == run)
        return next(superseding_paths, self.get_record_path(dataset, run))

    def create_lock(self) -> FileLock:
        """Create the inter-process lock that serialises writes to this store."""
        self.directory.mkdir(parents=True, exist_ok=True)
        return FileLock(self.directory / ".lock")

    def check_writable(self) -> None:
        """Raise InvalidFileError unless the directory, or its nearest existing ancestor, is writable."""
        existing_path = next(path for path in (self.directory, *self.directory.resolve().parents) if path.exists())
        if not existing_path.is_dir() or not os.access(existing_path, os.W_OK):
            raise InvalidFileError(existing_path, "not a writable directory; pass another --out")

    def add_record(self, record: Record, split: Split | None, draw: str | None = None) -> None:
        """Write `record` and `split` unless they exist, and delete the run's failure report.

        `draw` is an opaque text that stands for the split seed and fractions. It defaults to `record.draw`.
        """
        if draw is not None:
            record = msgspec.structs.replace(record, draw=draw)
        record_path = self.get_record_path(record.spec.dataset, record.run)
        if split:
            self.add_split(record.spec, split, record.draw)
        with self.create_lock():
            if not record_path.exists():
                write_json(record_path, msgspec.to_builtins(record))
            self.get_failure_path(record.run).unlink(missing_ok=True)

    def add_split(self, spec: RunSpec | TransferSpec, split: Split, draw: str | None) -> None:
        """Write the split of the dataset of `spec`, unless it exists."""
        path = self.get_split_path(spec, draw)
        with self.create_lock():
            if not path.exists():
                write_json(path, {"format": SPLIT_FORMAT, "draw": draw, **split})

    def add_timing(self, run: str, cost: PipelineCost, hardware: HardwareSpec | None = None) -> None:
        """Write a further measurement of `run` on `hardware`, which defaults to that of the run."""
        created = datetime.now(UTC).isoformat(timespec="microseconds")
        content = msgspec.to_builtins(
            Timing(format=TIMING_FORMAT, run=run, cost=cost, created=created, hardware=hardware)
        )
        write_json(self.directory / "timings" / run / f"{hash_values(content)[:12]}.json", content)

    def add_dataset_metadata(self, run: str, gsd_mm: float | None, class_roles: dict[str, str]) -> None:
        """Write changed settings of the training dataset of `run`. The newest ones replace those in its record."""
        created = datetime.now(UTC).isoformat(timespec="microseconds")
        content = msgspec.to_builtins(
            DatasetMetadata(format=DATASET_METADATA_FORMAT, gsd_mm=gsd_mm, class_roles=class_roles, created=created)
        )
        write_json(self.directory / "dataset-metadata" / run / f"{hash_values(content)[:12]}.json", content)

    def add_metric_result(self, run: str, result: MetricResult) -> None:
        """Write the result of a metric on `run`, and delete the run's failure report."""
        content = msgspec.to_builtins(result)
        filename = f"{slugify(result.component['name'])}-{hash_values(content)[:12]}.json"
        write_json(self.directory / "metrics" / run / filename, content)
        self.get_failure_path(run).unlink(missing_ok=True)

    def add_failure(self, run: str, spec: RunSpec, error: str) -> None:
        """Write the failure report of a run, replacing an earlier one."""
        failure = {
            "format": RECORD_FORMAT,
            "run": run,
            "spec": msgspec.to_builtins(spec),
            "error": error,
            "created": datetime.now(UTC).isoformat(timespec="seconds"),
        }
        write_json(self.get_failure_path(run), failure)

    def list_record_paths(self, dataset: str | None = None) -> list[Path]:
        return sorted(self.directory.glob(f"records/{slugify(dataset) if dataset else '*'}/r*.json"))

    def list_split_paths(self, spec: RunSpec) -> list[Path]:
        """List the files that hold the splits of a run's datasets: one for each draw that yielded them."""
        return [path for source in (spec, spec.transfer) if source for path in self._find_split_files(source)]

    def list_timing_paths(self, record: Record) -> list[Path]:
        return self._list_run_files("timings", record)

    def list_metric_paths(self, record: Record) -> list[Path]:
        return self._list_run_files("metrics", record)

    def list_dataset_metadata_paths(self, record: Record) -> list[Path]:
        return self._list_run_files("dataset-metadata", record)

    def _list_run_files(self, directory_name: str, record: Record) -> list[Path]:
        runs = filter(None, [record.run, record.supersedes])
        return sorted(path for run in runs for path in self.directory.glob(f"{directory_name}/{slugify(run)}/*.json"))

    def read_records(self, dataset: str | None = None) -> list[Record]:
        """Read the records of `dataset`, or of all datasets, omitting those that another record supersedes."""
        records = [self.read_record(path) for path in self.list_record_paths(dataset)]
        superseded_runs = {record.supersedes for record in records}
        current_records = {record.run: record for record in records if record.run not in superseded_runs}
        return apply_metric_results(list(current_records.values()))

    @staticmethod
    def read_record(path: Path) -> Record:
        """Read and validate a record, and apply its metric results and its newest timing and dataset metadata."""
        record: Record = _decode_file(path, Record, "record", RECORD_FORMAT)
        try:
            task = get_task_spec(record.spec.task)
        except WeedbenchError as error:
            raise InvalidFileError(path, str(error)) from error
        statistics_types = [load_metric(scored_task).statistics_type for scored_task in list_scored_tasks(task)]
        for image_type in (ImageMetadata, *statistics_types):
            validate_model(record.images, list[image_type], f"{path}, field `images`")  # type: ignore[valid-type]
        store = ResultStore(path.parent.parent.parent)
        timing_paths = store.list_timing_paths(record)
        timings = [_decode_file(timing_path, Timing, "timing", TIMING_FORMAT) for timing_path in timing_paths]
        _apply_timings(record, timings)
        updates = [
            _decode_file(metadata_path, DatasetMetadata, "dataset metadata", DATASET_METADATA_FORMAT)
            for metadata_path in store.list_dataset_metadata_paths(record)
        ]
        if newest := max(updates, key=lambda update: update.created, default=None):
            record.gsd_mm, record.class_roles = newest.gsd_mm, newest.class_roles
        record.metrics = select_current_results(
            _decode_file(metric_path, MetricResult, "metric result", METRIC_RESULT_FORMAT)
            for metric_path in store.list_metric_paths(record)
        )
        return apply_metric_results([record])[0]

    def read_split(self, spec: RunSpec | TransferSpec) -> Split | None:
        """Read and validate the split of the dataset of `spec`. Return None if it is not stored."""
        splits = [_read_split_file(path) for path in self._find_split_files(spec)]
        return splits[0] if splits else None

    def read_split_assignments(self, dataset: str, draw: str, is_default_draw: bool) -> dict[str, str]:
        """Return the split name of each sample id in the stored splits of `dataset` and `draw`.

        Splits of format 1 count only if `is_default_draw`. Where splits disagree, that of the newest record applies.
        """
        draws = [None, draw] if is_default_draw else [draw]
        prefix = f"{slugify(dataset)}-"
        split_ids = {
            path: path.name.removeprefix(prefix).partition(".")[0]
            for suffix in map(_get_split_suffix, draws)
            for path in self.directory.glob(f"splits/{prefix}{SPLIT_ID_GLOB}{suffix}")
        }
        created_by_split: dict[str, str] = {}
        for path in self.list_record_paths(dataset):
            with suppress(OSError, ValueError, msgspec.DecodeError):  # a damaged record only leaves its split undated
                header = msgspec.json.decode(path.read_bytes(), type=_RecordHeader)
                if header.draw in draws:
                    split_id = header.spec.split
                    created_by_split[split_id] = max(header.created, created_by_split.get(split_id, ""))
        paths = sorted(split_ids, key=lambda path: (created_by_split.get(split_ids[path], ""), path))
        return {sample_id: name for path in paths for name, ids in _read_split_file(path).items() for sample_id in ids}

    def _find_split_files(self, spec: RunSpec | TransferSpec) -> list[Path]:
        return sorted(self.directory.glob(f"splits/{self.get_split_path(spec).stem}.*json"))


def _apply_timings(record: Record, timings: list[Timing]) -> None:
    """Keep the newest cost on each hardware. A cost without latencies replaces no other."""
    own_key = repr(record.spec.hardware)
    costs = {own_key: HardwareCost(hardware=record.spec.hardware, cost=record.cost)} if record.cost else {}
    for timing in sorted(timings, key=lambda timing: timing.created):
        hardware = timing.hardware or record.spec.hardware
        if repr(hardware) not in costs or all(stage.latency_ms for stage in timing.cost.stages):
            costs[repr(hardware)] = HardwareCost(hardware=hardware, cost=timing.cost)
    record.cost = costs.pop(own_key).cost if own_key in costs else None
    record.other_costs = list(costs.values())


@cache
def _read_superseded_run(path: Path, modification_time: int) -> str | None:
    with suppress(ValueError, msgspec.DecodeError):  # `read_record` reports a damaged record
        return msgspec.json.decode(path.read_bytes(), type=_SupersessionHeader).supersedes
    return None


def _get_split_suffix(draw: str | None) -> str:
    return ".json" if draw is None else f".{hash_values(draw)[:8]}.json"


def _read_split_file(path: Path) -> Split:
    content = _decode_file(path, dict, "split", SPLIT_FORMAT)
    return validate_model({key: ids for key, ids in content.items() if key not in ("format", "draw")}, Split, path)


def _decode_file(path: Path, model: type, description: str, max_format: int) -> Any:
    """Decode a JSON file as `model`. The format is checked first, since a newer one may have other fields."""
    content = path.read_bytes()
    try:
        version = msgspec.json.decode(content, type=FormatHeader).format
        if version > max_format:
            raise InvalidFileError(path, f"{description} format {version} needs a newer weedbench")
        return msgspec.json.decode(content, type=model)
    except (msgspec.DecodeError, UnicodeDecodeError) as error:
        cause = f"invalid {description} ({error}); restore the file, or delete it and run again"
        raise InvalidFileError(path, cause) from error

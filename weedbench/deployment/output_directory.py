"""The directory that `predict` writes. A state file marks each completed input, so that a later call can resume."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import Any, TypeVar

import msgspec
from filelock import FileLock, Timeout

from weedbench.cache.store import read_checksummed, write_checksummed
from weedbench.data.file_discovery import PREDICT_OUTPUT_SUFFIXES, PREDICT_STATE_DIRECTORY
from weedbench.deployment.image_outputs import list_image_outputs
from weedbench.deployment.input_files import InputFile
from weedbench.deployment.job import PREDICT_STATE_FORMAT, InputState, PredictJob
from weedbench.deployment.prediction import Prediction
from weedbench.errors import InvalidFileError
from weedbench.results.formatting import format_csv
from weedbench.utils.files import write_atomically, write_json
from weedbench.utils.hashing import hash_values
from weedbench.utils.validation import validate_model

T = TypeVar("T")

TABLE_FILENAME = "predictions.csv"
GEOJSON_FILENAME = "predictions.geojson"
NAME_COLUMN = "photo"
JOB_FILENAME = "job.json"
IMAGE_STATE_FILENAME = "photo-{}.json"


@dataclass(frozen=True)
class OutputDirectory:
    """The outputs of one pipeline for one directory of images."""

    path: Path

    @property
    def state_directory(self) -> Path:
        return self.path / PREDICT_STATE_DIRECTORY

    @contextmanager
    def lock_for_job(self, job: PredictJob) -> Iterator[None]:
        """Lock the directory. Raise if it is in use, or contains the input images or outputs that are not `job`'s."""
        if Path(job.input_directory).is_relative_to(self.path.resolve()):
            raise InvalidFileError(self.path, "the output directory contains the input images; pass another --out")
        if not self.state_directory.is_dir():
            self._reject_foreign_files()
        self.state_directory.mkdir(parents=True, exist_ok=True)
        try:
            with FileLock(self.state_directory / "lock", blocking=False):
                if previous_job := self.read_job():
                    self._reject_changed_settings(previous_job, job)
                write_checksummed(self.state_directory / JOB_FILENAME, msgspec.to_builtins(job))
                yield
        except Timeout as error:
            raise InvalidFileError(self.path, "another `weedbench predict` is writing to this directory") from error

    def read_job(self) -> PredictJob | None:
        """Return the settings of the completed outputs, if there are any."""
        return _read_state(self.state_directory / JOB_FILENAME, PredictJob) if self._list_state_paths() else None

    def has_outputs(self, file: InputFile, checksum: str) -> bool:
        """Return whether every output exists for the version of `file` that has `checksum`."""
        state = self._read_input_state(file)
        if state is None or state.sha256 != checksum or state.stem != file.output_stem:
            return False
        return all((self.path / name).is_file() for name in state.files)

    def get_output_paths(self, file: InputFile) -> dict[str, Path]:
        """Return the outputs of a completed input, by subdirectory."""
        state = self._read_input_state(file)
        return {name.partition("/")[0]: self.path / name for name in (state.files if state else [])}

    def remove_outputs(self, file: InputFile) -> None:
        """Remove the state and the outputs of an earlier version of `file`."""
        state = self._read_input_state(file)
        self._get_state_path(file).unlink(missing_ok=True)
        if state is None:
            return
        for name in (*state.files, *state.prescription_files):
            if (self.path / name).resolve().is_relative_to(self.path.resolve()):
                (self.path / name).unlink(missing_ok=True)

    def write_image_outputs(
        self, file: InputFile, checksum: str, prediction: Prediction, columns: Mapping[str, Any]
    ) -> None:
        """Write the output files of an image, and then its state. `columns` are added to its row."""
        names = []
        for subdirectory, suffix, write_file in list_image_outputs(prediction):
            names.append(f"{subdirectory}/{file.output_stem}.{suffix}")
            with write_atomically(self.path / names[-1]) as temporary_path:
                write_file(temporary_path)
        height, width = prediction.image.shape[:2]
        row = {NAME_COLUMN: file.name, **prediction.summary, **columns, "width": width, "height": height}
        self._write_state(file, InputState(sha256=checksum, stem=file.output_stem, files=names, row=row))

    @contextmanager
    def open_work_directory(self, file: InputFile, version: str, job: PredictJob) -> Iterator[Path]:
        """Yield a directory for unfinished work, with an empty `outputs` for files named SUBDIRECTORY.SUFFIX.

        After a kill, an interrupt or an OSError, a call with the same `version` and `job` gets its content back.
        """
        parent = self.state_directory / f"work-{hash_values(file.name)[:16]}"
        directory = parent / hash_values(version, msgspec.to_builtins(job))[:16]
        for stale_directory in {*parent.glob("*"), *directory.glob("outputs")} - {directory}:
            shutil.rmtree(stale_directory)
        (directory / "outputs").mkdir(parents=True)
        try:
            yield directory
        except Exception as error:
            if not isinstance(error, OSError):
                shutil.rmtree(parent)
            raise
        shutil.rmtree(parent)

    def move_outputs(self, file: InputFile, checksum: str, work_directory: Path, columns: Mapping[str, Any]) -> None:
        """Move the finished outputs from a work directory to their subdirectories, and then write the state."""
        names = self._move_files(file, work_directory)
        row = {NAME_COLUMN: file.name, **columns}
        self._write_state(file, InputState(sha256=checksum, stem=file.output_stem, files=names, row=row))

    def move_prescription(self, file: InputFile, work_directory: Path, columns: Mapping[str, Any]) -> None:
        """Replace the prescription map of a completed raster, and its `columns`."""
        state = self._read_input_state(file)
        assert state is not None
        state.prescription_files = self._move_files(file, work_directory)
        state.row |= columns
        self._write_state(file, state)

    def write_tables(self, errors: Mapping[str, str]) -> list[dict[str, Any]]:
        """Write and return one row for each input completed by any call, and one for each input in `errors`."""
        states = (_read_state(path, InputState) for path in self._list_state_paths())
        rows_by_name = {state.row[NAME_COLUMN]: state.row for state in states if state is not None}
        for name, message in errors.items():  # a completed raster keeps its row if its prescription map fails
            rows_by_name.setdefault(name, {NAME_COLUMN: name})["error"] = message
        rows = [rows_by_name[name] for name in sorted(rows_by_name)]
        columns = dict.fromkeys(column for row in rows for column in row if column != "error")
        rows = [{**columns, "error": None, **row} for row in rows]
        if rows:
            with write_atomically(self.path / TABLE_FILENAME) as temporary_path:
                temporary_path.write_bytes(format_csv(rows, decimals=8).encode())
            features = [_build_geojson_feature(row) for row in rows]
            write_json(self.path / GEOJSON_FILENAME, {"type": "FeatureCollection", "features": features})
        return rows

    def _reject_foreign_files(self) -> None:
        for name in (TABLE_FILENAME, GEOJSON_FILENAME, *PREDICT_OUTPUT_SUFFIXES):
            if (self.path / name).exists():
                cause = "weedbench did not write it, and does not overwrite it; pass another --out"
                raise InvalidFileError(self.path / name, cause)

    def _reject_changed_settings(self, previous_job: PredictJob, job: PredictJob) -> None:
        if previous_job.run == job.run and previous_job.changed_code != job.changed_code:
            raise InvalidFileError(self.path, "contains predictions from other plugin code; pass another --out")
        previous_settings = msgspec.structs.asdict(previous_job)
        previous_settings["format"] = max(previous_job.format, PREDICT_STATE_FORMAT)
        if previous_job.bit_depth is None:  # format 1 read every 16-bit file at 16 bits
            previous_settings["bit_depth"] = 16 if previous_job.format == 1 and job.bit_depth else job.bit_depth
        for name, previous_value in previous_settings.items():
            value = getattr(job, name)
            if value != previous_value:
                cause = f"contains predictions with {name} {previous_value}, not {value}; pass another --out"
                raise InvalidFileError(self.path, cause)

    def _list_state_paths(self) -> list[Path]:
        return list(self.state_directory.glob(IMAGE_STATE_FILENAME.format("*")))

    def _get_state_path(self, file: InputFile) -> Path:
        return self.state_directory / IMAGE_STATE_FILENAME.format(hash_values(file.name)[:32])

    def _read_input_state(self, file: InputFile) -> InputState | None:
        return _read_state(self._get_state_path(file), InputState)

    def _write_state(self, file: InputFile, state: InputState) -> None:
        write_checksummed(self._get_state_path(file), msgspec.to_builtins(state))

    def _move_files(self, file: InputFile, work_directory: Path) -> list[str]:
        names = []
        for path in sorted((work_directory / "outputs").iterdir()):
            names.append(f"{path.stem}/{file.output_stem}{path.suffix}")
            with write_atomically(self.path / names[-1]) as temporary_path:
                shutil.move(path, temporary_path)
        return names


def _read_state(path: Path, model: type[T]) -> T | None:
    """Read and validate a state file. Return None if it is missing or corrupt."""
    content = read_checksummed(path)
    return None if content is None else validate_model(content, model, path)


def _build_geojson_feature(row: dict[str, Any]) -> dict[str, Any]:
    """Build a 2D point. The altitude is a property, since GeoJSON measures it from the ellipsoid, not sea level."""
    coordinates = [row.get("longitude"), row.get("latitude")]
    geometry = None if None in coordinates else {"type": "Point", "coordinates": coordinates}
    return {"type": "Feature", "geometry": geometry, "properties": row}

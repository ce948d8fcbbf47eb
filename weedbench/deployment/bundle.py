"""A run's pipeline as a manifest and the files that it names, in a results directory or an exported one."""

import json
import logging
import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path

from weedbench.cache.maintenance import register_copy
from weedbench.cache.store import MANIFEST_FILENAME, read_checksummed
from weedbench.data.scheme import Scheme
from weedbench.deployment.schema import BUNDLE_FORMAT, BundleManifest, BundleStep, FileOption, Provenance
from weedbench.errors import InvalidFileError, WeedbenchError
from weedbench.plugins.local_files import find_dataset_path, find_recorded_path, get_plugin_key
from weedbench.results.command import build_run_command
from weedbench.results.schema import ComponentSpec, FormatHeader, Record
from weedbench.results.selection import find_records, load_records
from weedbench.results.store import ResultStore
from weedbench.results.weights import WeightStore
from weedbench.task_specs import RESTORATION, get_task_spec
from weedbench.utils.band_names import RGB_BANDS
from weedbench.utils.hashing import hash_file
from weedbench.utils.validation import validate_model

logger = logging.getLogger(__name__)

BUNDLE_FILENAME = "bundle.json"
ID_PREFIX_PATTERN = re.compile(r"[rp][0-9a-f]*")


@dataclass(frozen=True)
class Bundle:
    manifest: BundleManifest
    paths: dict[str, Path]  # by file name in the manifest
    record: Record | None = None  # None for an exported bundle

    @property
    def label(self) -> str:
        return " + ".join(step.label for step in self.manifest.steps)


def open_bundle(run: str | Path, store: ResultStore, cache_directory: Path) -> Bundle:
    """Open the bundle of a run id, of a directory that `export` wrote, or of that directory's bundle.json."""
    path = Path(run).expanduser()
    if path.name == BUNDLE_FILENAME and not path.is_dir():
        return read_bundle(path.parent)
    if (path / BUNDLE_FILENAME).is_file():
        return read_bundle(path)
    if not ID_PREFIX_PATTERN.fullmatch(str(run)):
        cause = f"neither a run id, which `weedbench leaderboard` shows, nor a directory with a {BUNDLE_FILENAME}"
        raise InvalidFileError(path, cause)
    records = find_records(load_records(store), str(run))
    if len(records) > 1:
        run_ids = ", ".join(record.run for record in records)
        raise WeedbenchError(f"{run} has several seeds, each with its own weights; pass one of {run_ids}")
    (record,) = records
    if record.folds:
        logger.warning(
            "%s is a cross-validation; using the weights of fold 1 of %d, which trained on part of the dataset",
            record.run,
            len(record.folds),
        )
    return _BundleBuilder(record, WeightStore(store.weights_directory), cache_directory).build_bundle()


def read_bundle(directory: Path) -> Bundle:
    """Read an exported bundle, and verify the checksum of each of its files."""
    manifest = read_manifest(directory)
    paths = {name: directory / name for name in manifest.files}
    for name, path in paths.items():
        if not _has_checksum(path, manifest.files[name]):
            raise InvalidFileError(path, "missing, or its checksum does not match; copy or export the bundle again")
    return Bundle(manifest, paths)


def read_manifest(directory: Path) -> BundleManifest:
    """Read and validate bundle.json. The format is checked first, since a newer one may have other fields."""
    path = directory / BUNDLE_FILENAME
    try:
        content = json.loads(path.read_bytes())
    except ValueError as error:
        raise InvalidFileError(path, f"invalid JSON ({error}); copy or export the bundle again") from error
    version = validate_model(content, FormatHeader, path).format
    if version > BUNDLE_FORMAT:
        raise InvalidFileError(path, f"bundle format {version} needs a newer weedbench")
    return validate_model(content, BundleManifest, path)


def format_retraining_command(record: Record, cache_directory: Path) -> str:
    """Format the command that repeats a run, with the path of each single-file plugin that the cache knows."""
    spec = record.spec
    components = filter(None, (spec.blur, spec.deblurrer, spec.preprocess, spec.model))
    fingerprints = [{"name": component.name, "source": component.source} for component in components]
    if spec.model and "teacher" in spec.model.settings:
        fingerprints.append(spec.model.settings["teacher"])
    plugin_paths = {}
    for fingerprint in fingerprints:
        if builder := find_recorded_path(cache_directory, get_plugin_key(fingerprint)):
            plugin_paths[fingerprint["name"]] = builder.rpartition(":")[0]
    command = build_run_command(record, plugin_paths, find_dataset_path(cache_directory, spec.dataset))
    return f"{command} --out retrained"


class _BundleBuilder:
    """Builds the bundle of a record, finding each file by its checksum in `weights`, or else in the cache."""

    def __init__(self, record: Record, weights: WeightStore, cache_directory: Path) -> None:
        self.record = record
        self.weights = weights
        self.cache_directory = cache_directory
        self.paths: dict[str, Path] = {}
        self.checksums: dict[str, str] = {}

    def build_bundle(self) -> Bundle:
        record = self.record
        spec = record.spec
        steps = []
        classes = []
        if spec.deblurrer and Scheme(spec.sides.train, spec.sides.test).restores_test_images:
            steps.append(self._build_step("deblurrer", RESTORATION.kind, spec.deblurrer))
        if spec.preprocess:
            steps.append(self._build_step("preprocess", "preprocess", spec.preprocess))
        if spec.model:
            steps.append(self._build_step("model", get_task_spec(spec.task).kind, spec.model))
            classes = _read_classes(self.paths["model.safetensors"])
        if not steps:
            raise WeedbenchError(f"{record.run} scores the blurred images unchanged, so it has no pipeline to apply")
        manifest = BundleManifest(
            format=BUNDLE_FORMAT,
            run=record.run,
            classes=classes,
            class_roles={name: role for name, role in record.class_roles.items() if name in classes},
            bit_depth=record.bit_depth,
            bands=tuple(record.bands or RGB_BANDS),
            file_bands=tuple(record.file_bands) if record.file_bands else None,
            gsd_mm=record.gsd_mm,
            steps=steps,
            files=self.checksums,
            provenance=Provenance(**{name: getattr(record, name) for name in Provenance.__struct_fields__}),
        )
        return Bundle(manifest, self.paths, record)

    def _build_step(self, role: str, kind: str, component: ComponentSpec) -> BundleStep:
        """Build the step of the component that the record stores under `role`."""
        options = dict(component.options)
        for name, value in component.options.items():
            if isinstance(value, dict):
                options[name] = FileOption(self._add_file(f"{role}-{name}", value["sha256"], None))
        network = self.record.networks.get(role)
        weights_name = None
        int8_name = None
        if network:
            weights_name = self._add_file(f"{role}.safetensors", network.sha256, "train")
            if network.graph and self.record.spec.hardware.precision == "int8":
                int8_name = self._add_file(f"{role}.int8.onnx", network.graph.sha256, "int8")
        return BundleStep(
            kind=kind,
            label=component.label,
            name=component.name,
            source=component.source,
            options=options,
            settings={name: value for name, value in component.settings.items() if name == "tile"},
            framing=network.framing if network else None,
            weights=weights_name,
            int8=int8_name,
        )

    def _add_file(self, name: str, checksum: str, stage_name: str | None) -> str:
        """Add a stage's output, or else an option's file with its own suffix, and return its name in the bundle."""
        path = self.weights.find_file(checksum) or self._find_through_cache(checksum, stage_name)
        if path is None:
            command = format_retraining_command(self.record, self.cache_directory)
            raise WeedbenchError(
                f"{self.record.run}: {name} is neither in {self.weights.directory} nor in the cache "
                f"{self.cache_directory}. Copy that run's weights directory, pass its cache with --cache, use a bundle "
                f"exported from it, or train it again:\n  {command}"
            )
        if stage_name is None:
            name += path.suffix
        self.paths[name] = path
        self.checksums[name] = checksum
        return name

    def _find_through_cache(self, checksum: str, stage_name: str | None) -> Path | None:
        """Find a file where release 0.2.0 left it: in a stage's cache entry, or at an option's path. Keep a copy."""
        if stage_name:
            paths = list(_find_cached_files(self.cache_directory / stage_name, checksum))
        else:
            paths = [Path(find_recorded_path(self.cache_directory, checksum) or "")]
        path = next((path for path in paths if _has_checksum(path, checksum)), None)
        if path:
            with suppress(OSError):  # the results directory may be read-only
                register_copy(self.cache_directory, checksum, self.weights.add_file(path, checksum))
        return path


def _has_checksum(path: Path, checksum: str) -> bool:
    return path.is_file() and hash_file(path) == checksum


def _find_cached_files(stage_directory: Path, checksum: str) -> Iterator[Path]:
    """Yield the files that a stage's cache entries list with `checksum`."""
    for manifest_path in stage_directory.glob(f"*/{MANIFEST_FILENAME}"):
        checksums = (read_checksummed(manifest_path) or {}).get("files", {})
        yield from (manifest_path.with_name(name) for name in checksums if checksums[name] == checksum)


def _read_classes(weights_path: Path) -> list[str]:
    """Read the network's own classes, which may omit the dataset's background class."""
    from weedbench.models.checkpoint import read_metadata

    metadata = read_metadata(weights_path)
    if metadata is None or metadata.classes is None:
        raise InvalidFileError(weights_path, "the checkpoint metadata has no class names")
    return metadata.classes

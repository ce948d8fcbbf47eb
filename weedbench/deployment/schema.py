"""The format of bundle.json. Changing a stored field needs a migration."""

from pathlib import PurePath
from typing import Annotated, Any

import msgspec

from weedbench.models.input_geometry import InputGeometry
from weedbench.results.schema import ComponentSpec, DatasetOrigin, NetworkRecord, RunSpec
from weedbench.task_specs import RESTORATION, find_task_spec
from weedbench.utils.band_names import RGB_BANDS

BUNDLE_FORMAT = 2


class FileOption(msgspec.Struct):
    """The value of a file-valued option.

    Attributes:
        file: The name of the file's copy in the bundle.
    """

    file: str


class BundleStep(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One component of a pipeline. The attributes from `framing` on belong to networks only.

    Attributes:
        kind: The component kind.
        label: The name with the options that differ from the defaults.
        name: The component's name.
        source: The digest of its source code: the record's, unless it was exported with a changed `--plugin`.
        built_in: Whether weedbench provides the component. It is absent where unknown, as in format 1.
        options: The builder arguments that differ from the defaults.
        settings: The harness options that affect inference: `tile`.
        framing: The input geometry: `scale`, `resize` and `tile`.
        weights: The file name of the checkpoint.
        int8: The file name of the int8 ONNX model that was scored.
        input: The input constraints that the network declares, such as `min_size` and `size_multiple`.
        onnx: The file name of the float32 ONNX model.
        checks: That model's `relative_error` against torch at each checked `size`.
    """

    kind: str
    label: str
    name: str
    source: str
    built_in: bool | None = None
    options: dict[str, FileOption | bool | int | float | str | None]
    settings: dict[str, int]
    framing: InputGeometry | None = None
    weights: str | None = None
    int8: str | None = None
    input: dict[str, Any] | None = None
    onnx: str | None = None
    checks: list[dict[str, Any]] | None = None

    def __post_init__(self) -> None:
        if self.is_network and (self.weights is None or self.framing is None):
            raise ValueError(f"a {self.kind} needs `weights` and `framing`")
        if not self.is_network and self.list_network_files():
            raise ValueError(f"no registered task has networks of kind {self.kind!r}")

    @property
    def is_network(self) -> bool:
        return find_task_spec(self.kind) is not None

    def list_network_files(self) -> list[str]:
        return [name for name in (self.weights, self.int8, self.onnx) if name is not None]

    def list_option_files(self) -> list[str]:
        return [value.file for value in self.options.values() if isinstance(value, FileOption)]


class Provenance(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The fields that a bundle copies from its run's record.

    Attributes:
        spec: Everything that determined the result.
        origin: The test dataset's provenance.
        networks: The weights and training of the `deblurrer` and of the `model`.
        scores: The test scores.
        interval: The 95% bootstrap interval of the task's main score.
        versions: The versions of Python and of the main libraries.
        created: The time of writing the record, in ISO 8601.
        training_origin: The training dataset's provenance, if it is another dataset. Its licence covers the weights.
    """

    spec: RunSpec
    origin: DatasetOrigin
    networks: dict[str, NetworkRecord]
    scores: dict[str, float | str | None]
    interval: tuple[float, float] | None
    versions: dict[str, str]
    created: str
    training_origin: DatasetOrigin | None = None


class BundleManifest(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The content of bundle.json.

    Attributes:
        format: The version of this format.
        run: The run id.
        classes: The model's class names in output order; empty without a model.
        class_roles: The roles that the dataset declares for `classes`, by name: `background`, `crop` or `weed`.
        bit_depth: The number of bits that the dataset's 16-bit image files use; absent without such files.
        bands: The name of each channel of an input image; absent for red, green and blue.
        file_bands: All bands of the dataset's multi-band files, if `bands` is a selection of them.
        gsd_mm: The millimetres per pixel of the training images; absent where unknown.
        steps: The components in the order of application.
        pipeline_onnx: The file name of the ONNX model of all steps, from a frame to a class mask.
        files: The SHA-256 of each file in the bundle directory, by name.
        provenance: How the pipeline was trained and scored.
    """

    format: int
    run: str
    classes: list[str]
    class_roles: dict[str, str] = {}
    bit_depth: int | None = None
    bands: Annotated[tuple[str, ...], msgspec.Meta(min_length=1)] = RGB_BANDS
    file_bands: tuple[str, ...] | None = None
    gsd_mm: Annotated[float, msgspec.Meta(gt=0)] | None = None
    steps: Annotated[list[BundleStep], msgspec.Meta(min_length=1)]
    pipeline_onnx: str | None = None
    files: dict[str, str]
    provenance: Provenance

    def __post_init__(self) -> None:
        for name in self.files:
            if name in ("", "..") or PurePath(name).name != name:
                raise ValueError(f"{name!r} in `files` is not the name of a file inside the bundle")
        for step in self.steps:
            for name in (*step.list_network_files(), *step.list_option_files()):
                if name not in self.files:
                    raise ValueError(f"the step {step.label!r} refers to {name!r}, which is not in `files`")
        if self.pipeline_onnx is not None and self.pipeline_onnx not in self.files:
            raise ValueError(f"`pipeline_onnx` refers to {self.pipeline_onnx!r}, which is not in `files`")

    def get_recorded_component(self, step: BundleStep) -> ComponentSpec | None:
        """Return the step's component as the run's record describes it."""
        spec = self.provenance.spec
        return {RESTORATION.kind: spec.deblurrer, "preprocess": spec.preprocess}.get(step.kind, spec.model)

"""The record format. Field names are stored and hashed, so changing one needs a migration."""

from typing import Annotated, Any, TypedDict

import msgspec

from weedbench.metrics.base import Statistics
from weedbench.metrics.cost import PipelineCost
from weedbench.metrics.result import MetricResult
from weedbench.models.input_geometry import InputGeometry

RECORD_FORMAT = 2
SPLIT_FORMAT = 2
TIMING_FORMAT = 1
DATASET_METADATA_FORMAT = 1
RunId = Annotated[str, msgspec.Meta(pattern=r"\Ar[0-9a-f]{12}\Z")]

Split = dict[str, list[str]]  # the sample ids of each subset


class FormatHeader(msgspec.Struct):
    """The field that every version of every stored file has.

    Attributes:
        format: The version of the file's format.
    """

    format: int


class ImageMetadata(TypedDict):
    """The keys that each element of a record's `images` has, beside the statistics of its metrics.

    Attributes:
        id: The sample id.
        group: The source image, which is the unit of the bootstrap.
        view: The name of the test view.
    """

    id: str
    group: str
    view: str


class ComponentSpec(msgspec.Struct, kw_only=True):
    """A component with its options. A file-valued option is stored as the SHA-256 of its content.

    Attributes:
        label: The name with the options that differ from the defaults.
        name: The component's name.
        revision: The component's revision.
        source: A digest of a plugin's source code. It is constant for a built-in component.
        fixed: The builder arguments that define this variant.
        options: The builder arguments that differ from the defaults.
        settings: The harness options, such as `lr` or `tile`, that differ from the defaults.
    """

    label: str
    name: str
    revision: int
    source: str
    fixed: dict[str, Any]
    options: dict[str, Any]
    settings: dict[str, Any]


class HardwareSpec(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The hardware that was detected.

    Attributes:
        name: The processor, with the thread count of a CPU.
        device: `cpu`, `cuda` or `mps`.
        precision: `float32`, `bfloat16`, `float16` or `int8`.
        runtime: `torch` or `onnxruntime`.
        provider: ONNX Runtime's execution provider.
    """

    name: str
    device: str
    precision: str
    runtime: str
    provider: str | None = None


class ImageVariants(msgspec.Struct, kw_only=True):
    """The image variants of a scheme.

    Attributes:
        train: The variant that the model trains and validates on.
        test: The variant that it is tested on.
    """

    train: str
    test: str


class TransferSpec(msgspec.Struct, kw_only=True):
    """The training dataset of a run that is tested on another one.

    Attributes:
        dataset: The training dataset's name.
        split: A digest of the sample ids in each of its splits, which names its stored split.
        class_map: The new name of each renamed class of either dataset.
    """

    dataset: str
    split: str
    class_map: dict[str, str]


class RunSpec(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Everything that determines a result.

    Attributes:
        task: The task's name.
        dataset: The name of the dataset of the test images.
        data: A digest of the images and labels of each split.
        split: A digest of the sample ids in each split, which names the stored split.
        scheme: The scheme's label; null without a model.
        sides: The scheme's image variants.
        blur: The blur of the test images.
        deblurrer: The deblurrer, if any.
        preprocess: The preprocessor, if any.
        model: The segmenter, detector or classifier, if any.
        candidates: The labels of the models that `--select` chose from.
        budget: The budget's label.
        seed: The training seed.
        hardware: The hardware that scored and timed the pipeline.
        stage_revisions: The revision of each stage and paper recipe of the run, where it is above 1.
        joint: Whether the deblurrer was trained through the model.
        folds: The number of folds of a cross-validation. `data` and `split` then stand for all folds.
        candidate_models: In a cross-validation with `--select`, the models that each fold chose from.
        transfer: With `--test-data`, the training dataset, whose train and val splits are those of `data`.
    """

    task: str
    dataset: str
    data: dict[str, str]
    split: str
    scheme: str | None
    sides: ImageVariants
    blur: ComponentSpec
    deblurrer: ComponentSpec | None
    preprocess: ComponentSpec | None
    model: ComponentSpec | None
    candidates: list[str] | None
    budget: str
    seed: int
    hardware: HardwareSpec
    stage_revisions: dict[str, int] = {}
    joint: bool = False
    folds: int | None = None
    candidate_models: list[ComponentSpec] = []
    transfer: TransferSpec | None = None


class DatasetOrigin(msgspec.Struct, kw_only=True, omit_defaults=True):
    """Where the dataset comes from.

    Attributes:
        synthetic: Whether its images are generated.
        license: Its licence.
        citation: Its citation.
        as_captured: Whether its images have real blur.
    """

    synthetic: bool
    license: str
    citation: str
    as_captured: bool = False


class CurvePoint(msgspec.Struct, kw_only=True):
    """One validation during training.

    Attributes:
        step: The number of completed steps.
        loss: The mean training loss since the previous validation.
        score: The validation score.
    """

    step: int
    loss: float
    score: float


class TrainingRecord(msgspec.Struct, kw_only=True):
    """How a network was trained.

    Attributes:
        steps: The number of steps.
        best_step: The step whose weights were kept.
        batch: The batch size.
        crop: The patch size in pixels.
        lr: The peak learning rate.
        macs: Multiply-accumulates of all forward passes.
        seconds: Wall-clock time, which other work may have inflated. It is not a measure of cost.
        hardware: The training hardware.
        score: The name of the validation score.
        curve: Every validation.
    """

    steps: int
    best_step: int
    batch: int
    crop: int
    lr: float
    macs: int
    seconds: float
    hardware: HardwareSpec
    score: str
    curve: list[CurvePoint]


class OnnxRecord(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The ONNX model that ran in place of a network.

    Attributes:
        sha256: The checksum of its file.
        checks: For a float32 model, its relative error against torch at each checked size.
        calibration: For an int8 model, the split, count and size of the calibration patches.
    """

    sha256: str
    checks: list[dict[str, Any]] | None = None
    calibration: dict[str, Any] | None = None


class NetworkRecord(msgspec.Struct, kw_only=True, omit_defaults=True):
    """The weights of one network.

    Attributes:
        sha256: The checksum of its checkpoint.
        pretrained: Whether it started from published or user-supplied weights.
        pretrained_sha256: The checksum of each published backbone that training loaded, by its name.
        training: Its training; null if the weights were used unchanged.
        framing: The input geometry: `scale`, `resize` and `tile`.
        graph: The ONNX model, if one ran in its place.
        budget: The budget that trained these weights; `unknown` for a checkpoint that does not state it.
        trained_on: For a trained deblurrer, `synthetic blur` or `real pairs`.
        label: For a teacher, its name and options.
    """

    sha256: str
    pretrained: bool
    training: TrainingRecord | None = None
    framing: InputGeometry
    graph: OnnxRecord | None = None
    trained_on: str | None = None
    budget: str | None = None
    pretrained_sha256: dict[str, str] = {}
    label: str | None = None


class FoldRecord(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One fold of a cross-validation. It trained on the images that are in neither `val` nor `test`.

    Attributes:
        val: The ids of its validation images.
        test: The ids of its test images.
        networks: Its weights, as in the record.
        model: With `--select`, the label of the model that it chose.
        search: With `--select`, each candidate's validation score.
    """

    val: list[str]
    test: list[str]
    networks: dict[str, NetworkRecord]
    model: str | None = None
    search: dict[str, float] | None = None


class HardwareCost(msgspec.Struct, kw_only=True):
    """The cost of a run's pipeline on other hardware than that which scored it.

    Attributes:
        hardware: The hardware that was measured.
        cost: The measured cost.
    """

    hardware: HardwareSpec
    cost: PipelineCost


class Record(msgspec.Struct, kw_only=True, omit_defaults=True):
    """One result. It is written once, and holds no paths.

    Attributes:
        format: The version of this format.
        run: The run id.
        supersedes: The id of the same run without LPIPS, if this record holds LPIPS itself.
        spec: Everything that determines the result.
        classes: The dataset's class names.
        origin: The test dataset's provenance.
        networks: The weights of the `deblurrer`, the `teacher` and the `model`.
        search: With `--select`, each candidate's validation score.
        seen: A digest of the images of each test view.
        scores: The scores that follow from `images`; null where undefined.
        interval: The 95% bootstrap interval of the task's main score.
        images: For each test image, its `id`, `group`, `view` and the statistics of each metric.
        cost: The measured cost; null if the pipeline is empty or was not measured.
        versions: The versions of Python and of the main libraries.
        created: The time of writing, in ISO 8601.
        artifacts: The ids of the test images in which the deblurrer left a restoration artifact; null if not checked.
        bit_depth: The number of bits that the training dataset's 16-bit image files use; null without such files.
        draw: An opaque text that stands for the split seed and fractions; null in format 1.
        bands: The name of each channel that the networks take; null for RGB.
        file_bands: All bands of the training dataset's multi-band files, if `bands` is a selection.
        gsd_mm: The training dataset's ground sampling distance in millimeters per pixel, if it is known.
        candidates: With `--select`, the models that it chose from.
        class_roles: The roles that the training dataset declares, by class name.
        download_urls: The URL of each downloaded option file, by its SHA-256, without credentials.
        training_origin: With `--test-data`, the training dataset's provenance.
        folds: Each fold of a cross-validation. `images` pools them; `networks`, `search` and `cost` are the first's.
        metrics: The results of metric plugins. They have their own files, and are attached on reading.
        other_costs: The newest cost on each other hardware. They have their own files, and are attached on reading.
    """

    format: int
    run: RunId
    supersedes: str | None
    spec: RunSpec
    classes: list[str]
    origin: DatasetOrigin
    networks: dict[str, NetworkRecord]
    search: dict[str, float] | None
    seen: dict[str, str]
    scores: dict[str, float | str | None]
    interval: tuple[float, float] | None
    images: Annotated[list[Statistics], msgspec.Meta(min_length=1)]
    cost: PipelineCost | None
    versions: dict[str, str]
    created: str
    artifacts: list[str] | None = None
    bit_depth: int | None = None
    draw: str | None = None
    bands: list[str] | None = None
    file_bands: list[str] | None = None
    gsd_mm: float | None = None
    candidates: list[ComponentSpec] = []
    class_roles: dict[str, str] = {}
    download_urls: dict[str, str] = {}
    training_origin: DatasetOrigin | None = None
    folds: list[FoldRecord] = []
    metrics: list[MetricResult] = []
    other_costs: list[HardwareCost] = []

    def __post_init__(self) -> None:
        if self.cost is not None:
            _validate_cost(self.cost)


class Timing(msgspec.Struct, kw_only=True, omit_defaults=True):
    """A further measurement of the cost of a run. It is written once.

    Attributes:
        format: The version of this format.
        run: The run id.
        cost: The measured cost.
        created: The time of writing, in ISO 8601.
        hardware: The hardware that was measured; null for that of the run.
    """

    format: int
    run: RunId
    cost: PipelineCost
    created: str
    hardware: HardwareSpec | None = None

    def __post_init__(self) -> None:
        _validate_cost(self.cost)


class DatasetMetadata(msgspec.Struct, kw_only=True):
    """The training dataset's settings that are in no id, if they changed after a run was recorded. It is written once.

    Attributes:
        format: The version of this format.
        gsd_mm: Replaces the record's `gsd_mm`.
        class_roles: Replaces the record's `class_roles`.
        created: The time of writing, in ISO 8601.
    """

    format: int
    gsd_mm: float | None
    class_roles: dict[str, str]
    created: str


def _validate_cost(cost: PipelineCost) -> None:
    timing_counts = {len(stage.latency_ms) for stage in cost.stages}
    if not timing_counts or 1 in timing_counts or len(timing_counts - {0}) > 1:
        raise ValueError("`cost.stages` needs at least one stage, each with 0 or equally many (2 or more) timings")

"""What is known of each task without importing torch: enough for `--help`, `list`, planning and tables."""

from dataclasses import dataclass

from weedbench.errors import WeedbenchError, create_unknown_name_error


@dataclass(frozen=True, kw_only=True)
class TaskSpec:
    """The declaration of a task. Its behaviour is in the `Task` subclass that `implementation` names."""

    name: str  # stored in records
    kind: str  # the component kind of its networks
    flag: str  # the CLI flag, suite key and keyword argument that name such a network
    implementation: str  # "module:Class" of its Task
    metric: str  # "module:Class" of its Metric
    score: str  # the column that ranks its rows
    secondary_scores: tuple[str, ...] = ()  # further columns that tables show
    class_score_prefix: str | None = None  # of the per-class columns that `run` prints
    quick_macs: float = 1e12  # multiply-accumulates of all forward passes of a training at the quick budget
    size_options: tuple[str, ...] = ()  # which of the options `tile` and `scale` its networks take
    label_attribute: str | None = None  # the Sample attribute that holds its labels; None if it needs no labels
    label_description: str = "labels"  # for error messages
    has_spatial_labels: bool = False  # whether labels refer to pixel positions
    excludes_background: bool = False  # whether networks omit the background class of a dataset's masks
    cost_depends_on_input: bool = False  # whether it is profiled with trained weights on a test image

    @property
    def predicts_classes(self) -> bool:
        """Whether its networks are built with `classes=N`."""
        return self.label_attribute is not None


RESTORATION = TaskSpec(
    name="restoration",
    kind="deblurrer",
    flag="deblur",
    implementation="weedbench.tasks.restoration:RestorationTask",
    metric="weedbench.metrics.restoration:RestorationMetric",
    score="psnr",
    quick_macs=1.55e12,
    size_options=("tile",),
)
SEGMENTATION = TaskSpec(
    name="segmentation",
    kind="segmenter",
    flag="seg",
    implementation="weedbench.tasks.segmentation:SegmentationTask",
    metric="weedbench.metrics.segmentation:SegmentationMetric",
    score="miou",
    secondary_scores=("miou_per_image", "dice"),
    class_score_prefix="iou_",
    quick_macs=0.85e12,
    size_options=("tile", "scale"),
    label_attribute="mask_source",
    label_description="mask",
    has_spatial_labels=True,
)
DETECTION = TaskSpec(
    name="detection",
    kind="detector",
    flag="det",
    implementation="weedbench.tasks.detection:DetectionTask",
    metric="weedbench.metrics.detection:DetectionMetric",
    score="map",
    secondary_scores=("map50", "f1"),
    class_score_prefix="ap50_",
    quick_macs=1.6e12,
    size_options=("tile", "scale"),
    label_attribute="boxes",
    label_description="boxes",
    has_spatial_labels=True,
    excludes_background=True,
    cost_depends_on_input=True,
)
CLASSIFICATION = TaskSpec(
    name="classification",
    kind="classifier",
    flag="cls",
    implementation="weedbench.tasks.classification:ClassificationTask",
    metric="weedbench.metrics.classification:ClassificationMetric",
    score="accuracy",
    secondary_scores=("f1",),
    label_attribute="label",
    label_description="class label",
)

TASK_SPECS = {spec.name: spec for spec in (RESTORATION, SEGMENTATION, DETECTION, CLASSIFICATION)}


def register_task(spec: TaskSpec) -> None:
    """Add a task, whose name, kind and flag must be new."""
    for other in TASK_SPECS.values():
        if other != spec and (other.name == spec.name or other.kind == spec.kind or other.flag == spec.flag):
            raise WeedbenchError(f"task {spec.name!r} reuses the name, kind or flag of task {other.name!r}")
    TASK_SPECS[spec.name] = spec


def get_task_spec(name: str) -> TaskSpec:
    if name not in TASK_SPECS:
        raise create_unknown_name_error("task", name, TASK_SPECS)
    return TASK_SPECS[name]


def find_task_spec(kind: str) -> TaskSpec | None:
    """Return the task whose networks are of `kind`, or None if components of that kind are not networks."""
    return next((spec for spec in TASK_SPECS.values() if spec.kind == kind), None)


def list_model_specs() -> list[TaskSpec]:
    """List the tasks whose network is a pipeline's model: all but restoration."""
    return [spec for spec in TASK_SPECS.values() if spec.predicts_classes]

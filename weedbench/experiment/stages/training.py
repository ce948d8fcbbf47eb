"""The stages that train a network, or load its user-supplied weights."""

import logging
import re
import shutil
from abc import abstractmethod
from dataclasses import replace
from functools import cached_property, partial
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from weedbench.data.sample import Sample
from weedbench.data.scheme import VARIANT_VIEWS
from weedbench.errors import WeedbenchError
from weedbench.experiment.context import ExperimentContext
from weedbench.experiment.stages.base import Stage
from weedbench.experiment.stages.network import WEIGHTS_FILENAME, NetworkStage
from weedbench.experiment.stages.onnx import ExportStage, QuantizeStage
from weedbench.experiment.stages.training_samples import draw_training_samples
from weedbench.experiment.stages.views import BlurStage, RestoreStage, View, create_view
from weedbench.experiment.supplied_weights import (
    describe_images,
    find_supplied_classes,
    match_classes,
    read_supplied_metadata,
)
from weedbench.plugins.config import ComponentConfig
from weedbench.plugins.options import DISTILLATION_OPTION_NAMES, JOINT_OPTION_NAMES
from weedbench.results.identity import UNKNOWN_BUDGET
from weedbench.results.schema import NetworkRecord
from weedbench.tasks import get_network_spec
from weedbench.training.tensorboard import TensorBoardRun, write_curve
from weedbench.utils.hashing import hash_values

if TYPE_CHECKING:
    from weedbench.models.checkpoint import CheckpointMetadata
    from weedbench.training.distillation import Teacher
    from weedbench.training.examples import TrainingExample
    from weedbench.training.trainer import Trainer

logger = logging.getLogger(__name__)

TRAINING_SPLITS = ("train", "val")
MAX_RUN_NAME_LENGTH = 120


class TrainStage(NetworkStage):
    """The cache key omits the hardware, so that weights trained once can be scored and timed anywhere."""

    name = "train"
    revision = 3
    min_logged_seconds = 0.0
    preprocess: ComponentConfig | None = None
    final_steps: int | None = None
    teacher: "TrainStage | None" = None
    paper_revision = 1  # of the recipe, if this stage trains at the paper budget

    def __init__(
        self, context: ExperimentContext, config: ComponentConfig, title: str, views: list[View], conditions: Any
    ) -> None:
        self.config = config = replace(config, bands=context.dataset.bands)
        if context.tensorboard_directory and not find_spec("tensorboard"):
            raise WeedbenchError('--tensorboard needs its extra: install weedbench as in ".[tensorboard]"')
        self.views = views
        spec = get_network_spec(config.component.kind)
        self.first_class = context.dataset.first_box_class if spec.excludes_background else 0
        self.classes = context.dataset.classes[self.first_class :]
        self.class_indices = list(range(self.first_class, len(context.dataset.classes)))
        self.supplied_metadata = read_supplied_metadata(config)
        architecture: list[Any] = [
            config.without_settings("tile").fingerprint,
            self.classes if spec.predicts_classes else None,
        ]
        self.supplied_classes = find_supplied_classes(config, self.supplied_metadata)
        if config.uses_supplied_weights and self.supplied_classes:
            self.classes = self.supplied_classes
            self.class_indices = match_classes(self.classes, context.dataset, config.settings["weights"])
        if self.class_indices != list(range(self.first_class, len(context.dataset.classes))):
            architecture.append(self.classes)
        if config.uses_supplied_weights:
            super().__init__(context, f"load {config.label}", architecture)
            return
        prerequisites = self.list_prerequisites()
        # Restored images depend on the hardware, so their own inputs stand in for them in the cache key.
        inputs = [
            dependency
            for stage in prerequisites
            for dependency in (stage.inputs if isinstance(stage, RestoreStage) else [stage])
        ]
        parameters = [architecture, context.budget.label, context.seed, conditions]
        if context.budget.name == "paper" and config.component.paper_revision > 1:
            self.paper_revision = config.component.paper_revision
            parameters.append(self.paper_revision)
        super().__init__(context, title, parameters, inputs)
        self.prerequisites = prerequisites

    def list_prerequisites(self) -> list[Stage]:
        return [stage for stage in (*(view.stage for view in self.views), self.teacher) if stage]

    @cached_property
    def onnx_stage(self) -> Stage | None:
        hardware = self.context.hardware
        if not hardware.provider:
            return None
        if hardware.precision != "int8":
            return ExportStage(self)
        views = [view for view in self.views if view.split == "train"]
        return QuantizeStage(self, views, self.create_examples, self.preprocess)

    @property
    def budget_label(self) -> str:
        """The budgets behind these weights: those of any user-supplied teacher or weights, then this run's."""
        labels = [] if self.config.uses_supplied_weights else [self.context.budget.label]
        if "weights" in self.config.settings:
            supplied_budget = self.supplied_metadata.budget if self.supplied_metadata else None
            labels.insert(0, supplied_budget or UNKNOWN_BUDGET)
        teacher_labels = self.teacher.budget_label.split("+") if self.teacher else []
        return "+".join([*(label for label in teacher_labels if label not in labels), *labels])

    def find_training_numerics(self) -> list[str]:
        """Return the device and precision that trained the cached weights, or else those that will train them."""
        if self.is_cached() and (training := self.get_record().training):
            return [training.hardware.device, training.hardware.precision]
        return self.planned_numerics

    @property
    def planned_numerics(self) -> list[str]:
        numerics = self.context.hardware.training_hardware.numerics
        return [numerics["device"], numerics["precision"]]

    def find_saved_training(self) -> tuple[NetworkRecord, Path] | None:
        return self.context.weight_store.find_training(hash_values(self.id, self.planned_numerics))

    def save_outputs(self) -> None:
        self._save_file(WEIGHTS_FILENAME)
        self.context.weight_store.add_training(hash_values(self.id, self.find_training_numerics()), self.get_record())
        self.log_stored_curve()

    @property
    def tensorboard_run(self) -> TensorBoardRun | None:
        if self.context.tensorboard_directory is None:
            return None
        name = re.sub(r"[^\w.=]+", "-", self.title.removeprefix("train "), flags=re.ASCII)[:MAX_RUN_NAME_LENGTH]
        directory = self.context.tensorboard_directory / f"{name}-seed{self.context.seed}-{self.id[:8]}"
        return TensorBoardRun(directory, partial(draw_training_samples, self.list_sample_stages()))

    def list_sample_stages(self) -> list["TrainStage"]:
        """List the stages of the networks whose results TensorBoard shows during this training."""
        return [self]

    def log_stored_curve(self) -> None:
        """Write the record's curve to TensorBoard, unless the training itself was logged there."""
        if self.teacher and self.teacher.is_cached():
            self.teacher.log_stored_curve()
        run = self.tensorboard_run
        if run and not run.has_events() and (training := self.get_record().training):
            with run.open_writer(0) as writer:
                write_curve(writer, msgspec.to_builtins(training.curve), training.score)
            logger.info("%s: trained earlier, so TensorBoard gets only its stored validation curve", self.title)

    @abstractmethod
    def create_examples(self, view: View) -> list["TrainingExample"]:
        """Pair each image of `view` with its target."""

    def load_examples(self, split: str) -> list["TrainingExample"]:
        return [example for view in self.views if view.split == split for example in self.create_examples(view)]

    def validate(self) -> None:
        if self.find_saved_training():
            return
        from weedbench.models.factory import load_initial_weights
        from weedbench.training.setup import create_training_step, resolve_recipe, skips_training

        network = self.build_network()
        load_initial_weights(network, self.config, self.context.budget.name == "paper")
        if self.config.uses_supplied_weights and self.task.spec.predicts_classes and not self.supplied_classes:
            hint = "pass weight_classes=NAME,NAME,... if they are not"
            logger.warning("%s: its outputs are taken as %s; %s", self.config.label, ", ".join(self.classes), hint)
        if not skips_training(network, self.config):  # a training step may load weights of its own
            recipe = resolve_recipe(self.task, network, self.config, self.context.budget)
            create_training_step(self.task, network, network, recipe)

    def compute_result(self, directory: Path) -> dict[str, Any]:
        if saved := self.find_saved_training():
            record, path = saved
            shutil.copyfile(path, directory / WEIGHTS_FILENAME)
            return msgspec.to_builtins(record)
        return msgspec.to_builtins(self.create_trainer().write_checkpoint(directory / WEIGHTS_FILENAME))

    def create_trainer(self) -> "Trainer":
        from weedbench.training.trainer import Trainer

        needs_examples = not self.config.uses_supplied_weights
        return Trainer(
            title=self.title,
            objective=self.task,
            config=self.config,
            classes=self.classes,
            training_examples=self.load_examples("train") if needs_examples else [],
            validation_examples=self.load_examples("val") if needs_examples else [],
            image_size=self.context.get_image_size("train", "test"),
            preprocess=self.preprocess.build() if self.preprocess else None,
            budget=self.context.budget,
            seed=self.context.seed,
            hardware=self.context.hardware,
            provenance=self._describe_provenance(),
            final_steps=self.final_steps,
            teacher=self._load_teacher(),
            tensorboard=self.tensorboard_run,
        )

    def list_training_images(self) -> dict[str, str]:
        """Describe the images that these weights, their initial ones or their teacher were fitted to."""
        images = dict(self.supplied_metadata.training_images or {}) if self.supplied_metadata else {}
        if self.config.uses_supplied_weights:
            return images
        if self.teacher:
            images |= self.teacher.list_training_images()
        samples = [sample for split in TRAINING_SPLITS for sample in self.context.splits[split]]
        return images | describe_images(samples, self.context.dataset)

    def _load_teacher(self) -> "Teacher | None":
        from weedbench.training.distillation import Teacher

        stage = self.teacher
        return Teacher(stage.load_network(), stage.get_record().framing, stage.class_indices) if stage else None

    def _describe_provenance(self) -> "CheckpointMetadata":
        """Describe the budget and the images behind these weights."""
        from weedbench.models.checkpoint import CheckpointMetadata

        inherited = self.supplied_metadata or CheckpointMetadata()
        if self.config.uses_supplied_weights:
            return msgspec.structs.replace(inherited, format=CheckpointMetadata().format, budget=self.budget_label)
        return CheckpointMetadata(
            budget=self.budget_label,
            training_images=self.list_training_images(),
            bit_depth=self.context.dataset.bit_depth,
        )


class TrainDeblurrerStage(TrainStage):
    """Trains with on-the-fly blur, unless the dataset has real pairs that are aligned pixel for pixel."""

    is_joint = False

    def __init__(self, context: ExperimentContext, config: ComponentConfig) -> None:
        if not self.is_joint and (names := [name for name in JOINT_OPTION_NAMES if name in config.settings]):
            raise WeedbenchError(f"{config}: {names[0]} needs --joint, and a scheme that restores the test images")
        self.uses_real_pairs = context.uses_paired_images and context.dataset.aligned_pairs
        if self.uses_real_pairs:
            views = [create_view(context, split, "blurred") for split in TRAINING_SPLITS]
        else:
            views = [View(context, "train", "augmented"), View(context, "val", "blurred", BlurStage(context, "val"))]
        super().__init__(context, config, f"train {config.label}", views, self.describe_conditions(context, views))

    def describe_conditions(self, context: ExperimentContext, views: list[View]) -> list[Any]:
        return [context.blur.fingerprint, [view.image_hash for view in views]]

    def create_examples(self, view: View) -> list["TrainingExample"]:
        from weedbench.training.examples import TrainingExample

        if view.name == "augmented":
            return [TrainingExample(sample, sample, self.context.blur_function) for sample in view.sharp_samples]
        return list(map(TrainingExample, view.load_samples(), view.sharp_samples))


class TrainModelStage(TrainStage):
    def __init__(
        self,
        context: ExperimentContext,
        config: ComponentConfig,
        variant: str,
        deblurrer: TrainStage | None,
        preprocess: ComponentConfig | None,
        final_steps: int | None = None,
    ) -> None:
        self.preprocess = preprocess
        self.final_steps = final_steps
        _check_distillation_options(config)
        if teacher := config.settings.get("teacher"):
            self.teacher = TrainModelStage(context, teacher, variant, deblurrer, preprocess)
        if variant == "augmented":
            views = [View(context, "train", variant), create_view(context, "val", "blurred")]
        else:
            views = [
                create_view(context, split, name, deblurrer)
                for split in TRAINING_SPLITS
                for name in VARIANT_VIEWS[variant]
            ]
        uses_restored_images = any(isinstance(view.stage, RestoreStage) for view in views)
        conditions = [
            [(view.name, view.content_hash) for view in views],
            deblurrer.config.fingerprint if deblurrer and uses_restored_images else None,
            context.blur.fingerprint if variant == "augmented" else None,
            preprocess.fingerprint if preprocess else None,
            *([final_steps] if final_steps else []),
        ]
        model = f"{config.label} after {preprocess.label}" if preprocess else config.label
        images = f"{variant} train and val" if final_steps else variant
        super().__init__(context, config, f"train {model} on {images} images", views, conditions)

    def create_examples(self, view: View) -> list["TrainingExample"]:
        from weedbench.training.examples import TrainingExample

        blur = self.context.blur_function if view.name == "augmented" else None
        return [TrainingExample(self.remove_class_offset(sample), blur=blur) for sample in view.load_samples()]

    def remove_class_offset(self, sample: Sample) -> Sample:
        if self.first_class and sample.labels is not None:
            labels = sample.labels - self.first_class
            return Sample(
                sample.id, sample.image_source, boxes=sample.boxes, labels=labels, crowd_boxes=sample.crowd_boxes
            )
        return sample


def _check_distillation_options(config: ComponentConfig) -> None:
    names = [name for name in DISTILLATION_OPTION_NAMES if name in config.settings]
    if names and "teacher" not in names:
        raise WeedbenchError(f"{config}: {names[0]} needs teacher=NAME")
    if names and config.uses_supplied_weights:
        raise WeedbenchError(f"{config}: teacher= needs a student that trains; add finetune=true, or remove weights=")

"""The stages of joint training. Each network ends as an ordinary checkpoint, in a stage of its own."""

import shutil
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

import msgspec

from weedbench.data.scheme import RESTORATION_SOURCES, VARIANT_VIEWS
from weedbench.errors import WeedbenchError
from weedbench.experiment.context import ExperimentContext
from weedbench.experiment.stages.base import Stage
from weedbench.experiment.stages.network import WEIGHTS_FILENAME
from weedbench.experiment.stages.training import TrainDeblurrerStage, TrainModelStage, TrainStage
from weedbench.experiment.stages.views import View
from weedbench.plugins.config import ComponentConfig
from weedbench.results.schema import NetworkRecord

if TYPE_CHECKING:
    from weedbench.training.examples import TrainingExample

MODEL_WEIGHTS_FILENAME = "model.safetensors"


class TrainJointStage(TrainDeblurrerStage):
    """Trains the deblurrer through the model. `model_stage` holds the model that results.

    If `variant` is "restored", the model trains too. Otherwise it is trained on `variant` first, and frozen.
    """

    is_joint = True

    def __init__(
        self,
        context: ExperimentContext,
        config: ComponentConfig,
        model: ComponentConfig,
        variant: str,
        preprocess: ComponentConfig | None = None,
        final_steps: int | None = None,
    ) -> None:
        self.is_model_frozen = variant != "restored"
        _check_combination(context, config, model, variant, preprocess)
        # If the model trains here, this stage only describes it, and never runs.
        self.separate_model = TrainModelStage(context, model, variant, None, None, final_steps)
        if not self.separate_model.is_in_dataset_order:
            raise WeedbenchError(f"--joint needs the classes of {model} to be the dataset's, in the same order")
        self.final_steps = None if self.is_model_frozen else final_steps
        super().__init__(context, config)
        model_label = f"the frozen {model.label}" if self.is_model_frozen else model.label
        self.title = f"train {config.label} jointly with {model_label}"
        self.model_stage = self.separate_model if self.is_model_frozen else JointModelStage(self, model)

    def describe_conditions(self, context: ExperimentContext, views: list[View]) -> list[Any]:
        labels = [view.content_hash for view in views]
        return [*super().describe_conditions(context, views), "joint", labels, self.separate_model.fingerprint]

    def list_prerequisites(self) -> list[Stage]:
        return [*super().list_prerequisites(), *([self.separate_model] if self.is_model_frozen else [])]

    def list_training_images(self) -> dict[str, str]:
        return self.separate_model.list_training_images() | super().list_training_images()

    def list_sample_stages(self) -> list[TrainStage]:
        return [self, self.separate_model]

    def create_examples(self, view: View) -> list["TrainingExample"]:
        return [
            replace(example, sample=self.separate_model.remove_class_offset(example.sample))
            for example in super().create_examples(view)
        ]

    def find_saved_training(self) -> tuple[NetworkRecord, Path] | None:
        is_model_saved = self.is_model_frozen or self.model_stage.find_saved_training()
        return super().find_saved_training() if is_model_saved else None

    def validate(self) -> None:
        super().validate()
        if self.find_saved_training():
            return
        if not any(parameter.requires_grad for parameter in self.build_network().parameters()):
            raise WeedbenchError(f"--joint trains the deblurrer, but {self.config} has no trainable parameters")
        if not self.is_model_frozen:
            self.separate_model.validate()

    def compute_result(self, directory: Path) -> dict[str, Any]:
        if self.find_saved_training():
            result = super().compute_result(directory)
            if not self.is_model_frozen and (saved := self.model_stage.find_saved_training()):
                result["model"] = msgspec.to_builtins(saved[0])
                shutil.copyfile(saved[1], directory / MODEL_WEIGHTS_FILENAME)
            return result

        from weedbench.training.joint_trainer import JointTrainer
        from weedbench.training.trainer import PreparedNetwork

        model = self.separate_model
        deblurrer_trainer = self.create_trainer()
        model_trainer = replace(
            deblurrer_trainer,
            objective=model.task,
            config=model.config,
            classes=model.classes,
            provenance=msgspec.structs.replace(deblurrer_trainer.provenance, budget=model.budget_label),
        )
        frozen = PreparedNetwork(model.load_network(), model.get_record().framing) if self.is_model_frozen else None
        record, *model_records = JointTrainer(deblurrer_trainer, model_trainer, frozen).write_checkpoints(
            directory / WEIGHTS_FILENAME, directory / MODEL_WEIGHTS_FILENAME
        )
        return msgspec.to_builtins(record) | ({"model": msgspec.to_builtins(model_records[0])} if model_records else {})


class JointModelStage(TrainModelStage):
    """Copies the model out of the entry of a joint training."""

    min_logged_seconds = 1.0

    def __init__(self, joint: TrainJointStage, config: ComponentConfig) -> None:
        self.joint = joint
        super().__init__(joint.context, config, "restored", joint, None, joint.final_steps)
        self.title = f"load {config.label} from its joint training"

    def list_prerequisites(self) -> list[Stage]:
        return [self.joint]

    def log_stored_curve(self) -> None:
        """The curve is that of `joint`."""

    def validate(self) -> None:
        """`joint` validates both networks."""

    def compute_result(self, directory: Path) -> dict[str, Any]:
        entry = self.joint.get_entry()
        shutil.copyfile(entry.directory / MODEL_WEIGHTS_FILENAME, directory / WEIGHTS_FILENAME)
        return entry.result["model"]


def _check_combination(
    context: ExperimentContext,
    deblurrer: ComponentConfig,
    model: ComponentConfig,
    variant: str,
    preprocess: ComponentConfig | None,
) -> None:
    if deblurrer.settings.get("restoration_weight", 1) < 0 or deblurrer.settings.get("task_weight", 1) <= 0:
        raise WeedbenchError(f"{deblurrer}: restoration_weight must be at least 0, and task_weight above 0")
    if deblurrer.uses_supplied_weights:
        raise WeedbenchError(f"--joint trains the deblurrer; add finetune=true to the weights= of {deblurrer}")
    if preprocess:
        raise WeedbenchError(f"--joint cannot be combined with {preprocess}, which passes no gradient to the deblurrer")
    if context.budget.name == "paper":
        raise WeedbenchError("--joint has no paper recipe; choose the quick, standard or long budget")
    if variant != "restored" and RESTORATION_SOURCES.keys() & VARIANT_VIEWS[variant]:
        raise WeedbenchError(
            f"--joint trains on blurred input, not on {variant} images; use --scheme restored-restored"
        )
    if variant == "restored" and "teacher" in model.settings:
        raise WeedbenchError(f"--joint with teacher= needs {model} to be frozen, as under --scheme sharp-restored")

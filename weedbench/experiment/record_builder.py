"""Building the record of a trial from the results of its stages."""

import platform
from datetime import UTC, datetime
from importlib.metadata import version

from weedbench.experiment.context import ExperimentContext
from weedbench.experiment.cross_validation import CrossValidation
from weedbench.experiment.stages.metrics import collect_statistics
from weedbench.experiment.stages.network import ONNX_FILENAME
from weedbench.experiment.stages.training import TrainStage
from weedbench.experiment.trial import Trial, describe_component
from weedbench.metrics.base import Statistics
from weedbench.results.schema import RECORD_FORMAT, DatasetOrigin, FoldRecord, NetworkRecord, OnnxRecord, Record
from weedbench.results.scores import compute_scores, replace_nonfinite
from weedbench.results.statistics import compute_interval
from weedbench.utils.band_names import RGB_BANDS
from weedbench.utils.hashing import hash_values

RECORDED_PACKAGES = ("weedbench", "torch", "torchvision", "timm", "numpy", "pillow")


def build_record(trial: Trial) -> Record:
    """Build the record of `trial`, whose `final_stages` are complete."""
    classes = trial.context.dataset.classes
    training_dataset = trial.training_context.dataset
    images = _collect_image_statistics(trial)
    packages = sorted({*RECORDED_PACKAGES, trial.spec.hardware.runtime})
    return Record(
        format=RECORD_FORMAT,
        run=trial.run_id,
        supersedes=None,
        spec=trial.spec,
        classes=classes,
        origin=_describe_origin(trial.context),
        training_origin=_describe_origin(trial.training_context) if trial.context.transfer else None,
        networks=_build_network_records(trial),
        search=trial.selection.validation_scores if trial.selection else None,
        seen=_hash_test_views(trial),
        scores=replace_nonfinite(compute_scores(trial.task_spec, images, classes)),
        interval=compute_interval(trial.task_spec, images, classes),
        images=images,
        cost=trial.profile_stage.get_cost() if trial.profile_stage and not trial.defers_cost else None,
        versions={"python": platform.python_version(), **{name: version(name) for name in packages}},
        created=datetime.now(UTC).isoformat(timespec="seconds"),
        artifacts=_list_artifacts(trial),
        bit_depth=training_dataset.bit_depth,
        bands=None if training_dataset.bands == RGB_BANDS else list(training_dataset.bands),
        file_bands=list(training_dataset.file_bands) if training_dataset.file_bands else None,
        gsd_mm=training_dataset.gsd_mm,
        candidates=list(map(describe_component, trial.selection.candidates if trial.selection else [])),
        class_roles=dict(training_dataset.class_roles),
        download_urls={key: url for config in trial.list_configs() for key, url in config.download_urls.items()},
        folds=[_build_fold_record(fold) for fold in trial.folds] if isinstance(trial, CrossValidation) else [],
    )


def _collect_image_statistics(trial: Trial) -> list[Statistics]:
    images = [
        image for fold in trial.list_folds() for stages in fold.metric_stages for image in collect_statistics(stages)
    ]
    if isinstance(trial, CrossValidation):
        view_names = [view.name for view in trial.test_views]
        images.sort(key=lambda image: (view_names.index(image["view"]), image["id"]))
    return images


def _hash_test_views(trial: Trial) -> dict[str, str]:
    if isinstance(trial, CrossValidation):
        digests = [_hash_test_views(fold) for fold in trial.folds]
        return {name: hash_values([digest[name] for digest in digests]) for name in digests[0]}
    return {
        view.name: hash_values(view.stage.get_entry().files) if view.stage else view.image_hash
        for view in trial.test_views
    }


def _list_artifacts(trial: Trial) -> list[str] | None:
    stages = [stage for fold in trial.list_folds() for stage in fold.artifact_stages]
    if not stages:
        return None
    return sorted({sample_id for stage in stages for sample_id in stage.get_entry().result["ids"]})


def _build_fold_record(fold: Trial) -> FoldRecord:
    return FoldRecord(
        val=fold.context.split_ids["val"],
        test=fold.context.split_ids["test"],
        networks=_build_network_records(fold),
        model=fold.model.label if fold.model and fold.selection else None,
        search=fold.selection.validation_scores if fold.selection else None,
    )


def _build_network_records(trial: Trial) -> dict[str, NetworkRecord]:
    records = {}
    if deblurrer := trial.deblurrer_stage:
        records["deblurrer"] = record = _build_network_record(deblurrer, trial.scheme.restores_test_images)
        if record.training:
            record.trained_on = "real pairs" if deblurrer.uses_real_pairs else "synthetic blur"
    if trial.model_stage and (teacher := trial.model_stage.teacher):
        records["teacher"] = _build_network_record(teacher, is_deployed=False)
        records["teacher"].label = teacher.config.label
    if trial.model_stage:
        records["model"] = _build_network_record(trial.model_stage, is_deployed=True)
    return records


def _build_network_record(stage: TrainStage, is_deployed: bool) -> NetworkRecord:
    """`is_deployed` is whether test images pass through the network."""
    record = stage.get_record()
    record.budget = stage.budget_label
    if is_deployed and stage.onnx_stage:
        entry = stage.onnx_stage.get_entry()
        record.graph = OnnxRecord(sha256=entry.files[ONNX_FILENAME], **entry.result)
    return record


def _describe_origin(context: ExperimentContext) -> DatasetOrigin:
    component = context.dataset_config.component
    return DatasetOrigin(
        synthetic=context.dataset.synthetic,
        license=component.license,
        citation=component.citation,
        as_captured=context.dataset.as_captured,
    )

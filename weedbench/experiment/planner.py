"""Expansion of experiment configurations into trials."""

import uuid
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import product
from pathlib import Path

from weedbench.data.folds import split_folds
from weedbench.data.sample import Sample
from weedbench.data.scheme import Scheme
from weedbench.errors import WeedbenchError, truncate_list
from weedbench.experiment.added_metrics import merge_metrics, validate_metrics
from weedbench.experiment.config import ExperimentConfig
from weedbench.experiment.context import ExperimentContext, Fold, StageOutcomes
from weedbench.experiment.cross_validation import CrossValidation
from weedbench.experiment.datasets import DatasetLoader
from weedbench.experiment.saved_predictions import check_predictions_directory
from weedbench.experiment.trial import Trial
from weedbench.hardware import Hardware
from weedbench.plugins.config import ComponentConfig, resolve_component
from weedbench.plugins.registry import get_registry
from weedbench.results.store import ResultStore
from weedbench.tasks import get_network_spec


@dataclass(frozen=True)
class Plan:
    trials: list[Trial]  # without duplicates
    candidate_groups: list[list[Trial]]  # with `select`: each group yields one row


def plan_trials(
    configs: Sequence[ExperimentConfig],
    hardware: Hardware,
    cache_directory: Path,
    store: ResultStore,
    retime: bool = False,
    tensorboard_directory: Path | None = None,
    predictions_directory: Path | None = None,
    datasets: DatasetLoader | None = None,
) -> Plan:
    """`datasets` defaults to a loader that uses `cache_directory` and the splits in `store`."""
    outcomes = StageOutcomes()
    invocation_id = uuid.uuid4().hex
    datasets = datasets or DatasetLoader(cache_directory, store)
    trials: dict[str, Trial] = {}
    candidate_groups = []
    for config in configs:
        schemes = _resolve_schemes(config)
        for training_config, test_config in product(config.datasets, config.test_datasets):
            dataset = datasets.load_dataset(training_config, pins_splits=config.fold_count is None)
            transfer = datasets.load_transfer(training_config, test_config, config.class_map) if test_config else None
            fold_splits = split_folds(dataset, config.fold_count) if config.fold_count else []
            folds = [Fold(number, splits) for number, splits in enumerate(fold_splits, 1)]
            for blur, seed in product(config.blurs, config.seeds):
                context = ExperimentContext(
                    dataset_config=test_config or training_config,
                    dataset=transfer.test_dataset if transfer else dataset,
                    blur=blur,
                    budget=config.budget,
                    seed=seed,
                    hardware=hardware,
                    cache_directory=cache_directory,
                    store=store,
                    fold=folds[0] if folds else None,
                    transfer=transfer,
                    retime=retime,
                    tensorboard_directory=tensorboard_directory,
                    predictions_directory=predictions_directory,
                    invocation_id=invocation_id,
                    outcomes=outcomes,
                )
                for group in _plan_context(context, folds, config, schemes):
                    if config.select:
                        candidate_groups.append(group)
                    else:
                        trials |= {trial.run_id: merge_metrics(trial, trials.get(trial.run_id)) for trial in group}
    validate_metrics([*trials.values(), *(trial for group in candidate_groups for trial in group)])
    return Plan(list(trials.values()), candidate_groups)


def _plan_context(
    context: ExperimentContext,
    folds: Sequence[Fold],
    config: ExperimentConfig,
    schemes: list[tuple[ComponentConfig, Scheme]],
) -> Iterator[list[Trial]]:
    """Check the labels, and yield groups of trials that differ only in their model, each extended to all `folds`."""
    if not context.splits["test"]:
        name = context.dataset.name
        raise WeedbenchError(f"the dataset {name!r} has too few images, or groups of them, for a test split")
    _check_labels(context, config)
    fold_contexts = [replace(context, fold=fold) for fold in folds]
    for group in _create_trial_groups(context, config, schemes):
        if group[0].training_context is not context:
            _check_labels(group[0].training_context, config)
        if context.predictions_directory:
            for source in (context, group[0].training_context):
                check_predictions_directory(context.predictions_directory, source)
        if folds:
            yield [CrossValidation.from_folds([trial.copy(context=fold) for fold in fold_contexts]) for trial in group]
        else:
            yield group


def _resolve_schemes(config: ExperimentConfig) -> list[tuple[ComponentConfig, Scheme]]:
    """Return the named schemes with their configs, or else the default ones that the deblurrers allow."""
    defaults = [component.name for component in get_registry().list_components("scheme") if component.default]
    has_deblurrer = any(not deblurrer.component.passthrough for deblurrer in config.deblurrers)
    schemes = []
    for scheme_config in config.schemes or [resolve_component("scheme", name) for name in defaults]:
        scheme = scheme_config.build()
        if not isinstance(scheme, Scheme):
            raise WeedbenchError(f"{scheme_config}: its builder must return a weedbench.Scheme")
        has_supplied_model = any(model.uses_supplied_weights for model in config.models)
        if scheme.train_blur and has_supplied_model and not (has_deblurrer and scheme.restores_test_images):
            raise WeedbenchError(f"{scheme_config}: train_blur needs a model that trains, not user-supplied weights")
        if scheme.needs_deblurrer and config.schemes and not config.deblurrers:
            raise WeedbenchError(f"{scheme_config} restores images, so it needs --deblur NAME")
        if has_deblurrer or config.schemes or not scheme.needs_deblurrer:
            schemes.append((scheme_config, scheme))
    if config.joint and not any(scheme.restores_test_images for _, scheme in schemes):
        raise WeedbenchError("--joint needs a scheme that restores the test images, such as restored-restored")
    return schemes


def _create_trial_groups(
    context: ExperimentContext, config: ExperimentConfig, schemes: list[tuple[ComponentConfig, Scheme]]
) -> Iterator[list[Trial]]:
    """Yield groups of trials that differ only in their model."""
    deblurrers = [None if deblurrer.component.passthrough else deblurrer for deblurrer in config.deblurrers] or [None]
    if not config.models:  # image quality only, with the blurred images as the baseline
        baseline = Trial(context=context, scheme=Scheme("sharp", "restored"), metrics=config.metrics)
        yield [replace(baseline, deblurrer=deblurrer) for deblurrer in (None, *deblurrers)]
    kinds = dict.fromkeys(model.component.kind for model in config.models)
    for kind, preprocess, (scheme_config, scheme), deblurrer in product(
        kinds, config.preprocessors, schemes, deblurrers
    ):
        if _is_train_blur_redundant(scheme, context, deblurrer):
            scheme = replace(scheme, train_blur=None)
            options = {name: value for name, value in scheme_config.options.items() if name != "train_blur"}
            scheme_config = replace(scheme_config, options=options)
        group = []
        for model in (model for model in config.models if model.component.kind == kind):
            model_scheme, scheme_label = scheme, scheme_config.label
            if model.uses_supplied_weights:  # its training images are unknown, so `train_blur` is the deblurrer's
                train_blur = scheme.train_blur if deblurrer else None
                model_scheme = Scheme("sharp", scheme.test, train_blur)
                scheme_label = f"given-{scheme.test}" + (f":train_blur={train_blur}" if train_blur else "")
            trial = Trial(
                context=context,
                scheme=model_scheme,
                scheme_label=scheme_label,
                deblurrer=deblurrer if model_scheme.needs_deblurrer else None,
                preprocess=preprocess,
                model=model,
                joint=config.joint and deblurrer is not None and model_scheme.restores_test_images,
                metrics=config.metrics,
            )
            group.append(trial)
        yield group


def _is_train_blur_redundant(scheme: Scheme, context: ExperimentContext, deblurrer: ComponentConfig | None) -> bool:
    """Return whether `train_blur` equals the test blur, or no network trains on blurred images."""
    if scheme.train_blur is None:
        return False
    if resolve_component("blur", scheme.train_blur).fingerprint == context.blur.fingerprint:
        return True
    return scheme.train == "sharp" and not (deblurrer and scheme.needs_deblurrer)


def _check_labels(context: ExperimentContext, config: ExperimentConfig) -> None:
    """Raise unless the dataset has the paired images, labels and classes that `config` needs."""
    dataset = context.dataset
    samples = dataset.samples()

    def reject_samples(invalid: list[Sample], problem: str) -> None:
        if invalid:
            ids = truncate_list([sample.id for sample in invalid], 4)
            raise WeedbenchError(f"in the dataset {dataset.name!r}, {len(invalid)} images have {problem}: {ids}")

    if context.uses_paired_images:
        unpaired = [sample for sample in samples if sample.twin is None]
        reject_samples(unpaired, f"no paired blurred image, which {context.blur} needs")
    for kind in {model.component.kind for model in config.models}:
        spec = get_network_spec(kind)
        assert spec.label_attribute is not None
        unlabeled = [sample for sample in samples if getattr(sample, spec.label_attribute) is None]
        reject_samples(unlabeled, f"no {spec.label_description} for a {kind}")
        if context.uses_paired_images and not dataset.aligned_pairs and spec.has_spatial_labels:
            unlabeled = [sample for sample in samples if getattr(sample.twin, spec.label_attribute) is None]
            reject_samples(unlabeled, f"an unaligned paired image with no {spec.label_description} of its own")
        if context.transfer:
            context.transfer.check_classes(spec)

"""The leaderboard row of a record. A value that was not measured, or is undefined, is None."""

import statistics
from collections.abc import Sequence
from typing import Any

import msgspec

from weedbench.metrics.cost import StageCost
from weedbench.results import identity
from weedbench.results.membership import is_as_captured
from weedbench.results.schema import ComponentSpec, HardwareSpec, NetworkRecord, Record, RunSpec
from weedbench.task_specs import get_task_spec

COST_COLUMNS = ("params", "macs", "flops", "gpu_memory_mib", "peak_memory_mib", "latency_ms", "latency_p95_ms")
NO_COMPONENT = "none"
AS_CAPTURED = "as captured"  # the name of the `sharp` variant in a dataset whose own images have real blur


class CostSummary(msgspec.Struct, frozen=True, kw_only=True):
    """The cost of a whole pipeline on one image. The fields are columns, in column order."""

    params: int
    macs: int | None
    flops: int | None
    gpu_memory_mib: float | None
    peak_memory_mib: float | None
    latency_ms: float | None  # the median
    latency_p95_ms: float | None
    timings: int  # the number of latency measurements
    uncounted: str  # the operators that add nothing to `macs`, separated by spaces

    @property
    def memory_mib(self) -> float | None:
        """The peak memory on the device that ran the pipeline."""
        return self.gpu_memory_mib or self.peak_memory_mib

    def to_columns(self) -> dict[str, Any]:
        return msgspec.structs.asdict(self)


class Row(msgspec.Struct, frozen=True, kw_only=True):
    """One run, or the mean over the seeds of one pipeline."""

    run: str  # the pipeline id in a row of several seeds
    dataset: str
    blur: str
    scheme: str | None
    deblurrer: str
    preprocess: str
    model: str
    joint: bool
    pretrained: bool | None
    budget: str
    seeds: tuple[int, ...]
    hardware: str
    precision: str
    runtime: str
    training_hardware: str | None  # the device type and precision
    training_data: str | None  # the id of the training and validation data
    interval: tuple[float, float] | None
    scores: dict[str, float | str | None]
    cost: CostSummary | None
    image_size: tuple[int, int] | None
    measured_on: str | None
    latency_problem: str | None
    fast_path: bool | None
    fast_path_problem: str | None
    artifact_count: int | None  # of test images with a restoration artifact; the maximum over the seeds
    task: str
    synthetic: bool
    input_variant: str  # the test image variant before deblurring
    test_image_count: int
    deblurrer_pretrained: bool | None
    deblurrer_steps: int | None
    model_steps: int | None
    candidate_count: int | None
    board: str
    pipeline: str
    created: str
    records: tuple[Record, ...]  # one per seed
    optional_columns: dict[str, Any] = {}  # of the features that the run uses, such as `folds`
    hardware_rows: tuple["Row", ...] = ()  # the mean cost on each hardware; set when runs are combined
    rank: int | msgspec.UnsetType | None = msgspec.UNSET  # set by `rank_rows`; None if the main score is undefined
    standard_deviations: dict[str, float] | None = None  # of the scores over the seeds; set by `aggregate_seeds`

    @property
    def hardware_profile(self) -> str:
        return format_hardware_profile(self.records[0].spec.hardware)

    @property
    def main_score(self) -> float | None:
        """The score that ranks this row; None if it is undefined."""
        score = self.scores.get(get_task_spec(self.task).score)
        return None if score is None else float(score)

    def to_columns(self) -> dict[str, Any]:
        """Flatten the row to the columns of tables, filters, CSV, JSON and DataFrames."""
        interval_low, interval_high = self.interval or (None, None)
        columns: dict[str, Any] = {} if self.rank is msgspec.UNSET else {"rank": self.rank}
        columns |= {
            "run": self.run,
            "dataset": self.dataset,
            "blur": self.blur,
            "scheme": self.scheme,
            "deblurrer": self.deblurrer,
            "preprocess": self.preprocess,
            "model": self.model,
            "joint": self.joint,
            "pretrained": self.pretrained,
            "budget": self.budget,
            "seed": self.seeds[0] if len(self.seeds) == 1 else " ".join(map(str, self.seeds)),
            "hardware": self.hardware,
            "precision": self.precision,
            get_task_spec(self.task).score: None,  # positions the main score before its interval
            "interval_low": interval_low,
            "interval_high": interval_high,
            **self.scores,
            **(self.cost.to_columns() if self.cost else dict.fromkeys(COST_COLUMNS)),
            "image_size": "{}x{}".format(*self.image_size) if self.image_size else None,
            "measured_on": self.measured_on,
            "task": self.task,
            "synthetic": self.synthetic,
            "test_photos": self.input_variant,
            "test_images": self.test_image_count,
            "deblurrer_pretrained": self.deblurrer_pretrained,
            "deblurrer_steps": self.deblurrer_steps,
            "model_steps": self.model_steps,
            "candidates": self.candidate_count,
            "board": self.board,
            "pipeline": self.pipeline,
            "created": self.created,
            "runtime": self.runtime,
            "training_hardware": self.training_hardware,
            "training_data": self.training_data,
            "restoration_artifacts": self.artifact_count,
            "latency_problem": self.latency_problem,
            "fast_path": self.fast_path,
            "fast_path_problem": self.fast_path_problem,
            **self.optional_columns,
        }
        if self.standard_deviations is not None:
            columns["n"] = len(self.seeds)
            if len(self.seeds) > 1:
                columns["confusion"] = None  # every row of several seeds has this column, whatever its task
            columns |= {f"{name}_sd": value for name, value in self.standard_deviations.items()}
        return columns


def build_row(record: Record) -> Row:
    spec = record.spec
    cost = record.cost
    deblurrer = record.networks.get("deblurrer")
    model = record.networks.get("model")
    return Row(
        run=record.run,
        dataset=spec.dataset,
        blur=spec.blur.label,
        scheme=identity.get_scheme_label(spec),
        deblurrer=get_component_label(spec.deblurrer),
        preprocess=get_component_label(spec.preprocess),
        model=_get_model_label(spec),
        joint=spec.joint,
        pretrained=model.pretrained if model else None,
        budget=identity.get_budget_label(record),
        seeds=(spec.seed,),
        hardware=spec.hardware.name,
        precision=spec.hardware.precision,
        runtime=identity.format_runtime(spec.hardware),
        training_hardware=identity.format_training_hardware(record),
        training_data=identity.compute_training_data_id(record),
        interval=record.interval,
        scores=record.scores,
        cost=summarize_cost(cost.stages, spec.hardware.device != "cpu") if cost else None,
        image_size=cost.size if cost else None,
        measured_on=cost.measured_on if cost else None,
        latency_problem=cost.latency_problem if cost else None,
        fast_path=cost.fast_path if cost else None,
        fast_path_problem=cost.fast_path_problem if cost else None,
        artifact_count=None if record.artifacts is None else len(record.artifacts),
        task=spec.task,
        synthetic=record.origin.synthetic,
        input_variant=_get_input_variant(record),
        test_image_count=len(record.images),
        deblurrer_pretrained=deblurrer.pretrained if deblurrer else None,
        deblurrer_steps=_get_step_count(deblurrer),
        model_steps=_get_step_count(model),
        candidate_count=len(spec.candidates) if spec.candidates else None,
        board=identity.compute_board_id(record),
        pipeline=identity.compute_pipeline_id(record),
        created=record.created,
        records=(record,),
        optional_columns=_build_optional_columns(record),
    )


def format_hardware_profile(hardware: HardwareSpec) -> str:
    """Name the processor and the precision, and the runtime unless it is torch."""
    runtimes = [] if hardware.runtime == "torch" else [identity.format_runtime(hardware)]
    return ", ".join([hardware.name, hardware.precision, *runtimes])


def _get_input_variant(record: Record) -> str:
    variant = identity.INPUT_VARIANTS.get(record.spec.sides.test, record.spec.sides.test)
    return AS_CAPTURED if variant == "sharp" and is_as_captured(record) else variant


def _build_optional_columns(record: Record) -> dict[str, Any]:
    spec = record.spec
    columns: dict[str, Any] = {}
    if spec.folds:
        columns["folds"] = spec.folds
    if spec.transfer:
        columns["training_dataset"] = spec.transfer.dataset
        columns["class_map"] = identity.format_class_map(spec.transfer.class_map) or None
    if (teacher := record.networks.get("teacher")) and len(spec.candidate_models) < 2:
        columns["teacher"] = teacher.label
        columns["teacher_steps"] = _get_step_count(teacher)
        columns["teacher_macs"] = teacher.training.macs if teacher.training else None
        columns["teacher_seconds"] = teacher.training.seconds if teacher.training else None
    return columns


def summarize_cost(stages: Sequence[StageCost], on_gpu: bool) -> CostSummary:
    """Sum the costs of stages that run in sequence, with all their weights loaded.

    There is no latency if any stage has no timings.
    """
    stage_macs = [stage.macs for stage in stages if stage.macs is not None]
    macs = sum(stage_macs) if len(stage_macs) == len(stages) else None
    memory_mib = _compute_memory_mib(stages)
    latencies = [sum(timings) for timings in zip(*(stage.latency_ms for stage in stages), strict=False)]
    return CostSummary(
        params=sum(stage.params for stage in stages),
        macs=macs,
        flops=None if macs is None else 2 * macs,
        gpu_memory_mib=memory_mib if on_gpu else None,
        peak_memory_mib=None if on_gpu else memory_mib,
        latency_ms=round(statistics.median(latencies), 2) if latencies else None,
        latency_p95_ms=round(statistics.quantiles(latencies, n=20, method="inclusive")[-1], 2) if latencies else None,
        timings=len(latencies),
        uncounted=" ".join(sorted({operator for stage in stages for operator in stage.uncounted})),
    )


def _compute_memory_mib(stages: Sequence[StageCost]) -> float | None:
    """Add the weights to the working memory, which stages reuse unless the runtime keeps it allocated."""
    working_bytes = [stage.working_bytes for stage in stages if stage.working_bytes is not None]
    if len(working_bytes) < len(stages):
        return None
    peak_working_bytes = sum(working_bytes) if stages[0].keeps_memory else max(working_bytes)
    return round((sum(stage.weight_bytes for stage in stages) + peak_working_bytes) / 2**20, 1)


def get_component_label(component: ComponentSpec | None) -> str:
    return component.label if component else NO_COMPONENT


def _get_model_label(spec: RunSpec) -> str:
    """Each fold of a cross-validation selects its own model, so its row names all candidates."""
    if len(spec.candidate_models) > 1:
        return f"best of {' / '.join(model.label for model in spec.candidate_models)}"
    return get_component_label(spec.model)


def _get_step_count(network: NetworkRecord | None) -> int | None:
    return network.training.steps if network and network.training else None

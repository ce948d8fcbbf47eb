"""Adds the cost on one hardware to recorded entries. It needs their records and code, but no data or weights."""

import logging
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path

import msgspec

from weedbench.errors import WeedbenchError
from weedbench.experiment.pipeline_cost import measure_pipeline_cost
from weedbench.experiment.recorded_components import RecordResolver
from weedbench.experiment.stages.profiling import TRAINING_OPTIONS
from weedbench.hardware import Hardware
from weedbench.metrics.cost import PipelineCost
from weedbench.profiling.profiler import ProfileStep
from weedbench.results.benchmark import Benchmark
from weedbench.results.entries import Entry
from weedbench.results.rows import summarize_cost
from weedbench.results.schema import ComponentSpec, HardwareSpec, Record
from weedbench.results.store import ResultStore
from weedbench.results.weights import WeightStore
from weedbench.task_specs import RESTORATION, SEGMENTATION
from weedbench.tasks import load_task
from weedbench.utils.band_names import RGB_BANDS

logger = logging.getLogger(__name__)


@dataclass(kw_only=True)
class EntryProfiler:
    benchmark: Benchmark
    hardware: Hardware
    store: ResultStore
    cache_directory: Path
    plugins: Sequence[str]  # the FILE.py:builder values of --plugin
    retime: bool
    _costs: dict[str, PipelineCost] = field(default_factory=dict)  # by pipeline, which entries may share

    @property
    def hardware_spec(self) -> HardwareSpec:
        return msgspec.convert(self.hardware.fingerprint, HardwareSpec)

    def find_pending_record(self, entry: Entry) -> Record | None:
        """Return the record to add the cost to; None if `entry` has a latency on this hardware or no such record."""
        records = [
            record
            for (dataset, _), seed_records in entry.records.items()
            if dataset == self.benchmark.cost_dataset
            for record in seed_records
        ]
        if not records:
            logger.warning("%s: no cost, since it has no record of %s", entry.label, self.benchmark.cost_dataset)
        return records[0] if records and (self.retime or not any(map(self._has_latency, records))) else None

    def add_cost(self, record: Record) -> None:
        steps = self._create_steps(record)
        key = repr([(step.config.fingerprint, step.geometry) for step in steps])
        if key not in self._costs:
            image_size = self.benchmark.cost_image_size
            self._costs[key] = measure_pipeline_cost(steps, len(record.classes), image_size, self.hardware)
        cost = self._costs[key]
        self.hardware.check_memory_cap(summarize_cost(cost.stages, self.hardware.is_gpu).memory_mib)
        if cost.latency_problem:
            logger.warning("%s: no latency, since %s. Run again to time it.", record.run, cost.latency_problem)
        self.store.add_timing(record.run, cost, self.hardware_spec)

    def _has_latency(self, record: Record) -> bool:
        costs = [(record.spec.hardware, record.cost), *((other.hardware, other.cost) for other in record.other_costs)]
        return any(hardware == self.hardware_spec and cost and not cost.latency_problem for hardware, cost in costs)

    def _create_steps(self, record: Record) -> list[ProfileStep]:
        spec = record.spec
        components = [
            ("deblurrer", RESTORATION.kind, spec.deblurrer),
            ("preprocess", "preprocess", spec.preprocess),
            ("model", SEGMENTATION.kind, spec.model),
        ]
        return [self._create_step(record, role, kind, component) for role, kind, component in components if component]

    def _create_step(self, record: Record, role: str, kind: str, component: ComponentSpec) -> ProfileStep:
        resolver = RecordResolver(record, WeightStore(self.store.weights_directory), self.cache_directory, self.plugins)
        settings = {name: value for name, value in component.settings.items() if name not in TRAINING_OPTIONS}
        config = resolver.resolve_fingerprint(kind, msgspec.to_builtins(component) | {"settings": settings})
        if (
            not config.component.supports_revision(component.revision)
            or config.fingerprint["source"] != component.source
        ):
            raise WeedbenchError(f"{config} has another revision or source code than in {record.run}")
        config = replace(config, bands=tuple(record.bands or RGB_BANDS))
        network = record.networks.get(role)
        return ProfileStep(config, load_task(kind).predictor, network.framing) if network else ProfileStep(config)

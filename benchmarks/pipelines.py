"""The committed records, grouped into the pipelines that the docs compare."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path

from markdown_tables import format_difference
from weedbench.results.formatting import format_cell
from weedbench.results.layout import format_pipeline_name
from weedbench.results.ranking import aggregate_seeds
from weedbench.results.rows import Row, build_row
from weedbench.results.schema import Record
from weedbench.results.statistics import compute_paired_difference, compute_pipeline_interval

REPOSITORY_ROOT = Path(__file__).parents[1]
SCORE = "miou"
PAPER_SCORE = "miou_per_image"  # the WRA-Net paper's mIoU
PAPER_BLUR = "trajectory-paper"
TRAINING_LABELS = {"augmented": "on-the-fly blur", "mixed": "sharp and blurred images"}


@dataclass(frozen=True)
class Pipeline:
    """The mean row of a pipeline, and the record of each of its seeds."""

    row: Row
    records: list[Record]
    score_name: str = SCORE

    @property
    def score(self) -> float:
        return self.row.to_columns()[self.score_name]

    @property
    def training_variant(self) -> str:
        return self.records[0].spec.sides.train

    @property
    def training_blur(self) -> str:
        return (self.row.scheme or "").partition("train_blur=")[2] or self.row.blur

    @property
    def deblurrer_name(self) -> str:
        return self.row.deblurrer.partition(":")[0]

    @property
    def label(self) -> str:
        training_label = TRAINING_LABELS.get(self.training_variant, f"{self.training_variant} images")
        if (self.training_variant, self.training_blur) == ("augmented", PAPER_BLUR):
            training_label = "the paper's blur"
        return f"{format_pipeline_name(self.row)}, trained on {training_label}"

    @cached_property
    def interval(self) -> tuple[float, float]:
        """The 95% interval of the score, over source images and seeds."""
        return compute_pipeline_interval(self.records, self.score_name)

    @property
    def checksums(self) -> set[str]:
        return {network.sha256 for record in self.records for network in record.networks.values()}

    def format_deblurrer_steps(self) -> str:
        network = self.records[0].networks.get("deblurrer")
        training = network.training if network else None
        return f"{training.steps:,} of {training.batch}×{training.crop}²" if training else "-"

    def format_interval(self) -> str:
        return "{:.3f} to {:.3f}".format(*self.interval)

    def format_difference(self, baseline: "Pipeline") -> str:
        """Format this pipeline's score minus that of `baseline`, with the paired 95% interval."""
        if baseline is self:
            return "-"
        comparison = compute_paired_difference(self.records, baseline.records, self.score_name)
        return format_difference(comparison.difference, comparison.low, comparison.high)

    def format_cells(self, *columns: str) -> list[str]:
        values = self.row.to_columns()
        return [format_cell(values, column) for column in columns]


def is_format_1_comparison_record(record: Record) -> bool:
    """Whether `record` is one of release 0.2.0's CWFID runs on torch above the quick budget."""
    spec = record.spec
    return (record.format, spec.dataset, spec.hardware.runtime) == (1, "cwfid", "torch") and spec.budget != "quick"


def group_pipelines(records: Iterable[Record]) -> list[Pipeline]:
    """Group the seeds of each pipeline, by descending score."""
    rows = aggregate_seeds([build_row(record) for record in records])
    return rescore_pipelines([Pipeline(row, list(row.records)) for row in rows], SCORE)


def rescore_pipelines(pipelines: list[Pipeline], score_name: str) -> list[Pipeline]:
    """Return `pipelines` with `score_name` as their score, in descending order of it."""
    rescored = (replace(pipeline, score_name=score_name) for pipeline in pipelines)
    return sorted(rescored, key=lambda pipeline: -pipeline.score)


def filter_pipelines(pipelines: list[Pipeline], variant: str = "blurred", blur: str = "trajectory") -> list[Pipeline]:
    """Keep the pipelines tested on `variant` under `blur`."""
    return [pipeline for pipeline in pipelines if (pipeline.row.blur, pipeline.row.input_variant) == (blur, variant)]

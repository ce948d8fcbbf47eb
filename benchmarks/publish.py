"""Write the tables and figures of the README and of docs/comparison.md from the committed records.

python benchmarks/publish.py
"""

import re
from pathlib import Path

import matplotlib as mpl
from matplotlib.figure import Figure

from entry_tables import (
    DEBLURRER_COMPARISONS,
    PIPELINE_COMPARISONS,
    format_condition_gain_table,
    format_dataset_gain_table,
    format_ranking_table,
)
from markdown_tables import format_table
from pipelines import (
    PAPER_BLUR,
    PAPER_SCORE,
    REPOSITORY_ROOT,
    SCORE,
    Pipeline,
    filter_pipelines,
    group_pipelines,
    is_format_1_comparison_record,
    rescore_pipelines,
)
from weedbench.reporting.benchmark import save_benchmark_chart
from weedbench.reporting.charts import STYLE, draw_severity_chart, split_severity
from weedbench.results.benchmark_table import BenchmarkTable, build_benchmark_table
from weedbench.results.formatting import format_cell
from weedbench.results.layout import format_pipeline_name
from weedbench.results.quoted import load_quoted_rows
from weedbench.results.schema import Record
from weedbench.results.store import ResultStore

PAGES = (REPOSITORY_ROOT / "README.md", REPOSITORY_ROOT / "docs/comparison.md")
GENERATED_BLOCK = re.compile(r"(<!-- from the records: (\w+) -->\n).*?(<!-- end -->)", re.DOTALL)


def format_score_of_same_weights(pipeline: Pipeline, candidates: list[Pipeline], score: str) -> str:
    """Format `score` of the candidate that has the checkpoints of `pipeline`."""
    matches = (candidate for candidate in candidates if candidate.checksums == pipeline.checksums)
    return next((match.format_cells(score)[0] for match in matches), "-")


def format_deblurrer_table(pipelines: list[Pipeline]) -> str:
    """Compare the deblurrers, each followed by the SteadyNet trained on sharp images."""
    candidates = [
        pipeline
        for pipeline in filter_pipelines(pipelines)
        if (pipeline.row.model, pipeline.training_variant) == ("steadynet", "sharp")
    ]
    baseline = next(pipeline for pipeline in candidates if pipeline.deblurrer_name == "none")
    rows = [
        [
            pipeline.deblurrer_name,
            pipeline.format_deblurrer_steps(),
            *pipeline.format_cells(SCORE),
            pipeline.format_difference(baseline),
            *pipeline.format_cells("psnr", "ssim", "lpips", "macs", "latency_ms", "peak_memory_mib"),
        ]
        for pipeline in candidates
    ]
    headings = "Deblurrer|Training steps|mIoU|Gain (95% interval)|PSNR|SSIM|LPIPS|GMACs|ms|MiB"
    return format_table(headings, rows, 2)


def format_cross_validation_table(records: list[Record]) -> str:
    """Compare the cross-validated pipelines with the one that has no deblurrer."""
    pipelines = group_pipelines(record for record in records if record.spec.folds)
    (baseline,) = (pipeline for pipeline in pipelines if pipeline.deblurrer_name == "none")
    rows = [
        [
            format_pipeline_name(pipeline.row),
            *pipeline.format_cells(SCORE),
            pipeline.format_interval(),
            *pipeline.format_cells("iou_crop", "iou_weed", "psnr"),
            pipeline.format_difference(baseline),
        ]
        for pipeline in pipelines
    ]
    return format_table("Pipeline|mIoU|95% interval|Crop IoU|Weed IoU|PSNR|Gain (95% interval)", rows)


def format_scheme_table(pipelines: list[Pipeline]) -> str:
    """Compare the five schemes with Table 3 of the WRA-Net paper."""
    measured = {
        pipeline.row.scheme: pipeline
        for pipeline in pipelines
        if (pipeline.row.model, pipeline.row.blur) == ("unet", "trajectory")
        and pipeline.deblurrer_name in ("none", "wranet")
    }
    quoted = {row["scheme"]: row for row in load_quoted_rows(["cwfid"]) if row["source"].endswith("Table 3")}
    rows = [
        [
            scheme,
            format_cell(quoted_row, PAPER_SCORE),
            *measured[scheme].format_cells(PAPER_SCORE),
            measured[scheme].format_difference(measured["sharp-blurred"]),
        ]
        for scheme, quoted_row in quoted.items()
    ]
    return format_table("Scheme|The paper's Table 3|Measured|Measured gain (95% interval)", rows)


def format_paper_blur_table(pipelines: list[Pipeline]) -> str:
    candidates = filter_pipelines(pipelines, blur=PAPER_BLUR)
    baseline = next(pipeline for pipeline in candidates if pipeline.row.scheme == "sharp-blurred")
    rows = [
        [
            pipeline.label,
            *pipeline.format_cells("budget", "n", PAPER_SCORE),
            pipeline.format_interval(),
            pipeline.format_difference(baseline),
        ]
        for pipeline in candidates
    ]
    return format_table("Pipeline|Budget|Seeds|mIoU per image|95% interval|Gain (95% interval)", rows, 2)


def format_deblurweedseg_table(pipelines: list[Pipeline]) -> str:
    quoted = {row["scheme"]: row for row in load_quoted_rows(["deblurweedseg"])}
    rows = [
        [
            pipeline.label,
            *(
                format_score_of_same_weights(pipeline, filter_pipelines(pipelines, variant), "dice")
                for variant in ("sharp", "blurred", "mixed")
            ),
            format_cell(quoted.get(pipeline.row.scheme, {}), "dice"),
        ]
        for pipeline in filter_pipelines(pipelines, "mixed")
        if pipeline.row.model == "weedseg"
    ]
    return format_table("Pipeline|Sharp|Blurred|Mixed|The paper, mixed", rows)


def draw_severity_figure(pipelines: list[Pipeline]) -> Figure:
    rows = [
        pipeline.row
        for pipeline in pipelines
        if split_severity(pipeline.row.blur)[0] == "trajectory"
        and (pipeline.row.model, pipeline.row.budget) == ("steadynet", "standard")
        and pipeline.row.scheme in ("sharp-blurred", "augmented-blurred", "augmented-blurred:train_blur=trajectory")
    ]
    return draw_severity_chart(rows, "CWFID: pooled mIoU, with its 95% interval")


def format_blocks(records: list[Record], table: BenchmarkTable, pipelines: list[Pipeline]) -> dict[str, str]:
    """Return the text of each generated block by its name."""
    # A deblurrer's gain is measured before the same segmenter weights, which only seed 0 has in both entries.
    first_seed_table = build_benchmark_table(record for record in records if record.spec.seed == 0)
    paper_pipelines = rescore_pipelines(pipelines, PAPER_SCORE)
    return {
        "benchmark": format_ranking_table(table),
        "deblurrer_gains": format_dataset_gain_table(table, DEBLURRER_COMPARISONS),
        "condition_gains": format_condition_gain_table(table),
        "pipeline_gains": format_dataset_gain_table(first_seed_table, PIPELINE_COMPARISONS),
        "cross_validation": format_cross_validation_table(records),
        "deblurrers": format_deblurrer_table(pipelines),
        "schemes": format_scheme_table(paper_pipelines),
        "paper_blur": format_paper_blur_table(paper_pipelines),
        "deblurweedseg": format_deblurweedseg_table(pipelines),
    }


def render_page(page: Path, blocks: dict[str, str]) -> str:
    """Return the text of `page` with each generated block replaced from `blocks`."""
    return GENERATED_BLOCK.sub(lambda block: block[1] + blocks[block[2]] + block[3], page.read_text("utf-8"))


def load_results() -> tuple[list[Record], BenchmarkTable, list[Pipeline]]:
    records = ResultStore(REPOSITORY_ROOT / "leaderboards").read_records()
    return records, build_benchmark_table(records), group_pipelines(filter(is_format_1_comparison_record, records))


def main() -> None:
    records, table, pipelines = load_results()
    blocks = format_blocks(records, table, pipelines)
    for page in PAGES:
        page.write_text(render_page(page, blocks), "utf-8")
    save_benchmark_chart(table, REPOSITORY_ROOT / "docs/accuracy-and-cost.png")
    with mpl.rc_context(STYLE):
        draw_severity_figure(pipelines).savefig(REPOSITORY_ROOT / "docs/severity.png", dpi=100)


if __name__ == "__main__":
    main()

"""Rendering of the report as one self-contained HTML file."""

from collections.abc import Mapping, Sequence
from importlib.metadata import version
from pathlib import Path

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from weedbench.errors import InvalidFileError, WeedbenchError
from weedbench.reporting.assets import ChartExporter
from weedbench.reporting.benchmark import build_track_table, export_track_charts
from weedbench.reporting.charts import use_chart_style
from weedbench.reporting.pareto import MAX_LABEL_COUNT, POINT_COLORS
from weedbench.reporting.sections import SectionBuilder
from weedbench.reporting.tables import PageTable
from weedbench.results.benchmark import load_benchmark
from weedbench.results.benchmark_table import build_benchmark_table
from weedbench.results.entries import TRACKS
from weedbench.results.rows import build_row
from weedbench.results.schema import Record
from weedbench.results.selection import filter_rows, load_records
from weedbench.results.store import ResultStore
from weedbench.utils.files import write_atomically

GENERATOR_TAG = b'<meta name="generator" content="weedbench'  # identifies a report, which may be overwritten
TEMPLATE_DIRECTORY = Path(__file__).parent / "templates"


def write_report(
    store: ResultStore, where: Mapping[str, object], output_path: Path, chart_directory: Path | None
) -> Path:
    """Write the report of the rows that match `where`, and export its charts to `chart_directory` if given.

    As in `weedbench leaderboard`, `where` selects ordinary rows, so a filtered report omits the benchmark.
    """
    if output_path.exists() and not (output_path.is_file() and GENERATOR_TAG in output_path.read_bytes()[:400]):
        raise InvalidFileError(output_path, "exists and is not a weedbench report; pass another --out")
    records = load_records(store)
    rows = filter_rows([build_row(record) for record in records], where)
    if not rows:
        raise WeedbenchError("no row meets these filters")
    exporter = ChartExporter(chart_directory) if chart_directory else None
    builder = SectionBuilder(store, rows, exporter)
    with use_chart_style():
        track_tables = [] if where else _build_track_tables(records, exporter)
        sections = builder.build_sections()
    environment = Environment(loader=FileSystemLoader(TEMPLATE_DIRECTORY), autoescape=True, undefined=StrictUndefined)
    html = environment.get_template("page.html").render(
        benchmark=load_benchmark() if track_tables else None,
        leading_tables=track_tables or builder.build_leading_tables(),
        sections=sections,
        run_count=len({(row.pipeline, row.seeds) for row in rows}),
        version=version("weedbench"),
        colors=POINT_COLORS,
        max_label_count=MAX_LABEL_COUNT,
    )
    with write_atomically(output_path) as temporary_path:
        temporary_path.write_text(html, "utf-8")
    return output_path


def _build_track_tables(records: Sequence[Record], exporter: ChartExporter | None) -> list[PageTable]:
    benchmark = build_benchmark_table(records)
    tables = [table for track in TRACKS if (table := build_track_table(benchmark, track))]
    if exporter:
        for table in tables:
            export_track_charts(exporter, benchmark, table)
    return tables

"""Reading, comparing, merging and reporting results. None of this needs torch, the cache or the datasets."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from weedbench.results import layout
from weedbench.results.benchmark_table import build_benchmark_table
from weedbench.results.entry_comparison import compare_entries
from weedbench.results.leaderboard import merge_stores
from weedbench.results.metric_columns import is_higher_better
from weedbench.results.query import Query
from weedbench.results.rows import build_row
from weedbench.results.selection import find_records, is_record_id, load_records
from weedbench.results.statistics import compare_records
from weedbench.results.store import ResultStore
from weedbench.results.views import LeaderboardView

if TYPE_CHECKING:
    import pandas as pd

DEFAULT_RECORDS = "leaderboards"


def leaderboard(
    records: str | Path = DEFAULT_RECORDS,
    *,
    benchmark: bool = False,
    where: Mapping[str, object] | None = None,
    hardware: str | None = None,
    max_latency: float | None = None,
    max_memory: float | None = None,
    best: bool = False,
    per_seed: bool = False,
    columns: str | Sequence[str] | None = None,
    sort: str | None = None,
) -> "pd.DataFrame":
    """Rank the stored results.

    Rows rank together only if their task, test images, labels, test groups, blur and budget agree. A seed that was
    recorded several times counts once, with its newest run. Latency and memory are those on the row's `hardware`.

    Args:
        records: The result directory, as passed to `run` as `out`.
        benchmark: Return the benchmark's entries, one row each and ranked by track, instead of the ordinary rows.
        where: A pattern for each column to filter on. Matching ignores case and supports the wildcards `*` and `?`.
            Options are part of a label: `wranet*` matches that component with any options, and `wranet` with none.
        hardware: A part of the name of the hardware profile whose memory and latency are returned and limited. Ordinary
            rows of other hardware are omitted. The benchmark's default is the profile with the most latencies.
        max_latency: The maximum median latency per image, in milliseconds.
        max_memory: The maximum peak memory, in MiB. A cost that was not measured satisfies no limit.
        best: Keep only the best row of each ranking group; with a cost limit, the best on each hardware. With
            `benchmark`, keep the best entry for each dataset.
        per_seed: Return one row per seed instead of one per pipeline.
        columns: The columns to return, in this order, as a list or a comma-separated text. The default is all. With
            `benchmark`, a name may have wildcards, as in `cwfid/*`.
        sort: The column that orders each ranking group: the best score first, any other value ascending, and empty
            cells last. `rank` still follows the main score.

    Returns:
        The rows, sorted by ranking group and `rank`. Unless `per_seed` is set, each is the mean over a pipeline's `n`
        seeds, with the sample standard deviation of each score in `<score>_sd`. A row whose main score is undefined
        is last, with no `rank`.

    Raises:
        WeedbenchError: `records` has no records or an invalid one, a column is unknown, or no row matches.
    """
    import pandas as pd

    query = Query(
        where=where,
        hardware=hardware,
        max_latency=max_latency,
        max_memory=max_memory,
        best=best,
        per_seed=per_seed,
        columns=columns,
        sort=sort,
    )
    view = LeaderboardView(load_records(ResultStore.from_path(records)), query)
    return pd.DataFrame(view.list_flat_rows(benchmark))


def format_leaderboard(
    records: str | Path = DEFAULT_RECORDS,
    *,
    format: str = "text",
    benchmark: bool = False,
    where: Mapping[str, object] | None = None,
    hardware: str | None = None,
    max_latency: float | None = None,
    max_memory: float | None = None,
    best: bool = False,
    per_seed: bool = False,
    columns: str | Sequence[str] | None = None,
    sort: str | None = None,
    quoted: bool = True,
) -> str:
    """Format the stored results as `weedbench leaderboard --all` or `--benchmark` prints them, at their full width.

    Args:
        records: The result directory.
        format: `text`, `markdown` or `latex` for one table per ranking group, or `csv` for all rows in one. LaTeX
            needs the packages booktabs and graphicx.
        benchmark: Format the benchmark's entries, with one table per track, instead of the ordinary rows.
        where: Column filters, as in `leaderboard`.
        hardware: A part of the name of a hardware profile, as in `leaderboard`.
        max_latency: The maximum median latency per image, in milliseconds.
        max_memory: The maximum peak memory, in MiB.
        best: Keep only the best rows, as in `leaderboard`.
        per_seed: Show one row per seed instead of one per pipeline.
        columns: The columns to show, in this order, as a list or a comma-separated text.
        sort: The column that orders each ranking group, as in `leaderboard`.
        quoted: Append the scores quoted from papers, except in a CSV, with `best` or with a cost limit.

    Returns:
        The text, which ends with a newline.

    Raises:
        WeedbenchError: `records` has no records or an invalid one, the format or a column is unknown, or no row
            matches.
    """
    query = Query(
        where=where,
        hardware=hardware,
        max_latency=max_latency,
        max_memory=max_memory,
        best=best,
        per_seed=per_seed,
        columns=columns,
        sort=sort,
    )
    view = LeaderboardView(load_records(ResultStore.from_path(records)), query, format, quoted)
    return view.format_benchmark() if benchmark else view.format_rows()


def compare(a: str, b: str, *, score: str | None = None, records: str | Path = DEFAULT_RECORDS) -> "pd.DataFrame":
    """Estimate the difference `a` minus `b` with a paired bootstrap over source images and seeds.

    Args:
        a: The id of a run (`r...`), or of a pipeline with all its seeds (`p...`), or the id (`e...`) or name of an
            entry of the benchmark. A unique prefix of an id is sufficient.
        b: The run, pipeline or entry to subtract. An entry is compared only with an entry.
        score: The column to compare. The default is the score that ranks the task. Entries have `miou` and `iou_CLASS`.
        records: The result directory.

    Returns:
        One row, with the name of the `score`, the means `a` and `b`, their `difference`, its 95% interval from `low`
        to `high`, `within_noise` (whether the interval contains 0), `photos` (the number of source images), `seeds_a`,
        `seeds_b`, `note` (which states a budget difference that is due to user-supplied weights), `higher_is_better`,
        the pipelines `label_a` and `label_b`, and the test `conditions`. With fewer than five source images there is no
        interval, and `within_noise` is true.

        For entries, such a row for each of the `conditions` `overall`, `DATASET` and `DATASET/CONDITION` that both
        have. Each has an interval, and `note` states if it rests on fewer than five source images.

    Raises:
        WeedbenchError: An id is unknown or ambiguous, a record lacks `score`, or the two differ in task, test data,
            blur, training budget or the revision of an evaluation stage.
    """
    import pandas as pd

    stored_records = load_records(ResultStore.from_path(records))
    if not (is_record_id(a) or is_record_id(b)):
        table = build_benchmark_table(stored_records)
        return pd.DataFrame(compare_entries(table, table.find_entry(a), table.find_entry(b), score))
    first, second = find_records(stored_records, a), find_records(stored_records, b)
    comparison = compare_records(first, second, score)
    rows = [build_row(first[0]), build_row(second[0])]
    labels = layout.format_row_labels(rows)
    descriptions = {
        "higher_is_better": is_higher_better(comparison.score, first),
        "label_a": labels[0],
        "label_b": labels[1],
        "conditions": " against ".join(dict.fromkeys(map(layout.format_group_title, rows))),
    }
    return pd.DataFrame([comparison.to_columns() | descriptions])


def merge(source: str | Path, *, records: str | Path = DEFAULT_RECORDS) -> tuple[int, int]:
    """Copy the records, splits, timings, weights and figures of another result directory, and update the CSVs.

    Args:
        source: The result directory to read. It is not modified.
        records: The result directory to add to. Its existing records are never replaced.

    Returns:
        The number of records that were added, and the number that `records` already had.

    Raises:
        WeedbenchError: `source` has no records, an invalid file, or weights that do not match their checksum.
            Nothing is copied in that case.
    """
    return merge_stores(ResultStore.from_path(source), ResultStore.from_path(records))


def report(
    records: str | Path = DEFAULT_RECORDS,
    *,
    out: str | Path = "report.html",
    where: Mapping[str, object] | None = None,
    figures: str | Path | None = None,
) -> Path:
    """Write a self-contained HTML page that opens on the benchmark, or else on the largest tables of ordinary rows.

    Args:
        records: The result directory.
        out: The HTML file to write. An existing file is replaced only if it is a weedbench report.
        where: Column filters on ordinary rows, as in `leaderboard`. A filtered page omits the benchmark.
        figures: A directory in which to save each chart as PNG and PDF. With it, every section has curves and figures;
            without it, only the largest do.

    Returns:
        The path of the HTML file.

    Raises:
        WeedbenchError: `out` exists and is not a report, `records` has no records or an invalid one, `where` names an
            unknown column, or no row matches.
    """
    from weedbench.reporting.page import write_report

    chart_directory = Path(figures).expanduser() if figures else None
    return write_report(ResultStore.from_path(records), where or {}, Path(out).expanduser(), chart_directory)

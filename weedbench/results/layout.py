"""The title and the columns of each displayed table."""

from collections import Counter, defaultdict
from collections.abc import Sequence
from dataclasses import replace
from itertools import groupby
from typing import Any

from weedbench.data.scheme import describe_variants
from weedbench.results.columns import flatten_row, get_directions, get_role_columns
from weedbench.results.formatting import Rows, Table, find_nonempty_columns, omit_upper_bounds
from weedbench.results.membership import is_as_captured
from weedbench.results.metric_columns import get_metric_columns
from weedbench.results.ranking import get_ranking_group
from weedbench.results.revisions import label_revisions
from weedbench.results.rows import AS_CAPTURED, NO_COMPONENT, Row
from weedbench.task_specs import get_task_spec

COMPONENT_COLUMNS = ("deblurrer", "preprocess", "model")
QUALITY_COLUMNS = ("psnr", "ssim", "lpips")
DISPLAYED_COST_COLUMNS = ("macs", "params", "gpu_memory_mib", "peak_memory_mib", "latency_ms")
# These distinguish pipelines with equal components, and are shown where they differ.
VARIANT_COLUMNS = ("precision", "runtime", "training_hardware", "training_data")
PROBLEM_COLUMNS = ("restoration_artifacts", "latency_problem", "fast_path_problem")
TRANSFER_COLUMNS = ("training_dataset", "class_map")
TEACHER_COLUMNS = ("teacher_steps", "teacher_macs")  # the teacher's name is in the model's label
# A compact table omits these, so that it is legible at the width of a page.
DETAIL_COLUMNS = (
    "rank",
    "run",
    "teacher_macs",
    "ssim",
    "params",
    "gpu_memory_mib",
    "peak_memory_mib",
    "latency_problem",
    "fast_path_problem",
)
# A narrow terminal omits these first, in this order.
TERMINAL_DETAIL_COLUMNS = (
    "params",
    "teacher_macs",
    "fast_path_problem",
    "latency_problem",
    "dice",
    "miou_per_image",
    "f1",
    "ssim",
    "pretrained",
    "teacher_steps",
    "map50",
    "psnr",
)
QUOTED_DETAIL_COLUMNS = ("dice", "ssim", "psnr", "iou_crop", "iou_weed")
QUOTED_COLUMNS = (
    "source",
    "scheme",
    "deblurrer",
    "model",
    "miou_per_image",
    "iou_crop",
    "iou_weed",
    "dice",
    "psnr",
    "ssim",
    "note",
)
QUOTED_TITLE = "{}: QUOTED from papers, on other splits and blur, and not comparable with measured rows"


def find_varying_columns(rows: Rows, columns: Sequence[str]) -> list[str]:
    """Return the `columns` whose value differs between rows."""
    return [column for column in columns if len({row[column] for row in rows}) > 1]


def find_variant_columns(rows: Rows) -> list[str]:
    """Return the VARIANT_COLUMNS that differ between the rows to which they apply."""
    columns = [column for column in VARIANT_COLUMNS if len({row[column] for row in rows} - {None}) > 1]
    sources = {(row.get("training_dataset"), row["training_data"]) for row in rows if row["training_data"]}
    is_explained_by_dataset = len(sources) == len({dataset for dataset, _ in sources})
    return [column for column in columns if not (column == "training_data" and is_explained_by_dataset)]


def format_pipeline_name(row: Row) -> str:
    labels = [label for label in (row.deblurrer, row.preprocess, row.model) if label != NO_COMPONENT]
    return " + ".join(labels) or "unrestored"


def describe_training(row: Row) -> list[str]:
    """Describe a joint training and a training on another dataset, which the components' labels do not show."""
    descriptions = ["joint"] if row.joint else []
    if dataset := row.optional_columns.get("training_dataset"):
        class_map = row.optional_columns["class_map"]
        descriptions.append(f"trained on {dataset}{f' ({class_map})' if class_map else ''}")
    return descriptions


def describe_scheme(row: Row) -> str | None:
    """Return the scheme's label, in which images with real blur are not called sharp."""
    return row.scheme and describe_variants(row.scheme, is_as_captured(row.records[0]))


def format_row_label(row: Row) -> str:
    """Label a row that is shown without its table."""
    return ", ".join(filter(None, [format_pipeline_name(row), describe_scheme(row), *describe_training(row)]))


def format_row_labels(rows: Sequence[Row]) -> list[str]:
    """Label each row with its pipeline and training, and any scheme, precision, runtime or revision that varies."""
    flat_rows = _flatten_for_display(rows)
    varying_columns = [*find_varying_columns(flat_rows, ["scheme"]), *find_variant_columns(flat_rows), "revision"]
    labels = []
    for row, columns in zip(rows, flat_rows, strict=True):
        variants = [str(columns[name]) for name in varying_columns if columns[name]]
        labels.append(", ".join([format_pipeline_name(row), *variants, *describe_training(row)]))
    return labels


def format_group_title(row: Row) -> str:
    """Describe the ranking group of `row`."""
    bands = row.records[0].bands
    details = ["synthetic"] if row.synthetic else []
    if bands and "bands=" not in row.dataset:  # the name of a band selection lists them
        details.append(f"bands {', '.join(bands)}")
    dataset = f"{row.dataset} ({'; '.join(details)})" if details else row.dataset
    images = f"images {AS_CAPTURED}, training" if row.input_variant == AS_CAPTURED else f"{row.input_variant} images,"
    title = f"{dataset}: {row.task} of {images} blur {row.blur}, budget {row.budget}"
    folds = row.optional_columns.get("folds")
    return f"{title}, {folds}-fold cross-validation" if folds else title


def format_group_titles(groups: Sequence[Sequence[Row]]) -> list[str]:
    """Describe each ranking group. Titles that would be equal also name their board."""
    rows = [group[0] for group in groups]
    return disambiguate_titles(list(map(format_group_title, rows)), rows)


def disambiguate_titles(titles: Sequence[str], rows: Sequence[Row]) -> list[str]:
    """Append the test image count and the board of the corresponding row to each title that is repeated."""
    counts = Counter(titles)
    return [
        f"{title}, {row.test_image_count} test images, board {row.board}" if counts[title] > 1 else title
        for title, row in zip(titles, rows, strict=True)
    ]


def split_ranking_groups(ranked_rows: Sequence[Row]) -> list[list[Row]]:
    """Split the result of `rank_rows` into its ranking groups."""
    return [list(group) for _, group in groupby(ranked_rows, get_ranking_group)]


def build_ranking_tables(
    groups: Sequence[Sequence[Row]], columns: Sequence[str] | None = None, is_compact: bool = False
) -> list[Table]:
    """Lay out each ranking group that has any of `columns`. Without `columns`, `is_compact` selects fewer defaults."""
    titles = format_group_titles(groups)
    tables = (_build_ranking_table(*pair, columns, is_compact) for pair in zip(groups, titles, strict=True))
    return [table for table in tables if table.columns]


def _build_ranking_table(group: Sequence[Row], title: str, columns: Sequence[str] | None, is_compact: bool) -> Table:
    """Lay out one ranking group. The title has the hardware and precision, unless they differ or have a column."""
    first_row = group[0]
    rows = _flatten_for_display(group)
    has_default_columns = columns is None
    if columns is None:
        columns = find_nonempty_columns(rows, _list_default_columns(group, rows, is_compact))
    else:
        columns = omit_upper_bounds([column for column in columns if any(column in row for row in rows)])
    if "training_dataset" in columns:
        for row in rows:
            row.setdefault("training_dataset", row["dataset"] if row["training_data"] else None)
    constants = [
        name for name in ("hardware", "precision") if name not in (*columns, *find_varying_columns(rows, [name]))
    ]
    if constants:
        title += f"; {', '.join(rows[0][name] for name in constants)}"
    name = f"{first_row.dataset} {first_row.task} {first_row.input_variant} {first_row.board}"
    table = Table(title, rows, columns, name, get_directions(group))
    return _allow_omissions(table, group) if has_default_columns else table


def _flatten_for_display(rows: Sequence[Row]) -> list[dict[str, Any]]:
    """Flatten `rows`, and add `revision` to those that another row has with other revisions of the same pipeline."""
    flat_rows = [flatten_row(row) | {"scheme": describe_scheme(row), "revision": None} for row in rows]
    indices_by_label = defaultdict(list)
    for index, row in enumerate(rows):
        indices_by_label[format_row_label(row), row.precision].append(index)
    for indices in indices_by_label.values():
        revisions = label_revisions([rows[index].records[0] for index in indices])
        for index, revision in zip(indices, revisions, strict=True):
            flat_rows[index]["revision"] = revision if len(set(revisions)) > 1 else None
    return flat_rows


def _allow_omissions(table: Table, group: Sequence[Row]) -> Table:
    """Name the default columns that a narrow terminal may omit. They never tell pipelines apart."""
    records = [record for row in group for record in row.records]
    score = get_task_spec(group[0].task).score
    costs = ["gpu_memory_mib", "peak_memory_mib", "macs"]
    scores = ["lpips", "interval_low", *get_metric_columns(records)]
    return replace(
        table,
        detail_columns=[column for column in TERMINAL_DETAIL_COLUMNS if column != score],
        optional_columns=[*get_role_columns(records[0]), *costs, *scores, "latency_ms", "hardware"],
    )


def _list_default_columns(group: Sequence[Row], rows: Rows, is_compact: bool) -> list[str]:
    task = get_task_spec(group[0].task)
    columns = [
        "rank",
        "run",
        "scheme",
        *(column for column in COMPONENT_COLUMNS if any(row[column] != NO_COMPONENT for row in rows)),
        *(column for column in ("joint", "pretrained", "candidates") if any(row[column] for row in rows)),
        *TRANSFER_COLUMNS,
        *TEACHER_COLUMNS,
        *find_variant_columns(rows),
        "revision",
        *(["n"] if any(len(row.seeds) > 1 for row in group) else find_varying_columns(rows, ["seed"])),
        task.score,
        "interval_low",
        *get_role_columns(group[0].records[0]),
        *task.secondary_scores,
        *(QUALITY_COLUMNS if any(row.get("psnr") for row in rows) else ()),
        *get_metric_columns(record for row in group for record in row.records),
        *DISPLAYED_COST_COLUMNS,
        *find_varying_columns(rows, ["hardware"]),
        *(column for column in PROBLEM_COLUMNS if any(row[column] for row in rows)),
    ]
    omitted_columns = [*DETAIL_COLUMNS, *task.secondary_scores] if is_compact else []
    if is_compact and "hardware" in columns:  # the latencies are not comparable
        omitted_columns += ["hardware", "latency_ms"]
    return [column for column in columns if column not in omitted_columns]


def abbreviate_hardware(table: Table) -> Table:
    """Replace the long names in a default `hardware` column with numbers, which the title explains."""
    if "hardware" not in table.columns or not table.optional_columns:
        return table
    names = dict.fromkeys(row["hardware"] for row in table.rows)
    numbers = {name: f"[{number}]" for number, name in enumerate(names, 1)}
    legend = " ".join(f"{number} {name}" for name, number in numbers.items())
    rows = [{**row, "hardware": numbers[row["hardware"]]} for row in table.rows]
    return replace(table, title=f"{table.title}; hardware {legend}", rows=rows)


def build_quoted_tables(rows: Rows, columns: Sequence[str] | None = None) -> list[Table]:
    """Lay out one table per dataset that has a quoted score among `columns`. Each row keeps its source and note."""
    tables = []
    for dataset in dict.fromkeys(row["dataset"] for row in rows):
        dataset_rows = [row for row in rows if row["dataset"] == dataset]
        shown_columns = find_nonempty_columns(dataset_rows, ["source", *columns, "note"] if columns else QUOTED_COLUMNS)
        scored_rows = [row for row in dataset_rows if any(isinstance(row[name], float) for name in shown_columns)]
        if scored_rows:
            detail_columns = () if columns else QUOTED_DETAIL_COLUMNS
            title = QUOTED_TITLE.format(dataset)
            tables.append(Table(title, scored_rows, shown_columns, f"{dataset} quoted", detail_columns=detail_columns))
    return tables

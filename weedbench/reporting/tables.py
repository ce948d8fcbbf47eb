"""The tables of the page. Each holds every column that the reader can choose, and is the data source of its chart."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Literal

from weedbench.results import layout
from weedbench.results.formatting import Table, find_text_columns, format_cell, format_heading
from weedbench.results.ranking import expand_hardware
from weedbench.results.rows import COST_COLUMNS, CostSummary, Row
from weedbench.task_specs import get_task_spec

ColumnKind = Literal["text", "number", "score", "cost"]  # a chart plots a score against a cost
HardwareCosts = Mapping[str, CostSummary]  # by hardware name

STATIC_COSTS = ("macs", "params")
MEASURED_COSTS = ("memory_mib", "latency_ms", "latency_p95_ms")
OPTIONAL_COSTS = ("params", "latency_p95_ms")  # hidden until the reader chooses them
COST_UNITS = {"macs": 1e9}  # the divisor that gives the displayed unit


@dataclass(frozen=True)
class Cell:
    text: str
    value: float | None = None  # in the displayed unit
    interval: tuple[float, float] | None = None
    is_best: bool = False


@dataclass(frozen=True)
class Column:
    key: str  # a measured cost has one column per hardware, all with the same key
    heading: str
    kind: ColumnKind
    group: str  # the heading under which the reader chooses it
    cells: list[Cell]
    is_visible: bool = True
    is_descending: bool = False  # whether the first sort is
    hardware: str | None = None

    @property
    def has_values(self) -> bool:
        return any(cell.value is not None for cell in self.cells)


@dataclass(frozen=True)
class PageTable:
    title: str
    columns: list[Column]  # the key of the column that names the rows is "name"
    hardware_names: list[str] = field(default_factory=list)  # the first is the default
    description: str = ""
    is_synthetic: bool = False

    @property
    def row_count(self) -> int:
        return len(self.columns[0].cells)

    @property
    def row_names(self) -> list[str]:
        return [cell.text for column in self.columns if column.key == "name" for cell in column.cells]

    def find_column(self, key: str, hardware: str | None = None) -> Column | None:
        columns = (column for column in self.columns if column.key == key and column.hardware in (None, hardware))
        return next(columns, None)

    def get_axis_columns(self, kind: ColumnKind) -> list[Column]:
        """Return the columns that a chart can plot. An empty measured cost may have values on another hardware."""
        columns = self.get_distinct_columns()
        return [column for column in columns if column.kind == kind and (column.has_values or column.hardware)]

    def get_distinct_columns(self) -> list[Column]:
        """Return the columns of the default hardware, and those that depend on no hardware."""
        return [column for column in self.columns if column.hardware in (None, *self.hardware_names[:1])]

    def group_optional_columns(self) -> dict[str, list[Column]]:
        """Return the columns that the reader can hide, by group."""
        groups: dict[str, list[Column]] = {}
        for column in self.get_distinct_columns():
            if column.key != "name":
                groups.setdefault(column.group, []).append(column)
        return groups


def build_columns(table: Table, keys: Sequence[str], hidden_keys: Collection[str] = ()) -> list[Column]:
    """Convert the columns `keys` of `table`. The chart takes a score's interval from the row's `KEY/interval`."""
    text_keys = find_text_columns(table.rows, keys)
    best_cells = replace(table, columns=keys).find_best_cells()
    columns = []
    for key in keys:
        cells = [
            Cell(format_cell(row, key), _get_value(row, key), row.get(f"{key}/interval"), (index, key) in best_cells)
            for index, row in enumerate(table.rows)
        ]
        is_score = table.directions.get(key, False)
        has_interval = key == "interval_low"
        columns.append(
            Column(
                key=key,
                heading=format_heading(key),
                kind="text" if key in text_keys else "score" if is_score else "number",
                group="Scores" if key in table.directions or has_interval else "Details",
                cells=cells,
                is_visible=key not in hidden_keys,
                is_descending=is_score or has_interval,
            )
        )
    return columns


def _list_hardware_names(costs: Sequence[HardwareCosts]) -> list[str]:
    """List the hardware in `costs`, first the one with the most latencies and then with the most rows."""
    row_counts = Counter(name for row_costs in costs for name in row_costs)
    latency_counts = Counter(name for row_costs in costs for name, cost in row_costs.items() if cost.latency_ms)
    return sorted(row_counts, key=lambda name: (latency_counts[name], row_counts[name], name), reverse=True)


def build_cost_columns(costs: Sequence[HardwareCosts], hardware_names: Sequence[str]) -> list[Column]:
    """Build a column for each static cost, and one for each measured cost on each hardware. `costs` is per row."""
    if not hardware_names:
        return []
    columns = [_build_cost_column(key, [list(row.values()) for row in costs], None) for key in STATIC_COSTS]
    for name in hardware_names:
        measurements = [[row[name]] if name in row else [] for row in costs]
        columns += [_build_cost_column(key, measurements, name) for key in MEASURED_COSTS]
    return columns


def build_ranking_table(group: Sequence[Row], title: str, is_compact: bool = False) -> PageTable:
    """Lay out a ranking group. With `is_compact`, the details and secondary scores start hidden."""
    (table,) = layout.build_ranking_tables([group])
    keys = [key for key in table.columns if key not in ("rank", "hardware", *COST_COLUMNS)]
    score_keys = [key for key in keys if key in table.directions or key == "interval_low"]
    detail_keys = [key for key in keys if key not in score_keys]
    task = get_task_spec(group[0].task)
    if is_compact:
        hidden_keys = {*detail_keys, *task.secondary_scores, *layout.QUALITY_COLUMNS}
        hidden_keys -= {task.score, "n", *layout.PROBLEM_COLUMNS}
    else:  # the name has each of these that varies
        hidden_keys = {"scheme", *layout.COMPONENT_COLUMNS, *layout.VARIANT_COLUMNS, "revision"}
    rows = [
        {**columns, "name": label, f"{task.score}/interval": row.interval}
        for row, columns, label in zip(group, table.rows, layout.format_row_labels(group), strict=True)
    ]
    table = replace(table, rows=rows)
    costs = [{copy.hardware: copy.cost for copy in expand_hardware([row]) if copy.cost} for row in group]
    hardware_names = _list_hardware_names(costs)
    columns = [
        *build_columns(table, ["rank", "name", *score_keys], hidden_keys),
        *build_cost_columns(costs, hardware_names),
        *build_columns(table, detail_keys, hidden_keys),
    ]
    if len({row.precision for row in group}) == 1:
        title += f"; {group[0].precision}"
    return PageTable(title, columns, hardware_names, is_synthetic=group[0].synthetic)


def build_quoted_table(table: Table) -> PageTable:
    return PageTable(table.title, build_columns(table, table.columns))


def _build_cost_column(key: str, measurements: Sequence[Sequence[CostSummary]], hardware: str | None) -> Column:
    """Each row takes its value from the first of its `measurements` that has one."""
    rows = [{key: next(filter(None, (getattr(cost, key) for cost in costs)), None)} for costs in measurements]
    (column,) = build_columns(Table("", rows, [key], directions={key: False}), [key])
    return replace(column, kind="cost", group="Costs", is_visible=key not in OPTIONAL_COSTS, hardware=hardware)


def _get_value(row: Mapping[str, object], key: str) -> float | None:
    value = row.get(key)
    return value / COST_UNITS.get(key, 1) if isinstance(value, int | float) else None

"""The charts of the report. Draw and save them under `use_chart_style`, so that names are not parsed as math."""

import math
import re
import textwrap
import warnings
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from typing import Any

import matplotlib
import numpy as np
from matplotlib import colormaps
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.font_manager import FontProperties
from matplotlib.textpath import text_to_path
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator
from msgspec.structs import replace

from weedbench.results.formatting import format_heading
from weedbench.results.identity import normalize_label, split_train_blur
from weedbench.results.layout import format_row_labels
from weedbench.results.ranking import expand_hardware
from weedbench.results.rows import CostSummary, Row
from weedbench.results.schema import TrainingRecord
from weedbench.task_specs import get_task_spec

STYLE: dict[Any, Any] = {
    "text.parse_math": False,
    "font.size": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.grid": True,
    "grid.alpha": 0.25,
    "legend.frameon": False,
    "pdf.fonttype": 42,
}
MAX_LEGEND_ENTRIES = 16
CostAxes = dict[str, Callable[[CostSummary], float | None]]
STATIC_COST_AXES: CostAxes = {
    "GMACs per image": lambda cost: cost.macs / 1e9 if cost.macs else None,
    "parameters, millions": lambda cost: cost.params / 1e6,
}
MEASURED_COST_AXES: CostAxes = {
    "memory, MiB": lambda cost: cost.memory_mib,
    "latency, ms": lambda cost: cost.latency_ms,
}


@contextmanager
def use_chart_style() -> Iterator[None]:
    with matplotlib.rc_context(STYLE), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")
        yield


def compute_pareto_front(points: Sequence[tuple[float, float]]) -> list[tuple[float, float]]:
    """Return the non-dominated (cost, score) points, by ascending cost."""
    front: list[tuple[float, float]] = []
    for cost, score in sorted(points, key=lambda point: (point[0], -point[1])):
        if not front or score > front[-1][1]:
            front.append((cost, score))
    return front


def draw_pareto_front(axes: Axes, points: Sequence[tuple[float, float]], min_margin: float = 1.6) -> Artist:
    """Draw the front of (cost, score) points, on a logarithmic cost axis with a margin of factor `min_margin`."""
    min_cost = min(cost for cost, _ in points)
    max_cost = max(cost for cost, _ in points)
    margin = max(min_margin, (7 * min_cost / max_cost) ** 0.5)  # wide enough for two major ticks
    axes.set(xscale="log", xlim=(min_cost / margin, max_cost * margin))
    axes.xaxis.set_major_locator(LogLocator(subs=(1, 2, 5) if max_cost < 20 * min_cost else (1,)))
    axes.xaxis.set_major_formatter(FuncFormatter(lambda value, _: f"{value:,g}"))
    axes.minorticks_off()
    front = compute_pareto_front(points)
    front.append((max_cost * margin, front[-1][1]))
    return axes.step(*zip(*front, strict=True), where="post", color="0.45", lw=1, ls="--")[0]


def split_severity(blur_label: str) -> tuple[str, float]:
    """Return a blur's label without its severity option, and the severity."""
    match = re.search(r"(?<=[:,])severity=([\d.e+-]+),?", blur_label)
    if not match:
        return blur_label, 1.0
    return blur_label.replace(match[0], "").rstrip(":,"), float(match[1])


def draw_cost_chart(rows: Sequence[Row], title: str, hardware: str, has_static_costs: bool = True) -> Figure:
    """Plot the main score against each cost. `rows` are the ranked rows of one ranking group, in rank order.

    The memory and latency panels show the measurements on `hardware`. The MAC and parameter panels show every row,
    and are omitted unless `has_static_costs`.
    """
    static_costs = {row.run: row.cost for row in rows}
    measured_costs = {row.run: row.cost for row in expand_hardware(rows) if row.hardware == hardware}
    panel_specs = [(label, get_cost, static_costs) for label, get_cost in STATIC_COST_AXES.items() if has_static_costs]
    for label, get_cost in MEASURED_COST_AXES.items():
        panel_specs.append((f"{label}\n{textwrap.fill(hardware, 44)}", get_cost, measured_costs))
    figure = Figure((12, 4))
    panels = figure.subplots(1, len(panel_specs), sharey=True)
    legend: dict[str, Artist] = {}
    for axes, (axis_label, get_cost, costs) in zip(panels, panel_specs, strict=True):
        axes.set_xlabel(axis_label)
        legend |= _draw_cost_panel(
            axes, rows, [get_cost(cost) if (cost := costs.get(row.run)) else None for row in rows]
        )
    panels[0].set_ylabel(_format_score_label(rows[0]))
    return _lay_out_figure(figure, legend, title)


def group_severity_curves(rows: Sequence[Row]) -> dict[str, list[Row]]:
    """Group the rows that have a main score by legend label, with the longest curves first.

    A row that was trained on its test blur is also a point of the curve that has this blur as its `train_blur`.
    """
    rows = [row for row in rows if row.main_score is not None]
    schemes = {split_train_blur(row.scheme): row.scheme for row in rows}
    copies = [
        replace(row, scheme=scheme) for row in rows if (scheme := schemes.get((row.scheme, normalize_label(row.blur))))
    ]
    labels = format_row_labels([*rows, *copies])
    curves: dict[str, list[Row]] = {}
    for row, label in zip(rows, labels, strict=False):
        curves.setdefault(label, []).append(row)
    copied_runs = set()
    for row, label in zip(copies, labels[len(rows) :], strict=True):
        if label in curves:
            curves[label].append(row)
            copied_runs.add(row.run)
    longest_first = sorted(curves.items(), key=lambda item: -len(item[1]))
    return {label: curve for label, curve in longest_first if len(curve) > 1 or curve[0].run not in copied_runs}


def draw_severity_chart(rows: Sequence[Row], title: str) -> Figure:
    """Plot each pipeline's main score and interval against the blur severity."""
    curves = group_severity_curves(rows)
    figure = Figure((9, 4))
    axes = figure.subplots()
    legend: dict[str, Artist] = {}
    for index, (label, curve) in enumerate(list(curves.items())[:MAX_LEGEND_ENTRIES]):
        style = _get_series_style(index)
        curve.sort(key=lambda row: split_severity(row.blur)[1])
        severities = [split_severity(row.blur)[1] for row in curve]
        (legend[label],) = axes.plot(severities, np.array([row.main_score for row in curve]), **style)
        lows, highs = np.array([row.interval or (np.nan, np.nan) for row in curve]).T
        axes.fill_between(severities, lows, highs, color=style["color"], alpha=0.12, lw=0)
    axes.set(xlabel="blur severity", ylabel=_format_score_label(rows[0]))
    return _lay_out_figure(figure, legend, title)


def draw_training_chart(trainings: Mapping[str, TrainingRecord], title: str) -> Figure:
    """Plot the loss and validation score of trainings of one task, by label. A circle marks the best step."""
    figure = Figure((12, 4))
    loss_axes, score_axes = figure.subplots(1, 2)
    legend: dict[str, Artist] = {}
    for index, (label, training) in enumerate(list(trainings.items())[:MAX_LEGEND_ENTRIES]):
        style = _get_series_style(index)
        steps = [point.step for point in training.curve]
        scores = [point.score for point in training.curve]
        (legend[label],) = loss_axes.plot(steps, [point.loss for point in training.curve], ms=4, **style)
        score_axes.plot(steps, scores, ms=4, **style)
        score_axes.plot(training.best_step, scores[steps.index(training.best_step)], "o", ms=11, mfc="none", mec="0.2")
    loss_axes.set(xlabel="step", ylabel="training loss (model-specific)")
    score_axes.set(xlabel="step", ylabel=f"validation {next(iter(trainings.values())).score}")
    for axes in (loss_axes, score_axes):
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
    return _lay_out_figure(figure, legend, title)


def draw_confusion_chart(fractions: Sequence[Sequence[float]], classes: Sequence[str], title: str) -> Figure:
    """Plot a row-normalised confusion matrix."""
    size_inches = 2.5 + 0.7 * len(classes)
    figure = Figure((size_inches, size_inches), layout="constrained")
    axes = figure.subplots()
    axes.imshow(fractions, cmap="Greens", vmin=0, vmax=1)
    for (row, column), fraction in np.ndenumerate(np.array(fractions)):
        color = "white" if fraction > 0.6 else "black"
        axes.text(column, row, f"{fraction:.1%}", ha="center", va="center", color=color)
    axes.set_xticks(range(len(classes)), classes, rotation=30, ha="right")
    axes.set_yticks(range(len(classes)), classes)
    axes.set(xlabel="predicted class", ylabel="true class")
    axes.grid(False)
    figure.suptitle(title, fontsize=9, wrap=True)
    return figure


def _draw_cost_panel(axes: Axes, rows: Sequence[Row], costs: Sequence[float | None]) -> dict[str, Artist]:
    """Plot the rows whose cost is positive on a logarithmic axis, and return the legend entries."""
    points = [
        (cost, row.main_score) for row, cost in zip(rows, costs, strict=True) if cost and row.main_score is not None
    ]
    if not points:
        return {}
    legend = {"Pareto front": draw_pareto_front(axes, points)}
    if len(rows) > MAX_LEGEND_ENTRIES:
        axes.plot(*zip(*points, strict=True), ".", color="0.75", ms=3, rasterized=True, zorder=1)
    labels = format_row_labels(rows)[:MAX_LEGEND_ENTRIES]
    for index, (label, row, cost) in enumerate(zip(labels, rows, costs, strict=False)):
        if cost and row.main_score is not None:
            style = _get_series_style(index)
            (legend[f"{row.rank}. {label}"],) = axes.plot(cost, row.main_score, ls="", ms=7, **style)
            if row.interval:
                axes.plot([cost, cost], row.interval, lw=1, alpha=0.5, color=style["color"])
    return legend


def _get_series_style(index: int) -> dict[str, Any]:
    return {"color": colormaps["tab10"](index % 10), "marker": "osD^vP"[index % 6]}


def _format_score_label(row: Row) -> str:
    return format_heading(get_task_spec(row.task).score)


def _lay_out_figure(figure: Figure, legend: Mapping[str, Artist], title: str) -> Figure:
    """Add the legend and title with fixed margins, since matplotlib's layout engines draw the figure twice."""
    width = figure.get_figwidth()  # all lengths are in inches
    # Matplotlib omits a label that starts with an underscore.
    labels = [f" {textwrap.fill(label, int(8 * width), max_lines=2)}" for label in legend]
    column_count = 2 if all(_measure_text_width(label) < (width - 2) / 2 for label in labels) else 1
    legend_height = 0.2 * math.ceil(sum(len(label.splitlines()) for label in labels) / column_count)
    height = 3.9 + legend_height
    figure.set_figheight(height)
    figure.subplots_adjust(
        left=0.75 / width,
        bottom=(0.8 + legend_height) / height,
        right=1 - 0.2 / width,
        top=1 - 0.55 / height,
        wspace=0.22,
    )
    figure.legend(list(legend.values()), labels, loc="lower left", ncols=column_count, bbox_to_anchor=(0.4 / width, 0))
    title = textwrap.fill(title, int(11 * width), max_lines=2)
    figure.suptitle(title, x=0.75 / width, y=1 - 0.1 / height, ha="left", fontsize=10)
    return figure


def _measure_text_width(text: str) -> float:
    """Return the width of `text` on one line in the default font, in inches."""
    return text_to_path.get_text_width_height_descent(text.replace("\n", " "), FontProperties(), ismath=False)[0] / 72

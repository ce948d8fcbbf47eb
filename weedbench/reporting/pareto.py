"""The Pareto chart of a table as a figure, with the name beside each point. templates/chart.js draws the page's."""

from collections.abc import Sequence
from typing import NamedTuple

import textalloc
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from weedbench.reporting.charts import compute_pareto_front, draw_pareto_front
from weedbench.reporting.tables import Column
from weedbench.results.formatting import wrap_label

# Each has a contrast of at least 4.5 on white, since it also colors a name.
POINT_COLORS = ("#1f6f3d", "#1f5fa8", "#b4480b", "#7a3fa6", "#b0245c", "#0b7078", "#75610a", "#454f5b")
MAX_LABEL_COUNT = 30
LABEL_WIDTH = 26  # in characters
MAX_LABEL_LINES = 4


class Point(NamedTuple):
    name: str
    cost: float
    score: float
    interval: tuple[float, float] | None
    color: str


def list_points(names: Sequence[str], score_column: Column, cost_column: Column) -> list[Point]:
    """List the rows that have a value in both columns."""
    cells = zip(names, cost_column.cells, score_column.cells, strict=True)
    return [
        Point(name, cost.value, score.value, score.interval, POINT_COLORS[index % len(POINT_COLORS)])
        for index, (name, cost, score) in enumerate(cells)
        if cost.value and score.value is not None
    ]


def draw_pareto_chart(points: Sequence[Point], title: str, cost_label: str, score_label: str) -> Figure:
    """Plot at least one point. The points of the Pareto front are filled, and are the first to be named."""
    figure = Figure((8, max(4.5, 0.3 * min(len(points), MAX_LABEL_COUNT))), layout="constrained")
    axes = figure.subplots()
    positions = [(point.cost, point.score) for point in points]
    front = compute_pareto_front(positions)
    draw_pareto_front(axes, positions, min_margin=3)
    for point, position in zip(points, positions, strict=True):
        if point.interval:
            axes.plot([point.cost] * 2, point.interval, "_-", color=point.color, alpha=0.45, lw=0.8, ms=4)
        axes.plot(*position, "o", color=point.color, mfc=point.color if position in front else "white", zorder=4)
    axes.margins(y=0.1)
    axes.set(xlabel=cost_label, ylabel=score_label)
    axes.set_title(title, loc="left", fontsize=10)
    _draw_labels(axes, sorted(points, key=lambda point: (point.cost, point.score) not in front))
    return figure


def _draw_labels(axes: Axes, points: Sequence[Point]) -> None:
    labelled_points = points[:MAX_LABEL_COUNT]
    colors = [point.color for point in labelled_points]
    textalloc.allocate(
        axes,
        [point.cost for point in labelled_points],
        [point.score for point in labelled_points],
        ["\n".join(wrap_label(point.name, LABEL_WIDTH)[:MAX_LABEL_LINES]) for point in labelled_points],
        x_scatter=[point.cost for point in points],
        y_scatter=[point.score for point in points],
        textsize=8,
        textcolor=colors,
        linecolor=colors,
        linewidth=0.6,
        max_distance=0.4,
        nbr_candidates=1500,
        avoid_label_lines_overlap=True,
        plot_kwargs={"linestyle": ":"},
        bbox={"facecolor": "white", "edgecolor": "none", "alpha": 0.85, "pad": 0.5},
    )

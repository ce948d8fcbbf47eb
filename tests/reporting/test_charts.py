import pytest
from msgspec.structs import replace

from tests.support.records import CPU, create_record
from weedbench.reporting.charts import (
    compute_pareto_front,
    draw_cost_chart,
    draw_severity_chart,
    group_severity_curves,
    split_severity,
)
from weedbench.results.ranking import aggregate_seeds, rank_rows
from weedbench.results.rows import build_row


def build_rows(*records):
    return rank_rows(aggregate_seeds([build_row(record) for record in records]))


def test_pareto_front_excludes_dominated_points():
    assert compute_pareto_front([(5, 0.7), (1, 0.5), (1, 0.6), (3, 0.6), (9, 0.65)]) == [(1, 0.6), (5, 0.7)]


@pytest.mark.parametrize(
    ("label", "expected"),
    [
        ("wind", ("wind", 1)),
        ("wind:severity=2.0", ("wind", 2)),
        ("linear:length=8,severity=0.5,noise=1", ("linear:length=8,noise=1", 0.5)),
    ],
)
def test_split_severity(label, expected):
    assert split_severity(label) == expected


def test_only_memory_and_latency_panels_are_limited_to_one_hardware():
    rows = build_rows(create_record(), create_record(model="other", hardware=replace(CPU, name="other CPU")))
    figure = draw_cost_chart(rows, "title", CPU.name)
    assert [sum(line.get_marker() != "None" for line in axes.lines) for axes in figure.axes] == [2, 2, 1, 1]


def test_severity_curve_includes_row_trained_on_its_test_blur():
    scheme = "augmented-blurred:train_blur=trajectory"
    rows = build_rows(create_record(scheme=scheme), create_record(scheme=scheme, blur="trajectory:severity=2.0"))
    assert [len(curve) for curve in group_severity_curves(rows).values()] == [2]


@pytest.mark.slow
@pytest.mark.parametrize("length", [10, 40, 70, 300])
def test_severity_legend_fits_figure(length):
    figure = draw_severity_chart(build_rows(*(create_record(model=letter * length) for letter in "ab")), "title")
    figure.draw_without_rendering()
    assert figure.legends[0].get_window_extent().x1 <= figure.bbox.x1


def test_severity_curves_precede_single_points():
    records = [
        create_record(model="point", error_count=1),
        create_record(),
        create_record(blur="trajectory:severity=2"),
    ]
    assert list(group_severity_curves(build_rows(*records))) == ["unet", "point"]

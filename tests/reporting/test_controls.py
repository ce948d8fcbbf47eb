"""The controls of a table and its chart, in Chromium."""

from itertools import combinations

import pytest
from msgspec.structs import replace

import weedbench
from tests.support.records import CPU, MARKUP_NAME, create_record, write_store

pytestmark = pytest.mark.slow

ROBOT = replace(CPU, name="robot CPU")
NAMES = ["large", "medium", "small", MARKUP_NAME]  # in rank order


def write_report(directory, records):
    return weedbench.report(write_store(directory, *records).directory, out=directory / "report.html").as_uri()


@pytest.fixture(scope="module")
def url(tmp_path_factory):
    records = [
        create_record(model="large", error_count=1, latency_ms=1200.0, memory_mib=300),
        create_record(model="medium", error_count=5, latency_ms=90.0, memory_mib=400),
        create_record(model="small", error_count=10, latency_ms=20.0, memory_mib=50),
        create_record(model=MARKUP_NAME, error_count=20, latency_ms=None),
        create_record(model="medium", error_count=5, latency_ms=30.0, hardware=ROBOT),
        create_record(model="small", error_count=10, latency_ms=70.0, hardware=ROBOT),
    ]
    return write_report(tmp_path_factory.mktemp("results"), records)


@pytest.fixture(scope="module")
def page(chromium):
    return chromium.new_page(offline=True, viewport={"width": 1366, "height": 768})


@pytest.fixture
def view(page, url):
    """Return the first table of a freshly loaded page, with its controls and chart."""
    page.goto(url)
    page.locator("#table-1 .label").first.wait_for()
    return page.locator("#table-1")


def read_column(view, heading):
    column_index = view.locator("th:visible").all_text_contents().index(heading)
    return [
        row.locator("td:visible").nth(column_index).text_content() for row in view.locator("tbody tr:visible").all()
    ]


def list_labels(view):
    return set(view.locator(".label").all_text_contents())


def list_front(view):
    return set(view.locator(".optimal title").all_text_contents())


def test_chart_names_each_point_as_text(view):
    assert list_labels(view) == set(NAMES)
    assert view.locator(".interval").count() == len(NAMES)
    assert view.page.title() == "weedbench report"


def test_filter_keeps_rows_and_points_with_all_words(view):
    view.get_by_label("Filter").fill("L  Ma")
    assert read_column(view, "name") == ["small"]
    assert list_labels(view) == {"small"}
    assert view.get_by_role("status").inner_text() == "1 of 4 rows match."


def test_filter_without_match_leaves_empty_chart(view):
    view.get_by_label("Filter").fill("absent")
    assert view.locator("tbody tr:visible, .point").count() == 0


@pytest.mark.parametrize(
    ("label", "limit", "expected"), [("Max ms", "90", ["medium", "small"]), ("Max MiB", "60", ["small", MARKUP_NAME])]
)
def test_limit_keeps_rows_with_measured_cost_within_it(view, label, limit, expected):
    view.get_by_label(label).fill(limit)
    assert read_column(view, "name") == expected


def test_sort_is_numeric_and_reversible_with_empty_cells_last(view):
    for expected in (["20", "90", "1,200", "-"], ["1,200", "90", "20", "-"]):
        view.get_by_role("button", name="median ms").click()
        assert read_column(view, "median ms") == expected


def test_sort_by_cost_plots_that_cost(view):
    assert list_front(view) == {"large"}  # all have equal MACs
    view.get_by_role("button", name="median ms").click()
    assert list_front(view) == {"large", "medium", "small"}
    assert "Not plotted: 1" in view.locator("figcaption").inner_text()


def test_cost_axis_determines_front(view):
    view.get_by_role("combobox", name="against").select_option("memory_mib")
    assert list_front(view) == {"large", "small", MARKUP_NAME}


def test_hardware_switch_updates_cells_order_and_chart(view):
    view.get_by_role("button", name="median ms").click()
    view.get_by_label("Hardware").select_option(ROBOT.name)
    assert read_column(view, "median ms") == ["30", "70", "-", "-"]
    assert (list_labels(view), list_front(view)) == ({"medium", "small"}, {"medium"})


def test_column_chooser_shows_and_hides_columns(view):
    view.get_by_role("button", name="Columns").click()
    view.get_by_role("checkbox", name="params").check()
    view.get_by_role("checkbox", name="GMACs").uncheck()
    assert read_column(view, "params") == ["1,000"] * len(NAMES)
    assert "GMACs" not in view.locator("th:visible").all_text_contents()


def test_controls_work_by_keyboard(view):
    view.get_by_label("Max MiB").focus()
    for key in ("Enter", "Tab", "Enter", "Tab", "Space"):  # submit nothing, open the chooser, hide the first column
        view.page.keyboard.press(key)
    view.get_by_role("button", name="name").press("Enter")
    assert view.locator("tbody td:visible").first.text_content() == MARKUP_NAME
    assert "?" not in view.page.url


def test_chart_is_drawn_when_its_section_opens(view):
    table = view.page.locator(".section details").first
    table.locator("summary").press("Enter")
    table.locator(".label").first.wait_for()
    assert list_labels(table) == set(NAMES)


def test_table_is_shown_without_javascript(chromium, url):
    page = chromium.new_page(java_script_enabled=False)
    page.goto(url)
    assert read_column(page.locator("#table-1"), "median ms") == ["1,200", "90", "20", "-"]
    assert page.locator("form:visible").count() == 0


@pytest.fixture(scope="module")
def crowded_url(tmp_path_factory):
    """Return a report of 16 rows with long names, equal costs and only four distinct scores."""
    records = [create_record(model=f"network-{index}:encoder=resnet34", error_count=index % 4) for index in range(16)]
    return write_report(tmp_path_factory.mktemp("results"), records)


@pytest.mark.parametrize("width", [375, 1366])
def test_crowded_chart_has_disjoint_labels_within_page(page, crowded_url, width):
    page.set_viewport_size({"width": width, "height": 768})
    page.goto(crowded_url)
    page.locator(".label").first.wait_for()
    labels, markers = (
        page.locator(selector).evaluate_all("all => all.map(element => element.getBoundingClientRect())")
        for selector in (".label", ".point circle")
    )
    pairs = [*combinations(labels, 2), *((label, marker) for label in labels for marker in markers)]
    assert len(labels) == 16
    assert all(label["left"] >= 0 and label["right"] <= width for label in labels)
    assert not any(
        a["left"] < b["right"] and b["left"] < a["right"] and a["top"] < b["bottom"] and b["top"] < a["bottom"]
        for a, b in pairs
    )
    assert page.evaluate("document.documentElement.scrollWidth") == width

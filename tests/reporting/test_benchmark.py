import subprocess
import sys
from itertools import combinations
from types import SimpleNamespace

import pytest
from PIL import Image

import weedbench
from tests.support.benchmark import CPU, GPU, create_entry_records, create_member_record, write_benchmark_store
from tests.support.records import MARKUP_NAME
from weedbench import WeedbenchError
from weedbench.reporting.benchmark import build_track_table, export_track_charts, save_benchmark_chart
from weedbench.reporting.charts import use_chart_style
from weedbench.reporting.pareto import Point, draw_pareto_chart
from weedbench.results.benchmark_table import build_benchmark_table

# Each class has 90 correct pixels, 10 false positives and 10 false negatives, so that mIoU is 90 / 110.
CONFUSION = [[90, 5, 5], [5, 90, 5], [5, 5, 90]]


@pytest.fixture(scope="module")
def records():
    return [
        *create_entry_records(model="large", confusions=CONFUSION, gmacs=200),
        *create_entry_records(model=MARKUP_NAME, error_rate=0.4, gmacs=20, timed_on=(GPU,)),
        *create_entry_records(model="partial", datasets=["uav-sorghum", "cwfid"], gmacs=2),
        create_member_record("cwfid", "wind", model="single"),
        *create_entry_records(deblurrer="unsharp", datasets=["cwfid"]),
    ]


@pytest.fixture(scope="module")
def benchmark(records):
    return build_benchmark_table(records)


@pytest.fixture(scope="module")
def result_directory(records, tmp_path_factory):
    return write_benchmark_store(tmp_path_factory.mktemp("results"), records).directory


@pytest.fixture(scope="module")
def site_path(result_directory, tmp_path_factory):
    """Build the site in a process that cannot import torch."""
    path = tmp_path_factory.mktemp("site") / "site/index.html"
    code = "import sys; sys.modules['torch'] = None; import weedbench; weedbench.report(sys.argv[1], out=sys.argv[2])"
    subprocess.run([sys.executable, "-c", code, result_directory, path], check=True)
    return path


@pytest.fixture(scope="module")
def page(chromium, site_path):
    page = chromium.new_page(offline=True, viewport={"width": 1366, "height": 768})
    page.goto(site_path.as_uri())
    page.locator(".label").first.wait_for()
    return page


def test_track_omits_entry_without_complete_dataset(benchmark):
    assert build_track_table(benchmark, "pipeline").row_names == ["large", MARKUP_NAME, "partial"]


def test_each_score_cell_has_its_own_interval(benchmark):
    table = build_track_table(benchmark, "pipeline")
    entry = benchmark.find_entry(MARKUP_NAME)
    actual = [table.find_column(key).cells[1].interval for key in ("miou", "peanut", "cwfid/wind")]
    estimates = [entry.score, entry.dataset_scores["peanut"], entry.condition_scores["cwfid", "wind"]]
    assert actual == [estimate.interval for estimate in estimates]
    assert len(set(actual)) == 3


@pytest.mark.slow
def test_save_benchmark_chart_writes_png(benchmark, tmp_path):
    save_benchmark_chart(benchmark, tmp_path / "chart.png", cost="latency_ms", hardware="h100")
    with Image.open(tmp_path / "chart.png") as image:
        assert (image.format, image.width) == ("PNG", 1040)


@pytest.mark.slow
def test_export_has_a_chart_for_each_measured_cost(records):
    benchmark = build_benchmark_table(record for record in records if record.spec.model.label == MARKUP_NAME)
    labels = []
    exporter = SimpleNamespace(save_chart=lambda figure, name: labels.append(figure.axes[0].get_xlabel()))
    with use_chart_style():
        export_track_charts(exporter, benchmark, build_track_table(benchmark, "pipeline"))
    suffix = f"per cwfid image on {GPU.name}, bfloat16"
    assert labels == ["GMACs per cwfid image", f"peak MiB {suffix}", f"median ms {suffix}"]


def test_save_benchmark_chart_rejects_track_without_ranked_entry(benchmark, tmp_path):
    with pytest.raises(WeedbenchError, match="no ranked entry of the deblurring track"):
        save_benchmark_chart(benchmark, tmp_path / "chart.png", "deblurring")


@pytest.mark.slow
def test_figure_has_disjoint_names_for_coincident_points():
    points = [Point(f"network {index}", 10.0 ** (index % 2), 0.8, (0.78, 0.82), "black") for index in range(10)]
    with use_chart_style():
        figure = draw_pareto_chart(points, "title", "cost", "score")
        figure.draw_without_rendering()
    texts = figure.axes[0].texts
    assert sorted(text.get_text() for text in texts) == [point.name for point in points]
    assert not any(a.get_window_extent().overlaps(b.get_window_extent()) for a, b in combinations(texts, 2))


@pytest.mark.slow
def test_filtered_report_omits_benchmark(result_directory, tmp_path):
    path = weedbench.report(result_directory, out=tmp_path / "report.html", where={"model": "single"})
    assert "Pipeline track" not in path.read_text("utf-8")


@pytest.mark.slow
class TestSite:
    def test_site_has_tracks_then_protocol(self, page):
        expected = ["Pipeline track", "Deblurring track", "Protocol", "How to enter", "All results"]
        assert page.locator("h2").all_text_contents() == expected

    def test_first_screen_has_table_and_chart(self, page):
        assert page.locator("#table-1 tbody td").all_text_contents()[:3] == ["1", "large", "0.818"]
        for selector in ("table", ".plot"):
            box = page.locator(f"#table-1 {selector}").bounding_box()
            assert box["y"] + box["height"] <= 768

    def test_really_blurred_images_are_not_called_sharp(self, page):
        text = page.locator(".section", has=page.get_by_text("uav-sorghum: segmentation", exact=True)).text_content()
        assert "as captured" in text
        assert "sharp" not in text

    def test_chart_of_dataset_includes_unranked_entry(self, page):
        view = page.locator("#table-1")
        assert set(view.locator(".label").all_text_contents()) == {"large", MARKUP_NAME}
        view.get_by_role("button", name="cwfid", exact=True).click()
        assert "partial" in view.locator(".label").all_text_contents()

    def test_track_without_ranked_entry_plots_a_dataset(self, page):
        assert page.locator("#table-2 .label").all_text_contents() == ["unsharp"]

    def test_condition_column_and_other_hardware_can_be_shown(self, page):
        view = page.locator("#table-1")
        view.get_by_label("Filter").fill("large")
        view.get_by_role("button", name="Columns").click()
        view.get_by_role("checkbox", name="peanut wind").check()
        for hardware, latency in ((CPU, "2,000"), (GPU, "12")):
            view.get_by_label("Hardware").select_option(f"{hardware.name}, {hardware.precision}")
            cells = dict(
                zip(*(view.locator(f"{tag}:visible").all_text_contents() for tag in ("th", "td")), strict=True)
            )
            assert (cells["peanut wind"], cells["median ms"]) == ("0.818", latency)

    def test_site_fits_width_of_phone(self, page):
        page.set_viewport_size({"width": 375, "height": 740})
        page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
        assert page.evaluate("document.documentElement.scrollWidth") == 375

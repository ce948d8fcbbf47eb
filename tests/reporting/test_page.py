from types import SimpleNamespace

import pytest
from PIL import Image

import weedbench
from tests.support.files import write_random_image, write_text
from tests.support.records import MARKUP_NAME, create_record, write_store
from weedbench import WeedbenchError
from weedbench.results.panels import RunPanels, SamplePanels, StoredPanel, write_panels


def create_panels(width):
    """Return the panels of two samples. Those of the pipeline are `width` and `width + 1` pixels wide."""
    samples = [
        SamplePanels(
            id=name,
            window="window",
            reference=[StoredPanel.from_image("ground truth", Image.new("RGB", (4, 4)))],
            pipeline=[StoredPanel.from_image(MARKUP_NAME, Image.new("RGB", (width + index, 4)))],
        )
        for index, name in enumerate(["first", MARKUP_NAME])
    ]
    return RunPanels(samples=samples, legend={MARKUP_NAME: (0, 0, 0)})


@pytest.fixture(scope="module")
def result_directory(tmp_path_factory):
    options = {"dataset": MARKUP_NAME, "classes": ["soil", MARKUP_NAME]}
    restored = create_record(**options, deblurrer="unsharp", error_count=5, latency_ms=100.0)
    blurred = create_record(**options, latency_ms=20.0)
    severe = create_record(**options, blur="trajectory:severity=2.0", error_count=30)
    store = write_store(tmp_path_factory.mktemp("results"), restored, blurred, severe)
    for stem in ("extremes", "before", "after", "gradcam"):
        write_random_image(store.get_figure_directory(restored.run) / f"{stem}.png")
    write_panels(store.get_figure_directory(restored.run), create_panels(10))
    write_panels(store.get_figure_directory(blurred.run), create_panels(20))
    return store.directory


@pytest.fixture(scope="module")
def browser(chromium, result_directory, tmp_path_factory):
    """Open the report in offline Chromium, and collect its requests and script errors."""
    url = weedbench.report(result_directory, out=tmp_path_factory.mktemp("report") / "report.html").as_uri()
    page = chromium.new_page(offline=True)
    state = SimpleNamespace(page=page, url=url, requests=[], errors=[])
    page.on("request", lambda request: state.requests.append(request.url))
    page.on("pageerror", lambda error: state.errors.append(error))
    page.goto(url)
    return state


@pytest.mark.slow
def test_report_exports_each_chart_as_png_and_pdf(result_directory, tmp_path):
    weedbench.report(result_directory, out=tmp_path / "report.html", figures=tmp_path, where={"deblurrer": "none"})
    actual = {(path.stem.split("-")[1].partition("_")[0], path.read_bytes()[1:4]) for path in tmp_path.glob("0*")}
    kinds = ("cost", "severity", "training", "confusion")
    assert actual == {(kind, signature) for kind in kinds for signature in (b"PNG", b"PDF")}


def test_report_does_not_overwrite_other_file(result_directory, tmp_path):
    path = write_text(tmp_path / "notes.html", "<p>notes")
    with pytest.raises(WeedbenchError, match="not a weedbench report"):
        weedbench.report(result_directory, out=path)
    assert path.read_text() == "<p>notes"


def test_report_rejects_filter_that_no_row_meets(result_directory, tmp_path):
    with pytest.raises(WeedbenchError, match="no row meets"):
        weedbench.report(result_directory, out=tmp_path / "report.html", where={"model": "absent"})


@pytest.mark.slow
class TestInChromium:
    def test_names_are_escaped(self, browser):
        assert browser.page.title() == "weedbench report"
        assert browser.page.inner_text("h3") == f"{MARKUP_NAME}: segmentation"

    def test_page_without_benchmark_opens_on_largest_table(self, browser):
        assert "blur trajectory, budget quick" in browser.page.inner_text("h2")
        assert browser.page.locator("#protocol").count() == 0

    def test_every_image_decodes(self, browser):
        assert min(browser.page.evaluate("[...document.images].map(image => image.naturalWidth)")) > 0

    @pytest.mark.parametrize(
        "heading", ["Blur severity", "Training", "Confusion matrices", "Best and worst images", "Grad-CAM"]
    )
    def test_subsection_is_visible(self, browser, heading):
        assert browser.page.get_by_role("heading", name=heading, exact=True).is_visible()

    def test_slider_clips_deblurred_image(self, browser):
        browser.page.locator(".slider input").fill("20")
        assert "20%" in browser.page.locator(".slider img + img").evaluate("image => getComputedStyle(image).clipPath")

    def test_viewer_shows_chosen_image_and_pipelines(self, browser):
        def list_widths():
            return browser.page.locator(".viewer img:visible").evaluate_all("all => all.map(img => img.naturalWidth)")

        assert list_widths() == [4, 10, 20]
        browser.page.locator(".viewer select").select_option(index=1)
        assert list_widths() == [4, 11, 21]
        browser.page.get_by_role("checkbox", name="unsharp").uncheck()
        assert list_widths() == [4, 21]

    def test_page_fits_width_of_phone(self, browser):
        browser.page.locator("details").evaluate_all("all => all.forEach(details => details.open = true)")
        browser.page.set_viewport_size({"width": 375, "height": 800})
        assert browser.page.evaluate("document.documentElement.scrollWidth") == 375

    def test_page_requests_no_other_resource(self, browser):
        assert [url for url in browser.requests if not url.startswith("data:")] == [browser.url]

    def test_script_raises_no_error(self, browser):
        assert browser.errors == []

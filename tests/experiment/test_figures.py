import numpy as np
import pytest

import weedbench
from tests.experiment.helpers import SEGMENTER
from weedbench.results.store import ResultStore

pytestmark = pytest.mark.slow


@pytest.mark.parametrize(
    ("scheme", "expected"),
    [
        ("sharp-sharp", {"overview", "extremes"}),
        ("sharp-blurred", {"overview", "extremes", "gradcam"}),
        ("sharp-restored", {"overview", "extremes", "gradcam", "before", "after"}),
    ],
)
def test_figures_depend_on_test_variant(scheme, expected, run, tmp_path):
    (run_id,) = run(deblur="unsharp", seg=SEGMENTER, scheme=scheme).run
    paths = list(ResultStore(tmp_path / "out").get_figure_directory(run_id).glob("*.png"))
    assert {path.stem for path in paths} == expected
    assert all(np.ptp(weedbench.read_image(path)) > 0 for path in paths)


def test_slider_images_are_input_and_output_of_deblurrer(run, tmp_path):
    run_id = run(deblur="unsharp").run[1]  # these images are smaller than the slider's window
    directory = ResultStore(tmp_path / "out").get_figure_directory(run_id)
    for filename, stage_name in (("before.png", "blur"), ("after.png", "restore")):
        actual = weedbench.read_image(directory / filename)
        cached_images = map(weedbench.read_image, tmp_path.glob(f"cache/{stage_name}/*/*.png"))
        assert any(np.array_equal(actual, image) for image in cached_images)

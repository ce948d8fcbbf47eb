import shutil

import pytest

import weedbench
from tests.experiment.helpers import SEGMENTER
from tests.support import SMALL_DEMO, files, get_tiny_plugin
from weedbench import RowsFailed, Sample, WeedbenchError
from weedbench.experiment.saved_predictions import _get_output_path

pytestmark = pytest.mark.slow


def test_saved_predictions_of_recorded_run_have_its_scores(run, tmp_path):
    options = {"deblur": "unsharp", "seg": SEGMENTER, "scheme": "sharp-restored"}
    run(**options)
    shutil.rmtree(tmp_path / "cache")
    row = run(**options, save_predictions=tmp_path / "saved").iloc[0]
    directory = tmp_path / "saved" / row.run
    for name in ("blurred", "restored", "masks"):
        assert sorted(path.name for path in (directory / name).iterdir()) == ["synthetic_000.png", "synthetic_001.png"]
    assert weedbench.score(data=SMALL_DEMO, predictions=directory / "masks").miou.item() == row.miou
    assert weedbench.score(data=SMALL_DEMO, predictions=directory / "restored", task="restored").psnr.item() == row.psnr


def test_saving_changes_no_existing_file(run, tmp_path):
    options = {"deblur": "none", "save_predictions": tmp_path / "saved"}
    directory = tmp_path / "saved" / run(**options).run.item()
    run(**options)
    path = files.write_text(directory / "blurred/synthetic_000.png", "notes")
    with pytest.raises(RowsFailed, match="exists with other content"):
        run(**options)
    assert path.read_text() == "notes"


def test_each_view_has_its_own_masks(run, tmp_path):
    row = run(seg=get_tiny_plugin("ChannelSegmenter"), scheme="sharp-mixed", save_predictions=tmp_path / "saved")
    names = sorted(path.name for path in (tmp_path / "saved" / row.run.item()).iterdir())
    assert names == ["blurred", "masks-blurred", "masks-sharp", "predictions.csv"]


def test_directory_inside_dataset_is_rejected(run, tmp_path):
    data = files.write_mask_dataset(tmp_path / "field")
    with pytest.raises(WeedbenchError, match="lies in the dataset"):
        run(data=data, deblur="unsharp", save_predictions=tmp_path / "field/saved")


@pytest.mark.parametrize("sample_id", ["a/b.1", "/a/b.1", "../a/b.1", "a\\b.1"])
def test_output_path_stays_in_directory(tmp_path, sample_id):
    assert _get_output_path(tmp_path, Sample(sample_id, None), ".png") == tmp_path / "a/b.1.png"

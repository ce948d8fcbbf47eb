import json
import subprocess
import sys

import numpy as np
import pytest

import weedbench
from tests.support import files
from tests.support.annotations import write_yolo_labels
from weedbench import WeedbenchError


@pytest.fixture
def sorghum_directory(shared):
    return shared / "data/uav_sorghum_scoring"


@pytest.mark.slow
def test_published_sorghum_scores_are_reproduced(sorghum_directory, cli):
    predictions = sorghum_directory / "results/predictions/test"
    (row,) = cli(
        "score", "--data", "uav-sorghum", "--data-root", sorghum_directory, "--predictions", predictions, "--json"
    )
    assert json.loads(row["confusion"]) == [[58360831, 67660, 20129], [106595, 885056, 27262], [93198, 20631, 304206]]
    assert [row["miou"], row["dice"]] == pytest.approx([0.816022, 0.892187], abs=1e-6)


@pytest.mark.slow
def test_published_sorghum_counts_of_other_growth_stages_are_reproduced(sorghum_directory):
    table = weedbench.score(
        data="uav-sorghum:test=test_different_bbch",
        data_root=sorghum_directory,
        predictions=sorghum_directory / "results/predictions",
    )
    crop_counts_by_image = [[13236, 58580, 45450], [19822, 269004, 24516]]
    assert json.loads(table.confusion[0])[1] == np.sum(crop_counts_by_image, 0).tolist()


def test_wranet_rule_averages_over_images(mask_dataset, predicted_masks):
    actual = weedbench.score(data=mask_dataset, predictions=predicted_masks, rule="wranet").miou[0]
    assert actual == pytest.approx(np.mean([(1 + 50 / 66 + 0) / 3, 1]))


def test_paper_rule_is_rejected_for_other_formats(mask_dataset, predicted_masks):
    with pytest.raises(WeedbenchError, match="masks, not of restored"):
        weedbench.score(data=mask_dataset, predictions=predicted_masks, task="restored", rule="wranet")


@pytest.mark.parametrize(
    ("options", "suggestion"),
    [({"task": "mask"}, "masks"), ({"rule": "wra"}, "wranet"), ({"encoding": "label"}, "labels")],
)
def test_unknown_option_value_is_rejected_with_suggestion(options, suggestion, mask_dataset, predicted_masks):
    with pytest.raises(WeedbenchError, match=suggestion):
        weedbench.score(data=mask_dataset, predictions=predicted_masks, **options)


def test_score_command_prints_scores_and_confusion_matrix(mask_dataset, predicted_masks, cli):
    output = cli("score", "--data", mask_dataset, "--predictions", predicted_masks)
    lines = [" ".join(line.split()) for line in output.splitlines()]
    assert "iou_weed 0.500000" in lines
    assert "weed 0 (0.0%) 16 (50.0%) 16 (50.0%)" in lines


@pytest.mark.slow
def test_scoring_masks_and_boxes_does_not_import_torch(mask_dataset, predicted_masks, tmp_path):
    write_yolo_labels(tmp_path / "yolo")
    predicted_boxes = files.write_text(tmp_path / "boxes/bare.txt", "1 0.5 0.5 0.2 0.2 0.9\n").parent
    code = """
import sys, weedbench
weedbench.score(data=sys.argv[1], predictions=sys.argv[2])
weedbench.score(data=sys.argv[3], predictions=sys.argv[4])
print("torch" in sys.modules)
"""
    command = [sys.executable, "-c", code, mask_dataset, predicted_masks, tmp_path / "yolo", predicted_boxes]
    assert subprocess.check_output(command, text=True).strip() == "False"

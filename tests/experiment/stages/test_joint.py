import shutil

import pytest

from tests.experiment.helpers import DEBLURRER, SEGMENTER, list_trained_labels, read_records
from tests.support import files, get_tiny_plugin
from weedbench import WeedbenchError
from weedbench.training import budget, loop
from weedbench.training.joint_trainer import JointTrainer

pytestmark = pytest.mark.slow

JOINT = {"deblur": DEBLURRER, "seg": SEGMENTER, "scheme": "restored-restored", "joint": True}
CHECKING_DETECTOR = """
import torch, weedbench

class Detector(torch.nn.Sequential):
    recipe = weedbench.Recipe(crop=24)

    def __init__(self, classes):
        super().__init__(torch.nn.Conv2d(3, 1, 1))

    def forward(self, images, targets=None):
        score = super().forward(images).mean().sigmoid()
        if targets is None:
            box = torch.tensor([[0.0, 0, 8, 8]])
            return [{"boxes": box, "scores": score[None], "labels": torch.tensor([0])} for _ in images]
        assert images.shape[2:] == (24, 24)
        assert torch.cat([target["boxes"] for target in targets]).max() <= 24
        return score
"""


def read_checksums(directory):
    return [{role: network.sha256 for role, network in record.networks.items()} for record in read_records(directory)]


def test_joint_row_is_separate_from_plain_row(run):
    (plain,) = run(**JOINT | {"joint": False}).itertuples()
    (joint,) = run(**JOINT).itertuples()
    assert joint.pipeline != plain.pipeline
    assert joint.board == plain.board
    assert joint.psnr != plain.psnr
    assert joint.deblurrer_steps == joint.model_steps == 2
    assert joint.params == plain.params


def test_frozen_model_is_that_of_plain_run(run, tmp_path):
    run(seg=SEGMENTER, scheme="sharp-sharp")
    run(**JOINT | {"scheme": "sharp-restored"})
    assert list_trained_labels(run) == ["tiny.Deblurrer"]
    assert len({checksums["model"] for checksums in read_checksums(tmp_path / "out")}) == 1


@pytest.mark.parametrize(("scheme", "budget_count"), [("restored-restored", 2), ("sharp-restored", 1)])
def test_joint_training_spends_budget_of_each_trained_network(scheme, budget_count, run, tmp_path, monkeypatch):
    monkeypatch.setitem(budget.FORWARD_MACS, "standard", 5e6)
    run(**JOINT | {"scheme": scheme}, budget="standard", steps=None)
    (record,) = read_records(tmp_path / "out")
    model_fraction = 1 if budget_count == 2 else 2 / 3
    macs_per_step = 4 * 24**2 * (2 * 9 * 3 * 4 + model_fraction * (9 * 3 * 8 + 8 * 3))
    assert record.networks["deblurrer"].training.steps == round(budget_count * 5e6 / macs_per_step)


def test_interrupted_training_resumes_to_same_weights(run, tmp_path, monkeypatch):
    run(**JOINT, steps=4, out=tmp_path / "expected", cache=tmp_path / "other-cache")
    save_checkpoint = loop.TrainingLoop._save_checkpoint

    def save_and_interrupt(self, best_weights, history):
        save_checkpoint(self, best_weights, history)
        if history.steps == 2:
            raise KeyboardInterrupt

    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", -1)
    monkeypatch.setattr(loop.TrainingLoop, "_save_checkpoint", save_and_interrupt)
    with pytest.raises(KeyboardInterrupt):
        run(**JOINT, steps=4)
    run(**JOINT, steps=4)
    assert read_checksums(tmp_path / "out") == read_checksums(tmp_path / "expected")


def test_new_row_reuses_both_networks_after_cache_is_lost(run, tmp_path, monkeypatch):
    run(**JOINT, blur="linear")
    shutil.rmtree(tmp_path / "cache")
    monkeypatch.delattr(JointTrainer, "write_checkpoints")
    run(**JOINT | {"scheme": "restored-restored:train_blur=linear"}, blur="defocus")
    first, second = read_checksums(tmp_path / "out")
    assert first == second


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"clahe": True}, "passes no gradient"),
        ({"budget": "paper"}, "no paper recipe"),
        ({"scheme": "mixed_restored-mixed_restored"}, "not on mixed_restored images"),
        ({"seg": get_tiny_plugin("Segmenter", f"teacher={SEGMENTER}")}, "to be frozen"),
        ({"deblur": get_tiny_plugin("ArtifactDeblurrer")}, "no trainable parameters"),
        ({"deblur": get_tiny_plugin("Deblurrer", "task_weight=0")}, "task_weight above 0"),
        ({"deblur": get_tiny_plugin("Deblurrer", "task_weight=2"), "joint": False}, "task_weight needs --joint"),
    ],
)
def test_unsupported_combination_is_rejected(options, message, run):
    with pytest.raises(WeedbenchError, match=message):
        run(**JOINT | options)


def test_detector_receives_patches_and_boxes_at_its_own_scale(run, tmp_path):
    plugin = files.write_text(tmp_path / "detector.py", CHECKING_DETECTOR)
    run(deblur=DEBLURRER, det=f"{plugin}:Detector:scale=0.5", scheme="restored-restored", joint=True, steps=4)
    (record,) = read_records(tmp_path / "out")
    assert [record.networks[role].training.crop for role in ("deblurrer", "model")] == [48, 24]

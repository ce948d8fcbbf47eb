import logging

import pytest
from torch import nn

from tests.experiment.helpers import SEGMENTER, read_records
from tests.training.test_loop import ScriptedStep
from weedbench.training import loop
from weedbench.training.tensorboard import TensorBoardRun

event_accumulator = pytest.importorskip("tensorboard.backend.event_processing.event_accumulator")


def read_events(directory):
    return event_accumulator.EventAccumulator(str(directory)).Reload()


def read_scalars(directory, tag):
    return [(event.step, event.value) for event in read_events(directory).Scalars(tag)]


def train(losses, directory, is_logged=True):
    loop.TrainingLoop(
        title="test",
        step=ScriptedStep(losses),
        load_batch=lambda index: (None, None),
        validate=lambda: 0.5,
        get_weights=nn.Identity().state_dict,
        score_name="score",
        step_count=4,
        validation_steps={2, 4},
        seed=0,
        directory=directory,
        tensorboard=TensorBoardRun(directory / "log", None) if is_logged else None,
    ).run()


@pytest.mark.parametrize(("was_logged", "first_logged_step"), [(True, 1), (False, 3)])
def test_resumed_training_continues_its_curve(was_logged, first_logged_step, tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", -1)
    with pytest.raises(RuntimeError, match="interrupted"):
        train([1, 2, RuntimeError("interrupted")], tmp_path, was_logged)
    train([0, 0, 3, 4], tmp_path)
    assert read_scalars(tmp_path / "log", "loss/step") == [(step, step) for step in range(first_logged_step, 5)]
    assert read_scalars(tmp_path / "log", "loss/mean") == [(2, 1.5), (4, 3.5)]


@pytest.mark.slow
def test_cached_training_logs_only_its_stored_curve(run, tmp_path, caplog):
    caplog.set_level(logging.INFO, "weedbench")
    run(seg=SEGMENTER, scheme="sharp-sharp", tensorboard=tmp_path / "live")
    assert "stored validation curve" not in caplog.text
    run(seg=SEGMENTER, scheme="sharp-sharp", tensorboard=tmp_path / "cached")
    assert "stored validation curve" in caplog.text
    (live,), (cached,) = (tmp_path / "live").iterdir(), (tmp_path / "cached").iterdir()
    (record,) = read_records(tmp_path / "out")
    expected = [(point.step, pytest.approx(point.score)) for point in record.networks["model"].training.curve]
    assert read_scalars(live, "validation/mIoU") == read_scalars(cached, "validation/mIoU") == expected
    assert [read_events(directory).Tags()["images"] for directory in (live, cached)] == [["samples"], []]

import pytest
import torch
from torch import nn

from weedbench import Recipe, TrainingStep, WeedbenchError
from weedbench.training import loop
from weedbench.training.loop import MAX_PENDING_LOSS_COUNT, TrainingLoop


@pytest.fixture
def train(tmp_path):
    """Return a function that trains a network on one constant batch, validating after every step."""

    def run_loop(net, recipe, step_count, validate=lambda: 0.0, target=9.0):
        return TrainingLoop(
            title="test",
            step=TrainingStep(net, recipe, nn.L1Loss()),
            load_batch=lambda index: (torch.ones(1, 1), torch.full((1, 1), target)),
            validate=validate,
            get_weights=net.state_dict,
            score_name="score",
            step_count=step_count,
            validation_steps=set(range(1, step_count + 1)),
            seed=0,
            directory=tmp_path,
        ).run()

    return run_loop


def test_loop_returns_weights_with_best_validation_score(train):
    net = nn.Linear(1, 1)
    scores = iter([0.1, 0.5, 0.4])
    snapshots = []

    def validate():
        snapshots.append(net.weight.clone())
        return next(scores)

    best_weights, _ = train(net, Recipe(), 3, validate)
    assert [best_weights["weight"].equal(snapshot) for snapshot in snapshots] == [False, True, False]


def test_loop_stops_early_without_improvement(train):
    scores = iter([0.1, 0.5, 0.4, 0.3, 0.9])
    _, history = train(nn.Linear(1, 1), Recipe(patience=2), 5, lambda: next(scores))
    assert (history.steps, history.best_step) == (4, 2)


def test_lr_share_multiplies_submodule_learning_rate(train):
    net = nn.Sequential(nn.Linear(1, 1), nn.Linear(1, 1))
    net[0].lr_share = 0.1
    initial_biases = [layer.bias.item() for layer in net]
    train(net, Recipe(lr=0.01), 1)
    updates = [abs(layer.bias.item() - bias) for layer, bias in zip(net, initial_biases, strict=True)]
    assert updates == pytest.approx([0.001, 0.01], rel=1e-3)  # Adam's first update equals its learning rate


def test_loop_rejects_nonfinite_loss(train):
    with pytest.raises(WeedbenchError, match="loss is not finite"):
        train(nn.Linear(1, 1), Recipe(), 1, target=torch.nan)


class ScriptedStep(TrainingStep):
    """Returns the given losses in one reused tensor, and raises those that are exceptions."""

    def __init__(self, losses):
        super().__init__(nn.Linear(1, 1), Recipe(), nn.L1Loss())
        self.losses = losses
        self.output = torch.zeros(())

    def forward(self, images, targets, step):
        if isinstance(self.losses[step], Exception):
            raise self.losses[step]
        return self.output.fill_(self.losses[step])


def run_scripted_losses(losses, directory):
    """Return the history of a training with one validation, after the last step."""
    step = ScriptedStep(losses)
    return TrainingLoop(
        title="test",
        step=step,
        load_batch=lambda index: (None, None),
        validate=lambda: 0.0,
        get_weights=step.net.state_dict,
        score_name="score",
        step_count=len(losses),
        validation_steps={len(losses)},
        seed=0,
        directory=directory,
    ).run()[1]


def test_curve_averages_every_loss(tmp_path):
    losses = range(MAX_PENDING_LOSS_COUNT + 5)
    assert run_scripted_losses(losses, tmp_path).curve[0]["loss"] == sum(losses) / len(losses)


@pytest.mark.parametrize("next_loss", [1, torch.nan, RuntimeError("NaN in the input")], ids=str)
def test_error_names_first_step_with_nonfinite_loss(next_loss, tmp_path):
    losses = [1] * (MAX_PENDING_LOSS_COUNT + 2) + [torch.inf, next_loss, 1]
    with pytest.raises(WeedbenchError, match=rf"not finite \(inf\) at step {MAX_PENDING_LOSS_COUNT + 3};"):
        run_scripted_losses(losses, tmp_path)


def test_checkpoint_includes_pending_losses(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", -1)
    with pytest.raises(RuntimeError, match="interrupted"):
        run_scripted_losses([1, 2, RuntimeError("interrupted"), 0], tmp_path)
    assert run_scripted_losses([0, 0, 3, 6], tmp_path).curve[0]["loss"] == (1 + 2 + 3 + 6) / 4


def test_losses_are_read_in_bulk(tmp_path, monkeypatch):
    monkeypatch.setattr(loop, "MAX_PENDING_LOSS_SECONDS", 1e9)
    monkeypatch.setattr(loop, "SAVE_EVERY_SECONDS", 1e9)
    read_counts = []
    to_list = torch.Tensor.tolist
    monkeypatch.setattr(torch.Tensor, "tolist", lambda tensor: read_counts.append(len(tensor)) or to_list(tensor))
    run_scripted_losses([1] * (MAX_PENDING_LOSS_COUNT + 5), tmp_path)
    assert read_counts == [1, MAX_PENDING_LOSS_COUNT, 4]  # the first is read at once, for the progress line

import pytest
import torch
from torch import nn

from weedbench import Recipe, TrainingStep, WeedbenchError
from weedbench.training.joint_step import JointStep

BATCH = torch.tensor([0.5, 1.0]).view(1, 2, 1, 1).expand(2, 2, 2, 2)  # one band: blurred 0.5, sharp 1
TARGETS = torch.zeros(2, 1, 2, 2)


class Gain(nn.Module):
    def __init__(self, value=1.0):
        super().__init__()
        self.gain = nn.Parameter(torch.tensor(value))

    def forward(self, images):
        return self.gain * images


class TwoOutputGain(Gain):
    def forward(self, images):
        return [0 * images, super().forward(images)]


class MirroringStep(TrainingStep):
    def forward(self, images, targets, step):
        return super().forward(images.flip(3), targets.flip(3), step)


class DetachingStep(TrainingStep):
    def forward(self, images, targets, step):
        return super().forward(images.detach(), targets, step)


class RepeatingStep(TrainingStep):
    def forward(self, images, targets, step):
        super().forward(images, targets, step)
        return super().forward(images, targets, step)


class DiscriminatorStep(TrainingStep):
    def __init__(self, *arguments):
        super().__init__(*arguments)
        self.discriminator = Gain()
        self.discriminator_optimizer = self.add_optimizer(self.discriminator.parameters())

    def forward(self, images, targets, step):
        restored = self.net(images)
        self.update_weights(self.discriminator(restored.detach()).mean(), self.discriminator_optimizer)
        loss = -self.discriminator(restored).mean()
        self.update_weights(loss, self.optimizer)
        return loss


def compute_squared_error(output, target):
    return (output[-1] if isinstance(output, list) else output).sub(target).square().mean()


def run_step(deblurrer, model, deblurrer_step=TrainingStep, model_step=TrainingStep, is_model_frozen=False):
    """Take one step of plain gradient descent, at a rate of 0.1 for the deblurrer and of 0.01 for the model."""
    step = JointStep(
        deblurrer_step(deblurrer, Recipe(lr=0.1, momentum=0.0), compute_squared_error),
        model_step(model, Recipe(lr=0.01, momentum=0.0), compute_squared_error),
        lambda restored, targets: (restored, targets),
        restoration_weight=2,
        task_weight=3,
        is_model_frozen=is_model_frozen,
    )
    return step, step(BATCH, TARGETS, 0).item()


@pytest.mark.parametrize("deblurrer_class", [Gain, TwoOutputGain])
def test_update_matches_gradients_worked_by_hand(deblurrer_class):
    # loss = 2 (d / 2 - 1)^2 + 3 (m d / 2)^2. At d = 1 and m = 2, its gradients are -1 + 6 and 3.
    deblurrer, model = deblurrer_class(1.0), Gain(2.0)
    _, loss = run_step(deblurrer, model)
    assert [loss, deblurrer.gain.item(), model.gain.item()] == pytest.approx([3.5, 1 - 0.1 * 5, 2 - 0.01 * 3])


def test_frozen_model_passes_gradient_without_dropout_or_any_change():
    deblurrer, model = Gain(), nn.Sequential(nn.BatchNorm2d(1, eps=1e-12), nn.Dropout(0.5), Gain(2.0))
    expected = {key: value.clone() for key, value in model.state_dict().items()}
    run_step(deblurrer, model, is_model_frozen=True)
    torch.testing.assert_close(dict(model.state_dict()), expected, rtol=0, atol=0)
    assert deblurrer.gain.item() == pytest.approx(1 - 0.1 * 5)


def test_discriminator_updates_on_its_own_loss_before_generator():
    deblurrer = Gain()
    step, _ = run_step(deblurrer, Gain(2.0), deblurrer_step=DiscriminatorStep)
    assert step.deblurrer_step.discriminator.gain.item() == pytest.approx(1 - 0.1 * 0.5)
    assert deblurrer.gain.item() == pytest.approx(1 - 0.1 * (2 * -0.95 * 0.5 + 6))


@pytest.mark.parametrize(
    ("steps", "message"),
    [
        ({"deblurrer_step": MirroringStep}, "without augmentation"),
        ({"model_step": DetachingStep}, "no gradient"),
        ({"model_step": RepeatingStep}, "once, not 2 times"),
    ],
)
def test_incompatible_step_is_rejected(steps, message):
    with pytest.raises(WeedbenchError, match=message):
        run_step(Gain(), Gain(), **steps)

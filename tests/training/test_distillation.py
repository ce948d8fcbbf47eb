import math

import pytest
import torch
from torch import nn

from weedbench import IGNORE, Recipe, TrainingStep, WeedbenchError
from weedbench.hardware import resolve_hardware
from weedbench.models.input_geometry import InputGeometry
from weedbench.tasks import load_task
from weedbench.training.distillation import Distillation, Teacher, compute_distillation_loss
from weedbench.training.setup import create_training_step

IMAGES = torch.rand(2, 3, 10, 12, generator=torch.Generator().manual_seed(0))
UNLABELLED = torch.full((2, 10, 12), IGNORE)


class MirroringStep(TrainingStep):
    def forward(self, images, targets, step):
        return super().forward(images.flip(3), targets.flip(2), step)


class OwnLossStep(TrainingStep):
    def forward(self, images, targets, step):
        return self.net(images).mean()


def create_distillation(network, class_indices=(0, 1, 2), scale=1.0, **recipe_fields):
    teacher = Teacher(network, InputGeometry(scale), list(class_indices))
    hardware = resolve_hardware("cpu", "float32")
    return Distillation(teacher, Recipe(**recipe_fields), InputGeometry(), (100, 100), hardware)


def compute_step_loss(student, distillation=None):
    return create_training_step(load_task("segmenter"), student, student, Recipe(lr=0), distillation)(
        IMAGES, UNLABELLED, 0
    ).item()


def test_loss_matches_divergence_worked_by_hand():
    logits = torch.tensor([0.0, 2 * math.log(3)]).view(1, 2, 1, 1).expand(2, 2, 3, 3)  # 1/4 and 3/4 at temperature 2
    actual = compute_distillation_loss(logits, torch.full_like(logits, 0.5), temperature=2)
    assert actual.item() == pytest.approx(4 * (0.5 * math.log(2) + 0.5 * math.log(2 / 3)))


def test_teacher_sees_batch_as_training_step_augmented_it():
    student = nn.Conv2d(3, 3, 1)
    student.training_step = MirroringStep
    expected = compute_step_loss(student)
    assert compute_step_loss(student, create_distillation(student)) == pytest.approx(expected, abs=1e-6)


def test_weighted_term_covers_ignored_pixels():
    student = nn.Conv2d(3, 3, 1)
    divergence = compute_distillation_loss(student(IMAGES), IMAGES.softmax(1), 1).item()
    expected = compute_step_loss(student) + 5 * divergence
    actual = compute_step_loss(student, create_distillation(nn.Identity(), distillation_weight=5))
    assert actual == pytest.approx(expected, rel=1e-5)


def test_teacher_classes_are_mapped_to_student_classes():
    actual = create_distillation(nn.Identity(), class_indices=(2, 0, 0)).predict_probabilities(IMAGES, 3)
    first, second, third = IMAGES.softmax(1).unbind(1)
    torch.testing.assert_close(actual, torch.stack([second + third, 0 * first, first], 1))


def test_third_of_teacher_macs_is_counted_at_its_own_scale_and_padding():
    teacher = nn.Conv2d(3, 3, 1)
    teacher.size_multiple = 8
    assert create_distillation(teacher, scale=0.5).count_macs(torch.zeros(1, 3, 20, 20)) == 3 * 3 * 16 * 16 / 3


def test_step_that_bypasses_loss_is_rejected():
    student = nn.Conv2d(3, 3, 1)
    student.training_step = OwnLossStep
    with pytest.raises(WeedbenchError, match=r"OwnLossStep to call self\.net and then self\.loss"):
        compute_step_loss(student, create_distillation(nn.Identity()))

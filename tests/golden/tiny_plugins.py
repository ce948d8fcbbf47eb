"""Single-file plugins for the pipeline entries. Editing them changes the stored values.

The data and the blur use integer arithmetic, and the networks are smooth and have no dropout, so that trainings agree
across CPUs. The networks declare no loss or recipe, and start from a colour prior, so that scores are far from 0 and 1.
"""

import numpy as np
import torch
from torch import nn
from torch.nn import functional as F

import weedbench

CLASSES = ["red", "green", "blue"]
SPLITS = ["train", "train", "train", "train", "val", "test", "test"]
STRIDE = 16


def build_dataset(width: int = 96, height: int = 64, repeats: int = 1):
    """Draw noisy green and blue rectangles on a red background, with a mask, boxes and an image label."""
    rng = np.random.RandomState(0)
    samples = []
    for index, split in enumerate(SPLITS * repeats):
        mask = np.zeros((height, width), np.uint8)
        boxes = []
        labels = rng.randint(1, 3, max(2, width * height // 5000))
        for label in labels:
            box_width, box_height = rng.randint(16, 32, 2)
            left = rng.randint(width - box_width)
            top = rng.randint(height - box_height)
            mask[top : top + box_height, left : left + box_width] = label
            boxes.append([left, top, left + box_width, top + box_height])
        image = (110 * np.eye(3, dtype=int)[mask] + rng.randint(0, 140, (height, width, 3))).astype(np.uint8)
        mask[:2] = weedbench.IGNORE
        samples.append(
            weedbench.Sample(
                f"{index:02}", image, mask=mask, boxes=boxes, labels=labels, label=labels[0].item(), split=split
            )
        )
    return weedbench.Dataset(CLASSES, samples)


def build_blur():
    def blur(image, rng):
        shifted = np.roll(image, rng.integers(1, 5), axis=1)
        return ((image.astype(int) + shifted) // 2).astype(np.uint8)

    blur.reach = 4
    return blur


def build_layers(output_channels, width=4, stride=1):
    convolution = nn.Conv2d(3, width, 3, stride, padding=1)
    return nn.Sequential(convolution, nn.Tanh(), nn.Conv2d(width, output_channels, 1))


class Deblurrer(nn.Module):
    def __init__(self):
        super().__init__()
        self.layers = build_layers(3)

    def forward(self, images):
        return images + 0.2 * self.layers(images)


class Segmenter(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.layers = build_layers(classes)

    def forward(self, images):
        return 2 * images + self.layers(images)


class Classifier(nn.Module):
    def __init__(self, classes):
        super().__init__()
        self.layers = build_layers(classes, stride=4)

    def forward(self, images):
        colour_prior = F.avg_pool2d(images, STRIDE).amax((2, 3)) * images.new_tensor([0, 8, 8])
        return colour_prior + self.layers(images).mean((2, 3))


class Detector(nn.Module):
    """Predicts one box for each cell of a grid."""

    size_multiple = STRIDE

    def __init__(self, classes):
        super().__init__()
        self.layers = build_layers(4 + classes)

    def forward(self, images, targets=None):
        colors = F.avg_pool2d(images, STRIDE)
        cells = self.layers(colors).permute(0, 2, 3, 1)
        rows, columns = torch.meshgrid(torch.arange(cells.shape[1]), torch.arange(cells.shape[2]), indexing="ij")
        centres = (torch.stack([columns, rows], -1) + 0.5) * STRIDE
        boxes = torch.cat([centres - 12, centres + 12], -1) + cells[..., :4]
        logits = cells[..., 4:] + 20 * (colors[:, 1:].permute(0, 2, 3, 1) - 0.6)
        if targets is None:
            return list(map(weedbench.detections_from, boxes.flatten(1, 2), logits.sigmoid().flatten(1, 2)))
        box_loss = 0
        class_targets = torch.zeros_like(logits)
        for index, target in enumerate(targets):
            column, row = ((target["boxes"][:, :2] + target["boxes"][:, 2:]) / 2 // STRIDE).long().T
            class_targets[index, row, column, target["labels"]] = 1
            box_loss += F.mse_loss(boxes[index, row, column], target["boxes"], reduction="sum")
        return 1e-4 * box_loss + F.binary_cross_entropy_with_logits(logits, class_targets)


def report_step_count(step, step_count):
    """Abort the training before its first update, with the step count in the error message."""
    raise weedbench.WeedbenchError(f"step_count={step_count}")


class BudgetProbe(nn.Module):
    """A network of any kind, of which only the operation count is used."""

    recipe = weedbench.Recipe(batch=16, crop=32, schedule=report_step_count)
    paper_recipe = weedbench.Recipe(batch=3, crop=32, epochs=7, schedule=report_step_count)

    def __init__(self, classes: int = 3, width: int = 1):
        super().__init__()
        self.layers = nn.Sequential(nn.Conv2d(3, width, 1), nn.Conv2d(width, width, 1), nn.Conv2d(width, 3, 1))

    def forward(self, images):
        return self.layers(images)

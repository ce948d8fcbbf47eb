"""Very small networks, valid and faulty, for use as single-file plugins."""

import os
import signal
from pathlib import Path

import torch
from torch import nn

import weedbench


class Deblurrer(nn.Module):
    recipe = weedbench.Recipe(batch=2, crop=16)

    def __init__(self, width: int = 4, fault: str = ""):
        super().__init__()
        self.fault, self.dropout = fault, nn.Dropout(0.2)
        self.layers = nn.Sequential(nn.Conv2d(3, width, 3, padding=1), nn.ReLU(), nn.Conv2d(width, 3, 3, padding=1))
        self.unsaved = torch.rand(1) if fault == "unsaved" else 0

    def forward(self, x):
        if self.fault == "numpy":
            return torch.from_numpy(x.detach().numpy() * 0.9)
        y = x + 0.1 * self.dropout(self.layers(x)) + 0.1 * self.unsaved
        if self.fault == "nan" or (self.fault == "nan_on_images" and x.shape[2:] == (48, 64)):
            return y * torch.nan
        if self.fault == "size":
            return y[..., : y.shape[2] // 2 * 2, :]
        return {"range": 255 * y, "batch": y - y.mean() + 0.5, "detached": y.detach()}.get(self.fault, y)


class Segmenter(nn.Sequential):
    recipe = weedbench.Recipe(lr=0.03, batch=4, crop=24)

    def __init__(self, classes, width: int = 8):
        layers = nn.Conv2d(3, width, 3, padding=1), nn.BatchNorm2d(width), nn.ReLU(), nn.Dropout(0.05)
        super().__init__(*layers, nn.Conv2d(width, classes, 1))


class Pretrained(Segmenter):
    """Its first layer is frozen and its second barely learns, but only once it is pretrained."""

    def __init__(self, classes):
        super().__init__(classes)

    def load_pretrained(self, file):
        self[0].requires_grad_(False)
        self[1].lr_share = 1e-3


class CrashingSegmenter(Segmenter):
    """Kills its process at its fourth training step, once, if the file named by CRASH_MARKER exists."""

    steps = 0

    def __init__(self, classes):
        super().__init__(classes)

    def forward(self, x):
        self.steps += self.training
        marker = Path(os.environ.get("CRASH_MARKER", "absent"))
        if self.steps == 4 and marker.exists():
            marker.unlink()
            os.kill(os.getpid(), signal.SIGKILL)
        return super().forward(x)


def build_classifier(classes):
    net = nn.Sequential(nn.Conv2d(3, 8, 3, 4), nn.BatchNorm2d(8), nn.ReLU(), nn.AdaptiveAvgPool2d(1), nn.Flatten())
    net.recipe = weedbench.Recipe(lr=0.05, batch=8, resize=16)
    return net.append(nn.Linear(8, classes))


class BlobDetector(nn.Module):
    """An exact detector of white patches, one for each shade of red in them."""

    def __init__(self, classes):
        super().__init__()

    def forward(self, images):
        detections = []
        for image in images:
            shades = (image[0] * 255).round() * (image[1] > 0.9)
            coordinates = [(shades == shade).nonzero().flip(1) for shade in shades.unique() if shade]
            boxes = [torch.cat([points.amin(0), points.amax(0) + 1]) for points in coordinates]
            boxes = torch.stack(boxes).float() if boxes else torch.zeros(0, 4)
            detections.append(
                {"boxes": boxes, "scores": torch.full([len(boxes)], 0.9), "labels": torch.zeros(len(boxes)).long()}
            )
        return detections


class ArtifactDeblurrer(nn.Module):
    """Returns the image, except for stripes wherever it is pure blue."""

    def forward(self, x):
        blue = (x[:, 2:] == 1) & (x[:, :1] == 0)
        return torch.where(blue, 50.0 * (torch.arange(x.shape[3]) % 2) - 25, x)


class ChannelSegmenter(nn.Module):
    """An exact segmenter: each pixel takes the class of its strongest channel."""

    def __init__(self, classes):
        super().__init__()

    def forward(self, x):
        return x


class Unexportable(Segmenter):
    def __init__(self, classes, fault: str = "operator"):
        super().__init__(classes)
        self.fault = fault

    def forward(self, x):
        if self.fault == "operator":
            return super().forward(torch.special.bessel_j0(x.detach()))
        return super().forward(x if x.shape[2] > 100 else 1 - x)

"""Darknet19, the backbone of YOLOv2."""

from torch import Tensor, nn

from weedbench_zoo.darknet import DarknetModule, create_darknet_block

# The width and block count of each stage after the stem. Its blocks alternate between 3x3 and a 1x1 bottleneck.
STAGES = ((64, 1), (128, 3), (256, 3), (512, 5), (1024, 5))


class Darknet19(DarknetModule):
    min_size = 32

    def __init__(self, classes: int, in_channels: int = 3) -> None:
        super().__init__()
        self.layers = nn.Sequential(create_darknet_block(in_channels, 32, 3))
        for width, block_count in STAGES:
            self.layers.append(nn.MaxPool2d(2))
            for index in range(block_count):
                if index % 2 == 0:
                    self.layers.append(create_darknet_block(width // 2, width, 3))
                else:
                    self.layers.append(create_darknet_block(width, width // 2, 1))
        self.layers.append(nn.Conv2d(1024, classes, 1))

    def forward(self, images: Tensor) -> Tensor:
        return self.layers(images).mean((2, 3))

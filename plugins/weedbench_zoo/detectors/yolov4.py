"""YOLOv4 and YOLOv4-tiny (Bochkovskiy et al., 2020). Modules are registered in the order of Darknet's cfg files."""

from abc import abstractmethod
from typing import Literal

import torch
from scipy.cluster.vq import kmeans
from torch import Tensor, nn
from torch.nn import functional as F

from weedbench import Recipe, detections_from
from weedbench_zoo.darknet import DarknetModule, create_darknet_block
from weedbench_zoo.detectors.yolo_loss import Predictions, compute_yolo_loss, decode_predictions

ANCHORS_PER_HEAD = 3
INITIAL_OBJECTNESS_BIAS = -4.5
# Darknet's COCO anchors, as (width, height) in pixels.
YOLOV4_ANCHORS = [(12, 16), (19, 36), (40, 28), (36, 75), (76, 55), (72, 146), (142, 110), (192, 243), (459, 401)]
YOLOV4_TINY_ANCHORS = [(23, 27), (37, 58), (81, 82), (81, 82), (135, 169), (344, 319)]
SPP_KERNEL_SIZES = (13, 9, 5)


def compute_darknet_multiplier(step: int, total_steps: int) -> float:
    """Warm the learning rate up quartically over 0.2% of training, and divide it by 10 at 80% and at 90%."""
    warmup = min(1.0, 500 * (step + 1) / total_steps) ** 4
    decay_count = sum(step >= milestone * total_steps for milestone in (0.8, 0.9))
    return warmup * 0.1**decay_count


def create_bottleneck_stack(in_channels: int, width: int, block_count: int) -> nn.Sequential:
    """Create blocks that alternate between 1x1 with `width` channels and 3x3 with 2 * `width` channels."""
    blocks = nn.Sequential(create_darknet_block(in_channels, width, 1))
    for index in range(1, block_count):
        if index % 2 == 1:
            blocks.append(create_darknet_block(width, 2 * width, 3))
        else:
            blocks.append(create_darknet_block(2 * width, width, 1))
    return blocks


class SpatialAttention(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.gate = nn.Conv2d(width, width, 1)

    def forward(self, x: Tensor) -> Tensor:
        return x * self.gate(x).sigmoid()


class YoloDetector(DarknetModule):
    """The heads, decoding and loss that both variants share."""

    size_multiple = 32
    min_size = 64
    center_scales: tuple[float, ...]  # Darknet's scale_x_y for each head, in order of increasing stride
    anchors: Tensor  # heads x anchors x (width, height), in input pixels

    def __init__(self, classes: int, attention: bool, loss: str, anchors: list[tuple[int, int]]) -> None:
        super().__init__()
        self.class_count = classes
        self.uses_attention = attention
        self.uses_squared_error = loss == "squared"
        self.register_buffer("anchors", torch.tensor(anchors).float().view(-1, ANCHORS_PER_HEAD, 2))

    def create_head(self, in_channels: int, width: int) -> nn.Sequential:
        channels_per_anchor = 5 + self.class_count  # box, objectness and classes
        output_conv = nn.Conv2d(width, ANCHORS_PER_HEAD * channels_per_anchor, 1)
        assert output_conv.bias is not None
        nn.init.constant_(output_conv.bias[4::channels_per_anchor], INITIAL_OBJECTNESS_BIAS)
        block = create_darknet_block(in_channels, width, 3)
        attention = SpatialAttention(width) if self.uses_attention else nn.Identity()
        return nn.Sequential(block, attention, output_conv)

    @abstractmethod
    def compute_head_outputs(self, images: Tensor) -> list[Tensor]:
        """Return the raw output of each head, in order of increasing stride."""

    def _compute_predictions(self, images: Tensor) -> Predictions:
        return decode_predictions(self.compute_head_outputs(images), self.anchors, self.center_scales, images.shape[2])

    def candidates(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the boxes and class scores before non-maximum suppression. The harness exports this to ONNX."""
        predictions = self._compute_predictions(images)
        scores = predictions.objectness_logits.sigmoid()[..., None] * predictions.class_logits.sigmoid()
        return predictions.boxes, scores

    def forward(
        self, images: Tensor, targets: list[dict[str, Tensor]] | None = None
    ) -> Tensor | list[dict[str, Tensor]]:
        if targets is None:
            return [detections_from(boxes, scores) for boxes, scores in zip(*self.candidates(images), strict=True)]
        predictions = self._compute_predictions(images)
        return compute_yolo_loss(predictions, targets, self.anchors, images.shape[2:], self.uses_squared_error)

    def fit_anchors(self, sizes: Tensor) -> None:
        """Set the anchors by k-means on the logarithms of `sizes`, the (width, height) of the training boxes."""
        anchor_count = self.anchors.numel() // 2
        if len(sizes) < anchor_count:
            return
        log_sizes = sizes[sizes.prod(1).argsort()].log().numpy()
        quantile_indices = (2 * torch.arange(anchor_count) + 1) * len(sizes) // (2 * anchor_count)
        initial_centroids = log_sizes[quantile_indices]
        centroids, _ = kmeans(log_sizes, initial_centroids)
        if len(centroids) < anchor_count:  # SciPy drops empty clusters
            centroids = initial_centroids
        anchors = torch.from_numpy(centroids).exp()
        self.anchors.copy_(anchors[anchors.prod(1).argsort()].view_as(self.anchors))


class CSPStage(nn.Module):
    """A cross-stage partial stage of CSPDarknet53, which halves the resolution."""

    def __init__(self, width: int, branch_width: int, bottleneck_width: int, block_count: int) -> None:
        super().__init__()
        self.down = create_darknet_block(width // 2, width, 3, stride=2, mish=True)
        self.skip = create_darknet_block(width, branch_width, 1, mish=True)
        self.enter = create_darknet_block(width, branch_width, 1, mish=True)
        self.blocks = nn.ModuleList(
            nn.Sequential(
                create_darknet_block(branch_width, bottleneck_width, 1, mish=True),
                create_darknet_block(bottleneck_width, branch_width, 3, mish=True),
            )
            for _ in range(block_count)
        )
        self.leave = create_darknet_block(branch_width, branch_width, 1, mish=True)
        self.merge = create_darknet_block(2 * branch_width, width, 1, mish=True)

    def forward(self, x: Tensor) -> Tensor:
        x = self.down(x)
        branch = self.enter(x)
        for block in self.blocks:
            branch = branch + block(branch)
        return self.merge(torch.cat([self.leave(branch), self.skip(x)], 1))


class TopDownFusion(nn.Module):
    """A stage of PANet's top-down path."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.coarse = create_darknet_block(2 * width, width, 1)
        self.lateral = create_darknet_block(2 * width, width, 1)
        self.mix = create_bottleneck_stack(2 * width, width, 5)

    def forward(self, x: Tensor, lateral: Tensor) -> Tensor:
        return self.mix(torch.cat([self.lateral(lateral), F.interpolate(self.coarse(x), scale_factor=2)], 1))


class BottomUpFusion(nn.Module):
    """A stage of PANet's bottom-up path."""

    def __init__(self, width: int) -> None:
        super().__init__()
        self.down = create_darknet_block(width // 2, width, 3, stride=2)
        self.mix = create_bottleneck_stack(2 * width, width, 5)

    def forward(self, x: Tensor, lateral: Tensor) -> Tensor:
        return self.mix(torch.cat([self.down(x), lateral], 1))


def zero_initialize_residuals(network: nn.Module) -> None:
    """Zero the last batch-norm scale of each residual block, which speeds up early training."""
    for module in network.modules():
        if isinstance(module, CSPStage):
            for block in module.blocks:
                nn.init.zeros_(block.get_parameter("1.1.weight"))


class YoloV4(YoloDetector):
    center_scales = (1.2, 1.1, 1.05)
    recipe = Recipe(
        lr=1e-3, batch=4, crop=160, weight_decay=1e-2, clip=10.0, mosaic=0.2, initialise=zero_initialize_residuals
    )
    paper_recipe = Recipe(
        lr=0.0013,
        batch=64,
        crop=608,
        steps=500_500,
        momentum=0.949,
        weight_decay=5e-4,
        mosaic=0.5,
        schedule=compute_darknet_multiplier,
    )

    def __init__(self, classes: int, attention: bool = False, loss: Literal["ciou", "squared"] = "ciou") -> None:
        super().__init__(classes, attention, loss, YOLOV4_ANCHORS)
        self.backbone = nn.ModuleList(
            [
                create_darknet_block(3, 32, 3, mish=True),
                CSPStage(64, branch_width=64, bottleneck_width=32, block_count=1),
                CSPStage(128, branch_width=64, bottleneck_width=64, block_count=2),
                CSPStage(256, branch_width=128, bottleneck_width=128, block_count=8),
                CSPStage(512, branch_width=256, bottleneck_width=256, block_count=8),
                CSPStage(1024, branch_width=512, bottleneck_width=512, block_count=4),
            ]
        )
        self.before_pooling = create_bottleneck_stack(1024, 512, 3)
        self.after_pooling = create_bottleneck_stack(2048, 512, 3)
        self.down_to_16 = TopDownFusion(256)
        self.down_to_8 = TopDownFusion(128)
        self.head_8 = self.create_head(128, 256)
        self.up_to_16 = BottomUpFusion(256)
        self.head_16 = self.create_head(256, 512)
        self.up_to_32 = BottomUpFusion(512)
        self.head_32 = self.create_head(512, 1024)

    def compute_head_outputs(self, images: Tensor) -> list[Tensor]:
        feature_maps = [images]
        for stage in self.backbone:
            feature_maps.append(stage(feature_maps[-1]))
        x = self.before_pooling(feature_maps[-1])
        pooled = [F.max_pool2d(x, size, stride=1, padding=size // 2) for size in SPP_KERNEL_SIZES]
        stride_32 = self.after_pooling(torch.cat([*pooled, x], 1))
        stride_16 = self.down_to_16(stride_32, feature_maps[-2])
        stride_8 = self.down_to_8(stride_16, feature_maps[-3])
        stride_16 = self.up_to_16(stride_8, stride_16)
        return [self.head_8(stride_8), self.head_16(stride_16), self.head_32(self.up_to_32(stride_16, stride_32))]


class TinyCSPStage(nn.Module):
    def __init__(self, width: int) -> None:
        super().__init__()
        self.enter = create_darknet_block(width, width, 3)
        self.first = create_darknet_block(width // 2, width // 2, 3)
        self.second = create_darknet_block(width // 2, width // 2, 3)
        self.merge = create_darknet_block(width, width, 1)

    def forward(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """Return the downsampled output and the lateral connection."""
        x = self.enter(x)
        branch = self.first(x.chunk(2, 1)[1])
        merged = self.merge(torch.cat([self.second(branch), branch], 1))
        return F.max_pool2d(torch.cat([x, merged], 1), 2), merged


class YoloV4Tiny(YoloDetector):
    center_scales = (1.05, 1.05)
    recipe = Recipe(lr=1.5e-3, batch=8, crop=160, weight_decay=1e-2, clip=10.0, mosaic=0.2)
    paper_recipe = Recipe(
        lr=0.00261,
        batch=64,
        crop=416,
        steps=500_500,
        momentum=0.9,
        weight_decay=5e-4,
        schedule=compute_darknet_multiplier,
    )

    def __init__(self, classes: int, attention: bool = False, loss: Literal["ciou", "squared"] = "ciou") -> None:
        super().__init__(classes, attention, loss, YOLOV4_TINY_ANCHORS)
        self.stem = nn.Sequential(create_darknet_block(3, 32, 3, stride=2), create_darknet_block(32, 64, 3, stride=2))
        self.stages = nn.ModuleList(TinyCSPStage(width) for width in (64, 128, 256))
        self.neck = nn.Sequential(create_darknet_block(512, 512, 3), create_darknet_block(512, 256, 1))
        self.head_32 = self.create_head(256, 512)
        self.narrow = create_darknet_block(256, 128, 1)
        self.head_16 = self.create_head(384, 256)

    def compute_head_outputs(self, images: Tensor) -> list[Tensor]:
        x = self.stem(images)
        for stage in self.stages:
            x, lateral = stage(x)
        stride_32 = self.neck(x)
        stride_16 = torch.cat([F.interpolate(self.narrow(stride_32), scale_factor=2), lateral], 1)
        return [self.head_16(stride_16), self.head_32(stride_32)]

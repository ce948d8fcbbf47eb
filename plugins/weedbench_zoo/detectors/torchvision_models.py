"""torchvision's SSD and Faster R-CNN on timm backbones."""

from collections import OrderedDict
from pathlib import Path
from typing import Any

import timm
import torch
from torch import Tensor, nn
from torch.nn import functional as F
from torch.utils._pytree import tree_map_only
from torchvision.models import detection
from torchvision.models.detection.anchor_utils import AnchorGenerator, DefaultBoxGenerator
from torchvision.models.detection.faster_rcnn import FastRCNNPredictor, TwoMLPHead
from torchvision.ops import Conv2dNormActivation, FeaturePyramidNetwork, MultiScaleRoIAlign

from weedbench import MIN_SCORE, NMS_IOU, Recipe
from weedbench_zoo.backbones import (
    InputNormalization,
    explain_size_errors,
    get_dynamic_size_options,
    load_backbone_weights,
    require_feature_pyramid,
)
from weedbench_zoo.detectors.torchvision_candidates import (
    CandidateFunction,
    compute_faster_rcnn_candidates,
    compute_ssd_candidates,
)

MAX_DETECTIONS = 1000
HARD_NEGATIVE_COUNT = 8  # per image without objects
EXTRA_LAYER_WIDTH = 128


class TimmBackbone(nn.Module):
    """A timm model's feature maps at strides 8, 16 and 32.

    With `pyramid_width`, they pass through a feature pyramid. Without it, maps at strides 64 and 128 are appended.
    """

    def __init__(self, model_name: str, pyramid_width: int | None) -> None:
        super().__init__()
        self.normalise = InputNormalization(model_name)
        self.model_name = model_name
        require_feature_pyramid(model_name, "choose a convolutional or Swin backbone")
        options = get_dynamic_size_options(model_name)
        self.features = timm.create_model(model_name, features_only=True, out_indices=(-3, -2, -1), **options)
        widths = self.features.feature_info.channels()
        self.pyramid = FeaturePyramidNetwork(widths, pyramid_width) if pyramid_width else None
        self.coarser = nn.ModuleList()
        if not pyramid_width:
            for in_channels in (widths[-1], EXTRA_LAYER_WIDTH):
                self.coarser.append(Conv2dNormActivation(in_channels, EXTRA_LAYER_WIDTH, 3, stride=2))
        self.out_channels = pyramid_width or [*widths, EXTRA_LAYER_WIDTH, EXTRA_LAYER_WIDTH]

    def forward(self, images: Tensor) -> dict[str, Tensor]:
        with explain_size_errors(self.model_name, images):
            feature_maps = self.features(self.normalise(images).contiguous(memory_format=torch.channels_last))
        if getattr(self.features, "output_fmt", None) == "NHWC":
            feature_maps = [x.permute(0, 3, 1, 2) for x in feature_maps]
        for downsample in self.coarser:
            feature_maps.append(downsample(feature_maps[-1]))
        maps_by_level = OrderedDict((str(level), x) for level, x in enumerate(feature_maps))
        return self.pyramid(maps_by_level) if self.pyramid else maps_by_level


class IdentityTransform(detection.transform.GeneralizedRCNNTransform):
    """Disables torchvision's resizing and normalization, which the harness and the backbone do."""

    def __init__(self) -> None:
        super().__init__(min_size=0, max_size=0, image_mean=[0.0] * 3, image_std=[1.0] * 3)

    def resize(self, image: Tensor, target: Any = None) -> tuple[Tensor, Any]:
        return image, target


def _cast_outputs_to_float32(module: nn.Module, inputs: Any, outputs: Any) -> Any:
    return tree_map_only(Tensor, Tensor.float, outputs)


class TorchvisionDetector(nn.Module):
    """Adapts a torchvision detector, in which label 0 is the background, to the detector contract."""

    size_multiple = 32
    min_size = 64
    recipe = Recipe(lr=7e-4, batch=4, crop=160, weight_decay=1e-2, clip=10.0)

    def __init__(
        self, backbone_name: str, model: Any, heads: list[nn.Module], compute_candidates: CandidateFunction
    ) -> None:
        super().__init__()
        self.compute_candidates = compute_candidates
        self.backbone_name = backbone_name
        self.model = model
        model.transform = IdentityTransform()
        # Boxes are decoded in the dtype of the heads' outputs, and bfloat16 represents integers exactly only up to 256.
        for head in heads:
            head.register_forward_hook(_cast_outputs_to_float32)

    def forward(
        self, images: Tensor, targets: list[dict[str, Tensor]] | None = None
    ) -> Tensor | list[dict[str, Tensor]]:
        if targets is None:
            return [{**detections, "labels": detections["labels"] - 1} for detections in self.model(list(images))]
        losses = self.model(list(images), [{**target, "labels": target["labels"] + 1} for target in targets])
        return torch.stack(list(losses.values())).sum()

    def candidates(self, images: Tensor) -> tuple[Tensor, Tensor]:
        """Return the boxes and class scores before non-maximum suppression. The harness exports this to ONNX."""
        boxes, scores = zip(*(self.compute_candidates(self.model, image) for image in images.split(1)), strict=True)
        return torch.stack(boxes), torch.stack(scores)

    def load_pretrained(self, file: Path | None) -> None:
        load_backbone_weights(self.model.backbone.features, self.backbone_name, file)


class BackgroundAwareSSD(detection.ssd.SSD):
    """Adds a loss for images without objects, which SSD ignores because it mines negatives per positive."""

    def compute_loss(self, targets: Any, head_outputs: Any, anchors: Any, matched_idxs: Any) -> dict[str, Tensor]:
        losses = super().compute_loss(targets, head_outputs, anchors, matched_idxs)
        empty_indices = [index for index, target in enumerate(targets) if not len(target["boxes"])]
        background_losses = -F.log_softmax(head_outputs["cls_logits"][empty_indices], -1)[..., 0]
        hard_negative_losses = background_losses.topk(HARD_NEGATIVE_COUNT).values
        return {**losses, "background": hard_negative_losses.mean(1).sum() / len(targets)}


def build_ssd(classes: int, backbone: str = "resnet18") -> TorchvisionDetector:
    model = BackgroundAwareSSD(
        TimmBackbone(backbone, pyramid_width=None),
        DefaultBoxGenerator([[2]] * 5, min_ratio=0.1, max_ratio=0.9),
        size=(300, 300),
        num_classes=classes + 1,
        score_thresh=MIN_SCORE,
        nms_thresh=NMS_IOU,
        detections_per_img=MAX_DETECTIONS,
        topk_candidates=MAX_DETECTIONS,
    )
    return TorchvisionDetector(backbone, model, [model.head], compute_ssd_candidates)


def build_faster_rcnn(
    classes: int, backbone: str = "resnet18", width: int = 64, proposals: int = 100
) -> TorchvisionDetector:
    """Build Faster R-CNN with `width` pyramid channels and a box head of 4 * `width` channels.

    torchvision's defaults correspond to width=256 and proposals=1000.
    """
    model = detection.FasterRCNN(
        TimmBackbone(backbone, pyramid_width=width),
        rpn_anchor_generator=AnchorGenerator(((16, 28), (44, 68), (104, 160)), ((0.5, 1.0, 2.0),) * 3),
        rpn_pre_nms_top_n_train=3 * proposals,
        rpn_pre_nms_top_n_test=3 * proposals,
        rpn_post_nms_top_n_train=proposals,
        rpn_post_nms_top_n_test=proposals,
        rpn_batch_size_per_image=64,
        box_roi_pool=MultiScaleRoIAlign(["0", "1", "2"], 7, 2, canonical_scale=64),
        box_head=TwoMLPHead(width * 7 * 7, 4 * width),
        box_predictor=FastRCNNPredictor(4 * width, classes + 1),
        box_batch_size_per_image=proposals // 2 + 1,
        box_score_thresh=MIN_SCORE,
        box_nms_thresh=NMS_IOU,
        box_detections_per_img=MAX_DETECTIONS,
    )
    heads = [model.rpn.head, model.roi_heads.box_predictor]
    return TorchvisionDetector(backbone, model, heads, compute_faster_rcnn_candidates)

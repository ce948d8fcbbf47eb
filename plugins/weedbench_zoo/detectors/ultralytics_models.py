"""The YOLO and RT-DETR networks of ultralytics (AGPL-3.0) as plain modules, without its trainer or data loaders."""

import re
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch import Tensor, nn
from torchvision.ops import box_convert

from weedbench import Recipe, detections_from, suppress_detections
from weedbench_zoo.detectors.ultralytics_import import import_ultralytics

OTHER_TASK_PATTERN = re.compile("seg|cls|pose|obb|world|yoloe|depth|sem")
SCALE_LETTER_PATTERN = re.compile(r"(?<=\d)[nslmx]")


def _load_model_config(model_name: str) -> dict[str, Any]:
    """Load a YAML file from the ultralytics package. No other is accepted, since ultralytics evaluates it as code."""
    ultralytics = import_ultralytics()
    config_files = {file.stem: file for file in Path(ultralytics.__file__).parent.glob("cfg/models/*/*.yaml")}
    family_name = SCALE_LETTER_PATTERN.sub("", model_name, count=1)
    file = config_files.get(model_name) or config_files.get(family_name)
    if file is None or OTHER_TASK_PATTERN.search(model_name):
        raise ValueError(
            f"ultralytics has no detection model {model_name!r}; try yolov8n, yolo11s, yolo26n or rtdetr-l"
        )
    return {**ultralytics.utils.YAML.load(file), "scale": ultralytics.nn.tasks.guess_model_scale(model_name)}


class UltralyticsDetector(nn.Module):
    recipe = Recipe(lr=2e-3, batch=8, crop=160, weight_decay=1e-2, clip=10.0, mosaic=0.2)

    def __init__(self, classes: int, model: str = "yolo11n") -> None:
        super().__init__()
        ultralytics = import_ultralytics()
        self.is_detr = "rtdetr" in model
        has_stride_64 = "p6" in model
        self.min_size = 128 if self.is_detr or has_stride_64 else 64
        self.size_multiple = 64 if has_stride_64 else 32
        if self.is_detr:  # a transformer needs a lower learning rate
            self.recipe = replace(self.recipe, lr=2e-4, batch=4, clip=0.1)

        tasks = ultralytics.nn.tasks
        model_class = tasks.RTDETRDetectionModel if self.is_detr else tasks.DetectionModel
        self.model = model_class(_load_model_config(model), nc=classes, verbose=False)
        self.model.args = ultralytics.cfg.get_cfg()
        self.model.nc = classes
        for module in self.model.modules():
            if isinstance(module, nn.BatchNorm2d):
                module.momentum = 0.1  # at ultralytics's 0.03, the running statistics lag in a short run

    def forward(
        self, images: Tensor, targets: list[dict[str, Tensor]] | None = None
    ) -> Tensor | list[dict[str, Tensor]]:
        height, width = images.shape[2:]
        box_scale = images.new_tensor([width, height, width, height], dtype=torch.float32)
        if targets is not None:
            return self._compute_loss(images, targets, box_scale)
        with torch.autocast(images.device.type, enabled=False):  # the model would decode boxes in reduced precision
            outputs = self.model(images)[0]
        return [self._decode_detections(output, box_scale) for output in outputs]

    def _compute_loss(self, images: Tensor, targets: list[dict[str, Tensor]], box_scale: Tensor) -> Tensor:
        image_indices = [torch.full_like(target["labels"], index) for index, target in enumerate(targets)]
        batch = {
            "img": images,
            "batch_idx": torch.cat(image_indices),
            "cls": torch.cat([target["labels"] for target in targets])[:, None].float(),
            "bboxes": box_convert(torch.cat([target["boxes"] for target in targets]), "xyxy", "cxcywh") / box_scale,
        }
        loss = self.model(batch)[0].sum()
        return loss if self.is_detr else loss / len(images)  # the YOLO losses are multiplied by the batch size

    def _decode_detections(self, output: Tensor, box_scale: Tensor) -> dict[str, Tensor]:
        if self.is_detr:
            boxes = box_convert(output[:, :4], "cxcywh", "xyxy") * box_scale
        elif getattr(self.model, "end2end", False):
            boxes = output[:, :4]
        else:  # one column per candidate: its box, then its class scores
            return detections_from(box_convert(output[:4].T, "cxcywh", "xyxy"), output[4:].T)
        return suppress_detections({"boxes": boxes, "scores": output[:, 4], "labels": output[:, 5]})

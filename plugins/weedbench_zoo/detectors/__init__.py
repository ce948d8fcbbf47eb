"""Built-in detectors."""

from functools import partial

from weedbench import Component

_declare_detector = partial(Component, "detector", license="MIT")
_YOLOV4_CITATION = "Bochkovskiy et al., YOLOv4, 2020"

COMPONENTS = [
    _declare_detector(
        "yolov4", f"{__name__}.yolov4:YoloV4", "YOLOv4: CSPDarknet53, SPP and PANet", citation=_YOLOV4_CITATION
    ),
    _declare_detector("yolov4-tiny", f"{__name__}.yolov4:YoloV4Tiny", "YOLOv4-tiny", citation=_YOLOV4_CITATION),
    _declare_detector("ssd", f"{__name__}.torchvision_models:build_ssd", "torchvision's SSD on a timm backbone"),
    _declare_detector(
        "faster-rcnn",
        f"{__name__}.torchvision_models:build_faster_rcnn",
        "torchvision's Faster R-CNN on a timm backbone",
    ),
    _declare_detector(
        "ultralytics",
        f"{__name__}.ultralytics_models:UltralyticsDetector",
        "The YOLO and RT-DETR models of ultralytics; requires the ultralytics extra",
        license="AGPL-3.0",
        requires=("ultralytics",),
    ),
]

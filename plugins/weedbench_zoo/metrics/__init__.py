"""Built-in metrics."""

from weedbench import Component

COMPONENTS = [
    Component(
        "metric",
        "boundary-iou",
        f"{__name__}.boundary_iou:BoundaryIou",
        "Segmentation: the mIoU of the pixels near class boundaries",
        license="MIT",
        citation="Cheng et al., Boundary IoU: Improving Object-Centric Image Segmentation Evaluation, CVPR 2021",
    ),
    Component(
        "metric",
        "lpips",
        f"{__name__}.lpips:Lpips",
        "Image quality: perceptual distance to the sharp RGB image; downloads VGG-16 (553 MB) once",
        license="MIT",
        citation="Zhang et al., The Unreasonable Effectiveness of Deep Features as a Perceptual Metric, CVPR 2018",
    ),
    Component(
        "metric",
        "plant-recall",
        f"{__name__}.plant_recall:PlantRecall",
        "Segmentation: the fraction of each class's plants that are found, whatever their size",
        license="MIT",
    ),
    Component(
        "metric",
        "spray",
        f"{__name__}.spray:Spray",
        "Segmentation: the weeds hit, the crop hit and the area sprayed by a nozzle grid",
        license="MIT",
    ),
]

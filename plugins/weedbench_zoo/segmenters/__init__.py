"""Built-in segmenters."""

from functools import partial

from weedbench import Component

_declare_segmenter = partial(Component, "segmenter", license="MIT")
_SMP_CITATION = "Iakubovskii, Segmentation Models Pytorch, https://github.com/qubvel-org/segmentation_models.pytorch"
_SMP_TITLES = {
    "unetplusplus": "U-Net++",
    "deeplabv3": "DeepLabV3",
    "deeplabv3plus": "DeepLabV3+",
    "fpn": "FPN",
    "segformer": "SegFormer's decoder",
    "manet": "MA-Net",
    "linknet": "LinkNet",
    "pspnet": "PSPNet",
    "upernet": "UPerNet",
    "pan": "PAN",
    "dpt": "DPT's decoder",
}


def _declare_smp_segmenter(name: str, title: str, architecture: str, attention: str | None = None) -> Component:
    return _declare_segmenter(
        name,
        f"{__name__}.smp:SmpSegmenter",
        f"{title} on any timm encoder",
        citation=_SMP_CITATION,
        fixed={"architecture": architecture, "attention": attention},
    )


COMPONENTS = [
    _declare_segmenter("unet", f"{__name__}.unet:UNet", "U-Net with batch norm and padded convolutions"),
    _declare_segmenter(
        "unet-wranet",
        f"{__name__}.unet:UnpaddedUNet",
        "The U-Net of the WRA-Net paper, with unpadded convolutions",
        citation="WRA-Net, Plant Phenomics 2023, doi:10.34133/plantphenomics.0031",
        weight_classes=("background", "weed", "crop"),
    ),
    _declare_segmenter(
        "weedseg",
        f"{__name__}.smp:WeedSeg",
        "DeBlurWeedSeg's U-Net on an ImageNet ResNet, with early stopping",
        citation="Genze et al., Improved weed segmentation in UAV imagery of sorghum fields with a combined deblurring "
        "segmentation model, Plant Methods 2023",
        paper_revision=2,
    ),
    _declare_segmenter(
        "steadynet",
        f"{__name__}.steadynet:SteadyNet",
        "weedbench's segmenter for blurred images, with no deblurrer",
        revision=2,
        inference_revision=1,
    ),
    _declare_segmenter(
        "steadynet-directed",
        f"{__name__}.steadynet_directed:DirectedSteadyNet",
        "SteadyNet with augmentation that preserves the blur direction",
        revision=2,
        inference_revision=1,
    ),
    _declare_segmenter(
        "steadynet-lite",
        f"{__name__}.steadynet_lite:SteadyNetLite",
        "weedbench's real-time segmenter for blurred images",
        revision=2,
    ),
    _declare_segmenter(
        "dinov2",
        f"{__name__}.dinov2:DinoV2Segmenter",
        "A fine-tuned DINOv2 ViT with a light decoder: the foundation-model baseline",
        citation="Oquab et al., DINOv2: Learning Robust Visual Features without Supervision, TMLR 2024",
    ),
    _declare_smp_segmenter("smp-unet", "U-Net", "unet"),
    _declare_smp_segmenter("attention-unet", "U-Net with scSE attention", "unet", "scse"),
    *(_declare_smp_segmenter(architecture, title, architecture) for architecture, title in _SMP_TITLES.items()),
]

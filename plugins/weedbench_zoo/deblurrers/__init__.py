"""Built-in deblurrers."""

from functools import partial

from weedbench import Component

_declare_deblurrer = partial(Component, "deblurrer", license="MIT")
_MIMO_BUILDER = f"{__name__}.mimo_unet:MIMOUNet"
_MIMO_CITATION = "Cho et al., Rethinking Coarse-to-Fine Approach in Single Image Deblurring, ICCV 2021"

COMPONENTS = [
    _declare_deblurrer("none", f"{__name__}.identity:build_identity", "Returns the image unchanged", passthrough=True),
    _declare_deblurrer(
        "wranet",
        f"{__name__}.wranet:WRANet",
        "WRA-Net, designed for crop and weed images",
        citation="WRA-Net, Plant Phenomics 2023, doi:10.34133/plantphenomics.0031",
    ),
    _declare_deblurrer(
        "nafnet",
        f"{__name__}.nafnet:NAFNet",
        "NAFNet, the deblurrer of DeBlurWeedSeg",
        citation="Chen et al., Simple Baselines for Image Restoration, ECCV 2022",
    ),
    _declare_deblurrer(
        "hinet",
        f"{__name__}.hinet:HINet",
        "HINet: two U-Nets with half instance normalization",
        citation="Chen et al., HINet: Half Instance Normalization Network for Image Restoration, CVPR Workshops 2021",
    ),
    _declare_deblurrer("mimo-unet", _MIMO_BUILDER, "MIMO-UNet", citation=_MIMO_CITATION, fixed={"plus": False}),
    _declare_deblurrer("mimo-unet-plus", _MIMO_BUILDER, "MIMO-UNet+", citation=_MIMO_CITATION, fixed={"plus": True}),
    _declare_deblurrer(
        "mprnet",
        f"{__name__}.mprnet:MPRNet",
        "MPRNet: three-stage progressive restoration",
        license="MIT; the authors' code and weights are for non-commercial use only",
        citation="Zamir et al., Multi-Stage Progressive Image Restoration, CVPR 2021",
    ),
    _declare_deblurrer(
        "deblurganv2",
        f"{__name__}.deblurganv2:DeblurGANv2",
        "DeblurGAN-v2, with adversarial training",
        citation="Kupyn et al., DeblurGAN-v2, ICCV 2019",
    ),
    _declare_deblurrer(
        "restormer",
        f"{__name__}.restormer:Restormer",
        "Restormer: a transformer with attention across channels; requires the spandrel extra",
        license="Academic Public License: non-commercial use only",
        citation="Zamir et al., Restormer: Efficient Transformer for High-Resolution Image Restoration, CVPR 2022",
        requires=("spandrel_extra_arches",),
    ),
    _declare_deblurrer(
        "fftformer",
        f"{__name__}.fftformer:FFTformer",
        "FFTformer: a transformer with attention in the frequency domain; requires the spandrel extra",
        citation="Kong et al., Efficient Frequency Domain-based Transformers for High-Quality Image Deblurring, "
        "CVPR 2023",
    ),
    _declare_deblurrer(
        "uformer",
        f"{__name__}.uformer:Uformer",
        "Uformer-B: a U-shaped transformer with window attention; requires the spandrel extra",
        citation="Wang et al., Uformer: A General U-Shaped Transformer for Image Restoration, CVPR 2022",
    ),
    _declare_deblurrer(
        "spandrel",
        f"{__name__}.spandrel_checkpoint:SpandrelCheckpoint",
        "Any restoration checkpoint that spandrel recognizes, given as weights=FILE; requires the spandrel extra",
        license="that of the checkpoint and its architecture; some are for non-commercial use only",
        requires=("spandrel_extra_arches",),
    ),
    _declare_deblurrer(
        "unsharp", f"{__name__}.unsharp:UnsharpMask", "Unsharp masking: a classical baseline that needs no training"
    ),
]

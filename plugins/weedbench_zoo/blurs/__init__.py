"""Built-in blurs."""

from functools import partial

from weedbench import Component

_declare_blur = partial(Component, "blur", license="MIT")
_TRAJECTORY_CITATION = "Boracchi and Foi, Modeling the Performance of Image Restoration from Motion Blur, IEEE TIP 2012"

COMPONENTS = [
    _declare_blur(
        "trajectory",
        f"{__name__}.trajectory:build_centered_blur",
        "Camera shake along a random trajectory",
        citation=_TRAJECTORY_CITATION,
        default=True,
    ),
    _declare_blur(
        "trajectory-paper",
        f"{__name__}.trajectory:build_deblurgan_blur",
        "Camera shake with DeblurGAN's offset, zero padding and min-max normalization, as in the WRA-Net paper",
        citation=_TRAJECTORY_CITATION,
    ),
    _declare_blur(
        "linear",
        f"{__name__}.uniform:build_linear_blur",
        "Linear motion blur, set by length or by speed, shutter time and ground sampling distance",
    ),
    _declare_blur(
        "wind", f"{__name__}.spatially_varying:build_wind_blur", "Spatially varying motion blur, as of leaves in wind"
    ),
    _declare_blur(
        "rotation", f"{__name__}.spatially_varying:build_rotation_blur", "Camera rotation about a random center"
    ),
    _declare_blur("defocus", f"{__name__}.uniform:build_defocus_blur", "Defocus blur with a disk kernel"),
    _declare_blur(
        "kernels", f"{__name__}.uniform:build_measured_blur", "Measured kernels from a file or directory", revision=2
    ),
    _declare_blur("real", f"{__name__}.trajectory:build_real_blur", "The dataset's paired blurred images"),
]

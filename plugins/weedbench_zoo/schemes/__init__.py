"""Built-in schemes."""

from weedbench import Component


def _declare_scheme(name: str, summary: str, default: bool = False) -> Component:
    train_variant, test_variant = name.split("-")
    fixed = {"train": train_variant, "test": test_variant}
    return Component("scheme", name, f"{__name__}.variants:build_scheme", summary, fixed=fixed, default=default)


COMPONENTS = [
    _declare_scheme("sharp-sharp", "WRA-Net's Scheme 1: train and test on sharp images", default=True),
    _declare_scheme("sharp-blurred", "Scheme 2: train on sharp images, test on blurred images", default=True),
    _declare_scheme("blurred-blurred", "Scheme 3: train and test on blurred images", default=True),
    _declare_scheme("sharp-restored", "Scheme 4: train on sharp images, test on deblurred images", default=True),
    _declare_scheme("restored-restored", "Scheme 5: train and test on deblurred images", default=True),
    _declare_scheme("mixed-sharp", "DeBlurWeedSeg's Scenario 1 (sharp and blurred training), tested on sharp images"),
    _declare_scheme("mixed-blurred", "Scenario 1, tested on blurred images"),
    _declare_scheme("mixed-mixed", "Scenario 1, tested on sharp and blurred images"),
    _declare_scheme("sharp-mixed", "Scenario 2 (sharp training), tested on sharp and blurred images"),
    _declare_scheme("sharp-sharp_restored", "Scenario 2 with a deblurrer, tested on sharp images"),
    _declare_scheme(
        "sharp-mixed_restored", "Scenario 2 with a deblurrer, tested on sharp and blurred images (DeBlurWeedSeg)"
    ),
    _declare_scheme("mixed-sharp_restored", "Scenario 1 with a deblurrer, tested on sharp images"),
    _declare_scheme("mixed-restored", "Scenario 1 with a deblurrer, tested on blurred images"),
    _declare_scheme("mixed-mixed_restored", "Scenario 1 with a deblurrer, tested on sharp and blurred images"),
    _declare_scheme("mixed_restored-mixed_restored", "Train and test on sharp and blurred images, all deblurred"),
    _declare_scheme("augmented-blurred", "Train with on-the-fly blur, test on blurred images"),
    _declare_scheme("augmented-sharp", "Train with on-the-fly blur, test on sharp images"),
    _declare_scheme("augmented-restored", "Train with on-the-fly blur, test on deblurred images"),
    _declare_scheme("augmented-sharp_restored", "Train with on-the-fly blur, test on deblurred sharp images"),
    _declare_scheme("blurred-sharp", "Train on blurred images, test on sharp images"),
    _declare_scheme("blurred-restored", "Train on blurred images, test on deblurred images"),
    _declare_scheme("blurred-sharp_restored", "Train on blurred images, test on deblurred sharp images"),
    _declare_scheme("restored-sharp_restored", "Train on deblurred images, test on deblurred sharp images"),
    _declare_scheme("sharp_restored-sharp_restored", "Train and test on the dataset's own images, deblurred"),
]

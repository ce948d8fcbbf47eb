"""Built-in preprocessors."""

from weedbench import Component

COMPONENTS = [
    Component(
        "preprocess",
        "clahe",
        f"{__name__}.clahe:build_clahe",
        "Contrast-limited adaptive histogram equalization of the lightness, or of each band",
        license="MIT",
    )
]

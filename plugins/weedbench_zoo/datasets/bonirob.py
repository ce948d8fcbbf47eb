"""BoniRob (Sugar Beets 2016). Red marks weeds in the crop/weed label release, and crops in the multiclass release."""

import re
from collections import defaultdict
from pathlib import Path
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from weedbench import Dataset, Deferred, InvalidFileError, Sample, read_mask, read_mask_values
from weedbench_zoo.datasets.archives import resolve_directory
from weedbench_zoo.datasets.discovery import list_images
from weedbench_zoo.datasets.pairing import add_mask_samples, defer_missing_image
from weedbench_zoo.datasets.palettes import BLACK, CROP_WEED_CLASSES, CROP_WEED_COLORS, RED

CROP_WEED_INDEX_VALUES = {  # of the masks in iMapCleaned
    **dict.fromkeys((0, 1, 97), 0),
    **dict.fromkeys(range(10000, 10003), 1),
    **dict.fromkeys((2, *range(20000, 20012), *range(20100, 20106)), 2),
}
MULTICLASS_COLORS: dict[object, int] = {BLACK: 0, RED: 1, (255, 50, 0): 1, (0, 0, 255): 2, (0, 50, 255): 2}
FRAMES_PER_GROUP = 25  # the multiclass release is a single recording, so consecutive frames must share a split


def build(
    root: Path,
    release: Literal["auto", "cropweed", "multiclass"] = "auto",
    other_colours: Literal["refuse", "weed"] = "refuse",
) -> Dataset:
    """Read a label release. `other_colours` says whether an unknown multiclass color is an error or a weed."""
    files = list_images(resolve_directory(root))
    color_masks = [path for path in files if path.parent.name == "colorCleaned"]
    index_masks = [path for path in files if path.parent.name == "iMapCleaned"]
    masks_by_release = {
        "cropweed": color_masks or index_masks,
        "multiclass": [path for path in files if path.stem.endswith("_GroundTruth_color")],
    }
    releases = [name for name, masks in masks_by_release.items() if masks and release in ("auto", name)]
    if len(releases) != 1:
        raise InvalidFileError(
            root,
            "expected annotations/dlp/colorCleaned (release=cropweed) or *_GroundTruth_color.png (release=multiclass), "
            f"but found {'both; set the option release' if releases else 'no masks for release=' + release}",
        )
    images = [path for path in files if path.parent.name == "rgb"]
    if releases == ["cropweed"]:
        return _read_crop_weed_release(images, masks_by_release["cropweed"])
    return _read_multiclass_release(images, masks_by_release["multiclass"], unknown_as_weed=other_colours == "weed")


def _read_crop_weed_release(images: list[Path], masks: list[Path]) -> Dataset:
    label_values = CROP_WEED_COLORS if masks[0].parent.name == "colorCleaned" else CROP_WEED_INDEX_VALUES
    dataset = Dataset(CROP_WEED_CLASSES, [], label_values=label_values)
    images = [image for image in images if image.parent.parent.name == "images"]
    directory_names = {image.stem: image.parents[2].name for image in images}
    for sample in add_mask_samples(dataset, images, masks, allow_orphans=True):
        if recording_time := re.search(r"\d{4}(-\d\d){5}", sample.id):
            sample.group = recording_time[0]
        else:  # a Unix time, such as 1461247064_539602853, names no recording, so its day's directory is the group
            sample.group = directory_names.get(sample.id, sample.id)
    return dataset


def _read_multiclass_release(images: list[Path], masks: list[Path], unknown_as_weed: bool) -> Dataset:
    images_by_stem = defaultdict(list)
    for image in images:
        images_by_stem[image.stem].append(image)
    samples = []
    for mask in masks:
        recording, frame_number = _parse_multiclass_mask_name(mask)
        stem = f"rgb_{frame_number:05}"
        candidates = [image for image in images_by_stem[stem] if not _is_in_other_recording(image, recording)]
        image_source: Path | Deferred
        if len(candidates) == 1:
            image_source = candidates[0]
        else:
            image_source = defer_missing_image(mask, f"{recording}/camera/jai/rgb/{stem}.png")
        if unknown_as_weed:
            mask_source = Deferred(_read_mask_with_unknown_as_weed, mask)
        else:
            mask_source = Deferred(read_mask, mask, MULTICLASS_COLORS)
        group = f"{recording}/{frame_number // FRAMES_PER_GROUP}"
        samples.append(Sample(f"{recording}/{stem}", image_source, mask=mask_source, group=group))
    return Dataset(CROP_WEED_CLASSES, samples, label_values=MULTICLASS_COLORS)


def _parse_multiclass_mask_name(mask: Path) -> tuple[str, int]:
    """Return the recording name and the frame number."""
    match = re.fullmatch(r"(.+)_frame(\d+)_GroundTruth_color", mask.stem)
    if not match:
        raise InvalidFileError(mask, "expected a name such as bonirob_2016-05-23-10-37-10_0_frame23_GroundTruth_color")
    return match[1], int(match[2])


def _is_in_other_recording(image: Path, recording: str) -> bool:
    """Check the image's directories: every recording numbers its frames from 0, so the stem is ambiguous."""
    return recording not in image.parts and any(re.match(r"bonirob_\d{4}-", part) for part in image.parts)


def _read_mask_with_unknown_as_weed(mask: Path) -> NDArray[np.uint8]:
    colors, color_indices = read_mask_values(mask, as_colors=True)
    weed_index = CROP_WEED_CLASSES.index("weed")
    class_indices = np.array([MULTICLASS_COLORS.get(color, weed_index) for color in colors], np.uint8)
    return class_indices[color_indices]

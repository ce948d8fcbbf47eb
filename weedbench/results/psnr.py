"""Exclusion of the same uninformative images from the mean PSNR of every pipeline that was tested on them."""

from collections.abc import Sequence

from msgspec.structs import replace

from weedbench.metrics.restoration import RestorationMetric
from weedbench.results.schema import Record
from weedbench.results.scores import replace_nonfinite
from weedbench.results.statistics import compute_interval
from weedbench.task_specs import RESTORATION


def recompute_psnr(records: Sequence[Record]) -> list[Record]:
    """Return `records`, with the PSNR recomputed in those that have an exact or an excluded image."""
    groups: dict[object, list[Record]] = {}
    for record in records:
        groups.setdefault(_get_test_inputs(record), []).append(record)
    excluded_ids = {key: _find_excluded_ids(group) for key, group in groups.items()}
    return [_exclude_images(record, excluded_ids[_get_test_inputs(record)]) for record in records]


def _get_test_inputs(record: Record) -> object:
    spec = record.spec
    return spec.dataset, spec.data.get("test"), spec.blur.label, spec.stage_revisions.get("blur")


def _find_excluded_ids(records: Sequence[Record]) -> set[str]:
    """Find the images that are blank, or that the blur leaves unchanged.

    Statistics without `exclude_psnr` do not state this. There, an image with an MSE of 0 among inexact ones counts
    as unchanged, unless a pipeline without a deblurrer shows that the blur changed it.
    """
    excluded_ids = set()
    exact_ids = set()
    changed_ids = set()
    for record in records:
        images = [image for image in record.images if image["view"] != "sharp"]
        has_inexact_image = any(image["mse"] for image in images)
        for image in images:
            is_unrestored = image["view"] == "blurred"
            if image.get("exclude_psnr"):
                excluded_ids.add(image["id"])
            elif is_unrestored and image["mse"]:
                changed_ids.add(image["id"])
            elif has_inexact_image and not image["mse"] and (is_unrestored or "exclude_psnr" not in image):
                exact_ids.add(image["id"])
    return excluded_ids | (exact_ids - changed_ids)


def _exclude_images(record: Record, excluded_ids: set[str]) -> Record:
    if not excluded_ids and record.scores.get("psnr") is not None:
        return record
    images = [image | {"exclude_psnr": image["id"] in excluded_ids} for image in record.images]
    psnr = RestorationMetric().aggregate(images, record.classes)["psnr"]
    is_main_score = record.spec.task == RESTORATION.name
    return replace(
        record,
        images=images,
        scores=record.scores | replace_nonfinite({"psnr": psnr}),
        interval=compute_interval(RESTORATION, images, record.classes) if is_main_score else record.interval,
    )

"""Entries for training patches with on-the-fly blur, which take another path than test images."""

from functools import partial

import numpy as np

import weedbench
from tests.golden.components import PIXEL_TOLERANCE, create_image
from tests.golden.revisions import select_component_revision, select_stage_revisions
from tests.golden.store import Entry
from tests.golden.values import compute_signature
from weedbench.models.input_geometry import InputGeometry
from weedbench.tasks.segmentation import SegmentationPatchSampler
from weedbench.training.box_patches import BoxPatchSampler
from weedbench.training.examples import TrainingExample
from weedbench.training.patches import WholeImageSampler

BLURS = ("trajectory", "trajectory-paper", "wind", "rotation")
PATCH_SIZE = 24
CASES = {  # the sampler, its geometry, the warp and the preprocessor
    "masks": (SegmentationPatchSampler, InputGeometry(), None, None),
    "masks, halved": (SegmentationPatchSampler, InputGeometry(0.5), None, None),
    "masks, halved, clahe": (SegmentationPatchSampler, InputGeometry(0.5), None, "clahe"),
    "masks, warped": (SegmentationPatchSampler, InputGeometry(), 1.25, None),
    "boxes": (BoxPatchSampler, InputGeometry(0.4, tile=PATCH_SIZE), None, None),
    "whole images": (WholeImageSampler, InputGeometry(resize=PATCH_SIZE), None, None),
}


def sample_patches(blur_name, directory):
    image = create_image()
    sample = weedbench.Sample("a", image, mask=image[..., 0] // 100, boxes=[[5, 5, 40, 30]], labels=[0], label=0)
    examples = [TrainingExample(sample, blur=weedbench.create("blur", blur_name))]
    values = {}
    for name, (sampler_class, geometry, warp, preprocess) in CASES.items():
        sampler = sampler_class(examples, geometry, 1, preprocess and weedbench.create("preprocess", preprocess))
        recipe = weedbench.Recipe(batch=6, warp=warp, mosaic=0.5)
        images, _ = sampler.sample_batch(np.random.default_rng(0), PATCH_SIZE, recipe)
        values[name] = compute_signature(images.numpy(), absolute=PIXEL_TOLERANCE * (10 if preprocess else 5))
    return values


def list_entries():
    return [
        Entry(
            f"patches/{name}",
            select_stage_revisions("train") | select_component_revision("blur", name),
            partial(sample_patches, name),
        )
        for name in BLURS
    ]

"""The recognition of masks, blurred images and auxiliary files in the layouts of public datasets."""

import numpy as np
import pytest
from numpy.testing import assert_array_equal
from PIL import Image

import weedbench
from tests.support import files
from tests.zoo.datasets.loading import BLACK, CLASS_NAMES, EXPECTED_MASK, GREEN, RED, load_directory
from weedbench import WeedbenchError

SPLITS = ["test", "train"]


@pytest.mark.parametrize(
    ("image_path", "mask_path"),
    [
        ("leftImg8bit/{}/a/a_01_leftImg8bit.png", "gtFine/{}/a/a_01_gtFine_labelIds.png"),
        ("{}/x.png", "{}annot/x.png"),
        ("{}/x.png", "{}_labels/x_L.png"),
        ("{}_images/x.jpg", "{}_masks/x.png"),
        ("img_dir/{}/x.jpg", "ann_dir/{}/x.png"),
        ("{}/input/x.png", "{}/target/x.png"),
        ("{}/input/x.png", "{}/gt/x.png"),
        ("{}/aufnahmen/x.png", "{}/referenz/x.png"),
        ("{}/x.png", "{}/x_drawn.png"),
        ("{}/x.jpg", "{}/x.png"),
        ("{}/img_1.png", "{}/mask_1.png"),
        ("{}/plot1/image.png", "{}/plot1/mask.png"),
        ("segmentation/{}/x.jpg", "segmentation/{}/x_mask.png"),
        ("input/weeds/weeds/{}/images/x.jpg", "input/weeds/weeds/{}/masks/x.png"),
        ("{}/nir/x.png", "{}/masks/x.png"),
    ],
)
def test_masks_and_splits_are_recognized(image_path, mask_path, tmp_path):
    for split, values in zip(SPLITS, ([0, 1, 2], [0, 2, 1]), strict=True):
        files.write_random_image(tmp_path / image_path.format(split))
        files.write_mask(tmp_path / mask_path.format(split), values)
    dataset = load_directory(tmp_path, classes=CLASS_NAMES)
    assert dataset.problems == []
    assert [sample.split for sample in dataset.samples()] == SPLITS
    assert_array_equal(dataset.samples()[0].mask, EXPECTED_MASK)
    assert_array_equal(dataset.samples()[0].image, weedbench.read_image(tmp_path / image_path.format("test")))


@pytest.mark.parametrize(
    ("mask_path", "values", "dtype"),
    [
        ("b/x.png", [0, 1, 2], np.uint8),
        ("b/x.png", [0, 1, 2], np.uint16),
        ("b/x.bmp", [BLACK, GREEN, RED], np.uint8),
        ("b/x.jpg", [0, 255, 255], np.uint8),
        ("a/x.png", [0, 1, 2], np.uint8),
    ],
)
def test_unmarked_mask_is_neither_image_nor_class(mask_path, values, dtype, tmp_path):
    files.write_random_image(tmp_path / "a/x.jpg", 80, 60)
    files.write_mask(tmp_path / mask_path, values, 80, 60, dtype)
    dataset = load_directory(tmp_path)
    assert [sample.id for sample in dataset.entries] == ["a/x"]
    with pytest.raises(WeedbenchError, match="mask values are not declared"):
        dataset.samples()


@pytest.mark.parametrize("suffix", [".jpg", ".png"])
def test_real_resampled_mask_is_not_an_image(suffix, shared, tmp_path):
    with Image.open(shared / "data/peanut/labels/0177.png") as mask:
        files.write_image(tmp_path / f"b/x{suffix}", mask.convert("RGB").resize((800, 600)))
    files.write_random_image(tmp_path / "a/x.jpg")
    assert [sample.id for sample in load_directory(tmp_path).entries] == ["a/x"]


def test_masks_inside_selected_image_directory_are_not_images(tmp_path):
    files.write_mask_dataset(tmp_path / "field", count=1)
    (sample,) = load_directory(tmp_path, images="field", classes=CLASS_NAMES).samples()
    assert_array_equal(sample.mask, EXPECTED_MASK)


def test_masks_without_images_are_not_read_as_images(tmp_path):
    files.write_mask(tmp_path / "x.png", [0, 1, 2])
    with pytest.raises(WeedbenchError, match="mask values are not declared"):
        load_directory(tmp_path).samples()


def test_blank_images_and_plants_on_black_are_not_masks(tmp_path):
    pixels = np.zeros((60, 80, 3), np.uint8)
    files.write_image(tmp_path / "soil/x.png", pixels)
    pixels[20:36, 20:36] = np.random.default_rng(0).integers(0, 256, (16, 16, 3))
    files.write_image(tmp_path / "grass/x.png", pixels)
    files.write_image(tmp_path / "broadleaf/y.jpg", pixels)
    files.write_random_image(tmp_path / "crop/x.png")
    assert load_directory(tmp_path).classes == ["broadleaf", "crop", "grass", "soil"]


@pytest.mark.parametrize(
    ("image_path", "mask_path", "other_path"),
    [
        ("leftImg8bit/x_leftImg8bit.png", "gtFine/x_gtFine_labelIds.png", "gtFine/x_gtFine_color.png"),
        ("leftImg8bit/x_leftImg8bit.png", "gtFine/x_gtFine_labelIds.png", "gtFine/x_gtFine_instanceIds.png"),
        ("JPEGImages/x.jpg", "SegmentationClass/x.png", "SegmentationObject/x.png"),
        ("JPEGImages/x.jpg", "SegmentationClass/x.png", "SegmentationClassVisualization/x.png"),
        ("images/x.png", "semantics/x.png", "plant_instances/x.png"),
        ("images/x.png", "masks/x.png", "stems/x.png"),
    ],
)
def test_other_masks_are_reported_and_can_be_selected(image_path, mask_path, other_path, tmp_path):
    files.write_random_image(tmp_path / image_path)
    files.write_mask(tmp_path / mask_path, [0, 1, 2])
    files.write_mask(tmp_path / other_path, [0, 1, 1])
    dataset = load_directory(tmp_path, classes=CLASS_NAMES)
    assert_array_equal(dataset.samples()[0].mask, EXPECTED_MASK)
    assert [problem.file for problem in dataset.problems] == [tmp_path / other_path]
    (sample,) = load_directory(tmp_path, classes=CLASS_NAMES, labels=other_path.replace("/x", "/*")).samples()
    assert_array_equal(sample.mask, EXPECTED_MASK > 0)


@pytest.mark.parametrize(
    ("sharp_path", "blurred_path"),
    [
        ("{split}/GOPR0{number}_11_00/sharp/1.png", "{split}/GOPR0{number}_11_00/blur/1.png"),
        ("{split}/{split}_sharp/{number}/0.png", "{split}/{split}_blur/{number}/0.png"),
        ("{split}_sharp/{number}/0.png", "{split}_blur/{number}/0.png"),
        ("{split}/scene{number}/gt/gt_1.png", "{split}/scene{number}/blur/blur_1.png"),
        ("GT/{split}{number}.png", "{split}/{split}-close-ups/{split}{number}.png"),
        ("{split}/target/{number}.png", "{split}/input/{number}.png"),
        ("{split}/groundtruth/{number}.png", "{split}/input/{number}.png"),
        ("{split}/gt/{number}.png", "{split}/lq/{number}.png"),
        ("{split}/hq/{number}.png", "{split}/lq/{number}.png"),
        ("{split}/sharp_images/{number}.png", "{split}/blurred_images/{number}.png"),
        ("{split}/{number}_gt.png", "{split}/{number}_blur.png"),
        ("{split}/{number}_target.png", "{split}/{number}_input.png"),
        ("{split}/sharp_{number}.png", "{split}/blur_{number}.png"),
    ],
)
def test_blurred_layout_yields_pairs_without_classes(sharp_path, blurred_path, tmp_path):
    expected = {}
    for split in SPLITS:
        for number in ("000", "001"):
            sharp = files.write_random_image(tmp_path / sharp_path.format(split=split, number=number))
            blurred = files.write_random_image(tmp_path / blurred_path.format(split=split, number=number))
            expected[sharp] = (blurred, split)
    dataset = load_directory(tmp_path, aligned=True)
    assert dataset.problems == []
    assert dataset.classes == []
    assert {
        sample.image_source.file: (sample.twin.image_source.file, sample.split) for sample in dataset.samples()
    } == expected


@pytest.mark.parametrize(("options", "expected_directory"), [({}, "blur"), ({"blurred": "*/blur_gamma"}, "blur_gamma")])
def test_blurred_setting_selects_among_variants(options, expected_directory, tmp_path):
    for name in ("sharp", "blur", "blur_gamma"):
        files.write_random_image(tmp_path / "a" / name / "1.png")
    (sample,) = load_directory(tmp_path, **options).samples()
    assert sample.twin.image_source.file.parent.name == expected_directory


def test_gt_beside_blurred_and_sharp_images_holds_masks(tmp_path):
    files.write_random_image(tmp_path / "images/x.png")
    blurred = files.write_random_image(tmp_path / "blurred/x.png")
    files.write_mask(tmp_path / "gt/x.png", [0, 1, 2])
    (sample,) = load_directory(tmp_path, classes=CLASS_NAMES).samples()
    assert_array_equal(sample.mask, EXPECTED_MASK)
    assert sample.twin.image_source.file == blurred


def test_pair_lists_assign_splits(tmp_path):
    for split, scene in zip(SPLITS, ("J/scene1", "J/scene2"), strict=True):
        files.write_random_image(tmp_path / scene / "gt/gt_1.png")
        files.write_random_image(tmp_path / scene / "blur/blur_1.png")
        files.write_text(tmp_path / f"RealBlur_J_{split}_list.txt", f"{scene}/gt/gt_1.png {scene}/blur/blur_1.png\n")
    dataset = load_directory(tmp_path, aligned=True)
    assert [sample.split for sample in dataset.samples()] == SPLITS
    assert dataset.problems == []


def test_real_band_files_are_rejected(shared):
    with pytest.raises(WeedbenchError, match="one band of a multispectral image"):
        load_directory(shared / "data/weednet")

import numpy as np
import pytest
from numpy.testing import assert_array_equal

import weedbench
from tests.support import files
from tests.zoo.datasets.loading import count_mask_pixels
from weedbench import WeedbenchError


@pytest.fixture(scope="module")
def dataset(shared):
    return weedbench.create("dataset", "weednet", root=shared / "data/weednet")


def write_frame(root, directory, number, plot, red_size=(30, 40)):
    for band in ("nir", "red", "ndvi"):
        pixels = np.zeros(red_size if band == "red" else (30, 40), np.uint8)
        files.write_image(root / directory / f"{number:04}_{band}_{plot or 'crop'}.png", pixels)
    files.write_mask(root / f"{directory}annot" / f"{number:04}{plot and '_'}{plot}.png", [0, 1, 2])


def test_pixel_counts_match_reference(dataset):
    assert count_mask_pixels(dataset) == [4_283_158, 781_351, 859_888]


@pytest.mark.slow
def test_red_band_is_aligned_in_every_frame(dataset):
    for sample in dataset.samples():
        nir, red, ndvi = np.moveaxis(sample.image[400:600, 600:800].astype(float), -1, 0)
        assert np.corrcoef(((nir - red) / (nir + red)).ravel(), ndvi.ravel())[0, 1] > 0.995, sample.id


def test_selected_band_equals_that_of_full_image(dataset, shared):
    selection = weedbench.create("dataset", "weednet:bands=red", root=shared / "data/weednet")
    assert (selection.name, selection.bands) == ("weednet:bands=red", ("red",))
    assert_array_equal(selection.samples()[-1].image, dataset.samples()[-1].image[..., 1:2])


def test_unknown_band_is_rejected(tmp_path):
    with pytest.raises(WeedbenchError, match="no band blue; its bands are nir,red,ndvi"):
        weedbench.create("dataset", "weednet:bands=nir,blue", root=tmp_path)


def test_last_frames_of_each_plot_are_validation_images(tmp_path):
    for number, plot in [(42, "crop"), (43, "crop"), (43, "weed"), (81, "weed")]:
        write_frame(tmp_path, "train", number, plot)
    write_frame(tmp_path, "test", 84, "")
    dataset = weedbench.create("dataset", "weednet", root=tmp_path)
    assert [sample.split for sample in dataset.samples()] == ["train", "val", "train", "val", "test"]


def test_consecutive_frames_of_one_plot_form_a_group(tmp_path):
    for number, plot in [(0, "crop"), (14, "crop"), (14, "weed"), (15, "crop")]:
        write_frame(tmp_path, "train", number, plot)
    for number in (0, 4, 5):
        write_frame(tmp_path, "test", number, "")
    groups = [sample.group for sample in weedbench.create("dataset", "weednet", root=tmp_path).entries]
    assert [groups.index(group) for group in groups] == [0, 0, 2, 3, 4, 4, 6]


def test_red_band_without_known_offset_is_problem(tmp_path):
    write_frame(tmp_path, "test", 50, "", red_size=(36, 47))
    (problem,) = weedbench.create("dataset", "weednet", root=tmp_path).get_all_problems()
    assert "0050_red_crop.png: size mismatch" in str(problem)

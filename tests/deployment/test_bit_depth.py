import numpy as np
import pytest
from msgspec.structs import replace

import weedbench
from tests.support import REPOSITORY_ROOT, files
from weedbench import WeedbenchError
from weedbench.deployment.bundle import read_manifest
from weedbench.deployment.input_bit_depth import select_bit_depth
from weedbench.deployment.input_files import InputFile
from weedbench.results.store import ResultStore

BUNDLE = REPOSITORY_ROOT / "tests/format-1/bundle"  # an unsharp mask, which keeps a constant image


@pytest.fixture
def write_constant_image(image_directory):
    return lambda name, value: files.write_image(image_directory / name, np.full((16, 16), value, np.uint16))


@pytest.mark.parametrize(
    ("trained", "previous", "expected"),
    [(None, None, 12), (14, None, 14), (11, None, 11), (10, None, 12), (14, 16, 16), (None, 10, 12)],
)
def test_first_bit_depth_that_fits_is_selected(trained, previous, expected, write_constant_image):
    images = [InputFile(write_constant_image("a.png", 2000), "image", "a.png", "a")]
    assert select_bit_depth(images, replace(read_manifest(BUNDLE), bit_depth=trained), previous) == expected


def test_bit_depth_is_ambiguous_for_a_network_that_release_0_2_trained(write_constant_image):
    record = ResultStore(REPOSITORY_ROOT / "tests/format-1").read_records()[0]
    manifest = read_manifest(BUNDLE)
    manifest = replace(manifest, provenance=replace(manifest.provenance, networks=record.networks))
    images = [InputFile(write_constant_image("a.png", 2000), "image", "a.png", "a")]
    with pytest.raises(WeedbenchError, match="--bit-depth 16 if it was trained on such files"):
        select_bit_depth(images, manifest, None)


@pytest.mark.slow
def test_bit_depth_option_overrides_detection(write_constant_image, output_directory, cli):
    cli("predict", BUNDLE, write_constant_image("a.png", 2560), "--out", output_directory, "--bit-depth", 16)
    assert weedbench.read_image(output_directory / "restored/a.png").mean() == 10


@pytest.mark.slow
def test_one_scale_applies_to_all_images_and_later_calls(write_constant_image, image_directory, output_directory):
    write_constant_image("bright.png", 4000)
    write_constant_image("dark.png", 800)
    weedbench.predict(BUNDLE, image_directory, out=output_directory, precision="float32")
    weedbench.predict(BUNDLE, write_constant_image("later.png", 160), out=output_directory, precision="float32")
    paths = sorted(output_directory.glob("restored/*"))
    assert [weedbench.read_image(path).mean() for path in paths] == [250, 50, 10]
    with pytest.raises(WeedbenchError, match="bit_depth 12, not 16"):
        weedbench.predict(BUNDLE, write_constant_image("full.png", 60000), out=output_directory, precision="float32")

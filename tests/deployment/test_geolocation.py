import pytest
from PIL.TiffImagePlugin import IFDRational

from tests.deployment.helpers import CANBERRA_GPS, write_field_image
from weedbench.deployment.geolocation import read_position

UNDEFINED = IFDRational(0, 0)

pytestmark = pytest.mark.parametrize("suffix", [".jpg", ".tif", ".webp"])


def test_read_position_applies_hemisphere_and_altitude_signs(suffix, tmp_path):
    path = write_field_image(tmp_path / f"a{suffix}", CANBERRA_GPS | {1: "N", 3: "W", 5: b"\1"})
    assert read_position(path) == (35.3075, -149.12441667, -577.5)


def test_read_position_omits_undefined_altitude(suffix, tmp_path):
    path = write_field_image(tmp_path / f"a{suffix}", CANBERRA_GPS | {6: UNDEFINED})
    assert read_position(path) == (-35.3075, 149.12441667, None)


@pytest.mark.parametrize(
    "tags",
    [{9: "V"}, {1: ""}, {2: (0.0,) * 3, 4: (0.0,) * 3}, {2: (UNDEFINED,) * 3}],
    ids=["void status", "no hemisphere", "zero coordinates", "undefined latitude"],
)
def test_read_position_is_empty_without_valid_fix(tags, suffix, tmp_path):
    assert read_position(write_field_image(tmp_path / f"a{suffix}", CANBERRA_GPS | tags)) == (None, None, None)

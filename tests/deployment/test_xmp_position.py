import pytest
from PIL import ExifTags, Image

from tests.deployment.helpers import CANBERRA_GPS
from tests.support import files
from weedbench.deployment.geolocation import read_position

ATTRIBUTES = '<d xmlns:dji="dji" dji:GpsLatitude="+47.25" dji:GpsLongitude="-8.5" dji:AbsoluteAltitude="+410.2"/>'
ELEMENTS = '<d xmlns:dji="dji"><dji:GpsLatitude>47.25</dji:GpsLatitude><dji:GpsLongtitude>-8.5</dji:GpsLongtitude></d>'


def read_packet(path, packet, **options):
    packet = f'<?xpacket begin="\ufeff"?>{packet}<?xpacket end="w"?>\0'
    return read_position(files.write_random_image(path, xmp=packet.encode(), **options))


@pytest.mark.parametrize("suffix", [".jpg", ".webp"])
@pytest.mark.parametrize(("packet", "altitude"), [(ATTRIBUTES, 410.2), (ELEMENTS, None)])
def test_position_is_read_from_xmp(packet, altitude, suffix, tmp_path):
    assert read_packet(tmp_path / f"a{suffix}", packet) == (47.25, -8.5, altitude)


def test_exif_position_takes_precedence(tmp_path):
    exif = Image.Exif()
    exif[ExifTags.IFD.GPSInfo] = CANBERRA_GPS
    assert read_packet(tmp_path / "a.jpg", ATTRIBUTES, exif=exif).latitude == -35.3075


@pytest.mark.parametrize(
    "packet",
    [
        ATTRIBUTES[:-5],
        ATTRIBUTES.replace("47.25", "147.25"),
        ATTRIBUTES.replace("47.25", "0").replace("8.5", "0"),
        ATTRIBUTES.replace("/>", ' dji:GpsStatus="Invalid"/>'),
    ],
    ids=["truncated", "out of range", "zero coordinates", "invalid status"],
)
def test_invalid_packet_has_no_position(packet, tmp_path):
    assert read_packet(tmp_path / "a.jpg", packet) == (None, None, None)


def test_external_entity_is_not_resolved(tmp_path):
    uri = files.write_text(tmp_path / "latitude.txt", "47.25").as_uri()
    packet = f'<!DOCTYPE d [<!ENTITY latitude SYSTEM "{uri}">]>' + ELEMENTS.replace("47.25", "&latitude;")
    assert read_packet(tmp_path / "a.jpg", packet) == (None, None, None)

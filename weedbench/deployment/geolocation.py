"""The camera position in an image's EXIF tags or XMP packet."""

import math
import struct
from contextlib import suppress
from pathlib import Path
from typing import Any, NamedTuple

from lxml import etree
from PIL import Image
from PIL.ExifTags import GPS, IFD, Base

from weedbench.data.images import open_image
from weedbench.data.tiff_bands import read_tiff_layout

PNG_METADATA_MARKERS = (b"eXIf", b"Raw profile type", b"XML:com.adobe.xmp")
VOID_STATUS = "V"
BELOW_SEA_LEVEL = (1, b"\1")  # the values of GPSAltitudeRef
# The lowercase names of each XMP property. Some DJI firmware misspells the longitude.
XMP_NAMES = (
    ("gpslatitude", "latitude"),
    ("gpslongitude", "gpslongtitude", "longitude"),
    ("absolutealtitude",),
)


class Position(NamedTuple):
    """Degrees north and east, and metres above sea level. An unknown value is None."""

    latitude: float | None = None
    longitude: float | None = None
    altitude_m: float | None = None


def read_position(path: Path) -> Position:
    """Read the GPS position of an image. Without a valid fix, every field is None."""
    tags, packet = _read_metadata(path)
    return _parse_exif_position(tags) or _parse_xmp_position(packet) or Position()


def _read_metadata(path: Path) -> tuple[dict[int, Any], Any]:
    """Return the GPS tags and the XMP packet."""
    layout = read_tiff_layout(path)
    if layout is None or not layout.is_stack:
        with open_image(path) as image:
            # These chunks may follow the pixels of a PNG file, so Pillow decodes all of it to find them.
            if image.format == "PNG" and not any(map(path.read_bytes().__contains__, PNG_METADATA_MARKERS)):
                return {}, None
            return image.getexif().get_ifd(IFD.GPSInfo), image.info.get("xmp")
    exif = Image.Exif()  # Pillow cannot open a TIFF file with many bands, but it reads its tags
    with path.open("rb") as stream, suppress(struct.error):  # except those of a BigTIFF file
        exif.load_from_fp(stream)
        return exif.get_ifd(IFD.GPSInfo), exif.get(Base.XMLPacket)
    return {}, None


def _parse_exif_position(tags: dict[int, Any]) -> Position | None:
    latitude = _parse_degrees(tags.get(GPS.GPSLatitude), tags.get(GPS.GPSLatitudeRef), {"N": 1, "S": -1}, 90)
    longitude = _parse_degrees(tags.get(GPS.GPSLongitude), tags.get(GPS.GPSLongitudeRef), {"E": 1, "W": -1}, 180)
    # A receiver without a fix writes the void status, or zeros.
    if latitude is None or longitude is None or tags.get(GPS.GPSStatus) == VOID_STATUS or latitude == longitude == 0:
        return None
    altitude = _parse_number(tags.get(GPS.GPSAltitude))
    if tags.get(GPS.GPSAltitudeRef) in BELOW_SEA_LEVEL:
        altitude = -altitude
    return Position(latitude, longitude, altitude if math.isfinite(altitude) else None)


def _parse_xmp_position(packet: Any) -> Position | None:
    """Read the signed decimal degrees that drones write, as attributes or as elements."""
    if not isinstance(packet, bytes):
        return None
    try:
        root = etree.fromstring(packet.strip(b"\0 \r\n"), etree.XMLParser(resolve_entities=False, no_network=True))
    except etree.XMLSyntaxError:
        return None
    properties = {
        name.rpartition("}")[2].lower(): value
        for element in root.iter(etree.Element)
        for name, value in [(element.tag, element.text), *element.items()]
    }
    latitude, longitude, altitude = (
        _parse_number(next((properties[name] for name in names if name in properties), None)) for names in XMP_NAMES
    )
    has_fix = properties.get("gpsstatus") != "Invalid" and not latitude == longitude == 0
    if not (has_fix and abs(latitude) <= 90 and abs(longitude) <= 180):
        return None
    return Position(round(latitude, 8), round(longitude, 8), altitude if math.isfinite(altitude) else None)


def _parse_degrees(value: Any, hemisphere: Any, signs: dict[str, int], max_degrees: int) -> float | None:
    """Convert degrees, minutes and seconds to signed degrees. Return None if they or `hemisphere` are invalid."""
    sign = signs.get(str(hemisphere).strip("\0 ").upper())
    components = value if isinstance(value, tuple) else (value,)
    degrees = sum(_parse_number(component) / 60**index for index, component in enumerate(components))
    if sign is None or not 0 <= degrees <= max_degrees:
        return None
    return round(sign * degrees, 8)


def _parse_number(value: Any) -> float:
    try:
        return float(value)
    except (TypeError, ValueError, ZeroDivisionError):
        return math.nan

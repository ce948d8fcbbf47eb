"""Encoding of charts and stored figures as data URLs, and export of charts as files."""

import base64
import io
from dataclasses import dataclass
from pathlib import Path

from matplotlib.backends.backend_agg import FigureCanvasAgg
from matplotlib.figure import Figure
from PIL import Image

from weedbench.utils.files import slugify, write_atomically

MAX_MASK_COLORS = 32
CHART_DPI = 110


@dataclass
class ChartExporter:
    """Saves charts as numbered PNG and PDF files in `directory`."""

    directory: Path
    chart_count: int = 0

    def save_chart(self, figure: Figure, name: str) -> None:
        self.chart_count += 1
        for suffix in ("png", "pdf"):
            with write_atomically(self.directory / f"{self.chart_count:02}-{slugify(name)}.{suffix}") as temporary_path:
                figure.savefig(temporary_path, format=suffix, dpi=300)


def encode_chart(figure: Figure) -> str:
    """Encode a chart as a palette PNG, which is much smaller than an RGB one."""
    figure.set_dpi(CHART_DPI)
    pixels, size = FigureCanvasAgg(figure).print_to_buffer()
    image = Image.frombytes("RGBA", size, pixels).convert("RGB")
    return _encode_png(image.quantize(method=Image.Quantize.MAXCOVERAGE))


def encode_image_file(path: Path) -> str:
    """Re-encode an image as JPEG, so that the page contains its pixels and no other content of the file."""
    with Image.open(path) as image:
        return _encode_jpeg(image.convert("RGB"))


def encode_panel(png: bytes) -> str:
    """Re-encode a panel: a mask without loss, and any other image as JPEG."""
    with Image.open(io.BytesIO(png), formats=["PNG"]) as stored_image:
        image = stored_image.convert("RGB")
    if image.getcolors(MAX_MASK_COLORS) is None:
        return _encode_jpeg(image)
    return _encode_png(image)


def _encode_png(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "PNG")
    return _format_data_url(buffer.getvalue(), "image/png")


def _encode_jpeg(image: Image.Image) -> str:
    buffer = io.BytesIO()
    image.save(buffer, "JPEG", quality=93, subsampling=0)
    return _format_data_url(buffer.getvalue(), "image/jpeg")


def _format_data_url(content: bytes, media_type: str) -> str:
    return f"data:{media_type};base64,{base64.b64encode(content).decode()}"

"""The division of a raster into blocks, and into the overlapping windows from which they are predicted."""

from dataclasses import dataclass
from itertools import pairwise, product

TILE_SIZE = 256  # of the output files
TILE_MULTIPLE = 16  # TIFF requires it
# With the overlap, a window of this block size is one segmenter tile at half scale, or 2 x 2 tiles at full scale.
BLOCK_SIZE = 1792
CONTEXT_SIZE = 32  # for each network: the pixels at a window's edge whose output is discarded
BLEND_SIZE = 64
# The limits in the raster's own pixels, which bound the memory.
MAX_BLOCK_SIZE = 2560
MAX_CONTEXT_SIZE = 256

Region = tuple[slice, slice]
"""The rows and columns of a rectangle, with explicit bounds."""


@dataclass(frozen=True)
class Span:
    """One axis of a window. In raster pixels, it is: context, block, tail, context.

    The tail is the start of the next block, into which it is blended.
    """

    index: int
    start: int
    block_start: int
    block_stop: int
    tail_stop: int
    stop: int

    def list_blend_zones(self, blend_size: int) -> list[slice]:
        """Return the start of the block and the tail, in the window's coordinates."""
        starts = self.block_start - self.start, self.block_stop - self.start
        return [slice(start, start + blend_size) for start in starts]


@dataclass(frozen=True)
class Window:
    rows: Span
    columns: Span

    @property
    def region(self) -> Region:
        """The pixels that the pipeline receives."""
        return slice(self.rows.start, self.rows.stop), slice(self.columns.start, self.columns.stop)

    @property
    def block(self) -> Region:
        """The pixels that are written. They consist of whole tiles."""
        rows, columns = self.rows, self.columns
        return slice(rows.block_start, rows.block_stop), slice(columns.block_start, columns.block_stop)

    @property
    def block_with_tails(self) -> Region:
        rows, columns = self.rows, self.columns
        return slice(rows.block_start, rows.tail_stop), slice(columns.block_start, columns.tail_stop)

    def to_local(self, region: Region) -> Region:
        """Convert a region of the raster to the window's own coordinates."""
        return shift_region(region, -self.rows.start, -self.columns.start)


@dataclass(frozen=True)
class AxisLayout:
    """The sizes along one axis, in raster pixels."""

    block_size: int
    context_size: int
    blend_size: int

    @property
    def tile_size(self) -> int:
        return min(self.block_size, TILE_SIZE)

    @property
    def max_window_size(self) -> int:
        return self.block_size + self.block_size // 4 + 2 * self.context_size

    def split_axis(self, length: int) -> list[Span]:
        """Cover `length`. The last block takes a remainder of up to a quarter block, which would lack context."""
        starts = range(0, max(length - self.block_size // 4, 1), self.block_size)
        spans = []
        for index, (start, stop) in enumerate(pairwise([*starts, length])):
            tail_stop = min(stop + self.blend_size, length)
            window_stop = min(tail_stop + self.context_size, length)
            spans.append(Span(index, max(start - self.context_size, 0), start, stop, tail_stop, window_stop))
        return spans


def create_axis_layout(scale: float, network_scale: float, network_count: int, max_block_size: int) -> AxisLayout:
    """Lay out an axis that is resampled by `scale`, and then by `network_scale` inside the model's predictor."""
    size = min(round(BLOCK_SIZE / scale), max_block_size)
    multiple = TILE_SIZE if size >= TILE_SIZE else TILE_MULTIPLE
    block_size = size // multiple * multiple
    network_pixel_size = 1 / (scale * network_scale)
    context_size = min(round(CONTEXT_SIZE * network_count * network_pixel_size), MAX_CONTEXT_SIZE, block_size // 4)
    blend_size = min(round(BLEND_SIZE * network_pixel_size), 2 * MAX_CONTEXT_SIZE, block_size // 4)
    return AxisLayout(block_size, context_size, blend_size)


def list_windows(layouts: tuple[AxisLayout, AxisLayout], height: int, width: int) -> list[Window]:
    """List the windows of a raster in row-major order."""
    return [Window(*spans) for spans in product(layouts[0].split_axis(height), layouts[1].split_axis(width))]


def list_regions(height: int, width: int, region_height: int, region_width: int) -> list[Region]:
    """Divide a raster into regions without overlap, in row-major order."""
    return [
        (slice(top, min(top + region_height, height)), slice(left, min(left + region_width, width)))
        for top, left in product(range(0, height, region_height), range(0, width, region_width))
    ]


def shift_region(region: Region, row_offset: int, column_offset: int) -> Region:
    rows, columns = region
    return (
        slice(rows.start + row_offset, rows.stop + row_offset),
        slice(columns.start + column_offset, columns.stop + column_offset),
    )


def get_region_shape(region: Region) -> tuple[int, int]:
    return region[0].stop - region[0].start, region[1].stop - region[1].start

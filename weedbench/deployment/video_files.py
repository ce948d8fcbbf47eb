"""Recognition of video files, and of truncated ones. It needs no PyAV."""

from pathlib import Path, PurePath
from typing import BinaryIO

from weedbench.errors import InvalidFileError

VIDEO_SUFFIXES = frozenset({".avi", ".m2ts", ".m4v", ".mkv", ".mov", ".mp4", ".mts", ".ts", ".webm"})


def is_video(path: PurePath) -> bool:
    """Test whether a file has the suffix of a supported video format. The file is not opened."""
    return path.suffix.lower() in VIDEO_SUFFIXES


def reject_truncated_video(path: Path) -> None:
    """Raise if the file is shorter than its container declares. FFmpeg would decode the remainder without an error."""
    file_size = path.stat().st_size
    with path.open("rb") as file:
        signature = file.read(8)
        file.seek(0)
        if signature[4:] == b"ftyp":
            declared_size = _read_mp4_size(file, file_size)
        elif signature[:4] == b"\x1a\x45\xdf\xa3":
            declared_size = _read_matroska_size(file, file_size)
        elif signature[:4] == b"RIFF":
            declared_size = _read_avi_size(file)
        else:  # a transport stream declares no size
            return
    if declared_size > file_size:
        raise InvalidFileError(path, f"the video is truncated: it has {file_size:,} of {declared_size:,} bytes")


def _read_mp4_size(file: BinaryIO, file_size: int) -> int:
    """Return the end of the last `mdat` or `moov` box. Some cameras append data that is not a box."""
    media_end = offset = 0
    while offset < file_size:
        file.seek(offset)
        header = file.read(16)
        box_size = int.from_bytes(header[:4])
        if box_size == 1:  # a 64-bit size follows the type
            box_size = int.from_bytes(header[8:])
        if box_size < 8:  # 0 extends to the end of the file
            break
        offset += box_size
        if header[4:8] in (b"mdat", b"moov"):
            media_end = offset
    return media_end


def _read_matroska_size(file: BinaryIO, file_size: int) -> int:
    """Return the end of the segment, which is the element after the EBML header; 0 if its size is unknown."""
    file.seek(min(_read_element_end(file), file_size))
    return _read_element_end(file)


def _read_element_end(file: BinaryIO) -> int:
    """Read an EBML element's four-byte id and variable-length size, and return its end; 0 if that is unknown."""
    start = file.tell()
    size_field = file.read(12)[4:].ljust(8, b"\xff")
    byte_count = 9 - size_field[0].bit_length()
    unknown_size = 2 ** (7 * byte_count) - 1
    size = int.from_bytes(size_field[:byte_count]) & unknown_size
    return 0 if size == unknown_size else start + 4 + byte_count + size


def _read_avi_size(file: BinaryIO) -> int:
    """Return the end of the last RIFF chunk. A file above 1 GiB has several."""
    offset = 0
    while (header := file.read(8))[:4] == b"RIFF":
        chunk_size = int.from_bytes(header[4:], "little")
        if chunk_size == 2**32 - 1:  # written to a pipe, so the size is unknown
            break
        offset += 8 + chunk_size
        file.seek(offset + offset % 2)
    return offset

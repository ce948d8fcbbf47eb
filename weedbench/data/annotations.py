"""File name normalization and YOLO parsing, shared by dataset readers and prediction readers."""

import math
import re
import unicodedata
from dataclasses import dataclass
from pathlib import Path, PureWindowsPath

from weedbench.data.file_discovery import is_image
from weedbench.errors import InvalidFileError, Problem
from weedbench.utils.text_files import read_text_file

_ROLE_PREFIXES = r"masks?|labels?|image|img"
_ROLE_SUFFIXES = r"masks?|msk|labels?|annotation|gt|seg|blur(red|ry)?|image|img|rgb|sharp|jpe?g|png"
_PREDICTION_SUFFIXES = r"pred(icted|ictions?)?|restored"
_ROLE_AFFIX_PATTERN = re.compile(rf"^({_ROLE_PREFIXES})[ _-](?=.)|(?<=.)([ _.-]({_ROLE_SUFFIXES}))+$")
_PREDICTION_SUFFIX_PATTERN = re.compile(rf"(?<=.)([ _.-]({_PREDICTION_SUFFIXES}|{_ROLE_SUFFIXES}))+$")

_MAX_NORMALIZED_COORDINATE = 1.5  # a larger value is assumed to be in pixels
_MAX_QUOTED_LINE_LENGTH = 60


@dataclass(frozen=True)
class YoloObject:
    """One line of a YOLO text file. Coordinates are fractions of the image's width and height.

    Attributes:
        class_id: The class number, as written in the file.
        box: Left, top, right and bottom. For a polygon, its bounding box.
        polygon: The vertices as x, y, x, y, ..., or None if the line holds a box.
        score: The confidence of a prediction, or None for a label.
        line_number: The 1-based line number.
    """

    class_id: int
    box: list[float]
    polygon: list[float] | None
    score: float | None
    line_number: int


def normalize_name(name: str) -> str:
    """Normalize a file or directory name for comparison.

    Args:
        name: The name, in any case and any Unicode normalization form.

    Returns:
        The case-folded NFC form of `name`.
    """
    return unicodedata.normalize("NFC", name).casefold()


def normalize_stem(stem: str, *, strip_prediction_suffixes: bool = False) -> str:
    """Reduce a file stem to the key that an image shares with its label files.

    Args:
        stem: A file name without its extension, such as "Plot7_mask".
        strip_prediction_suffixes: Whether to remove suffixes such as "_pred" and "_restored" too. Pass the same value
            for both stems of a comparison.

    Returns:
        The result of `normalize_name`, without role affixes such as "img_", "_mask" or "_blurred": "plot7".
    """
    stem = normalize_name(stem)
    if strip_prediction_suffixes:
        stem = _PREDICTION_SUFFIX_PATTERN.sub("", stem)
    return _ROLE_AFFIX_PATTERN.sub("", stem)


def extract_stem(path_text: str) -> str:
    """Extract the stem of an image path that an annotation file contains.

    Args:
        path_text: A POSIX or Windows path, with or without an image extension. The file does not have to exist.

    Returns:
        The last path component without any image extension, normalized by `normalize_name`.
    """
    path = PureWindowsPath(path_text.strip())
    return normalize_name(path.stem if is_image(path) else path.name)


def parse_yolo_file(
    path: Path, *, has_scores: bool = False, keypoint_value_count: int = 0
) -> tuple[list[YoloObject], list[Problem]]:
    """Parse a YOLO label or prediction file. Blank lines are skipped.

    Args:
        path: A text file whose lines hold a class number, then a box (center x, center y, width, height) or the
            vertices of a polygon.
        has_scores: Whether the file holds predictions. Every line must then hold a box followed by a score.
        keypoint_value_count: The number of keypoint values that follow each box in a pose dataset. They are skipped.

    Returns:
        The objects of the valid lines, and one problem for each invalid line. An unreadable file gives no objects and
        one problem.
    """
    try:
        lines = read_text_file(path).splitlines()
    except InvalidFileError as error:
        return [], [error.problem]
    objects = []
    problems = []
    for line_number, line in enumerate(map(str.strip, lines), 1):
        if not line:
            continue
        try:
            objects.append(_parse_yolo_line(line, line_number, has_scores, keypoint_value_count))
        except ValueError as error:
            problems.append(Problem(path, f"{error}, in {line[:_MAX_QUOTED_LINE_LENGTH]!r}", line_number))
    return objects, problems


def _parse_yolo_line(line: str, line_number: int, has_score: bool, keypoint_value_count: int) -> YoloObject:
    try:
        class_id, *coordinates = map(float, line.split())
    except ValueError:
        raise ValueError("expected numbers with decimal points, separated by spaces") from None
    score = None
    if has_score:
        if len(coordinates) != 5:
            raise ValueError("expected a class number, center x, center y, width, height and a score")
        score = coordinates.pop()
    if keypoint_value_count:
        if len(coordinates) not in (4, 4 + keypoint_value_count):
            raise ValueError(f"expected a class number, a box and the {keypoint_value_count} values of kpt_shape")
        del coordinates[4:]
    keypoint_hint = " (keypoints need kpt_shape in data.yaml)" if len(coordinates) > 5 else ""
    is_box_or_polygon = len(coordinates) >= 4 and len(coordinates) % 2 == 0
    if not (class_id.is_integer() and is_box_or_polygon and all(map(math.isfinite, coordinates))):
        raise ValueError(f"expected a class number, then a box (4 numbers) or pairs of coordinates{keypoint_hint}")
    if max(map(abs, coordinates)) > _MAX_NORMALIZED_COORDINATE:
        raise ValueError(f"coordinates must be fractions of the image size, not pixels{keypoint_hint}")

    if len(coordinates) > 4:
        x_values = coordinates[0::2]
        y_values = coordinates[1::2]
        box = [min(x_values), min(y_values), max(x_values), max(y_values)]
        return YoloObject(int(class_id), box, coordinates, score, line_number)
    center_x, center_y, width, height = coordinates
    box = [center_x - width / 2, center_y - height / 2, center_x + width / 2, center_y + height / 2]
    return YoloObject(int(class_id), box, None, score, line_number)

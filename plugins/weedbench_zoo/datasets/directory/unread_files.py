"""Reporting of the files that may hold labels or images, and that no reader has used."""

import re
from collections import defaultdict
from pathlib import Path

from weedbench import Dataset, Problem, normalize_name
from weedbench_zoo.datasets.directory.content import detect_role
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.naming import Role, parse_directory_role, parse_split_name, parse_stem_role

LABEL_SUFFIX_PATTERN = re.compile(
    r"\.(jsonl?|ndjson|geojson|xml|ya?ml|txt|[ct]sv|xlsx?|ods|parquet|np[yz]|mat|h(df)?5|pkl|(tf)?records?|shp|gpkg"
    r"|kml|zip|tar|t?gz|7z|rar)"
)
IMAGE_SUFFIX_PATTERN = re.compile(r"\.(gif|hei[cf]|avif|jfif|jp2|jxl|p[bgpn]m|tga|exr|psd|dng|cr[23]|nef|arw|raw)")
DOCUMENT_NAME_PATTERN = re.compile(
    r"(readme|licen[cs]e|copying|citation|changelog|authors|notice|notes|source|requirements|sample_submission)"
    r"([ _.-].*)?|predictions\.(csv|geojson)|dataset-metadata\.json|.*\.aux\.xml"
)
YOLO_METADATA_NAME_PATTERN = re.compile(r"_?(classes|labels)\.txt|data(set)?\.ya?ml")
LABEL_WORD_PATTERN = re.compile(
    r"label|annot|mask|class|truth|box|polygon|(?<![a-z])(gt|anns?|train|val|test)(?![a-z])"
)
INSPECTED_BYTE_COUNT = 65_536
SUPPORTED_LABELS = "masks, YOLO, COCO, Pascal VOC, LabelMe, CVAT XML, or a CSV of file names and classes"


def report_unread_files(layout: Layout, dataset: Dataset, format_name: str) -> None:
    """Add one problem for each kind of unread file.

    It is fatal if the dataset may be incomplete without these files, unless the `format` setting confirms the reading.
    """
    label_files = defaultdict(list)
    image_files = defaultdict(list)
    for path in layout.non_image_files:
        suffix = path.suffix.lower()
        if IMAGE_SUFFIX_PATTERN.fullmatch(suffix) and not DOCUMENT_NAME_PATTERN.fullmatch(normalize_name(path.name)):
            image_files[suffix].append(path)
    for path in layout.label_candidates:
        if LABEL_SUFFIX_PATTERN.fullmatch(path.suffix.lower()) and not _is_accounted_for(layout, path, format_name):
            label_files[path.suffix.lower()].append(path)
    if format_name != "masks":
        for path in layout.masks:
            label_files[path.suffix.lower()].append(path)

    def report(paths: list[Path], required_paths: list[Path], cause: str) -> None:
        is_fatal = bool(required_paths) and layout.settings.format is None
        if len(paths) > 1:
            cause = f"(and {len(paths) - 1} similar files) {cause}"
        if is_fatal:
            cause += f'; to ignore such files, set format = "{format_name}"'
        layout.problems.append(Problem((required_paths or paths)[0], cause, fatal=is_fatal))

    for suffix, paths in image_files.items():
        required_paths = [path for path in paths if _is_required_image(layout, path, format_name)]
        report(paths, required_paths, f"not read: {suffix} is not a supported image format; convert it to PNG")
    read_stems = {path.stem for path in layout.read_files}
    for paths in label_files.values():
        required_paths = [path for path in paths if _may_hold_missing_labels(layout, path, format_name, read_stems)]
        if format_name == "photos":
            cause = (
                f"not read: it is in no supported label format. If it holds labels, convert it to {SUPPORTED_LABELS}"
            )
        else:
            cause = (
                f'not read: it is not part of the format "{format_name}". If it holds labels, convert it to that format'
            )
        report(paths, required_paths, cause)
    if paths := layout.auxiliary_images:
        is_required = not dataset.classes and not layout.masks and detect_role(paths) is Role.MASK
        cause = (
            "not read: taken to be a second version of other files, an instance mask, a visualization, a prediction "
            "or a non-RGB band. To read it, select its directory or glob pattern as images, labels or blurred"
        )
        for variant_paths in _group_by_variant(paths):
            report(variant_paths, variant_paths if is_required else [], cause)


def _group_by_variant(paths: list[Path]) -> list[list[Path]]:
    groups = defaultdict(list)
    for path in paths:
        role_names = [name for name in map(normalize_name, path.parent.parts) if parse_directory_role(name)]
        stem_suffix = path.stem.rpartition("_")[2] if parse_stem_role(path.stem) else ""
        groups[tuple(role_names[-1:]), re.sub(r"\d", "", stem_suffix)].append(path)
    return list(groups.values())


def _is_accounted_for(layout: Layout, path: Path, format_name: str) -> bool:
    """Check whether `path` was read, is documentation, or is a class list or split list."""
    name = normalize_name(path.name)
    is_split_list = name.endswith(".txt") and parse_split_name(path.stem) is not None
    return (
        path in layout.read_files
        or (layout.settings.split_file is not None and path.resolve() == layout.settings.split_file.resolve())
        or (is_split_list and (format_name != "photos" or not _has_label_columns(path)))
        or (format_name == "yolo" and YOLO_METADATA_NAME_PATTERN.fullmatch(name) is not None)
        or (DOCUMENT_NAME_PATTERN.fullmatch(name) is not None and not layout.has_image(path.stem))
    )


def _has_label_columns(path: Path) -> bool:
    """Check for lines such as "a.jpg 3", in which numbers follow the file name."""
    return re.search(r"(?m)\.[A-Za-z]{3,4}[ \t,;]+\d[-\d., \t]*\r?$", _read_prefix(path)) is not None


def _is_required_image(layout: Layout, path: Path, format_name: str) -> bool:
    """Check whether `path` may be a sample or a mask, unlike a raw file beside its JPEG or a figure in the root."""
    if format_name == "photos" and LABEL_WORD_PATTERN.search(normalize_name(layout.get_sample_id(path))):
        return True
    if layout.has_image(path.stem) or format_name not in ("photos", "classes") or layout.settings.images:
        return False
    return (
        path.parent != layout.root or not layout.images or any(image.parent == layout.root for image in layout.images)
    )


def _may_hold_missing_labels(layout: Layout, path: Path, format_name: str, read_stems: set[str]) -> bool:
    """Check whether `path` may label an image that is read without labels, or whose directory is read as its class."""
    if not path.is_file() or path.suffix.lower() in (".zip", ".tar", ".gz", ".tgz", ".7z", ".rar"):
        return format_name == "photos" and bool(re.search(r"label|annot|mask", normalize_name(path.name)))
    if layout.has_image(path.stem) and path.suffix.lower() not in (".shp", ".kml", ".gpkg"):
        is_read_as_empty = format_name == "yolo" or layout.settings.unlabelled == "empty"
        return format_name in ("photos", "classes") or (is_read_as_empty and path.stem not in read_stems)
    if format_name != "photos" or layout.blurred_images:
        return False
    if path.suffix.lower() in (".tfrecord", ".tfrecords", ".record", ".xlsx", ".xls", ".ods", ".parquet", ".mat"):
        return True
    mentioned_stems = re.findall(r"(?i)([^\"'<>,;\t\n/\\]{1,255})\.(?:jpe?g|png|tiff?|bmp|webp)", _read_prefix(path))
    has_label_name = LABEL_WORD_PATTERN.search(normalize_name(layout.get_sample_id(path))) is not None
    return has_label_name or any(layout.has_image(stem.strip()) for stem in mentioned_stems)


def _read_prefix(path: Path) -> str:
    with path.open(encoding="utf-8", errors="replace") as file:
        return file.read(INSPECTED_BYTE_COUNT)

"""YOLO: one text file for each image, with boxes, polygons or oriented boxes in normalized coordinates."""

import math
import re
from pathlib import Path

import msgspec

from weedbench import Dataset, InvalidFileError, normalize_name, parse_yolo_file, read_text_file
from weedbench_zoo.datasets.decoding import read_yaml
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.naming import parse_split_name
from weedbench_zoo.datasets.directory.shape_dataset import build_shape_dataset, create_empty_annotations
from weedbench_zoo.datasets.directory.shapes import ImageAnnotation, Shape

CLASS_LIST_NAME_PATTERN = re.compile(r"_?(classes|labels)\.txt|.*\.names|_darknet\.labels")
NON_LABEL_NAME_PATTERN = re.compile(r"(readme|licen[cs]e|notes|source|requirements|labelmap).*")
LABEL_CONTENT_PATTERN = re.compile(rb"\W*(\d+(\s+[-\d.,eE]+){4}|$)")  # a class number and four numbers, or nothing
CONFIG_CONTENT_PATTERN = re.compile(r"""(?m)^["']?(names|kpt_shape)["']?\s*:""")
DETECTION_BYTE_COUNT = 200
MAX_BACKGROUND_FRACTION = 0.5


class YoloConfig(msgspec.Struct):
    """The keys of a data.yaml that determine how label files are read."""

    names: list[str] | dict[int, str] = []
    kpt_shape: tuple[int, int] | None = None  # the number of keypoints, and of values for each


def find_label_files(layout: Layout) -> list[Path]:
    """Find the text files that match an image's stem, start with a YOLO line, or are empty."""
    return [path for path in layout.label_candidates if _is_label_file(layout, path)]


def read_dataset(layout: Layout, label_files: list[Path]) -> Dataset:
    file_by_image, orphans = layout.match_to_images(label_files)
    configs = _read_configs(layout)
    keypoint_value_count = _count_keypoint_values(layout, configs)
    annotations = [_read_annotation(layout, path, image, keypoint_value_count) for image, path in file_by_image.items()]
    annotations += [_read_annotation(layout, path, None, keypoint_value_count) for path in orphans]
    if layout.settings.unlabelled is None:
        annotations += _find_background_images(layout, annotations)
    class_names = {key: name for key, name in layout.settings.classes.items() if isinstance(key, int)}
    if not class_names:
        class_names = _find_class_names(layout, configs)
    if not class_names:
        class_ids = sorted({int(shape.class_key) for annotation in annotations for shape in annotation.shapes})
        class_names = {class_id: f"class_{class_id}" for class_id in class_ids}
        template = layout.settings.format_toml_template([f'{key} = "{name}"' for key, name in class_names.items()])
        cause = "no data.yaml or classes.txt names the classes. Save these lines as a TOML file, with the real names"
        layout.add_error(layout.root, f"{cause}:\n\n{template}")
    return build_shape_dataset(layout, annotations, class_names)


def _is_label_file(layout: Layout, path: Path) -> bool:
    name = normalize_name(path.name)
    if path.suffix.lower() != ".txt":
        return False
    if CLASS_LIST_NAME_PATTERN.fullmatch(name) or NON_LABEL_NAME_PATTERN.fullmatch(name):
        return False
    if parse_split_name(path.stem) and not layout.find_image(path):
        return False
    with path.open("rb") as file:
        prefix = file.read(DETECTION_BYTE_COUNT)
    return bool(LABEL_CONTENT_PATTERN.match(prefix) or layout.find_image(path))


def _read_annotation(
    layout: Layout, label_file: Path, image: Path | None, keypoint_value_count: int
) -> ImageAnnotation:
    yolo_objects, problems = parse_yolo_file(label_file, keypoint_value_count=keypoint_value_count)
    layout.problems += problems
    shapes = []
    for yolo_object in yolo_objects:
        segmentation = [yolo_object.polygon] if yolo_object.polygon else None
        shapes.append(Shape(yolo_object.class_id, yolo_object.box, segmentation, yolo_object.line_number))
    return ImageAnnotation(label_file, label_file.stem, image, shapes, is_normalized=True)


def _find_class_names(layout: Layout, configs: dict[Path, YoloConfig]) -> dict[int, str]:
    """Return the class names from files such as classes.txt and data.yaml, which must all agree."""
    names_by_file = {}
    for path in layout.non_image_files:
        if CLASS_LIST_NAME_PATTERN.fullmatch(normalize_name(path.name)):
            lines = read_text_file(path).rstrip().splitlines()
            names_by_file[path] = dict(enumerate(map(str.strip, lines)))
        elif path in configs and (declared := configs[path].names):
            names_by_file[path] = declared if isinstance(declared, dict) else dict(enumerate(declared))
    if not names_by_file:
        return {}
    first_file, first_names = next(iter(names_by_file.items()))
    for path, names in names_by_file.items():
        if names != first_names:
            cause = f"its classes differ from those in {first_file}; declare the correct ones in a TOML file"
            layout.add_error(path, cause)
    return dict(sorted(first_names.items()))


def _read_configs(layout: Layout) -> dict[Path, YoloConfig]:
    """Read the YAML files that name classes or declare keypoints."""
    configs = {}
    for path in layout.non_image_files:
        if path.suffix.lower() in (".yaml", ".yml") and CONFIG_CONTENT_PATTERN.search(read_text_file(path)):
            try:
                configs[path] = msgspec.convert(read_yaml(path), YoloConfig, strict=False)
            except msgspec.ValidationError as error:
                names = "`names` must be a list, or a mapping from class numbers to names"
                raise InvalidFileError(path, f"{names}, and any `kpt_shape` two numbers: {error}") from error
    return configs


def _count_keypoint_values(layout: Layout, configs: dict[Path, YoloConfig]) -> int:
    """Return the number of values that follow each box."""
    for path, config in configs.items():
        if config.kpt_shape:
            layout.add_warning(path, "keypoints are not read, since no task uses them; their objects' boxes are")
            return math.prod(config.kpt_shape)
    return 0


def _find_background_images(layout: Layout, annotations: list[ImageAnnotation]) -> list[ImageAnnotation]:
    """Return empty annotations for the images without a label file, unless their label files seem to be lost."""
    backgrounds = create_empty_annotations(layout, annotations)
    if not backgrounds:
        return []
    labeled_directories = {annotation.image.parent for annotation in annotations if annotation.image}
    unlabeled_directories = {image.parent for image in layout.images} - labeled_directories
    summary = f"{len(backgrounds)} of {len(layout.images)} images have no label file"
    if unlabeled_directories:
        evidence = f"including all in {min(unlabeled_directories)}"
    elif orphan := next((annotation for annotation in annotations if annotation.image is None), None):
        evidence = f"while {orphan.label_file.name} has no image"
    elif len(backgrounds) >= MAX_BACKGROUND_FRACTION * len(layout.images):
        evidence = "which suggests that labels are missing"
    else:
        cause = f"{summary}, starting with this one, and are read as images without objects"
        layout.add_warning(backgrounds[0].label_file, f'{cause}; if they are not annotated, set unlabelled = "skip"')
        return backgrounds
    layout.add_error(layout.root, f'{summary}, {evidence}; if they show no objects, set unlabelled = "empty"')
    return []

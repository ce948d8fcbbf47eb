"""Classification datasets whose labels are in CSV files: one column of classes, or one-hot columns."""

import re
from dataclasses import dataclass
from itertools import permutations
from pathlib import Path, PureWindowsPath
from typing import Any

from weedbench import Dataset, InvalidFileError, Sample, extract_stem, is_image, normalize_name
from weedbench_zoo.datasets.directory.class_mapping import index_classes
from weedbench_zoo.datasets.directory.layout import Layout
from weedbench_zoo.datasets.directory.naming import parse_compound_split_name, parse_split_name
from weedbench_zoo.datasets.directory.tables import TABLE_SUFFIXES, read_table
from weedbench_zoo.datasets.pairing import defer_missing_image

IMAGE_COLUMN_PATTERN = re.compile(r"(image|img|photo|file)s?[ _-]?(file)?[ _-]?(name|path|id)?|path|name|id")
LABEL_COLUMN_PATTERN = re.compile(
    r"((.*[ _-])?(label|class|species|category)|target|(crop|plant|weed)[ _-]?type)(e?s)?[ _-]?(name|id|index)?"
)
SPLIT_COLUMN_PATTERN = re.compile(r"split|subset|set|partition")
SHAPE_COLUMN_PATTERN = re.compile(r"[xy][ _-]?(min|max|center|1|2)|bbox.*|encodedpixels|rle.*|region_shape.*|polygon")
IMAGE_NAME_PATTERN = re.compile(rb"\.(jpe?g|png|tiff?|bmp|webp)", re.IGNORECASE)
MISSING_VALUE_PATTERN = re.compile(r"n/?a|nan|null|-|#(n/a|[a-z/0]+[!?])", re.IGNORECASE)
INTEGER_PATTERN = re.compile(r"(-?\d{1,18})([.,]0+)?(E\+00)?")  # spreadsheets may write 1 as 1.0
PREDICTION_STEM_PATTERN = re.compile(r"prediction|submission", re.IGNORECASE)
ROBOFLOW_UNLABELED_COLUMN = "unlabeled"
CONFLICT_HINT = 'correct it, or select one file with labels = "..."'

Columns = dict[str, list[str]]  # the cells below each heading


@dataclass
class Row:
    """The label of one image. A table may give its class number, its class name or both."""

    file: Path
    line_number: int
    image_name: str
    number: int | None = None
    name: str | None = None
    split: str | None = None


def find_label_files(layout: Layout) -> list[Path]:
    """Find the tables that have a column of images and columns of classes, and no shapes."""
    label_files = []
    for path in layout.label_candidates:
        if path.suffix.lower() in TABLE_SUFFIXES and not PREDICTION_STEM_PATTERN.search(path.stem):
            try:
                if _read_rows(layout, path):
                    label_files.append(path)
            except InvalidFileError:
                if IMAGE_NAME_PATTERN.search(path.read_bytes()):
                    label_files.append(path)  # read_dataset raises the error
    return label_files


def read_dataset(layout: Layout, label_files: list[Path]) -> Dataset:
    rows = [row for path in label_files for row in _read_rows(layout, path)]
    names_by_number: dict[Any, str] = {row.number: row.name for row in rows if row.number is not None and row.name}
    numbers = sorted({row.number for row in rows if row.number is not None})
    names = [names_by_number.get(number, str(number)) for number in numbers]
    names += sorted({row.name for row in rows if row.name} - set(names))
    class_names = {name: name for name in names}
    if len(set(map(normalize_name, names))) < len(names):
        layout.add_warning(label_files[0], "names that differ only in case are two classes; [classes] can merge them")
    for key, new_name in layout.settings.classes.items():
        name = names_by_number.get(key, str(key))
        if name not in class_names:
            layout.add_error(label_files[0], f"classes lists {key!r}, which is not among the labels {', '.join(names)}")
        class_names[name] = new_name
    classes, class_indices = index_classes(class_names)

    file_splits = _find_file_splits(layout, label_files)
    samples: dict[str, Sample] = {}
    for row in rows:
        name = row.name or names_by_number.get(row.number, str(row.number))
        image = _find_image(layout, row)
        sample_id = layout.get_sample_id(image) if image else extract_stem(row.image_name)
        image_source = image or defer_missing_image(row.file, row.image_name)
        sample = samples.setdefault(sample_id, Sample(sample_id, image_source, label=class_indices[name]))
        split = (layout.get_split(image) if image else None) or row.split or file_splits.get(row.file)
        if sample.label != class_indices[name]:
            cause = f"{row.image_name} has the class {name!r} here and another class in an earlier row"
            layout.add_error(row.file, f"{cause}; {CONFLICT_HINT}", row.line_number)
        if split and sample.split not in (None, split):
            layout.add_error(row.file, f"leak: {row.image_name} is also listed for {sample.split}", row.line_number)
        sample.split = sample.split or split
    label_values = {number: class_indices[name] for number, name in zip(numbers, names, strict=False)}
    ignored_ids = {key for key, sample in samples.items() if sample.label not in range(len(classes))}
    layout.exclude_images([image for image in layout.images if layout.get_sample_id(image) in ignored_ids])
    entries = [sample for sample in samples.values() if sample.id not in ignored_ids]
    return Dataset(classes, entries, label_values=label_values)


def is_redundant(layout: Layout, label_files: list[Path], images_by_directory: dict[str, list[Path]]) -> bool:
    """Check whether the tables only repeat the class directories. Raise if they contradict them."""
    directories = {image: directory for directory, images in images_by_directory.items() for image in images}
    rows = [row for path in label_files for row in _read_rows(layout, path)]
    images = [_find_image(layout, row) for row in rows]
    pairs = {(directories[image], row.name or row.number) for row, image in zip(rows, images, strict=True) if image}
    if not len(pairs) == len(dict(pairs)) == len({label for _, label in pairs}):
        cause = f"its classes differ from the directories, such as {max(images_by_directory)!r}"
        raise InvalidFileError(label_files[0], f'{cause}; set format = "csv" or format = "classes"')
    splits = [row.split or parse_compound_split_name(row.file.stem) for row in rows]
    return not any(split and image and not layout.get_split(image) for split, image in zip(splits, images, strict=True))


def _find_image(layout: Layout, row: Row) -> Path | None:
    return layout.find_image(row.file, extract_stem(row.image_name), PureWindowsPath(row.image_name).parent.parts)


def _find_file_splits(layout: Layout, label_files: list[Path]) -> dict[Path, str]:
    """Return the split that each file name indicates. Of folds such as train_subset0.csv, use only the first."""
    splits = {path: split for path in label_files if (split := parse_compound_split_name(path.stem))}
    folds = {path: int(match[1]) for path in splits if (match := re.search(r"(?:fold|subset)\D?(\d+)", path.stem))}
    if len(set(folds.values())) < 2:
        return splits
    first_fold = min(folds.values())
    layout.add_warning(min(folds), f'the split is that of fold {first_fold}; select other files with labels = "..."')
    return {path: split for path, split in splits.items() if folds.get(path) == first_fold}


def _read_rows(layout: Layout, path: Path) -> list[Row]:
    """Read the labeled rows. Return none if the file is not a table of class labels."""
    line_numbers, columns = _read_columns(layout, path)
    if not columns or any(SHAPE_COLUMN_PATTERN.fullmatch(heading.lower()) for heading in columns):
        return []

    def rank_image_column(heading: str) -> tuple[bool, bool, int]:
        cells = set(columns[heading])
        match_count = sum(layout.has_image(extract_stem(cell)) for cell in cells if cell)
        has_image_heading = bool(match_count and IMAGE_COLUMN_PATTERN.fullmatch(heading.lower()))
        return any(is_image(PureWindowsPath(cell)) for cell in cells), has_image_heading, match_count

    image_names = columns.pop(max(columns, key=rank_image_column))
    rows = [Row(path, line_number, name) for line_number, name in zip(line_numbers, image_names, strict=True)]
    for heading in list(columns):
        if SPLIT_COLUMN_PATTERN.fullmatch(heading.lower()):
            for row, cell in zip(rows, columns.pop(heading), strict=True):
                row.split = parse_split_name(cell)
    if label_columns := _select_label_columns(layout, columns):
        _validate_label_columns(rows, label_columns)
        for cells in label_columns.values():
            _set_labels(rows, cells)
    elif _is_one_hot(columns):
        _set_one_hot_labels(rows, columns)
    labeled_rows = [row for row in rows if row.name or row.number is not None]
    for row in labeled_rows:
        if not row.image_name:
            raise InvalidFileError(path, "the row has a label but no image name", row.line_number)
    return labeled_rows


def _read_columns(layout: Layout, path: Path) -> tuple[list[int], Columns]:
    """Return the line numbers and cells from the first row that names an image. The preceding row is the header."""
    table = read_table(path)
    rows = list(table.values())

    def names_image(cell: str) -> bool:
        is_heading = not cell or IMAGE_COLUMN_PATTERN.fullmatch(cell.lower()) or LABEL_COLUMN_PATTERN.fullmatch(cell)
        return is_image(PureWindowsPath(cell)) or (not is_heading and layout.has_image(extract_stem(cell)))

    start = next((index for index, row in enumerate(rows) if any(map(names_image, row))), None)
    if start is None or (start == 0 and len(rows[0]) != 2):
        return [], {}
    image_headers = [row for row in rows[:start] if any(IMAGE_COLUMN_PATTERN.fullmatch(cell.lower()) for cell in row)]
    if image_headers:
        start = rows.index(image_headers[-1]) + 1
    header = rows[start - 1] if start else ["image" if names_image(cell) else "label" for cell in rows[0]]
    data = {line_number: row for line_number, row in list(table.items())[start:] if row != header}
    for line_number, row in data.items():
        if any(row[len(header) :]):
            raise InvalidFileError(path, f"the row has more cells than the header {', '.join(header)}", line_number)
    columns: Columns = {}
    for index, heading in enumerate(header):
        cells = [row[index] if index < len(row) else "" for row in data.values()]
        cells = ["" if MISSING_VALUE_PATTERN.fullmatch(cell) else cell for cell in cells]
        if columns.setdefault(heading, cells) != cells and heading:
            raise InvalidFileError(path, f"two columns have the heading {heading!r}; rename one")
    return list(data), columns


def _select_label_columns(layout: Layout, columns: Columns) -> Columns:
    if heading := layout.settings.label_column:
        return {heading: columns[heading]} if heading in columns else {}
    return {heading: cells for heading, cells in columns.items() if LABEL_COLUMN_PATTERN.fullmatch(heading.lower())}


def _validate_label_columns(rows: list[Row], columns: Columns) -> None:
    """Raise unless the values of all columns correspond one to one, as class numbers and class names do."""
    for first, second in permutations(columns, 2):
        first_values: dict[str, str] = {}
        for row, key, value in zip(rows, columns[first], columns[second], strict=True):
            if key and value and first_values.setdefault(key, value) != value:
                cause = f"{first} {key!r} has {second} {value!r} here and {first_values[key]!r} in an earlier row"
                hint = 'correct it, or select one column with label_column = "..."'
                raise InvalidFileError(row.file, f"{cause}; {hint}", row.line_number)


def _set_labels(rows: list[Row], cells: list[str]) -> None:
    is_numeric = all(map(INTEGER_PATTERN.fullmatch, filter(None, cells)))
    for row, cell in zip(rows, cells, strict=True):
        if is_numeric and (match := INTEGER_PATTERN.fullmatch(cell)):
            row.number = int(match[1])
        else:
            row.name = row.name or cell


def _is_one_hot(columns: Columns) -> bool:
    cells = [cell for heading, column in columns.items() if heading for cell in set(column)]
    return len(set(columns) - {""}) > 1 and all(re.fullmatch(r"([01]([.,]0+)?)?", cell) for cell in cells)


def _set_one_hot_labels(rows: list[Row], columns: Columns) -> None:
    headings = [heading for heading in columns if heading and heading.lower() != ROBOFLOW_UNLABELED_COLUMN]
    for index, row in enumerate(rows):
        names = [heading for heading in headings if columns[heading][index].startswith("1")]
        if len(names) > 1:
            cause = f"{row.image_name} has the classes {', '.join(names)}, but an image can have only one"
            raise InvalidFileError(row.file, f'{cause}; keep one, or set label_column = "..."', row.line_number)
        row.name = next(iter(names), None)

"""The index of a dataset directory: the role and split of each file, and the image that each label file belongs to."""

import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cache, cached_property
from pathlib import Path

from weedbench import InvalidFileError, Problem, files_in, group_band_files, is_image, normalize_name
from weedbench_zoo.datasets.archives import resolve_directory
from weedbench_zoo.datasets.directory.file_roles import classify_image_files, count_common_directories
from weedbench_zoo.datasets.directory.naming import (
    Role,
    find_split,
    get_pairing_key,
    parse_compound_split_name,
    parse_directory_role,
    parse_split_name,
    parse_stem_role,
    remove_last_word,
)
from weedbench_zoo.datasets.directory.settings import DatasetSettings


class Layout:
    """The files below a dataset's root, classified by role. Readers also collect their problems here.

    Attributes:
        images: The image files that become samples.
        band_files: The files of each image that has one for each band. Its path in `images` lacks the band name.
        masks: The image files that are masks.
        blurred_images: The image files that are blurred versions of `images`.
        auxiliary_images: The image files that are not read, such as instance masks.
        non_image_files: All files that do not have an image extension.
        label_candidates: The `non_image_files` that the `labels` setting selects, or all of them if it is not set.
        read_files: The `non_image_files` that a reader has used, apart from class lists and split lists.
    """

    def __init__(self, settings: DatasetSettings) -> None:
        self.settings = settings
        self.root = resolve_directory(settings.root)
        self.problems: list[Problem] = []
        self.read_files: set[Path] = set()
        patterns = {Role.IMAGE: settings.images, Role.MASK: settings.labels, Role.BLURRED: settings.blurred}
        self._selections = {role: self._expand_pattern(pattern) for role, pattern in patterns.items() if pattern}
        if self._selections.get(Role.MASK) == {self.root}:
            del self._selections[Role.MASK]
        self._configured_names = {
            normalize_name(part) for pattern in patterns.values() for part in Path(pattern or "").parts
        }
        self.band_files: dict[Path, Mapping[str, Path]] = {}
        files = files_in(self.root)
        if settings.bands:
            files = self._merge_band_files(files, tuple(dict.fromkeys([*settings.bands, *(settings.file_bands or ())])))
        normalize_names = cache(lambda names: tuple(map(normalize_name, names)))  # files share few directories
        self._directory_names = {path: normalize_names(self.get_directories(path)) for path in files}
        self._splits = _find_directory_splits(set(self._directory_names.values()))

        image_directories = {path: names for path, names in self._directory_names.items() if is_image(path)}
        roles = classify_image_files(image_directories, self._selections, has_mask_values=settings.has_class_values)
        self.masks = [path for path, role in roles.items() if role is Role.MASK]
        self.blurred_images = [path for path, role in roles.items() if role is Role.BLURRED]
        self.auxiliary_images = [path for path, role in roles.items() if role is Role.AUXILIARY]
        self.non_image_files = [path for path in files if path not in image_directories]
        label_paths = self._selections.get(Role.MASK, {self.root})
        self.label_candidates = [path for path in self.non_image_files if label_paths & {path, *path.parents}]
        self.images = [path for path, role in roles.items() if role is Role.IMAGE]

    def reclassify_as_masks(self, paths: list[Path]) -> None:
        """Move `paths` from `images` to `masks`."""
        self.masks += paths
        self.exclude_images(paths)

    def exclude_images(self, paths: list[Path]) -> None:
        """Remove `paths` from `images`."""
        self.images = sorted(set(self.images) - set(paths))
        vars(self).pop("_images_by_key", None)  # invalidates the cached property

    def add_error(self, file: Path | str, cause: str, line_number: int | None = None) -> None:
        """Record a problem that stops a run."""
        self.problems.append(Problem(file, cause, line_number))

    def add_warning(self, file: Path | str, cause: str, line_number: int | None = None) -> None:
        """Record a problem that is only reported."""
        self.problems.append(Problem(file, cause, line_number, fatal=False))

    def get_sample_id(self, path: Path) -> str:
        """Return `path` relative to the root, without its extension."""
        return unicodedata.normalize("NFC", "/".join([*self.get_directories(path), path.stem]))

    def get_header_file(self, image: Path) -> Path:
        """Return a file that has the size and orientation of `image`."""
        return next(iter(self.band_files[image].values())) if image in self.band_files else image

    def get_directories(self, path: Path) -> tuple[str, ...]:
        """Return the directory names between the root and `path`, which must be below the root."""
        return path.parts[len(self.root.parts) : -1]

    def get_split(self, path: Path) -> str | None:
        """Return the split that the directories of `path` indicate."""
        return self._splits[self._directory_names[path]]

    def list_distinguishing_directories(self, path: Path) -> list[str]:
        """List the normalized directory names between the root and `path`, except those that only indicate a role."""
        return [
            name
            for name in self._directory_names[path]
            if parse_split_name(name) or not (parse_directory_role(name) or name in self._configured_names)
        ]

    def has_image(self, stem: str) -> bool:
        """Check whether any image matches `stem`."""
        return get_pairing_key(stem) in self._images_by_key

    def find_image(self, label_file: Path, stem: str | None = None, directory_hints: Iterable[str] = ()) -> Path | None:
        """Find the image that `label_file` annotates. Among several, select the one whose directories match best.

        Args:
            label_file: A label file or blurred image below the root.
            stem: The normalized stem of the image; by default, that of `label_file`.
            directory_hints: Directory names that the image's path may contain, in addition to those of `label_file`.
        """
        expected_stem = normalize_name(label_file.stem) if stem is None else stem
        key = get_pairing_key(expected_stem)
        if is_image(label_file) and key not in self._images_by_key:
            key = remove_last_word(key)
        images_by_directories = self._images_by_key.get(key, {})
        expected_directories = self._get_directory_set(label_file, directory_hints)
        split = self.get_split(label_file)

        def select_in_split(images: Iterable[Path]) -> list[Path]:
            return [image for image in images if not split or self.get_split(image) in (split, None)]

        candidates = select_in_split(images_by_directories.get(expected_directories, []))
        if not candidates:
            candidates = select_in_split(image for images in images_by_directories.values() for image in images)
        if len(candidates) < 2:
            return next(iter(candidates), None)

        def compute_distance(image: Path) -> tuple[int, bool]:
            directory_distance = len(self._get_directory_set(image) ^ expected_directories)
            return directory_distance, normalize_name(image.stem) != expected_stem

        best, second_best, *_ = sorted(candidates, key=compute_distance)
        if compute_distance(best) == compute_distance(second_best):
            self.add_error(label_file, f'matches both {best} and {second_best}; select one with images = "..."')
        return best

    def match_to_images(self, files: Iterable[Path], setting: str = "labels") -> tuple[dict[Path, Path], list[Path]]:
        """Return a mapping from each image to its file among `files`, and the files that match no image."""
        file_by_image: dict[Path, Path] = {}
        orphans = []
        for file in files:
            image = self.find_image(file)
            if image is None:
                orphans.append(file)
            elif image in file_by_image:
                hint = f'select one directory or glob pattern with {setting} = "..."'
                self.add_error(file, f"{file_by_image[image]} belongs to the same image; {hint}")
            else:
                file_by_image[image] = file
        return file_by_image, orphans

    @cached_property
    def _images_by_key(self) -> dict[str, dict[frozenset[str], list[Path]]]:
        images_by_key: dict[str, dict[frozenset[str], list[Path]]] = {}
        for image in self.images:
            images_by_directories = images_by_key.setdefault(get_pairing_key(image.stem), defaultdict(list))
            images_by_directories[self._get_directory_set(image)].append(image)
        return images_by_key

    def _get_directory_set(self, path: Path, extra_names: Iterable[str] = ()) -> frozenset[str]:
        """Return the distinguishing directories, with canonical split names so that "valid" equals "val"."""
        names = [*self.list_distinguishing_directories(path), *map(normalize_name, extra_names)]
        if split := self.get_split(path):
            names.append(split)
        return frozenset(parse_split_name(name) or name for name in names)

    def _merge_band_files(self, files: list[Path], bands: tuple[str, ...]) -> list[Path]:
        """Fill `band_files`, and return `files` with one path in place of the files of each of these images."""
        candidates = [path for path in files if is_image(path) and not self._is_named_as_mask(path)]
        images = group_band_files(candidates, bands)
        self.band_files = {path: members for path, members in images.items() if not isinstance(members, Path)}
        for selection in self._selections.values():
            selection.update(
                path
                for path, members in self.band_files.items()
                if any(selection & {member, *member.parents} for member in members.values())
                and selection.isdisjoint(path.parents)
            )
        return sorted(set(files).difference(candidates).union(images))

    def _is_named_as_mask(self, path: Path) -> bool:
        """Check the path of a file, which may contain a band name even if it is a mask."""
        if Role.MASK in self._selections and self._selections[Role.MASK] != self._selections.get(Role.IMAGE):
            return not self._selections[Role.MASK].isdisjoint({path, *path.parents})
        directory_roles = [parse_directory_role(normalize_name(name)) for name in self.get_directories(path)[-1:]]
        return Role.MASK in (parse_stem_role(path.stem), *directory_roles)

    def _expand_pattern(self, pattern: str) -> set[Path]:
        path = self.root / pattern
        if ".." not in Path(pattern).parts and path.is_relative_to(self.root):
            try:
                if matches := {path} if path.exists() else set(self.root.glob(str(path.relative_to(self.root)))):
                    return matches
            except ValueError as error:
                raise InvalidFileError(path, str(error)) from error
        raise InvalidFileError(path, "no such directory below the root, and no match as a glob pattern")


def _find_directory_splits(directories: set[tuple[str, ...]]) -> dict[tuple[str, ...], str | None]:
    """Return the split of each directory. Names such as "train_blur" count only beside another split name."""
    common_count = count_common_directories([names for names in directories if names])
    exact_splits = {names: find_split(names) for names in directories}
    splits = {
        names: split or next(filter(None, map(parse_compound_split_name, names[common_count:])), None)
        for names, split in exact_splits.items()
    }
    has_other_split = len(set(splits.values()) - {None}) > 1 or any(exact_splits.values())
    return splits if has_other_split else exact_splits

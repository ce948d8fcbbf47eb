"""The dataset contract."""

from collections.abc import Iterable, Mapping, Sequence
from typing import Any

from weedbench.data.class_roles import resolve_class_roles
from weedbench.data.sample import Sample
from weedbench.data.scan import DatasetScan, ScanCache, scan_samples
from weedbench.data.splits import SPLITS, split_samples
from weedbench.errors import Problem, WeedbenchError, create_unknown_name_error, truncate_list
from weedbench.utils.band_names import RGB_BANDS, parse_band_names


class Dataset:
    """The classes and samples that a dataset's builder returns.

    Each argument is also an attribute, except that `samples` is stored as `entries`.

    Args:
        classes: The class names. Mask values, box labels and image labels are indices into this list.
        samples: The samples.
        name: The name in records. By default, the component's label.
        problems: The problems that the builder found while listing the files.
        split_fractions: The train, validation and test fractions, used if the samples define no held-out split.
        split_seed: The seed for drawing splits.
        aligned_pairs: Whether each paired blurred image is pixel-aligned with its sharp image.
        synthetic: Whether the images are generated.
        label_values: The class index of each value in the label files.
        class_roles: "background", "crop" or "weed" by class name, where the default for the name is wrong.
        bit_depth: The number of bits that images in 16-bit files use. By default it is detected from all images.
        bands: The name of each channel of the images.
        file_bands: The names of all bands of a multi-band image file, in its order. By default, `bands`.
        gsd_mm: The ground sampling distance in millimeters per pixel, if it is known.
        as_captured: Whether the images have real blur, so that their `sharp` variant is displayed as "as captured".
    """

    def __init__(
        self,
        classes: list[str],
        samples: Iterable[Sample],
        name: str = "",
        problems: list[Problem] | None = None,
        split_fractions: tuple[float, float, float] = (0.7, 0.1, 0.2),
        split_seed: int = 0,
        aligned_pairs: bool = True,
        synthetic: bool = False,
        label_values: Mapping[Any, int] | None = None,
        class_roles: Mapping[str, str] | None = None,
        bit_depth: int | None = None,
        bands: Sequence[str] = RGB_BANDS,
        file_bands: Sequence[str] | None = None,
        gsd_mm: float | None = None,
        as_captured: bool = False,
    ) -> None:
        self.classes = classes
        self.entries = samples if isinstance(samples, list) else list(samples)
        self.name = name
        self.problems = [] if problems is None else problems
        self.split_fractions = split_fractions
        self.split_seed = split_seed
        self.aligned_pairs = aligned_pairs
        self.synthetic = synthetic
        self.label_values = {} if label_values is None else label_values
        self.class_roles = class_roles or {}
        self.bit_depth = bit_depth
        self.bands = parse_band_names(bands)
        self.file_bands = None if file_bands is None else parse_band_names(file_bands)
        self.gsd_mm = gsd_mm
        self.as_captured = as_captured
        self.is_bit_depth_detected = False
        self.scan_cache: ScanCache | None = None  # set by the harness
        self._scan: DatasetScan | None = None
        self._pins: dict[str, str] = {}
        self._split_inputs: object = None  # from which `_splits` was computed
        self._splits: dict[str, list[Sample]] = {}

    def __repr__(self) -> str:
        return f"Dataset({self.name!r}, classes={self.classes}, {len(self.entries)} samples)"

    def scan(self) -> DatasetScan:
        """Read every file once, and return the sample metadata, the duplicates and the problems."""
        if self._scan is None:
            self._scan = scan_samples(self.entries, len(self.classes), self.aligned_pairs, self.scan_cache, self.bands)
        return self._scan

    def list_samples_and_pairs(self) -> list[Sample]:
        """Return the samples, followed by their paired samples."""
        return [*self.entries, *(sample.twin for sample in self.entries if sample.twin is not None)]

    @property
    def first_box_class(self) -> int:
        """1 if class 0 is the background of the masks and labels no box, otherwise 0."""
        has_masks = any(sample.mask_source is not None for sample in self.entries)
        return int(has_masks and not any(sample.labels is not None and 0 in sample.labels for sample in self.entries))

    def get_all_problems(self) -> list[Problem]:
        """Return the problems of the builder, the scan, the classes and the pinned splits, fatal or not."""
        problems = list(dict.fromkeys([*self.problems, *self.scan().problems]))
        if any(problem.fatal for problem in problems):  # unread labels would make the other checks misleading
            return problems
        return [*problems, *self._find_missing_classes(), *self._find_pin_conflicts()]

    def get_class_roles(self) -> list[str]:
        """Return "background", "crop" or "weed" for each class: its entry in `class_roles`, or a default by name.

        Raises:
            WeedbenchError: `class_roles` has an unknown class or role.
        """
        return resolve_class_roles(self.classes, self.class_roles, has_masks=self.first_box_class == 1)

    def pin_splits(self, assignments: Mapping[str, str]) -> None:
        """Keep samples in their earlier splits wherever the split is drawn, replacing any previous pins.

        A pin follows its image into another directory, and applies to the image's group and duplicates. Where these
        have different pins, train takes precedence over val, and val over test.

        Args:
            assignments: "train", "val" or "test" by sample id. Ids that match no sample are ignored.

        Raises:
            WeedbenchError: A split is unknown.
        """
        for split in assignments.values():
            if split not in SPLITS:
                raise create_unknown_name_error("split", split, SPLITS)
        self._pins = dict(assignments)

    def samples(self, split: str | None = None) -> list[Sample]:
        """Return the samples of one split, or all samples.

        Args:
            split: "train", "val" or "test", for which every file is read and checked; or None.

        Raises:
            WeedbenchError: The split is unknown, or the dataset has a fatal problem.
        """
        if split is None:
            raise_fatal_problems(self.name, self.problems)
            return list(self.entries)
        if split not in SPLITS:
            raise create_unknown_name_error("split", split, SPLITS)
        raise_fatal_problems(self.name, self.get_all_problems())
        return self.get_splits()[split]

    def get_splits(self) -> dict[str, list[Sample]]:
        """Return the samples of each split, even if the dataset has fatal problems."""
        sample_states = [(sample, sample.split, sample.group) for sample in self.entries]
        inputs = (sample_states, tuple(self.split_fractions), self.split_seed, self._pins)
        if inputs != self._split_inputs:
            self._splits = split_samples(self.entries, self.scan(), self.split_fractions, self.split_seed, self._pins)
            self._split_inputs = inputs
        return {name: list(samples) for name, samples in self._splits.items()}

    def _find_missing_classes(self) -> list[Problem]:
        """Warn of the classes that no label contains, and of those that are tested but never trained."""
        if not any(sample.is_labeled for sample in self.entries):
            return []
        metadata = self.scan().metadata
        splits = self.get_splits()
        indices_by_split = {
            split: {index for sample in samples for index in metadata[sample.id].class_indices}
            for split, samples in splits.items()
        }
        causes = []
        for index, (name, role) in enumerate(zip(self.classes, self.get_class_roles(), strict=True)):
            class_splits = [split for split in SPLITS if index in indices_by_split[split]]
            if not class_splits and role != "background":
                causes.append(f"the class {name!r} is declared, but no label contains it")
            elif splits["train"] and "test" in class_splits and "train" not in class_splits:
                causes.append(f"the class {name!r} occurs in the test split but in no training image")
        return [Problem(self.name, cause, fatal=False) for cause in causes]

    def _find_pin_conflicts(self) -> list[Problem]:
        """Report the splits that are empty only because of the pins."""
        if not self._pins or all(self.get_splits().values()):
            return []
        unpinned_splits = split_samples(self.entries, self.scan(), self.split_fractions, self.split_seed)
        cause = (
            "is empty, because every image, or an image of its group, is in another split in the stored results; "
            "add images, or use a new results directory (--out) and train again"
        )
        return [
            Problem(self.name, f"the {split} split {cause}", fatal=split != "val")
            for split, samples in self.get_splits().items()
            if unpinned_splits[split] and not samples
        ]


def raise_fatal_problems(name: str, problems: list[Problem]) -> None:
    if messages := [str(problem) for problem in problems if problem.fatal]:
        summary = f"{len(messages)} problems" if len(messages) > 1 else "a problem"
        raise WeedbenchError(f"the dataset {name!r} has {summary}:\n  " + truncate_list(messages, 10, "\n  "))

"""Naming conventions: the roles, splits and scenes that directory names and file stems indicate."""

import re
from collections.abc import Iterable
from enum import Enum, auto
from functools import lru_cache

from weedbench import normalize_name, normalize_stem


class Role(Enum):
    """What an image file contains. The content of the dataset resolves the last three to one of the others."""

    MASK = auto()
    BLURRED = auto()
    IMAGE = auto()  # the sharp image, if the dataset has blurred/sharp pairs
    AUXILIARY = auto()  # an instance mask, a visualization, a prediction or a non-RGB band
    GROUND_TRUTH = auto()  # a mask or a sharp image
    TARGET = auto()  # a mask, a sharp image or a class name
    INPUT = auto()  # a blurred image, or the image of a mask


DIRECTORY_PATTERNS = {
    Role.MASK: r"masks?|msks?|labels?|annotations?|annots?|ann(_dir)?|gt(fine|coarse)|semantics|pixellabeldata"
    r"|segmentations?(class(png)?)?",
    Role.BLURRED: r"((motion|defocus(ed)?)[ _-]?)?blur(red|ry)?([ _-](images|gamma|comp|jpeg|bicubic|crops))?|lq",
    Role.IMAGE: r"images?|imgs?|img_dir|photos?|rgb|jpegimages|leftimg8bit|sharp([ _-](images|bicubic|crops))?|hq",
    Role.AUXILIARY: r"segmentationobject.*|.*visuali[sz]ations?|(plant_|leaf_)?(instances|visibility)"
    r"|overlays|predictions|previews|thumbnails|nir|ndvi|depth|thermal",
    Role.GROUND_TRUTH: r"gt|ground[ _-]?truth",
    Role.TARGET: r"targets?",
    Role.INPUT: r"inputs?",
}
# get_pairing_key must strip each of these suffixes.
STEM_SUFFIX_PATTERNS = {
    Role.MASK: r"masks?|msk|labels?|annotation|seg|gt(fine|coarse)_(color|label(train)?ids)",
    Role.BLURRED: r"blur(red|ry)?|lq",
    Role.IMAGE: r"image|img|rgb|sharp|hq|leftimg8bit",
    Role.AUXILIARY: r"gt(fine|coarse)_instance(train)?ids",
    Role.GROUND_TRUTH: r"gt",
    Role.TARGET: r"target",
    Role.INPUT: r"input",
}
# A second version of a dataset's files, such as GoPro's blur_gamma/ beside blur/.
VARIANT_PATTERN = re.compile(
    r"(blur|sharp)[ _-](gamma|comp|jpeg|bicubic|crops)\b|gt(fine|coarse)_(color|labeltrainids)"
)
SCENE_PATTERN = re.compile(
    r"(flight|mission|recording|scene|sequence|session)s?([ _-].*|\d.*)?"
    r"|(batch|cam(era)?|clip|day|dji|drive|farm|field|fold|gopr|part|plot|row|run|seq|set|site|video|week)"
    r"([ _-]?\d.*|[ _-][a-z])"
    r"|(.*[ _-])?((19|20)\d\d[_.-]?[01]\d([_.-]?[0-3]\d)?|\d\d[_.-]\d\d[_.-](\d\d){1,2})([ _t-].*)?"
    r"|dcim|\d{3}(media|gopro|fplan)"
)
SPLIT_PATTERNS = {
    "train": r"train(ing|val)?",
    "val": r"val(id(ation)?)?|eval(uation)?",
    "test": r"test(ing)?|hold[ _-]?out",
}
SPLITS = tuple(SPLIT_PATTERNS)

_ANY_SPLIT = "|".join(SPLIT_PATTERNS.values())
_ANY_STEM_ROLE = "|".join(STEM_SUFFIX_PATTERNS.values())
_STEM_ROLE_PATTERN = re.compile(rf"(^|[ _.-])({_ANY_STEM_ROLE})$")
_STEM_PREFIX_PATTERN = re.compile(r"(blur|blurred|sharp|gt)[ _-](?=\d)")


@lru_cache(maxsize=4096)
def parse_directory_role(normalized_name: str) -> Role | None:
    """Return the role that a directory name such as "masks", "train_blur" or "trainannot" indicates."""
    for role, pattern in DIRECTORY_PATTERNS.items():
        if re.fullmatch(rf"(({_ANY_SPLIT})[ _-]?)?({pattern})([ _-]({_ANY_SPLIT}))?", normalized_name):
            return role
    return None


def parse_stem_role(stem: str) -> Role | None:
    """Return the role that a stem such as "plot7_mask", "mask" or "blur_7" indicates."""
    stem = normalize_name(stem)
    if prefix := _STEM_PREFIX_PATTERN.match(stem):
        stem = prefix[1]
    if not _STEM_ROLE_PATTERN.search(stem):  # the usual case, in one search
        return None
    for role, pattern in STEM_SUFFIX_PATTERNS.items():
        if re.search(rf"(^|[ _.-])({pattern})$", stem):
            return role
    return None


def get_pairing_key(stem: str) -> str:
    """Return the part of a stem that an image shares with its label files and its blurred version."""
    stem = normalize_name(stem)
    if prefix := _STEM_PREFIX_PATTERN.match(stem):
        stem = stem[prefix.end() :]
    return _STEM_ROLE_PATTERN.sub("", normalize_stem(stem))


def remove_last_word(stem: str) -> str:
    """Remove a final alphabetic word, such as the "_L" of CamVid's masks."""
    return re.sub(r"(?<=.)[ _.-][^\W\d_]+$", "", stem)


@lru_cache(maxsize=4096)
def parse_split_name(name: str) -> str | None:
    """Return the split that a name such as "valid", "train2017" or "test_set" indicates."""
    for split, pattern in SPLIT_PATTERNS.items():
        if re.fullmatch(rf"({pattern})[ _-]?(\d{{4}}|set)?", normalize_name(name)):
            return split
    return None


def parse_compound_split_name(name: str) -> str | None:
    """Return the split of a name such as "train_blur", "seg_test" or "testannot", unless it contains two splits."""
    words = re.split(r"[ _.\d-]|annot|data|images|masks|labels", normalize_name(name))
    splits = set(filter(None, map(parse_split_name, words)))
    return splits.pop() if len(splits) == 1 else None


def find_split(names: Iterable[str]) -> str | None:
    """Return the split of the first name that indicates one."""
    return next(filter(None, map(parse_split_name, names)), None)

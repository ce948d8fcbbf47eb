"""The role of each image file: from the settings, else from its path, else from its content."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping
from pathlib import Path

from weedbench import normalize_name
from weedbench_zoo.datasets.directory.content import detect_role
from weedbench_zoo.datasets.directory.naming import (
    VARIANT_PATTERN,
    Role,
    get_pairing_key,
    parse_directory_role,
    parse_stem_role,
    remove_last_word,
)

DirectoryNames = Mapping[Path, tuple[str, ...]]  # the normalized names between the root and each file
Roles = dict[Path, Role | None]  # None: nothing indicates a role


def classify_image_files(
    directory_names: DirectoryNames, selections: Mapping[Role, Collection[Path]], *, has_mask_values: bool
) -> dict[Path, Role]:
    """Return IMAGE, MASK, BLURRED or AUXILIARY for each file that `selections` does not exclude.

    Args:
        directory_names: The image files, with their directory names.
        selections: The directories and files that the settings select for a role.
        has_mask_values: Whether the settings map mask values to classes.
    """
    roles = _parse_roles(directory_names)
    selected_roles = {}
    for path, names in directory_names.items():
        selected_roles[path], inner_count = _find_selected_roles(path, selections)
        if selected_roles[path] == [Role.IMAGE]:  # the selected directory may itself contain masks
            roles[path] = _parse_role(path, names[len(names) - inner_count :]) or Role.IMAGE
        elif len(selected_roles[path]) == 1:
            roles[path] = selected_roles[path][0]
    _resolve_ambiguous_roles(roles, has_mask_values)
    unselected_files = {path: names for path, names in directory_names.items() if not selected_roles[path]}
    _demote_variants(roles, unselected_files, selections)
    _detect_unmarked_masks(roles, unselected_files, is_extra=Role.MASK in roles.values())
    if not _select_files(roles, Role.IMAGE, None) and detect_role(_select_files(roles, Role.AUXILIARY)) is Role.IMAGE:
        _replace_role(roles, Role.AUXILIARY, Role.IMAGE)  # for example, nir/ with masks/
    resolved_roles = {path: role or Role.IMAGE for path, role in roles.items()}
    return {
        path: role for path, role in resolved_roles.items() if role not in selections or role in selected_roles[path]
    }


def count_common_directories(directory_names: Collection[tuple[str, ...]]) -> int:
    """Count the outer directories that all paths share, such as those that an archive adds."""
    levels = list(zip(*set(directory_names), strict=False))
    return next((depth for depth, names in enumerate(levels) if len(set(names)) > 1), len(levels))


def _find_selected_roles(path: Path, selections: Mapping[Role, Collection[Path]]) -> tuple[list[Role], int]:
    """Return the roles that select `path` or its innermost selected directory, and the directory count below that."""
    for distance, candidate in enumerate((path, *path.parents) if selections else ()):
        if roles := [role for role, paths in selections.items() if candidate in paths]:
            return roles, max(distance - 1, 0)
    return [], 0


def _parse_roles(directory_names: DirectoryNames) -> Roles:
    """Parse the paths. A directory such as segmentation/ that holds all files, camera images too, has no role."""
    common_count = count_common_directories(directory_names.values())
    common_names = next(iter(directory_names.values()), ())[:common_count]
    common_roles = set(map(parse_directory_role, common_names))
    is_wrapper = Role.MASK in common_roles and detect_role(directory_names) is Role.IMAGE
    start = common_count if is_wrapper else 0
    return {path: _parse_role(path, names[start:]) for path, names in directory_names.items()}


def _parse_role(path: Path, names: tuple[str, ...]) -> Role | None:
    role = next(filter(None, map(parse_directory_role, reversed(names))), None)
    stem_role = parse_stem_role(path.stem)
    if role in (None, Role.IMAGE, Role.INPUT) or stem_role is Role.AUXILIARY:
        return stem_role or role
    return role


def _resolve_ambiguous_roles(roles: Roles, has_mask_values: bool) -> None:
    """Decide whether gt/ and target/ hold masks or sharp images, and so whether input/ holds blurred images."""
    named_roles = set(roles.values())
    has_blurred_images = Role.BLURRED in named_roles
    has_sharp_references = False
    for role in (Role.TARGET, Role.GROUND_TRUTH):
        content = detect_role(_select_files(roles, role))
        has_inputs = Role.INPUT in named_roles and (role is Role.TARGET or content is Role.IMAGE)
        lacks_sharp_images = not has_sharp_references and Role.IMAGE not in named_roles
        if content is Role.MASK:
            _replace_role(roles, role, Role.MASK)
        elif role in named_roles and (has_blurred_images or has_inputs) and (content or lacks_sharp_images):
            _replace_role(roles, role, Role.IMAGE)
            has_sharp_references = True
        elif role is Role.TARGET:
            _replace_role(roles, role, None)
        elif content and lacks_sharp_images and None in named_roles and not has_mask_values:
            _replace_role(roles, None, Role.BLURRED)  # as in HIDE: GT/ beside train/ and test/
            _replace_role(roles, role, Role.IMAGE)
        else:
            _replace_role(roles, role, Role.MASK)
    is_blurred = not has_blurred_images and (has_sharp_references or Role.IMAGE in named_roles)
    _replace_role(roles, Role.INPUT, Role.BLURRED if is_blurred else None)


def _demote_variants(roles: Roles, directory_names: DirectoryNames, selected_roles: Collection[Role]) -> None:
    """Mark variants such as blur_gamma/ as auxiliary, if other files have the same role."""
    variants = {
        path
        for path, names in directory_names.items()
        if VARIANT_PATTERN.search("/".join([*names, normalize_name(path.stem)]))
    }
    primary_roles = {role for path, role in roles.items() if path not in variants}
    for path in variants:
        if roles[path] in primary_roles and roles[path] not in selected_roles:
            roles[path] = Role.AUXILIARY


def _detect_unmarked_masks(roles: Roles, directory_names: DirectoryNames, *, is_extra: bool) -> None:
    """Inspect each group of similarly named images. If all resemble masks, they may be drawings, and stay images."""
    images = _select_files(roles, Role.IMAGE, None)
    base_stems = {path: (path.parts[:-1], remove_last_word(get_pairing_key(path.stem))) for path in images}
    base_stem_counts = Counter(base_stems.values())
    groups = defaultdict(list)
    for path in filter(directory_names.__contains__, images):
        has_sibling = base_stem_counts[base_stems[path]] > 1
        stem_words = tuple(re.findall(r"[^\W\d_]+", path.stem)) if has_sibling else ()
        names = () if roles[path] else directory_names[path]
        groups[names, path.suffix.lower(), stem_words[:1], stem_words[-1:]].append(path)
    if len(groups) == 1 and len(images) == sum(map(len, groups.values())):
        return
    masks = [path for paths in groups.values() if detect_role(paths) is Role.MASK for path in paths]
    if len(masks) < len(images):
        roles.update(dict.fromkeys(masks, Role.AUXILIARY if is_extra else Role.MASK))


def _select_files(roles: Roles, *selected_roles: Role | None) -> list[Path]:
    return [path for path, role in roles.items() if role in selected_roles]


def _replace_role(roles: Roles, old_role: Role | None, new_role: Role | None) -> None:
    roles.update(dict.fromkeys(_select_files(roles, old_role), new_role))

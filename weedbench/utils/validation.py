"""Validation of decoded JSON and TOML against typed models."""

import re
from pathlib import Path
from typing import Any, TypeVar

import msgspec

from weedbench.errors import InvalidFileError, create_unknown_name_error

T = TypeVar("T")
UNKNOWN_FIELD = re.compile(r"Object contains unknown field `(.*?)`(?: - at `\$(.*)`)?", re.DOTALL)


def validate_model(value: Any, model: type[T], path: Path | str) -> T:
    """Convert the decoded content of a file to a typed model.

    Args:
        value: Dictionaries, lists and scalars, as a JSON, TOML or YAML parser returns them.
        model: A `msgspec.Struct`, or any other type that msgspec converts to.
        path: The file that `value` was read from, for error messages.

    Returns:
        An instance of `model`.

    Raises:
        InvalidFileError: A field is missing, unknown or of the wrong type. The message names the field, and suggests
            the closest known name for an unknown one.
    """
    try:
        return msgspec.convert(value, model)
    except msgspec.ValidationError as error:
        if match := UNKNOWN_FIELD.fullmatch(str(error)):
            known_names = _list_field_names(model, re.findall(r"\.(\w+)", match[2] or ""))
            raise InvalidFileError(path, str(create_unknown_name_error("setting", match[1], known_names))) from error
        raise InvalidFileError(path, str(error).replace("`$.", "`")) from error


def _list_field_names(model: Any, location: list[str]) -> list[str]:
    """List the fields of the structs that the field names in `location` lead to."""
    structs = _find_structs(msgspec.inspect.type_info(model))
    for name in location:
        fields = [field for struct in structs for field in struct.fields if field.encode_name == name]
        structs = [struct for field in fields for struct in _find_structs(field.type)]
    return [field.encode_name for struct in structs for field in struct.fields]


def _find_structs(type_info: Any) -> list[msgspec.inspect.StructType]:
    """Return the structs in a type, looking through unions, lists and dictionary values."""
    if isinstance(type_info, msgspec.inspect.StructType):
        return [type_info]
    children = [getattr(type_info, name) for name in ("item_type", "value_type") if hasattr(type_info, name)]
    return [struct for child in (*getattr(type_info, "types", ()), *children) for struct in _find_structs(child)]

"""JSON, YAML and XML readers whose errors name the file and line."""

import json
import re
from contextlib import suppress
from itertools import islice
from pathlib import Path
from typing import Any

import yaml
from lxml import etree

from weedbench import InvalidFileError, read_text_file

MAX_YAML_DEPTH = 100
SURROGATE_ESCAPE_PATTERN = re.compile(r"\\u[dD][89a-fA-F]")

XmlElement = Any  # an lxml element; lxml has no type annotations


def read_json(path: Path) -> Any:
    text = read_text_file(path)
    try:
        content = json.loads(text)
        if SURROGATE_ESCAPE_PATTERN.search(text):
            json.dumps(content, ensure_ascii=False).encode()  # an unpaired surrogate cannot be printed or stored
        return content
    except UnicodeEncodeError as error:
        raise InvalidFileError(path, "not valid JSON: a string has an unpaired surrogate escape") from error
    except json.JSONDecodeError as error:
        raise InvalidFileError(path, f"not valid JSON: {error.msg}", error.lineno) from error
    except ValueError as error:
        raise InvalidFileError(path, "not valid JSON: an integer has too many digits") from error
    except RecursionError as error:
        raise InvalidFileError(path, "not valid JSON: arrays or objects are nested too deeply") from error


def read_yaml(path: Path) -> Any:
    """Read every scalar as a string, so that class names such as "no" and "007" are preserved."""
    text = read_text_file(path)
    try:
        # The C loader recurses without a limit and would overflow the stack. Its event parser does not recurse.
        depth = 0
        for event in yaml.parse(text, yaml.CBaseLoader):
            if isinstance(event, yaml.CollectionStartEvent):
                depth += 1
            elif isinstance(event, yaml.CollectionEndEvent):
                depth -= 1
            if depth > MAX_YAML_DEPTH:
                raise InvalidFileError(path, "not valid YAML: lists or mappings are nested too deeply")
        return yaml.load(text, yaml.CBaseLoader)
    except yaml.YAMLError as error:
        mark = getattr(error, "problem_mark", None)
        line_number = mark.line + 1 if mark else None
        raise InvalidFileError(path, f"not valid YAML: {getattr(error, 'problem', error)}", line_number) from error


def read_xml(path: Path) -> XmlElement:
    """Return the root element, in the declared encoding. External entities and excessive expansion are errors."""
    parser = etree.XMLParser(resolve_entities="internal", remove_comments=True, remove_pis=True)
    try:
        return etree.fromstring(path.read_bytes(), parser)
    except etree.XMLSyntaxError as error:
        raise InvalidFileError(path, f"not valid XML: {error.msg}", error.lineno) from error


def read_first_xml_tags(path: Path) -> list[str]:
    """Return the tags of the root element and its first child, as far as they can be parsed."""
    tags = []
    with path.open("rb") as file, suppress(etree.XMLSyntaxError, UnicodeDecodeError):
        for _, element in islice(etree.iterparse(file, ("start",), recover=True, resolve_entities=False), 2):
            tags.append(element.tag)
    return tags

import pytest

from tests.support.files import write_text
from weedbench import InvalidFileError
from weedbench_zoo.datasets.decoding import read_json, read_xml, read_yaml


@pytest.mark.parametrize("read", [read_json, read_yaml])
def test_deep_nesting_is_rejected_with_file_name(read, tmp_path):
    with pytest.raises(InvalidFileError, match=r"deep\.txt.* nest(ed|ing) "):
        read(write_text(tmp_path / "deep.txt", "[" * 100_000 + "]" * 100_000))


def test_xml_entity_expansion_is_rejected(tmp_path):
    entities = "".join(f'<!ENTITY e{level + 1} "{f"&e{level};" * 10}">' for level in range(8))
    path = write_text(tmp_path / "a.xml", f'<!DOCTYPE a [<!ENTITY e0 "x">{entities}]><a>&e8;</a>')
    with pytest.raises(InvalidFileError, match="not valid XML"):
        read_xml(path)


def test_xml_external_entity_is_not_read(tmp_path):
    uri = write_text(tmp_path / "other.txt", "content").as_uri()
    with pytest.raises(InvalidFileError, match="not valid XML"):
        read_xml(write_text(tmp_path / "a.xml", f'<!DOCTYPE a [<!ENTITY e SYSTEM "{uri}">]><a>&e;</a>'))


def test_json_surrogate_escapes_must_be_paired(tmp_path):
    assert read_json(write_text(tmp_path / "a.json", r'"\ud83c\udf31"')) == "\N{SEEDLING}"
    with pytest.raises(InvalidFileError, match="unpaired surrogate"):
        read_json(write_text(tmp_path / "a.json", r'"\ud83c"'))

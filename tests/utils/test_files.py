import pytest

from weedbench.utils.files import slugify, write_json


def test_failed_write_keeps_original_file(tmp_path):
    path = tmp_path / "value.json"
    write_json(path, 1)
    with pytest.raises(ValueError, match="JSON"):
        write_json(path, float("nan"))
    assert path.read_text() == "1\n"
    assert list(tmp_path.iterdir()) == [path]


@pytest.mark.parametrize(("name", "expected"), [("../a b:c=1", "a_b_c_1"), ("..", "data"), ("x" * 99, "x" * 80)])
def test_slugify_returns_safe_file_name(name, expected):
    assert slugify(name) == expected

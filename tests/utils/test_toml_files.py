import pytest

from tests.support import files
from weedbench import WeedbenchError, read_toml_file
from weedbench.utils.toml_files import read_named_toml


def test_built_in_file_with_byte_order_mark_is_read_by_name(tmp_path):
    path = files.write_text(tmp_path / "robot.toml", "threads = 1", "utf-8-sig")
    assert read_named_toml("profile", "robot", tmp_path) == (path, {"threads": 1})


@pytest.mark.parametrize(
    ("name", "message"), [("robott", "did you mean 'robot'"), ("absent.toml", "no such file"), ("robot", "not valid")]
)
def test_unreadable_file_is_rejected(name, message, tmp_path):
    files.write_text(tmp_path / "robot.toml", "threads =")
    with pytest.raises(WeedbenchError, match=message):
        read_named_toml("profile", name, tmp_path)


@pytest.mark.parametrize("value", ["[" * 5000, "{a=" * 5000, "9" * 5000], ids=["arrays", "tables", "digits"])
def test_oversized_value_is_rejected_with_file_name(value, tmp_path):
    with pytest.raises(WeedbenchError, match=r"a\.toml: not valid TOML"):
        read_toml_file(files.write_text(tmp_path / "a.toml", f"key = {value}"))

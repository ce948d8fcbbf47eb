import hashlib

import pytest

from tests.support import files
from weedbench import WeedbenchError
from weedbench.plugins import option_files
from weedbench.plugins.config import resolve_component


@pytest.fixture(params=[0, 10**12], ids=["old file", "recent file"])
def config(request, tmp_path, monkeypatch):
    monkeypatch.setattr(option_files, "TIMESTAMP_RESOLUTION_NS", request.param)
    plugin = files.write_text(tmp_path / "lookup.py", "def build(table: str): return open(table).close")
    return resolve_component("preprocess", str(plugin), table=str(files.write_text(tmp_path / "table.txt", "old")))


def test_changed_file_is_rejected_under_old_fingerprint(config, tmp_path):
    files.write_text(tmp_path / "table.txt", "changed")
    config = config.without_settings()
    assert config.fingerprint["options"] == {"table": {"sha256": hashlib.sha256(b"old").hexdigest()}}
    with pytest.raises(WeedbenchError, match=r"table\.txt was changed"):
        config.build()


def test_removed_file_is_rejected(config, tmp_path):
    (tmp_path / "table.txt").unlink()
    with pytest.raises(WeedbenchError, match="removed"):
        config.verify_files()


def test_file_rewritten_with_same_content_is_accepted(config, tmp_path):
    files.write_text(tmp_path / "table.txt", "old")
    assert config.build()() is None

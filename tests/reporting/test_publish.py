import importlib

import pytest

from tests.support import REPOSITORY_ROOT


@pytest.mark.slow
def test_published_tables_match_committed_records(monkeypatch):
    monkeypatch.syspath_prepend(REPOSITORY_ROOT / "benchmarks")
    publish = importlib.import_module("publish")
    blocks = publish.format_blocks(*publish.load_results())
    for page in publish.PAGES:
        text = page.read_text("utf-8")
        assert publish.GENERATED_BLOCK.search(text)
        assert publish.render_page(page, blocks) == text, "run benchmarks/publish.py"

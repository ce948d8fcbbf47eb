"""The API reference is current and complete, and the links between the pages resolve."""

import re
from collections import Counter
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

import weedbench
from scripts import generate_api_reference
from tests.support import REPOSITORY_ROOT

PAGES = sorted([*REPOSITORY_ROOT.glob("*.md"), *REPOSITORY_ROOT.glob("docs/*.md")])


def parse_page(page):
    return MarkdownIt().enable("table").parse(page.read_text("utf-8"))


def list_anchors(page):
    """List the anchors that GitHub generates for the headings of `page`."""
    tokens = parse_page(page)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    slug_counts = Counter(re.sub(r"[^\w\- ]", "", heading.lower()).replace(" ", "-") for heading in headings)
    return [f"{slug}-{index}" if index else slug for slug, count in slug_counts.items() for index in range(count)]


def find_broken_links(page):
    children = [child for token in parse_page(page) for child in token.children or ()]
    links = [child.attrGet("href") or child.attrGet("src") for child in children]
    for link in filter(None, links):
        url = urlsplit(link)
        if url.scheme:
            continue
        target = page.parent / unquote(url.path) if url.path else page
        if not target.exists() or (url.fragment and unquote(url.fragment) not in list_anchors(target)):
            yield link


@pytest.fixture(scope="module")
def documented_members():
    sections = generate_api_reference.collect_sections()
    return [member for members in sections.values() for member in members]


@pytest.mark.slow
def test_api_reference_is_current():
    actual = generate_api_reference.PAGE.read_text("utf-8")
    assert actual == generate_api_reference.render_page(), "run `python scripts/generate_api_reference.py`"


@pytest.mark.slow
def test_every_name_in_api_reference_has_docstring(documented_members):
    assert [member.path for member in documented_members if not member.docstring] == []


def test_api_reference_has_heading_for_every_exported_name():
    headings = re.findall(r"^### (\w+)$", generate_api_reference.PAGE.read_text("utf-8"), re.MULTILINE)
    assert set(weedbench.__all__) - set(headings) == set()


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_relative_links_resolve(page):
    assert list(find_broken_links(page)) == []


def test_link_check_reports_missing_files_and_anchors(tmp_path):
    page = tmp_path / "page.md"
    page.write_text("# A `b`?\n[1](#a-b) [2](page.md#c) ![3](d.png) [4](page.md)\n```\n# c\n[5](e.md)\n```\n")
    assert list(find_broken_links(page)) == ["page.md#c", "d.png"]

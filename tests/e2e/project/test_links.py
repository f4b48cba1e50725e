"""Each link in the manual, and each of its pages that the sources name, exists."""

import re

from support.reference import DOCS

ROOT = DOCS.parent
PAGES = sorted(DOCS.rglob("*.md"))
SOURCES = ("Makefile", ".ci", "deploy", "rules", "sensor", "sigma", "tests")
PAGE_NAME = r"(?:docs/|manual's )([\w/-]+\.(?:md|png))(?:#([\w-]+))?"


def prose(page):
    """The page without its fenced code, in which a comment would read as a heading."""
    return re.sub(r"(?ms)^```.*?^```", "", page.read_text())


def anchors(page):
    titles = re.findall(r"(?m)^#+ (.+)", prose(page))
    return {re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-") for title in titles}


def links(page):
    found = re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page))
    return [((page.parent / path).resolve() if path else page, anchor) for path, anchor in found]


def exists(target, anchor):
    return target.exists() and (not anchor or anchor in anchors(target))


def broken_links(pages):
    return [(page, link) for page in pages for link in links(page) if not exists(*link)]


def test_links_lead_somewhere():
    assert not broken_links([ROOT / "README.md", ROOT / "sigma/README.md", *PAGES])


def test_the_index_lists_each_page():
    index = DOCS / "README.md"
    assert {target for target, _ in links(index)} == set(PAGES) - {index}


def test_the_pages_that_the_sources_name_exist():
    files = [path for name in SOURCES for path in (ROOT / name, *(ROOT / name).rglob("*"))]
    named = [
        (file, path, anchor)
        for file in files
        if file.is_file() and file.suffix != ".pyc"
        for path, anchor in re.findall(PAGE_NAME, file.read_text(errors="replace"))
    ]
    assert len(named) > 10
    assert not [(file, path) for file, path, anchor in named if not exists(DOCS / path, anchor)]

"""Each link in the manual leads to a file, and to a heading in it."""

import re
from pathlib import Path

ROOT = Path(__file__).parents[2]
PAGES = [*ROOT.glob("*.md"), *ROOT.glob("docs/*.md"), *ROOT.glob("examples/*/README.md")]


def anchors(page):
    headings = re.findall(r"^#+ (.*)", page.read_text(), re.M)
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def test_no_link_is_broken():
    links = [
        (page, *link)
        for page in PAGES
        for link in re.findall(r"\]\(([\w./-]*)#?([\w-]*)\)", page.read_text())
    ]
    assert links
    for page, name, anchor in links:
        target = page.parent / name if name else page
        assert target.exists(), f"{page.name}: {name}"
        assert not anchor or anchor in anchors(target), f"{page.name}: {name}#{anchor}"

"""The manual's pages, cut into the pieces that tests check."""

import re
from dataclasses import dataclass
from functools import cache

from markdown_it import MarkdownIt

from tests.support.needs import ROOT

PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").rglob("*.md"))]


@dataclass(frozen=True)
class Block:
    language: str
    role: str
    """The word after the language: `app`, `output`, `sent`, or the name of a file to save it in."""
    text: str
    line: int
    """Of the opening fence, from 1."""


def name_of(page):
    return str(page.relative_to(ROOT).with_suffix("")).removeprefix("docs/")


@cache
def _tokens(text):
    return MarkdownIt("commonmark").enable("table").parse(text)


def blocks(text):
    fences = [token for token in _tokens(text) if token.type in ("fence", "code_block")]
    return [Block(*each.info.partition(" ")[::2], each.content, each.map[0] + 1) for each in fences]


def _inline(text, *kinds):
    return [child for token in _tokens(text) for child in token.children or () if child.type in kinds]


def code_spans(text):
    return [span.content for span in _inline(text, "code_inline")]


def links(text):
    return [link.attrs.get("href") or link.attrs["src"] for link in _inline(text, "link_open", "image")]


def anchors(text):
    """As GitHub makes them of headings."""
    tokens = _tokens(text)
    headings = [tokens[index + 1].content for index, token in enumerate(tokens) if token.type == "heading_open"]
    return {re.sub(r"[^\w -]", "", heading.lower()).replace(" ", "-") for heading in headings}


def table_under(text, heading):
    """The cells of the first table after a heading, without its own head."""
    table = re.search(rf"^#+ {heading}\n.*?^\|[-|]+\n(.*?\|\n)(?!\|)", text, re.DOTALL | re.MULTILINE)[1]
    return [[cell.strip() for cell in row.strip("|").split("|")] for row in table.splitlines()]

"""The fenced blocks of the README and the manual."""

import re
import textwrap
from dataclasses import dataclass
from pathlib import Path

REPOSITORY = Path(__file__).resolve().parents[2]
FENCE = re.compile(r"^( *)```(?P<language>\w*)(?P<rest>[^\n]*)\n(?P<text>.*?)^\1```$", re.MULTILINE | re.DOTALL)


@dataclass(frozen=True)
class Block:
    place: str
    language: str
    # The file that it is, from title="…" after the language.
    title: str | None
    text: str


def blocks_of(page):
    source, blocks = page.read_text(), []
    for fence in FENCE.finditer(source):
        line, title = source.count("\n", 0, fence.start()) + 1, re.search(r'title="(.+?)"', fence["rest"])
        place = f"{page.name}:{line}"
        blocks.append(Block(place, fence["language"], title and title[1], textwrap.dedent(fence["text"])))
    fences = re.findall(r"^[ >]*(?:```|~~~)", source, re.MULTILINE)
    assert len(fences) == 2 * len(blocks), f"{page.name} has a fence that this test cannot read"
    return blocks


PAGES = [page for page in [REPOSITORY / "README.md", *sorted(REPOSITORY.glob("docs/*.md"))] if blocks_of(page)]

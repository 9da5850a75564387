"""The manual's pages, taken apart into code blocks, links and anchors."""

import re
import textwrap
from dataclasses import dataclass

from harness import ROOT

FENCE = re.compile(r"^( *)```(\w*)\n(.*?)^\1```$", re.MULTILINE | re.DOTALL)


@dataclass
class Block:
    language: str
    text: str
    line: int


class Page:
    def __init__(self, path):
        self.path = path
        self.name = str(path.relative_to(ROOT))
        text = path.read_text()
        self.prose = FENCE.sub("", text)
        self.blocks = [
            Block(fence[2], textwrap.dedent(fence[3]), text.count("\n", 0, fence.start()) + 1)
            for fence in FENCE.finditer(text)
        ]

    def code(self, language):
        return [block.text for block in self.blocks if block.language == language]

    def spans(self):
        return re.findall(r"`([^`]+)`", self.prose)

    def links(self):
        """Those within the project, as (path, anchor)."""
        targets = re.findall(r"\]\(([^)\s]+)\)", re.sub(r"`[^`]+`", "", self.prose))
        parts = [target.partition("#") for target in targets if not target.startswith("https://")]
        return [((self.path.parent / file).resolve() if file else self.path, anchor) for file, _, anchor in parts]

    def anchors(self):
        titles = re.findall(r"^#+ (.*)", self.prose, re.MULTILINE)
        return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in titles}


def all_pages():
    others = [ROOT / name for name in ("README.md", "CHANGELOG.md", "examples/README.md")]
    return [Page(path) for path in others + sorted((ROOT / "docs").rglob("*.md"))]


def first_missing_part(sample, printed):
    """A sample is a series of excerpts, with a line of `...` between them. Line breaks do not count."""
    rest = " ".join(printed.split())
    for part in re.split(r"^ *\.\.\.$", sample, flags=re.MULTILINE):
        words = " ".join(part.split())
        if words not in rest:
            return words
        rest = rest[rest.index(words) + len(words):]
    return None

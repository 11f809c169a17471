"""Parse a Markdown document into sections, with the tasks, labels and code in each."""

import re
import textwrap
from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import Literal

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode

_BOX = re.compile(r"[*_~]*(?:\[([ xX~/>!✓✔✅-]?)\]|([☐☑✅⬜]))(?![(\[])[*_~]*\s*")
_TASK_ID = re.compile(r"[*_\[]*T-?\d{2,}\b")
_TICKS = set("xX✓✔✅☑")
# Prose plans often open each milestone with a paragraph instead of a heading.
_MILESTONE = re.compile(r"[*_]*Milestone\s+(\d+[a-z]?|[A-Z]|(?i:one|two|three|four|five|six|seven|eight|nine))\b")
_BELOW_HEADINGS = 7


@dataclass(frozen=True)
class Block:
    kind: Literal["text", "item", "code"]
    line: int
    text: str
    """For an item, its first paragraph."""
    source: str
    """For an item, all of it, without its bullet."""
    depth: int
    """How many list items it is inside."""

    @property
    def is_task(self) -> bool:
        return self.kind == "item" and bool(_BOX.match(self.text) or _TASK_ID.match(self.text))

    @property
    def ticked(self) -> bool:
        box = _BOX.match(self.text)
        return bool(box and (box[1] or box[2]) in _TICKS)

    @property
    def is_optional(self) -> bool:
        """Kiro marks such a task with a star after its box."""
        return self.kind == "item" and bool(re.match(r"\[.?\]\\?\*\s", self.text))


@dataclass
class Section:
    title: str
    level: int
    line: int
    source: str = ""
    """Everything below the title, subsections included."""
    own: list[Block] = field(default_factory=list)
    children: list["Section"] = field(default_factory=list)

    def walk(self) -> Iterator["Section"]:
        yield self
        for child in self.children:
            yield from child.walk()

    @property
    def blocks(self) -> list[Block]:
        return [block for section in self.walk() for block in section.own]

    @property
    def tasks(self) -> list[Block]:
        return [block for block in self.blocks if block.is_task]

    def named(self, pattern: str) -> list["Section"]:
        """Find the outermost sections below this one whose title starts with `pattern`, after any number or emoji."""
        return [
            found for each in self.children for found in ([each] if each.is_named(pattern) else each.named(pattern))
        ]

    def is_named(self, pattern: str) -> bool:
        return bool(re.match(rf"[\W\d]*(?:{pattern})\b", self.title, re.I))

    def points(self) -> list[str]:
        return points(self.blocks)


def points(blocks: list[Block]) -> list[str]:
    """Give a text for each paragraph and outermost item, with the code below it, but none for a mere lead-in."""
    depth = min((block.depth for block in blocks), default=0)
    texts: list[tuple[str, bool]] = []
    for block in (block for block in blocks if block.depth == depth):
        if block.kind == "code":
            lead = texts.pop()[0] if texts else ""
            texts.append((f"{lead}\n{textwrap.indent(block.text.rstrip(), '    ')}".strip(), False))
        else:
            texts.append((unticked(block.source), block.kind == "text" and block.text.rstrip("*_")[-1:] in ":："))
    return [text for text, is_lead_in in texts if text and not is_lead_in]


def unticked(text: str) -> str:
    """Remove the boxes, since a tick proves nothing."""
    return re.sub(rf"^([ \t]*(?:[-*+]|\d+[.)])[ \t]+)?{_BOX.pattern}", r"\1", text, flags=re.M).strip()


def parse(text: str) -> Section:
    lines = _tidied(text).split("\n")
    root = SyntaxTreeNode(MarkdownIt("commonmark").enable("table").disable("inline").parse("\n".join(lines)))
    document = Section("", 0, 1)
    path, starts = [document], [0]

    def close(level: int, end: int) -> None:
        while path and path[-1].level >= level:
            source = "\n".join(lines[starts.pop() : end])
            path.pop().source = re.sub(r"\n{3,}", "\n\n", re.sub(r"^(-{3,}|\*{3,})$", "", source, flags=re.M)).strip()

    for node in root.children:
        start, end = node.map or (0, 0)
        if title := _title(node):
            is_heading = node.type == "heading"
            section = Section(title, int(node.tag[1]) if is_heading else _BELOW_HEADINGS, start + 1)
            close(section.level, start)
            path[-1].children.append(section)
            path.append(section)
            starts.append(end if is_heading or title == _bare(node.children[0].content) else start)
        if node.type != "heading":
            path[-1].own += _blocks(node, lines, 0)
    close(0, len(lines))
    return document


def _tidied(text: str) -> str:
    """Blank out front matter and comments, and make bullets plain. Every line keeps its number."""
    hidden = r"\A\s*---[ \t]*\n(?=[\w-]+:).*?\n---[ \t]*$|^[ \t]*<!--.*?(?:-->|\Z)"
    text = re.sub(hidden, lambda match: "\n" * match[0].count("\n"), text, flags=re.S | re.M)
    text = re.sub(r"^([ \t]*)(?:[•◦▪–][ \t]+|[-*](?=\[[ xX]\]))", r"\1- ", text, flags=re.M)
    text = re.sub(r"^(#{2,6})(?=[^#\s])", r"\1 ", text, flags=re.M)
    return "\n".join(line.rstrip() for line in text.split("\n"))


def _bare(title: str) -> str:
    return " ".join(title.replace("**", "").split())


def _title(node: SyntaxTreeNode) -> str:
    if node.type == "heading":
        return _bare(node.children[0].content)
    if node.type == "paragraph" and _MILESTONE.match(words := node.children[0].content):
        return re.split(r"(?<=[^\d\s]\.)\s", _bare(words))[0]
    return ""


def _blocks(node: SyntaxTreeNode, lines: list[str], depth: int) -> Iterator[Block]:
    start, end = node.map or (0, 0)
    if node.type == "paragraph":
        # Labelled lines often follow each other with no blank line between.
        for part in re.split(r"\n\s*(?=\*\*[^*\n]+(?:\*\*:|:\*\*))", node.children[0].content):
            yield Block("text", start + 1, part, part, depth)
    elif node.type in ("fence", "code_block"):
        yield Block("code", start + 1, node.content, node.content, depth)
    elif node.type == "tr":
        row = " | ".join(filter(None, (cell.children[0].content for cell in node.children)))
        yield Block("item", start + 1, row, row, depth)
    elif node.type == "list_item":
        has_text = bool(node.children) and node.children[0].type == "paragraph"
        first = re.sub(r"^[\s>]*(?:[-*+]|\d+[.)])\s*", "", lines[start])
        source = f"{first}\n{textwrap.dedent(chr(10).join(lines[start + 1 : end]))}".strip()
        yield Block("item", start + 1, node.children[0].children[0].content if has_text else "", source, depth)
        for child in node.children[has_text:]:
            yield from _blocks(child, lines, depth + 1)
    elif node.type != "thead":
        for child in node.children:
            yield from _blocks(child, lines, depth)


def labelled(section: Section, pattern: str) -> list[list[Block]]:
    """Find the blocks under a heading, or after a label such as `**Acceptance**:`, that starts with `pattern`."""
    label = re.compile(rf"\W*(?:{pattern})\b[^:：\n.`]{{0,40}}(?:[:：][*_]*\s*|\*\*\Z)", re.I)
    whole = [each for each in section.named(pattern) if not each.is_named(r"goals\W+non")]
    found = [each.blocks for each in whole]
    inside = {id(block) for blocks in found for block in blocks}
    for part in section.walk():
        for index, block in enumerate(part.own):
            if id(block) in inside or block.kind == "code" or block.is_task or not (match := label.match(block.text)):
                continue
            rest = block.text[match.end() :]
            own = [Block("text", block.line, rest, rest, block.depth)] if rest else []
            found.append(own if rest and not rest.endswith(":") else _introduced(block, part.own[index + 1 :]) or own)
    return sorted(filter(None, found), key=lambda blocks: blocks[0].line)


def _introduced(label: Block, following: list[Block]) -> list[Block]:
    """Take the list, the code or the paragraph that a label leads to."""
    taken: list[Block] = []
    for block in following:
        ends_item = block.depth < label.depth + (label.kind == "item")
        if ends_item or (taken and block.kind == "text" and block.depth == label.depth):
            break
        taken.append(block)
    return taken

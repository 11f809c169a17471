"""YAML as plain values that remember their lines.

Every scalar stays the text that was written, and the model's field decides what it is. So the id `1.10` keeps
its zero, and `verify: true` names the command.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import Any

from ruamel.yaml import YAML, events
from ruamel.yaml.error import MarkedYAMLError
from ruamel.yaml.reader import ReaderError

from .text import one_line

MAX_DEPTH = 32
MAX_VALUES = 50_000
MAX_EXPANDED = 4_000_000
"""Characters, with every alias written out."""

QUOTE_IT = "put the whole value in quotes"
COMMA_IN_BRACES = "inside { } a comma ends the value, so " + QUOTE_IT
TOO_DEEP = f"this is nested deeper than the limit of {MAX_DEPTH} levels; flatten it"
TOO_LARGE = (
    f"the file passes the limit of {MAX_VALUES:,} values or {MAX_EXPANDED:,} characters, aliases included; cut it"
)


class LineError(Exception):
    def __init__(self, line: int, text: str) -> None:
        super().__init__(text)
        self.line = line


@dataclass
class Node:
    line: int
    """For a value under a key, the line of the key."""
    text: str | None = None
    items: list["Node"] | None = None
    keys: dict[str, "Node"] | None = None

    def value(self) -> Any:
        if self.keys is not None:
            return {key: node.value() for key, node in self.keys.items()}
        return self.text if self.items is None else [node.value() for node in self.items]

    def children(self) -> list["Node"]:
        return self.items or list((self.keys or {}).values())


def add_key(keys: dict[str, Node], line: int, name: str, node: Node) -> None:
    if name in keys:
        twice = f"{one_line(name, 60)!r} is given twice, first on line {keys[name].line}; keep one, or join them"
        raise LineError(line, COMMA_IN_BRACES if name.isdigit() and node == Node(node.line) else twice)
    keys[name] = replace(node, line=line)


def checked_text(line: int, text: str) -> str:
    """A quoted value, refused if its escapes stand for no text."""
    if "\0" in text:
        raise LineError(line, "no command or path can hold a zero character; double the backslash")
    try:
        # An emoji may be written as two escapes.
        return text.encode("utf-16", "surrogatepass").decode("utf-16")
    except UnicodeDecodeError:
        raise LineError(line, "a \\u escape here is half of a character; write the character itself") from None


def parse_yaml(text: str) -> Node:
    text = _with_plain_spaces(text)
    try:
        return _Builder(text, YAML(typ="safe", pure=True).parse(text)).document()
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise LineError(line, f"the control character U+{error.character:04X} is not text; delete it") from None
    except MarkedYAMLError as error:
        raise _explained(error, text.split("\n")) from None
    except (AssertionError, ValueError, OverflowError) as error:
        raise LineError(1, f"this is not valid YAML ({one_line(str(error), 80)}); check its escapes") from None


def _with_plain_spaces(text: str) -> str:
    """Web pages and word processors put look-alikes where YAML needs a space."""
    text = re.sub("^[- \xa0\u3000]+", lambda m: re.sub("[\xa0\u3000]", " ", m[0]), text, flags=re.M)
    text = re.sub("^([- ]*+\\w+:)[\xa0\u3000\t]+", r"\1 ", text, flags=re.M)
    return re.sub("^[ \t]+$", "", text, flags=re.M)


def _explained(error: MarkedYAMLError, lines: list[str]) -> LineError:
    problem, context = str(error.problem), str(error.context)
    unclosed = "quoted scalar" in context or "simple key" in context or ("flow" in context and "stream end" in problem)
    mark = (error.context_mark if unclosed and "escape" not in problem else None) or error.problem_mark
    number = min(mark.line, len("\n".join(lines).rstrip().split("\n")) - 1)
    line = lines[number]
    causes = [
        (re.match(r"(<{7}|={7}|>{7})", line), "a merge conflict is marked here; resolve it"),
        ("\\t" in problem or re.match(r" *\t", line), "YAML allows no tab here; use spaces"),
        ("alias" in context, f"a leading * starts a YAML alias; {QUOTE_IT}"),
        ("escape" in problem or "escape" in context, "in double quotes a backslash is an escape; use single quotes"),
        ("quoted scalar" in context, "this quote is never closed; close it"),
        ("simple key" in context, "this line is neither `key: value` nor `- item`; add the colon, or indent it"),
        ("flow" in context, f"a comma or a closing bracket is missing; add it, or {QUOTE_IT}"),
        ("mapping values" in problem, f"': ' cannot stand here; line this key up with the others, or {QUOTE_IT}"),
        ("cannot start" in problem, f"a value cannot start with this sign; {QUOTE_IT}"),
    ]
    fallback = f"this is not valid YAML ({problem}); line it up with its neighbours, or {QUOTE_IT}"
    return LineError(number + 1, next((text for applies, text in causes if applies), fallback))


@dataclass
class _Builder:
    source: str
    stream: Iterator[Any]
    anchors: dict[str, tuple[Node, int, int, int]] = field(default_factory=dict)
    """Each with the values, characters and levels that it stands for."""
    values: int = 0
    characters: int = 0
    deepest: int = 0

    def document(self) -> Node:
        found = [self.node(next(self.stream), 0) for e in self.stream if isinstance(e, events.DocumentStartEvent)]
        filled = [node for node in found if node.value() not in (None, "")]
        if len(filled) > 1:
            raise LineError(filled[1].line, "a second document starts here; remove the --- line above it")
        return filled[0] if filled else Node(1)

    def node(self, event: Any, depth: int) -> Node:
        line = event.start_mark.line + 1
        if isinstance(event, events.AliasEvent):
            if event.anchor not in self.anchors:
                raise LineError(line, f"the leading * of *{event.anchor} starts a YAML alias; {QUOTE_IT}")
            node, values, characters, levels = self.anchors[event.anchor]
            self.spend(line, values, characters, depth + levels)
            return replace(node, line=line)
        if event.tag is not None and not re.fullmatch(r"tag:yaml.org,2002:(str|int|float|bool|seq|map)", event.tag):
            raise LineError(line, f"a leading ! starts a YAML tag, and would be lost; {QUOTE_IT}")
        values, characters, outer = self.values, self.characters, self.deepest
        self.deepest = depth
        self.spend(line, 1, len(getattr(event, "value", "")), depth)
        if isinstance(event, events.ScalarEvent):
            node = Node(line, self.scalar(event))
        elif isinstance(event, events.SequenceStartEvent):
            node = Node(line, items=[self.node(item, depth + 1) for item in self.until_end()])
        else:
            node = Node(line, keys=self.mapping(depth + 1))
        if event.anchor:
            self.anchors[event.anchor] = (
                node,
                self.values - values,
                self.characters - characters,
                self.deepest - depth,
            )
        self.deepest = max(self.deepest, outer)
        return node

    def until_end(self) -> Iterator[Any]:
        while not isinstance(event := next(self.stream), events.CollectionEndEvent):
            yield event

    def spend(self, line: int, values: int, characters: int, depth: int) -> None:
        self.values += values
        self.characters += characters
        self.deepest = max(self.deepest, depth)
        if depth > MAX_DEPTH:
            raise LineError(line, TOO_DEEP)
        if self.values > MAX_VALUES or self.characters > MAX_EXPANDED:
            raise LineError(line, TOO_LARGE)

    def mapping(self, depth: int) -> dict[str, Node]:
        keys: dict[str, Node] = {}
        merged: dict[str, Node] = {}
        for event in self.until_end():
            key, node = self.node(event, depth), self.node(next(self.stream), depth)
            if not key.text:
                raise LineError(key.line, f"this reads as a key, but is not a name; {QUOTE_IT}")
            # An empty value before a # may be a text that needed quotes, so it does not pass for "not given".
            if node == Node(node.line) and re.compile(r" *: +#").match(self.source, event.end_mark.index):
                node = Node(key.line, "")
            sources = node.items or [node]
            if key.text == "<<" and all(source.keys is not None for source in sources):
                for source in sources:
                    merged = {**(source.keys or {}), **merged}
            else:
                add_key(keys, key.line, key.text, node)
        return merged | keys

    def scalar(self, event: Any) -> str | None:
        line, text = event.end_mark.line + 1, str(event.value)
        if event.style:
            return checked_text(line, text)
        comment = re.compile(r"[ \t]+#(\w*)").match(self.source, event.end_mark.index)
        if text and comment and comment[1] and (" " in text or (comment[1].isdigit() and not text[:1].isdigit())):
            cause = f"#{comment[1]} starts a comment, so the rest of the line would be lost"
            raise LineError(line, f"{cause}; {QUOTE_IT}, or put a space after the # of a comment")
        if curled := re.fullmatch("“([^“”]*)”|‘([^‘’]*)’", text):  # A word processor's version of quotes.
            return curled[1] or curled[2] or ""
        return None if text in ("", "~", "null", "Null", "NULL") else text

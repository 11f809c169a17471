"""Parses YAML and JSON into plain values, and keeps the line of each for error messages.

Every scalar stays the text that was written, and the model's field decides what it is. So the id `1.10` keeps
its zero, and `verify: true` names the command.
"""

import json
import re
import warnings
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ruamel.yaml import YAML
from ruamel.yaml.composer import MaxDepthExceededError
from ruamel.yaml.error import MarkedYAMLError, YAMLWarning
from ruamel.yaml.nodes import MappingNode, Node, ScalarNode, SequenceNode
from ruamel.yaml.reader import ReaderError

from nextleg.orchestrator.contract.text import one_line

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
_LOST_TAG = re.compile(r"(&\S+\s+)?!(?!!(str|int|float|bool|seq|map)\s)")
_STRING = r'"(?:[^"\\\n]|\\.)*+"'
_JSON_PIECE = re.compile(rf'(?P<string>{_STRING})|"[^\n]*|//[^\n]*|/\*(?s:.*?)(?:\*/|\Z)|[^\S\n]')
_TRAILING_COMMA = re.compile(rf'({_STRING}|"[^\n]*)|,(?=\s*[\]}}])')
_JSON_CAUSES = {
    "Invalid control": "a quote is not closed; close it",
    "Unterminated": "a quote is not closed; close it",
    "escape": "a backslash starts no escape; double it",
    "Extra data": "text follows its end; remove it, or mend the brackets above",
    "','": "a comma or a closing bracket is missing; add it",
    "':'": "a colon is missing; add it",
    "property name": "a key is expected here; put it in double quotes",
}

Place = tuple[str | int, ...]
"""The keys and indexes that lead to a value."""


class LineError(Exception):
    def __init__(self, line: int, text: str) -> None:
        super().__init__(text)
        self.line = line


class NotJson(LineError):
    pass


@dataclass
class Parsed:
    value: Any
    """Made of dicts, lists, text and None."""
    lines: dict[Place, int]
    """For a value under a key, the line of the key."""

    def line_of(self, place: Place) -> int:
        """The line of the nearest value. A step that the file does not have is passed over."""
        found: Place = ()
        for step in place:
            found = (*found, step) if (*found, step) in self.lines else found
        return self.lines[found]


def looks_like_json(text: str) -> bool:
    return bool(re.match(r'\s*(\{|\[\s*([\[\]{"]|/[/*])|/[/*])', text))


def parse_json(text: str) -> Parsed:
    """Allows comments and trailing commas, as editors do. `json` judges the rest, and ruamel finds the lines."""
    text = _JSON_PIECE.sub(_plain_json, text)
    text = _TRAILING_COMMA.sub(lambda found: found[1] or " ", text).rstrip()
    try:
        with suppress(RecursionError):  # ruamel names the line at which it gets too deep.
            json.loads(text, parse_int=str)
    except json.JSONDecodeError as error:
        causes = (cause for words, cause in _JSON_CAUSES.items() if words in error.msg)
        cause = next(causes, "a value is expected here; put text in double quotes")
        if error.pos >= len(text):
            cause = "it ends too early; restore the rest, or close its brackets"
        raise NotJson(error.lineno, f"this is not valid JSON: {cause}") from None
    # Unless it is marked with ?, YAML wants a key short and on the line of its colon.
    return parse_yaml(re.sub(rf"{_STRING}(\s*:)?", lambda found: f"? {found[0]}" if found[1] else found[0], text))


def _plain_json(piece: re.Match[str]) -> str:
    """A string in ASCII, which YAML reads as JSON does. A comment or any kind of space as plain space."""
    if piece["string"]:
        with suppress(ValueError):
            return json.dumps(json.loads(piece[0], strict=False))
    return piece[0] if piece[0].startswith('"') else " " + "\n" * piece[0].count("\n")


def parse_yaml(text: str) -> Parsed:
    text, yaml = _with_plain_spaces(text), YAML(typ="base", pure=True)
    yaml.max_depth = MAX_DEPTH + 1
    try:
        with warnings.catch_warnings(action="ignore", category=YAMLWarning):
            roots = list(yaml.compose_all(text))
    except ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise LineError(line, f"the control character U+{error.character:04X} is not text; delete it") from None
    except MarkedYAMLError as error:
        raise _explained(error, text.split("\n")) from None
    except (AssertionError, ValueError, OverflowError) as error:
        raise LineError(1, f"this is not valid YAML ({one_line(str(error), 80)}); check its escapes") from None
    filled = [root for root in roots if not isinstance(root, ScalarNode) or _text_of(root, text)]
    if len(filled) > 1:
        raise LineError(_line(filled[1]), "a second document starts here; remove the --- line above it")
    return _flatten(filled[0], text) if filled else Parsed(None, {(): 1})


def _with_plain_spaces(text: str) -> str:
    """Web pages and word processors put look-alikes where YAML needs a space."""
    text = re.sub("^[- \xa0\u3000]+", lambda m: re.sub("[\xa0\u3000]", " ", m[0]), text, flags=re.M)
    text = re.sub("^([- ]*+\\w+:)[\xa0\u3000\t]+", r"\1 ", text, flags=re.M)
    return re.sub("^[ \t]+$", "", text, flags=re.M)


def _explained(error: MarkedYAMLError, lines: list[str]) -> LineError:
    problem, context = str(error.problem), str(error.context)
    unclosed = "quoted scalar" in context or "simple key" in context or ("flow" in context and "stream end" in problem)
    mark = error.context_mark if unclosed and "escape" not in problem else error.problem_mark or error.context_mark
    number = min(mark.line if mark else 0, len("\n".join(lines).rstrip().split("\n")) - 1)
    line = lines[number]
    causes = [
        (re.match(r"(<{7}|={7}|>{7})", line), "a merge conflict is marked here; resolve it"),
        ("\\t" in problem or re.match(r" *\t", line), "YAML allows no tab here; use spaces"),
        (isinstance(error, MaxDepthExceededError), TOO_DEEP),
        ("alias" in context or "alias" in problem, f"a leading * starts a YAML alias; {QUOTE_IT}"),
        ("escape" in problem or "escape" in context, "in double quotes a backslash is an escape; use single quotes"),
        ("quoted scalar" in context, "this quote is never closed; close it"),
        ("simple key" in context, "this line is neither `key: value` nor `- item`; add the colon, or indent it"),
        ("flow" in context, f"a comma or a closing bracket is missing; add it, or {QUOTE_IT}"),
        ("mapping values" in problem, f"': ' cannot stand here; line this key up with the others, or {QUOTE_IT}"),
        ("cannot start" in problem, f"a value cannot start with this sign; {QUOTE_IT}"),
    ]
    fallback = f"this is not valid YAML ({problem}); line it up with its neighbours, or {QUOTE_IT}"
    return LineError(number + 1, next((text for applies, text in causes if applies), fallback))


def _flatten(root: Node, source: str) -> Parsed:
    """Turn ruamel's nodes into plain values, within the limits, with aliases and merges written out."""
    lines: dict[Place, int] = {}
    values = characters = 0

    def value_of(node: Node, place: Place, line: int, depth: int) -> Any:
        nonlocal values, characters
        lines[place] = line
        values, characters = values + 1, characters + len(node.value)
        if depth > MAX_DEPTH or values > MAX_VALUES or characters > MAX_EXPANDED:
            raise LineError(line, TOO_DEEP if depth > MAX_DEPTH else TOO_LARGE)
        if _LOST_TAG.match(source, node.start_mark.index):
            raise LineError(line, f"a leading ! starts a YAML tag, and would be lost; {QUOTE_IT}")
        if isinstance(node, ScalarNode):
            return _text_of(node, source)
        # What an alias stands for is on earlier lines, so the later line is where it is used.
        if isinstance(node, SequenceNode):
            return [value_of(item, (*place, n), max(line, _line(item)), depth + 1) for n, item in enumerate(node.value)]
        merged: dict[str, Any] = {}
        own: dict[str, Any] = {}
        for key, item in sorted(node.value, key=lambda pair: not _merged_in(*pair)):
            for other in reversed(_merged_in(key, item)):
                merged |= value_of(other, place, line, depth + 1)
            if _merged_in(key, item):
                continue
            key_line = max(line, _line(key))
            if not isinstance(name := value_of(key, place, line, depth + 1), str) or not name:
                raise LineError(key_line, f"this reads as a key, but is not a name; {QUOTE_IT}")
            if name in own:
                twice = f"is given twice, first on line {lines[*place, name]}; keep one, or join them"
                is_split = name.isdigit() and not item.value
                raise LineError(key_line, COMMA_IN_BRACES if is_split else f"{one_line(name, 60)!r} {twice}")
            own[name] = value_of(item, (*place, name), key_line, depth + 1)
            # An empty value before a # may be a text that needed quotes, so it does not pass for "not given".
            if own[name] is None and re.compile(r" *: +#").match(source, key.end_mark.index):
                own[name] = ""
        return merged | own

    return Parsed(value_of(root, (), _line(root), 0), lines)


def _line(node: Node) -> int:
    return int(node.start_mark.line) + 1


def _merged_in(key: Node, item: Node) -> list[Node]:
    """The mappings that `<<: *name` brings in."""
    sources = item.value if isinstance(item, SequenceNode) else [item]
    return sources if key.value == "<<" and all(isinstance(source, MappingNode) for source in sources) else []


def _text_of(node: ScalarNode, source: str) -> str | None:
    """A scalar's text, refused if part of it would be lost or its escapes stand for no text."""
    line, text = node.end_mark.line + 1, str(node.value)
    if "\0" in text:
        raise LineError(line, "no command or path can hold a zero character; double the backslash")
    if node.style:
        try:
            return text.encode("utf-16", "surrogatepass").decode("utf-16")  # An emoji may be written as two escapes.
        except UnicodeDecodeError:
            raise LineError(line, "a \\u escape here is half of a character; write the character itself") from None
    comment = re.compile(r"[ \t]+#(\w*)").match(source, node.end_mark.index)
    if text and comment and comment[1] and (" " in text or (comment[1].isdigit() and not text[:1].isdigit())):
        cause = f"#{comment[1]} starts a comment, so the rest of the line would be lost"
        raise LineError(line, f"{cause}; {QUOTE_IT}, or put a space after the # of a comment")
    if curled := re.fullmatch("“([^“”]*)”|‘([^‘’]*)’", text):  # A word processor's version of quotes.
        return curled[1] or curled[2] or ""
    return None if text in ("", "~", "null", "Null", "NULL") else text

"""JSON as the same tree as YAML gives, allowing the comments and trailing commas that editors allow."""

import json
import re
from collections.abc import Iterator

from .yaml_tree import MAX_DEPTH, MAX_VALUES, TOO_DEEP, TOO_LARGE, LineError, Node, add_key, checked_text

_TOKEN = re.compile(r'\s+|//[^\n]*|/\*.*?(?:\*/|\Z)|("(?:[^"\\\n]|\\[^\n])*+"?|[-+.\w]+|.)', re.S)
_LITERAL = re.compile(r"true|false|null|-?\d+(\.\d+)?([eE][-+]?\d+)?")
_Tokens = Iterator[tuple[int, str]]


class NotJson(LineError):
    def __init__(self, line: int, cause: str) -> None:
        super().__init__(line, f"this is not valid JSON: {cause}")


def looks_like_json(text: str) -> bool:
    return bool(re.match(r'\s*(\{|\[\s*([\[\]{"]|/[/*])|/[/*])', text))


def parse_json(text: str) -> Node:
    tokens = _tokens(text)
    tree = _node(*next(tokens), tokens, 0)
    line, extra = next(tokens)
    if extra:
        raise NotJson(line, "text follows its end; remove it, or mend the brackets above")
    return tree


def _tokens(text: str) -> _Tokens:
    """Each with its line. An empty one marks the end."""
    line = last = 1
    values = 0
    for match in _TOKEN.finditer(text):
        if match[1]:
            last = line
            if (values := values + (match[1] not in ",:]}")) > MAX_VALUES:
                raise LineError(line, TOO_LARGE)
            yield line, match[1]
        line += match[0].count("\n")
    yield last, ""


def _node(line: int, token: str, tokens: _Tokens, depth: int) -> Node:
    if depth > MAX_DEPTH:
        raise LineError(line, TOO_DEEP)
    if token == "[":
        return Node(line, items=[_node(*first, tokens, depth + 1) for first in _members(tokens, "]")])
    if token == "{":
        keys: dict[str, Node] = {}
        for key_line, key in _members(tokens, "}"):
            name = _string(key_line, key, "a key in double quotes")
            if (colon := next(tokens))[1] != ":":
                raise _expected(*colon, "a colon")
            add_key(keys, key_line, name, _node(*next(tokens), tokens, depth + 1))
        return Node(line, keys=keys)
    if _LITERAL.fullmatch(token):
        return Node(line, None if token == "null" else token)
    return Node(line, _string(line, token, "a value, with text in double quotes"))


def _members(tokens: _Tokens, closer: str) -> _Tokens:
    """The first token of each member. The caller reads the rest of it."""
    while (first := next(tokens))[1] != closer:
        yield first
        line, token = next(tokens)
        if token == closer:
            return
        if token != ",":
            raise _expected(line, token, f"a comma or {closer}")


def _string(line: int, token: str, wanted: str) -> str:
    if not token.startswith('"'):
        raise _expected(line, token, wanted)
    try:
        return checked_text(line, json.loads(token, strict=False))
    except json.JSONDecodeError as error:
        cause = (
            "a backslash starts no escape; double it" if "escape" in error.msg else "a quote is not closed; close it"
        )
        raise NotJson(line, cause) from None


def _expected(line: int, token: str, wanted: str) -> NotJson:
    if not token:
        return NotJson(line, "it ends too early; restore the rest, or close its brackets")
    return NotJson(line, f"{token[:30]!r} is out of place; put {wanted} here")

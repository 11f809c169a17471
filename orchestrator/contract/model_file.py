"""Loading a model from a YAML, JSON or Markdown file, with errors that give the line, the cause and the remedy."""

import re
from pathlib import Path, PurePath
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from .errors import InputError
from .json_tree import NotJson, looks_like_json, parse_json
from .mistakes import mistakes
from .reading import decode, read_bytes, within
from .text import one_line
from .yaml_tree import LineError, Node, parse_yaml

M = TypeVar("M", bound=BaseModel)

_FRONT_MATTER = re.compile(r"(\s*---[ \t]*\n.*?)^(?:---|\.\.\.)[ \t]*$(.*)", re.S | re.M)
_MOST_SHOWN = 10


def load_model(path: Path, model: type[M], *, body: str | None = None) -> M:
    """`body` names the key that the text of a Markdown file fills."""
    return parse_model(read_bytes(path), str(path), model, body=body)


def parse_model(content: bytes, name: str, model: type[M], *, body: str | None = None) -> M:
    text = decode(within(content, name), name)
    try:
        tree = _parse(text, PurePath(name).suffix.lower(), body)
    except LineError as error:
        raise InputError(located(name, text, error.line, str(error))) from None
    if tree.keys is None:
        needed = " and ".join(f"`{key}:`" for key, field in model.model_fields.items() if field.is_required())
        cause = "this file holds no `key: value` lines" if tree.value() else "this file is empty"
        raise InputError(located(name, text, tree.line, f"{cause}; write {needed or 'them'} at its top level"))
    tree.keys.pop("$schema", None)  # Only for editors.
    try:
        return model.model_validate(tree.value())
    except ValidationError as error:
        found = mistakes(error, tree, model)
        lines = [located(name, text, line, cause) for line, cause in found[:_MOST_SHOWN]]
        more = ["There are more. Mend these first."] * (len(found) > _MOST_SHOWN)
        raise InputError("\n".join(lines + more)) from None


def located(name: str, text: str, line: int, cause: str) -> str:
    """A message in the form that editors can jump to, with the line itself below it."""
    source = one_line("".join(text.split("\n")[line - 1 : line]), 100)
    return f"{name}:{line}: {cause}{'' if cause.endswith(('?', '.')) else '.'}" + (f"\n    {source}" if source else "")


def unfenced(text: str) -> str:
    """A file that is one code block, as copied from a chat, without its fences and with its lines where they were."""
    block = re.fullmatch(r"(\s*)```+(?:ya?ml|jsonc?|markdown|md)?[ \t]*(\n.*\n)```+\s*", text, re.S | re.I)
    return block[1] + block[2] if block else text


def _parse(text: str, suffix: str, body: str | None) -> Node:
    text = unfenced(text)
    if looks_like_json(text):
        try:
            return parse_json(text)
        except NotJson:
            # Under any other name, braces may be YAML's.
            if suffix in (".json", ".jsonc"):
                raise
    is_markdown = suffix in (".md", ".markdown")
    parts = _FRONT_MATTER.match(text) if suffix not in (".yaml", ".yml") else None
    if is_markdown and not parts:
        raise LineError(1, "a Markdown file needs front matter; put its keys between two --- lines at the top")
    if not parts:
        return parse_yaml(text)
    tree, prose = parse_yaml(parts[1]), "\n".join(line.rstrip() for line in parts[2].split("\n")).strip()
    if body and prose and tree.items is None and not tree.text:
        keys = tree.keys = tree.keys or {}
        given = keys.setdefault(body, Node(parts[1].count("\n") + 2))
        given.text = f"{given.text.strip()}\n\n{prose}" if given.text else prose
    return tree

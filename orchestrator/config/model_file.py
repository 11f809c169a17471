"""Loading a model from a YAML, JSON or Markdown file, with errors that give the line, the cause and the remedy."""

import re
from pathlib import Path, PurePath
from typing import TypeVar

from pydantic import BaseModel, ValidationError

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import one_line

from .mistakes import explain, sentence
from .parsing import LineError, NotJson, Parsed, looks_like_json, parse_json, parse_yaml
from .reading import decode, read_bytes, within

M = TypeVar("M", bound=BaseModel)

_FRONT_MATTER = re.compile(r"(\s*---[ \t]*\n.*?)^(?:---|\.\.\.)[ \t]*$(.*)", re.S | re.M)
_MOST_SHOWN = 10


def load_model(path: Path, model: type[M], *, body: str | None = None) -> M:
    """Read and validate a file. `body` names the key that the text of a Markdown file fills."""
    return parse_model(read_bytes(path), str(path), model, body=body)


def parse_model(content: bytes, name: str, model: type[M], *, body: str | None = None) -> M:
    text = decode(within(content, name), name)
    try:
        parsed = _parse(text, PurePath(name).suffix.lower(), body)
    except LineError as error:
        raise InputError(located(name, text, error.line, str(error))) from None
    if not isinstance(parsed.value, dict):
        needed = " and ".join(f"`{key}:`" for key, field in model.model_fields.items() if field.is_required())
        cause = "this file holds no `key: value` lines" if parsed.value else "this file is empty"
        raise InputError(located(name, text, parsed.lines[()], f"{cause}; write {needed or 'them'} at its top level"))
    parsed.value.pop("$schema", None)  # Only for editors.
    try:
        return model.model_validate(parsed.value)
    except ValidationError as error:
        found = explain(error, model, parsed.value, syntax="yaml")
        raise refusal(name, text, [(parsed.line_of(place), cause) for place, cause in found]) from None


def refusal(name: str, text: str, mistakes: list[tuple[int, str]]) -> InputError:
    """The error for a file with these lines and causes, from its top down."""
    shown = sorted(dict.fromkeys(mistakes), key=lambda mistake: mistake[0])[:_MOST_SHOWN]
    more = ["There are more. Mend these first."] * (len(mistakes) > _MOST_SHOWN)
    return InputError("\n".join([*(located(name, text, line, cause) for line, cause in shown), *more]))


def located(name: str, text: str, line: int, cause: str) -> str:
    """A message in the form that editors can jump to, with the line itself below it."""
    source = one_line("".join(text.split("\n")[line - 1 : line]), 100)
    return f"{name}:{line}: {sentence(cause)}" + (f"\n    {source}" if source else "")


def unfenced(text: str) -> str:
    """A file that is one code block, as copied from a chat, without its fences and with its lines where they were."""
    block = re.fullmatch(r"(\s*)```+(?:ya?ml|jsonc?|markdown|md)?[ \t]*(\n.*\n)```+\s*", text, re.S | re.I)
    return block[1] + block[2] if block else text


def _parse(text: str, suffix: str, body: str | None) -> Parsed:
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
    parsed, prose = parse_yaml(parts[1]), "\n".join(line.rstrip() for line in parts[2].split("\n")).strip()
    if body and prose and isinstance(keys := parsed.value or {}, dict) and isinstance(keys.get(body) or "", str):
        parsed.value = keys | {body: f"{keys[body].strip()}\n\n{prose}" if keys.get(body) else prose}
        parsed.lines.setdefault((body,), parts[1].count("\n") + 2)
    return parsed

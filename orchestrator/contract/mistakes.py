"""Pydantic's errors in the words of the person who wrote the file."""

from collections.abc import Iterator
from difflib import get_close_matches
from typing import Any, get_args

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from .goal import OrderError
from .text import one_line
from .yaml_tree import COMMA_IN_BRACES, QUOTE_IT, Node

# What other tools call a key. A suggestion is made only where that key is allowed.
_ALSO_CALLED = {
    "outcome": "goal objective description title",
    "goal": "outcome description title",
    "id": "name",
    "verify": "check checks test tests verification acceptance",
    "checkpoints": "steps tasks milestones",
    "after": "depends depends_on dependencies needs requires",
    "run": "command cmd script",
    "usd": "cost dollars money",
    "minutes": "time hours duration",
    "rounds": "iterations attempts",
}
_MOST_EXPLAINED = 100
_NO_CHECK = "add `verify:` with a command that fails until the work is done"


def mistakes(error: ValidationError, tree: Node, model: type[BaseModel]) -> list[tuple[int, str]]:
    """Lines and causes, from the top of the file down."""
    details = error.errors(include_url=False)[:_MOST_EXPLAINED]
    # A misspelt key is also a missing one, and saying so twice would hide the remedy.
    misspelt = {(*d["loc"][:-1], _meant(d, model)) for d in details if d["type"] == "extra_forbidden"}
    found: dict[tuple[str | int, ...], tuple[int, str]] = {}
    for detail in details:
        if detail["type"] == "missing" and detail["loc"] in misspelt:
            continue
        place = detail["loc"]
        if isinstance(cause := detail.get("ctx", {}).get("error"), OrderError):
            place = (*place, cause.index, "after" if "after" in str(cause) else "id")
        path, nodes = _follow(tree, place)
        key = (*path, place[-1]) if detail["type"] == "missing" else path
        found[key] = (nodes[-1].line, _cause(detail, path, nodes, model))
    return sorted(found.values(), key=lambda item: item[0])


def _follow(tree: Node, place: tuple[str | int, ...]) -> tuple[tuple[str | int, ...], list[Node]]:
    """The steps that are in the file. The others name a member of a union, or the list that one value stands for."""
    path, nodes = [], [tree]
    for step in place:
        children: dict[Any, Node] = nodes[-1].keys or dict(enumerate(nodes[-1].items or []))
        if step in children:
            path.append(step)
            nodes.append(children[step])
    return tuple(path), nodes


def _cause(detail: ErrorDetails, path: tuple[str | int, ...], nodes: list[Node], model: type[BaseModel]) -> str:
    kind, given = detail["type"], detail["input"]
    names = [step for step in path if isinstance(step, str)]
    subject = f"`{names[-1]}`" if names else "the file"
    if kind == "extra_forbidden":
        return _unknown_key(detail, model)
    if kind in ("missing", "too_short"):
        key = [step for step in detail["loc"] if isinstance(step, str)][-1]
        owner = _owner(detail["loc"], nodes)
        return f"{owner} has no check; {_NO_CHECK}" if key == "verify" else f"{owner} has no `{key}`; add it"
    if given is None or given == "":
        return (
            f"{subject} has an empty value; fill it in or remove it, and put quotes around a value that starts with #"
        )
    if kind == "value_error":
        text = str(detail["ctx"]["error"])
        return f"{subject}: {text}" if nodes[-1].text and "`" not in text else text
    if kind == "string_type" and isinstance(given, dict):
        return f"{subject} takes text, and ': ' makes this a key with a value; {QUOTE_IT}"
    if isinstance(given, list) and kind in ("string_type", "model_type"):
        return f"{subject} takes no list here; write one value, and if it starts with [, {QUOTE_IT}"
    if kind in ("model_type", "dict_type"):
        keys = ", ".join(_fields_at(model, detail["loc"]))
        return f"{subject} takes `key: value` lines, indented below it" + (f"; its keys are {keys}" if keys else "")
    wanted = "should be true or false" if kind.startswith("bool") else detail["msg"].removeprefix("Input ")
    return f"{subject} {wanted.partition(', unable')[0]}, but is {one_line(repr(given), 60)}; change it"


def _owner(place: tuple[str | int, ...], nodes: list[Node]) -> str:
    lists = [step for step in place[:-1] if isinstance(step, str)]
    if not lists:
        return "this file"
    ids = [node.keys["id"].text for node in nodes if node.keys and "id" in node.keys]
    return f"{lists[-1].removesuffix('s')} {ids[-1]!r}" if ids else f"this entry of `{lists[-1]}`"


def _unknown_key(detail: ErrorDetails, model: type[BaseModel]) -> str:
    key, place = str(detail["loc"][-1]), detail["loc"][:-1]
    unknown = f"unknown key {one_line(key, 60)!r}"
    if meant := _meant(detail, model):
        return f"{unknown}; did you mean {meant!r}?"
    for home, keys in _homes(model):
        if key in keys:
            return f"{unknown} here; move it {f'under `{home}`' if home else 'to the top level'}"
    if detail["input"] is None and (key.isdigit() or " " in key):
        return f"{unknown}; {COMMA_IN_BRACES}"
    if " " in key and place:
        return f"{unknown}; if this is a command or a sentence with ': ' in it, {QUOTE_IT}"
    return f"{unknown}; remove it, or use one of: {', '.join(_fields_at(model, place))}"


def _meant(detail: ErrorDetails, model: type[BaseModel]) -> str | None:
    key = str(detail["loc"][-1]).lower()[:60]
    allowed = _fields_at(model, detail["loc"][:-1])
    if same := [name for name in allowed if key in _ALSO_CALLED.get(name, "").split()]:
        return same[0]
    if any(key in keys for _, keys in _homes(model)) and key not in allowed:
        return None
    return next(iter(get_close_matches(key, allowed, n=1, cutoff=0.7)), None)


def _fields_at(model: type[BaseModel], place: tuple[str | int, ...]) -> list[str]:
    models = [model]
    for step in place:
        fields = [each.model_fields[step] for each in models if isinstance(step, str) and step in each.model_fields]
        models = [inner for field in fields for inner in _models_in(field.annotation)] if fields else models
    return [field.alias or name for each in models for name, field in each.model_fields.items()]


def _homes(model: type[BaseModel]) -> Iterator[tuple[str, list[str]]]:
    yield "", list(model.model_fields)
    for name in model.model_fields:
        yield name, _fields_at(model, (name,))


def _models_in(annotation: Any) -> list[type[BaseModel]]:
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return [annotation]
    return [model for argument in get_args(annotation) for model in _models_in(argument)]

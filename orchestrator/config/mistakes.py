"""Explains pydantic's errors to the person who wrote the file, the flag or the variable."""

import re
from difflib import get_close_matches
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from nextleg.orchestrator.contract.goal import OrderError
from nextleg.orchestrator.contract.text import one_line

from .parsing import COMMA_IN_BRACES, QUOTE_IT, Place

Syntax = Literal["yaml", "toml", "flags"]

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


def explain(error: ValidationError, model: type[BaseModel], given: Any, syntax: Syntax) -> list[tuple[Place, str]]:
    """Where each mistake is in `given`, with its cause and its remedy in that syntax."""
    details = error.errors(include_url=False)[:_MOST_EXPLAINED]
    found: dict[Place, tuple[Place, str]] = {}
    for detail in details:
        place = tuple(step for step in detail["loc"] if step != "[key]")
        if isinstance(cause := detail.get("ctx", {}).get("error"), OrderError):
            place = (*place, cause.index, cause.key)
        path, values = _follow(given, place)
        if detail["type"] == "extra_forbidden" or (detail["type"], *detail["loc"][-1:]) == ("literal_error", "[key]"):
            found[path] = path, _unknown_key(place, detail["input"], model, syntax)
        elif detail["type"] == "missing":
            # A misspelt key is also a missing one, and saying so twice would hide the remedy.
            others = [d["loc"] for d in details if d["type"] == "extra_forbidden" and d["loc"][:-1] == place[:-1]]
            if all(_meant(other, model) != place[-1] for other in others):
                found[*path, place[-1]] = path, _missing(place, values, syntax)
        elif detail["type"] == "too_short":
            found[path] = path, _missing(place, values, syntax)
        else:
            found[path] = path, _bad_value(detail, _subject(path, syntax), values[-1], model, syntax)
    return list(found.values())


def sentence(cause: str) -> str:
    return cause if cause.endswith(("?", ".")) else f"{cause}."


def _follow(given: Any, place: Place) -> tuple[Place, list[Any]]:
    """The steps that were written, and their values. Others name a union's member, or the list that one value is."""
    path, values = [], [given]
    for step in place:
        children = dict(enumerate(values[-1])) if isinstance(values[-1], list) else values[-1]
        if isinstance(children, dict) and step in children:
            path.append(step)
            values.append(children[step])
    return tuple(path), values


def _names(place: Place) -> list[str]:
    return [step for step in place if isinstance(step, str)]


def _subject(path: Place, syntax: Syntax) -> str:
    names = _names(path)
    if syntax == "flags" and len(names) == 1:
        return f"--{names[0].replace('_', '-')}"
    return f"`{names[-1] if syntax == 'yaml' else '.'.join(names)}`" if names else "the file"


def _bad_value(detail: ErrorDetails, subject: str, written: Any, model: type[BaseModel], syntax: Syntax) -> str:
    kind, given, is_yaml = detail["type"], detail["input"], syntax == "yaml"
    if given is None or given == "":
        hint = ", and put quotes around a value that starts with #" * is_yaml
        return f"{subject} has an empty value; fill it in or remove it{hint}"
    if kind == "value_error":
        text = str(detail["ctx"]["error"])
        return text if isinstance(written, dict | list) or "`" in text else f"{subject}: {text}"
    if is_yaml and kind == "string_type" and isinstance(given, dict):
        return f"{subject} takes text, and ': ' makes this a key with a value; {QUOTE_IT}"
    if is_yaml and kind in ("string_type", "model_type") and isinstance(given, list):
        return f"{subject} takes no list here; write one value, and if it starts with [, {QUOTE_IT}"
    if kind in ("model_type", "dict_type"):
        shape = (
            "takes `key: value` lines, indented below it" if is_yaml else f"is a table; write [{subject.strip('`')}]"
        )
        keys = ", ".join(_keys_at(model, detail["loc"]))
        return f"{subject} {shape}" + (f"; its keys are {keys}" if keys else "")
    wanted = (
        "it should be true or false" if kind.startswith("bool") else re.sub(r"^\w+ should", "it should", detail["msg"])
    )
    return f"{subject} cannot be {one_line(repr(given), 60)}: {wanted.partition(', unable')[0]}"


def _missing(place: Place, values: list[Any], syntax: Syntax) -> str:
    *around, key = _names(place)
    ids = [value["id"] for value in values if isinstance(value, dict) and "id" in value]
    if not around or syntax != "yaml":
        owner = ".".join(around) or "this file"
    else:
        owner = f"{around[-1].removesuffix('s')} {ids[-1]!r}" if ids else f"this entry of `{around[-1]}`"
    return f"{owner} has no check; {_NO_CHECK}" if key == "verify" else f"{owner} has no `{key}`; add it"


def _unknown_key(place: Place, value: Any, model: type[BaseModel], syntax: Syntax) -> str:
    key, table, is_yaml = str(place[-1]), ".".join(_names(place[:-1])), syntax == "yaml"
    unknown = f"unknown key {one_line(key, 60)!r}" + (f" in [{table}]" if table and not is_yaml else "")
    if meant := _meant(place, model):
        return f"{unknown}; did you mean {meant!r}?"
    if (home := _home_of(key, model)) is not None:
        where = f"under `{home}`" if is_yaml else f"under [{home}]"
        return f"{unknown}; move it {where if home else 'to the top level' if is_yaml else 'above the first [table]'}"
    if is_yaml and value is None and (key.isdigit() or " " in key):
        return f"{unknown}; {COMMA_IN_BRACES}"
    if is_yaml and " " in key and table:
        return f"{unknown}; if this is a command or a sentence with ': ' in it, {QUOTE_IT}"
    if syntax == "toml" and "." in table and isinstance(value, dict):
        return f'{unknown}; put a name that holds a dot in quotes: [{place[0]}."{place[-2]}.{key}"]'
    return f"{unknown}; remove it, or use one of: {', '.join(_keys_at(model, place[:-1]))}"


def _meant(place: Place, model: type[BaseModel]) -> str | None:
    key, allowed = str(place[-1]).lower()[:60], _keys_at(model, place[:-1])
    if same := [name for name in allowed if key in _ALSO_CALLED.get(name, "").split()]:
        return same[0]
    if key not in allowed and _home_of(key, model) is not None:
        return None
    return next(iter(get_close_matches(key, allowed, n=1, cutoff=0.7)), None)


def _home_of(key: str, model: type[BaseModel]) -> str | None:
    """The top-level key under which this one belongs, or "" for the top level itself."""
    return next((home for home in ("", *model.model_fields) if key in _keys_at(model, (home,))), None)


def _keys_at(model: type[BaseModel], place: Place) -> list[str]:
    keys = _keys_of(model)
    for step in _names(place):
        keys = _keys_of(keys[step]) if step in keys else keys
    return list(keys)


def _keys_of(annotation: Any) -> dict[str, Any]:
    """The keys that a value of this type may have, each with its own type."""
    if isinstance(annotation, type) and issubclass(annotation, BaseModel):
        return {field.alias or name: field.annotation for name, field in annotation.model_fields.items()}
    arguments = get_args(annotation)
    if get_origin(annotation) is dict and get_origin(arguments[0]) is Literal:
        return dict.fromkeys(get_args(arguments[0]), arguments[1])
    return {key: inner for argument in arguments for key, inner in _keys_of(argument).items()}


def summarise(error: ValidationError) -> str:
    """List the errors in one line, for data that a program or a model wrote."""
    faults = [f"{'.'.join(map(str, fault['loc'])) or 'reply'}: {fault['msg']}" for fault in error.errors()]
    return "; ".join(faults[:8])

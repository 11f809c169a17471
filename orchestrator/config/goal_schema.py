"""The JSON Schema of a goal file, for editors. The models' own, widened by the short forms. `make docs` writes it."""

from typing import Any, get_args

from nextleg.orchestrator.contract.checks import CheckKind
from nextleg.orchestrator.contract.goal import Goal

# An editor's YAML reader types `1.10` and `true` before the schema sees them.
_SCALAR = ["string", "number", "boolean"]


def goal_schema() -> dict[str, Any]:
    schema = Goal.model_json_schema()
    models = {name: _widened(model) for name, model in schema.pop("$defs").items()}
    check = {**models["Check"], "oneOf": [{"required": [kind]} for kind in get_args(CheckKind)]}
    models["Check"] = {"anyOf": [{"type": _SCALAR, "minLength": 1}, check]}
    for name in ("Budget", "Constraints"):
        models[name]["type"] = ["object", "null"]
    head = {"$schema": "https://json-schema.org/draft/2020-12/schema", "title": "nextleg goal"}
    goal = _widened(schema)
    goal["properties"]["$schema"] = {"type": "string"}
    return {**head, **goal, "$defs": models}


def _widened(schema: dict[str, Any]) -> dict[str, Any]:
    notes = {key: schema[key] for key in ("description", "default") if schema.get(key) not in (None, [])}
    rest = {key: value for key, value in schema.items() if key not in ("title", "description", "default")}
    match rest.get("type"):
        case "object":
            rest["properties"] = {key: _widened(value) for key, value in rest["properties"].items()}
        case "array":
            item = _widened(rest["items"])
            rest = {"anyOf": [{**rest, "items": item}, item, *([] if rest.get("minItems") else [{"type": "null"}])]}
        case "string" if "const" not in rest:
            rest["type"] = _SCALAR
        case "number" | "integer":
            rest |= {"type": [rest["type"], "string"], "pattern": r"\d"}
        case "boolean":
            rest = {"enum": [True, False, "yes", "no", "on", "off", "true", "false"]}
        case None if "anyOf" in rest:
            rest["anyOf"] = [_widened(option) for option in rest["anyOf"]]
    return {**notes, **rest}

"""Reads manifests such as package.json and Cargo.toml. One that is damaged reads as empty."""

import json
import tomllib
from typing import Any


def restored(old: dict[str, Any], new: dict[str, Any], keys: set[str]) -> dict[str, Any]:
    """`new`, with these keys as `old` has or lacks them."""
    return {key: value for key, value in new.items() if key not in keys} | {
        key: old[key] for key in sorted(keys) if key in old
    }


def table(document: dict[str, Any], key: str) -> dict[str, Any]:
    return value if isinstance(value := document.get(key), dict) else {}


def read_toml(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except (ValueError, RecursionError):
        return {}


def package_scripts(text: str | None) -> dict[str, str]:
    scripts = read_json(text).get("scripts")
    items = scripts.items() if isinstance(scripts, dict) else ()
    return {name: line for name, line in items if isinstance(line, str) and "no test specified" not in line}


def read_json(text: str | None) -> dict[str, Any]:
    try:
        value = json.loads(text or "{}")
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}


def workspaces(package: dict[str, Any]) -> list[str]:
    listed = package.get("workspaces")
    return [each for each in listed if isinstance(each, str)] if isinstance(listed, list) else []

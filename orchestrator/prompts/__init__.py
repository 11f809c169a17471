"""Render prompts. Each role has a Markdown template here, which a user's can replace with the same variables."""

import re
from collections.abc import Mapping
from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import FileSystemLoader, StrictUndefined, Template, TemplateError, TemplateSyntaxError
from jinja2.sandbox import SandboxedEnvironment

from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.text import fenced

FOLDER = Path(__file__).parent


def render_prompt(role: str, variables: Mapping[str, Any], override: str | None = None) -> str:
    try:
        return _template(role, override).render(variables).strip() + "\n"
    except TemplateError as error:
        if override is None:
            raise
        known = ", ".join(variables)
        raise Halt("blocked", f"your {role} prompt cannot be rendered: {error}. Its variables are: {known}") from None


def syntax_fault(text: str) -> tuple[int, str] | None:
    """Return the line and the cause of the first mistake in a user's template."""
    try:
        _template("", text)
    except TemplateSyntaxError as error:
        return error.lineno, str(error.message)
    return None


@cache
def _template(role: str, override: str | None) -> Template:
    environment = SandboxedEnvironment(
        loader=FileSystemLoader(FOLDER), undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"fenced": fenced, "item": _list_item, "command": _command_item}
    return environment.get_template(f"{role}.md") if override is None else environment.from_string(override)


def _list_item(text: str) -> str:
    return "- " + re.sub(r"\n(?=.)", "\n  ", text.strip())


def _command_item(command: str, remark: str = "") -> str:
    """Make a list item of a check. One of several lines goes in a block that is not indented, so it can be copied."""
    if "\n" in command.strip():
        return f"- This script{remark and ': '}{remark}\n{fenced(command, 'sh')}"
    quoted = command if "`" in command else f"`{command.strip()}`"
    return _list_item(f"{quoted}{remark and ': '}{remark}")

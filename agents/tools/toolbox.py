"""Run a model's tool call: validate the arguments, mask and limit the result, and explain errors."""

import json
import traceback
from base64 import b64encode
from collections import Counter
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, cast

from langchain_core.tools import BaseTool, StructuredTool
from langchain_core.utils.json_schema import dereference_refs
from pydantic import ValidationError

from nextleg.orchestrator.config.mistakes import summarise
from nextleg.orchestrator.contract.text import clip

SHOWN_CHARACTERS = 16_000
IMAGE_BYTES = 3_700_000
"""In base64 this stays under the five megabytes that providers take."""
_SIGNATURES = {b"\x89PNG\r\n": "png", b"\xff\xd8\xff": "jpeg", b"GIF87a": "gif", b"GIF89a": "gif"}


@dataclass(frozen=True)
class Image:
    mime_type: str
    base64: str

    @property
    def url(self) -> str:
        return f"data:{self.mime_type};base64,{self.base64}"


@dataclass(frozen=True)
class ToolResult:
    text: str
    images: Sequence[Image] = ()
    failed: bool = False
    """The tool could not do what was asked. A command that ran and exited with 1 is not that."""
    error: str = ""
    """What went wrong, without the arguments, so that one error can be told from another."""
    hint: str = ""
    exit_code: int | None = None
    """Set, with `output`, for a shell command that ran to its end."""
    output: str = ""


class ToolError(Exception):
    def __init__(self, description: str, hint: str) -> None:
        super().__init__(description)
        self.hint = hint


def image_type(data: bytes) -> str | None:
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return "image/webp"
    return next((f"image/{kind}" for signature, kind in _SIGNATURES.items() if data.startswith(signature)), None)


def image_from(data: bytes) -> Image | None:
    """Return the image in `data`, or None if a model cannot be shown it."""
    kind = image_type(data)
    return Image(kind, b64encode(data).decode()) if kind and len(data) <= IMAGE_BYTES else None


def tools_from(*methods: Callable[..., ToolResult]) -> list[BaseTool]:
    """Make tools of methods. Their names, signatures and docstrings are all that the model is told."""
    return [StructuredTool.from_function(method, parse_docstring=True) for method in methods]


def described(name: str, description: str, schema: dict[str, Any]) -> dict[str, Any]:
    """Describe a tool by a JSON Schema, with references resolved, since many servers cannot follow them."""
    resolved = _untitled(dereference_refs(schema))
    parameters = {key: value for key, value in resolved.items() if key not in ("$defs", "description")}
    return {"name": name, "description": description, "parameters": {"type": "object", "properties": {}} | parameters}


def _untitled(value: Any) -> Any:
    """Drop a schema's titles, which only repeat the names. A property that is called `title` stays."""
    if isinstance(value, dict):
        return {key: _untitled(item) for key, item in value.items() if key != "title" or not isinstance(item, str)}
    return [_untitled(item) for item in value] if isinstance(value, list) else value


class Toolbox:
    def __init__(
        self, tools: Sequence[BaseTool], outputs: Path, mask: Callable[[str], str], *, detailed_errors: bool
    ) -> None:
        self._tools = {tool.name: tool for tool in tools}
        self._outputs, self._mask, self._detailed_errors = outputs, mask, detailed_errors
        self.counts: Counter[str] = Counter()

    def described(self) -> list[dict[str, Any]]:
        return [
            described(name, " ".join(tool.description.split()), _schema(tool)) for name, tool in self._tools.items()
        ]

    def run(self, name: str, arguments: dict[str, Any] | str) -> ToolResult:
        """Run a tool. `arguments` is text when the model sent something other than a JSON object."""
        try:
            result = self._invoke(name, arguments)
        except Exception as fault:
            result = self._explained(fault, name, arguments)
        text = result.text + (f"\nhint: {result.hint}" if result.hint and self._detailed_errors else "")
        error, output = self._mask(result.error)[-2000:], clip(self._mask(result.output), SHOWN_CHARACTERS)
        return replace(result, text=self._bounded(self._mask(text)), error=error, output=output)

    def _invoke(self, name: str, arguments: dict[str, Any] | str) -> ToolResult:
        if (tool := self._tools.get(name)) is None:
            raise ToolError(f"there is no tool named {name!r}", f"The tools are: {', '.join(self._tools) or 'none'}.")
        self.counts[name] += 1
        if isinstance(arguments, str):
            raise ToolError("the arguments are not a JSON object", _usage(tool))
        if isinstance(tool, StructuredTool) and tool.func and isinstance(tool.args_schema, dict):
            # Another program's tool, which validates for itself and may use any names.
            return cast(ToolResult, tool.func(**arguments))
        if unknown := arguments.keys() - tool.args.keys():
            raise ToolError(f"{name} has no argument {', '.join(sorted(unknown))}", _usage(tool))
        return cast(ToolResult, tool.run({key: value for key, value in arguments.items() if value is not None}))

    def _explained(self, error: Exception, name: str, arguments: dict[str, Any] | str) -> ToolResult:
        if isinstance(error, ValidationError):
            description, hint = summarise(error), _usage(self._tools[name])
        else:
            description, hint = str(error), getattr(error, "hint", "Look at it from the shell, or go another way.")
        if not self._detailed_errors:
            return ToolResult(f"error: {description}", failed=True, error=description)
        frames = [f for f in traceback.extract_tb(error.__traceback__) if "langchain_core" not in f.filename]
        lines = [
            f"error: {type(error).__name__}: {description}",
            f"arguments: {arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)}",
            "stack: " + " > ".join(f"{Path(frame.filename).name}:{frame.lineno} {frame.name}" for frame in frames[-5:]),
        ]
        return ToolResult("\n".join(lines), failed=True, error=description, hint=hint)

    def _bounded(self, text: str) -> str:
        text = text.replace("\0", "\ufffd").encode(errors="replace").decode()
        if len(text) <= SHOWN_CHARACTERS:
            return text
        self._outputs.mkdir(parents=True, exist_ok=True)
        path = self._outputs / f"{len(list(self._outputs.iterdir())) + 1}.txt"
        path.write_text(text, encoding="utf-8")
        lines = text.count("\n") + 1
        return f"{clip(text, SHOWN_CHARACTERS // 2)}\n[All {lines:,} lines are in {path}. Read or search it there.]"


def _schema(tool: BaseTool) -> dict[str, Any]:
    return tool.args_schema if isinstance(tool.args_schema, dict) else tool.get_input_jsonschema()


def _usage(tool: BaseTool) -> str:
    schema = _schema(tool)
    names = [
        name if name in schema.get("required", ()) else f"{name} (optional)" for name in schema.get("properties", ())
    ]
    return f"Call {tool.name} with one JSON object that has: {', '.join(names)}."

"""Write and read `transcript.jsonl`: what an agent said and did in a call, in one form for every backend.

The driver masks each line as it writes it. A program's own logs are masked only when it ends, by which time it may
have been killed, and whoever reads them need not know the run's secrets.
"""

import json
from base64 import b64decode
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from nextleg.orchestrator.contract.text import digest, each_text

FILE = "transcript.jsonl"
_PICTURES = {"image/png": "png", "image/jpeg": "jpg", "image/gif": "gif", "image/webp": "webp"}
"""No SVG, which can hold a script."""


@dataclass(frozen=True)
class Transcript:
    folder: Path
    mask: Callable[[str], str]

    def write(self, role: str, content: str, **more: Any) -> None:
        line = {"role": role, "content": content, "time": datetime.now(UTC).isoformat(timespec="milliseconds"), **more}
        with (self.folder / FILE).open("a", encoding="utf-8") as file:
            file.write(json.dumps(each_text(line, self.mask)) + "\n")

    def said(self, text: str) -> None:
        if text.strip():
            self.write("assistant", text, tool_calls=[])

    def called(self, call_id: str, tool: str, arguments: Any) -> None:
        named = arguments if isinstance(arguments, dict) else {"input": arguments} if arguments else {}
        self.write("assistant", "", tool_calls=[{"id": call_id, "name": tool, "arguments": named}])

    def returned(self, call_id: str, output: str, *, failed: bool, images: Sequence[tuple[str, str]] = ()) -> None:
        self.write("tool", output, tool_call_id=call_id, is_error=failed, pictures=self.keep(images))

    def keep(self, images: Sequence[tuple[str, str]]) -> list[str]:
        """Store the pictures that a tool returned, each a media type and base64. Returns their file names."""
        names = []
        for kind, data in images:
            with suppress(KeyError, ValueError):
                name = f"picture-{digest(data)}.{_PICTURES[kind]}"
                (self.folder / name).write_bytes(b64decode(data))
                names.append(name)
        return names


def lines_in(folder: Path) -> Iterator[dict[str, Any]]:
    with suppress(FileNotFoundError), (folder / FILE).open(encoding="utf-8", errors="replace") as file:
        for line in file:
            with suppress(ValueError):  # A kill may have cut one short.
                yield json.loads(line)


@dataclass
class Step:
    """A message, or a tool call together with its result."""

    role: str
    """`system`, `user`, `assistant` or `tool`."""
    text: str | None
    """None for a tool that has not returned."""
    tool: str = ""
    arguments: dict[str, Any] = field(default_factory=dict)
    failed: bool = False
    pictures: list[str] = field(default_factory=list)
    """Files in the call's folder."""

    @property
    def subject(self) -> str:
        """The tool's first text argument, such as a command or a path."""
        return next((value for value in self.arguments.values() if isinstance(value, str)), "")


def read_steps(folder: Path) -> list[Step]:
    steps: list[Step] = []
    waiting: dict[str, Step] = {}
    for line in lines_in(folder):
        if line["role"] == "tool":
            if step := waiting.pop(line["tool_call_id"], None):
                step.text, step.failed, step.pictures = line["content"], line["is_error"], line.get("pictures", [])
            continue
        if line["content"].strip():
            steps.append(Step(line["role"], line["content"]))
        for call in line.get("tool_calls", []):
            waiting[call["id"]] = Step("tool", None, call["name"], call["arguments"])
            steps.append(waiting[call["id"]])
    return steps

"""What has been said in a call. Messages are only ever added, so that a provider's cache keeps hitting."""

import json
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from nextleg.agents.tools.outcome import Image

ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}


class History:
    def __init__(self, transcript: Path, mask: Callable[[str], str]) -> None:
        self.messages: list[BaseMessage] = []
        self._transcript = transcript
        self._mask = mask

    def add(self, *messages: BaseMessage) -> None:
        self.messages += messages
        with self._transcript.open("a", encoding="utf-8") as file:
            file.writelines(json.dumps(self._masked(_line(message))) + "\n" for message in messages)

    def start_afresh(self, *messages: BaseMessage) -> None:
        self.messages = []
        self.add(*messages)

    def _masked(self, value: Any) -> Any:
        if isinstance(value, dict):
            return {key: self._masked(item) for key, item in value.items()}
        if isinstance(value, list):
            return [self._masked(item) for item in value]
        return self._mask(value) if isinstance(value, str) else value


def content(text: str, images: Sequence[Image] = ()) -> Any:
    blocks = [{"type": "image", "mime_type": image.mime_type, "base64": image.base64} for image in images]
    return [{"type": "text", "text": text}, *blocks] if blocks else text


def images_in(message: BaseMessage) -> list[Image]:
    blocks = (
        [block for block in message.content if isinstance(block, dict)] if isinstance(message.content, list) else []
    )
    return [Image(block["mime_type"], block["base64"]) for block in blocks if block["type"] == "image"]


def size_of(messages: Sequence[BaseMessage]) -> int:
    """A guess in tokens, for what no provider has counted."""
    calls = [message.tool_calls for message in messages if isinstance(message, AIMessage)]
    characters = len(str(calls)) + sum(len(message.text) for message in messages)
    return characters // 4 + 1500 * sum(len(images_in(message)) for message in messages)


def _line(message: BaseMessage) -> dict[str, Any]:
    line: dict[str, Any] = {
        "role": ROLES[message.type],
        "content": str(message.text),
        "time": datetime.now(UTC).isoformat(timespec="milliseconds"),
    }
    if images := images_in(message):
        line["images"] = len(images)
    if isinstance(message, AIMessage):
        line["tool_calls"] = [{"id": c["id"], "name": c["name"], "arguments": c["args"]} for c in message.tool_calls]
        line |= message.response_metadata
    if isinstance(message, ToolMessage):
        line |= {"tool_call_id": message.tool_call_id, "name": message.name, "is_error": message.status == "error"}
    return line

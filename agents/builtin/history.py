"""The messages of a call. They are only ever appended, so that a provider's cache keeps hitting."""

from collections.abc import Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from nextleg.agents.tools.toolbox import Image
from nextleg.agents.transcript import Transcript

ROLES = {"system": "system", "human": "user", "ai": "assistant", "tool": "tool"}


class History:
    def __init__(self, transcript: Transcript) -> None:
        self.messages: list[BaseMessage] = []
        self._transcript = transcript

    def add(self, *messages: BaseMessage) -> None:
        self.messages += messages
        for message in messages:
            details = _details(message)
            if isinstance(message, ToolMessage) and (images := images_in(message)):
                details["pictures"] = self._transcript.keep([(image.mime_type, image.base64) for image in images])
            self._transcript.write(ROLES[message.type], str(message.text), **details)

    def restart(self, *messages: BaseMessage) -> None:
        self.messages = []
        self.add(*messages)


def content(text: str, images: Sequence[Image] = ()) -> Any:
    blocks = [{"type": "image", "mime_type": image.mime_type, "base64": image.base64} for image in images]
    return [{"type": "text", "text": text}, *blocks] if blocks else text


def images_in(message: BaseMessage) -> list[Image]:
    if isinstance(message.content, str):
        return []
    blocks = [block for block in message.content if isinstance(block, dict)]
    return [Image(block["mime_type"], block["base64"]) for block in blocks if block["type"] == "image"]


def size_of(messages: Sequence[BaseMessage]) -> int:
    """Estimate the tokens of messages that no provider has counted."""
    calls = [message.tool_calls for message in messages if isinstance(message, AIMessage)]
    characters = len(str(calls)) + sum(len(message.text) for message in messages)
    return characters // 4 + 1500 * sum(len(images_in(message)) for message in messages)


def _details(message: BaseMessage) -> dict[str, Any]:
    line: dict[str, Any] = {}
    if images := images_in(message):
        line["images"] = len(images)
    if isinstance(message, AIMessage):
        line["tool_calls"] = [{"id": c["id"], "name": c["name"], "arguments": c["args"]} for c in message.tool_calls]
        line |= message.response_metadata
    if isinstance(message, ToolMessage):
        line |= {"tool_call_id": message.tool_call_id, "name": message.name, "is_error": message.status == "error"}
    return line

"""The protocol of an adapter, and the types that it takes and returns."""

import json
from collections.abc import Awaitable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, Protocol

from langchain_core.messages import BaseMessage

from nextleg.orchestrator.contract.budget import Usage

Json = dict[str, Any]
Stop = Literal["finished", "paused", "truncated", "refused", "overflow"]


@dataclass(frozen=True)
class RequestPrefix:
    """The part of a request that stays the same through a call."""

    tools: Sequence[Json]
    """Each with its `name`, `description` and `parameters`."""
    schema: Json | None
    """What the text of the answer must fit, where there is no tool to take the reply."""
    cache_key: str


@dataclass(frozen=True)
class ToolCall:
    id: str
    name: str
    arguments: str

    def parsed(self) -> Json | None:
        try:
            value = json.loads(self.arguments.strip() or "{}", strict=False)
        except (ValueError, RecursionError):
            return None
        return value if isinstance(value, dict) else None


@dataclass
class ModelResponse:
    stop: Stop | None = None
    """None when the stream broke off."""
    text: str = ""
    calls: list[ToolCall] = field(default_factory=list)
    native: list[Json] = field(default_factory=list)
    """As the provider sent it, thinking and reasoning included, to be sent back unchanged."""
    usage: Usage = field(default_factory=Usage)
    cache_writes: int = 0
    window: int | None = None
    """After an overflow that the server kept quiet about, the most tokens that it was seen to read."""
    error: Any = None
    """A failure that the SDK did not raise."""

    def count_as_openai(self, usage: Any, read: str, written: str) -> None:
        """Set the usage from either of OpenAI's APIs, which differ only in their names for input and output."""
        self.cache_writes = count(usage, f"{read}_details", "cache_write_tokens")
        self.usage = Usage(
            input_tokens=count(usage, read),
            output_tokens=count(usage, written),
            cached_tokens=count(usage, f"{read}_details", "cached_tokens"),
            reasoning_tokens=count(usage, f"{written}_details", "reasoning_tokens"),
        )


class Adapter(Protocol):
    def body(self, messages: Sequence[BaseMessage], prefix: RequestPrefix) -> Json: ...

    def extras(self, prefix: RequestPrefix) -> Json:
        """Return parameters that can be left out for a server that refuses them."""

    def send(self, client: Any, body: Json) -> Awaitable[Any]:
        """Start the SDK's stream of raw events. Its helpers would guess at half a tool call, or lose the usage."""

    def read(self, events: Sequence[Json]) -> ModelResponse:
        """Build a response from the events so far, or from a whole response as the only event."""


def native_of(message: BaseMessage) -> list[Json]:
    native: list[Json] = message.additional_kwargs.get("native", [])
    return native


def count(usage: Any, *path: str) -> int:
    """Return the token count at `path`, or 0 where a server leaves it out or sends null."""
    for key in path:
        usage = usage.get(key) if isinstance(usage, dict) else None
    return max(int(usage), 0) if isinstance(usage, int | float) else 0

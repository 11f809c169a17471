"""Get one response from a model: within the budget, open to a cancel, and through limits and outages."""

import json
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage

from nextleg.agents.backends.protocol import CallFailed, Host, RateLimited, Unavailable
from nextleg.agents.outages import LONG_WAIT, Outages
from nextleg.agents.tools.background import Background
from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.contract.errors import Halt

from .adapters.base import Adapter, Json, ModelResponse, RequestPrefix
from .faults import ProviderFault, fault_from, fault_in
from .history import images_in, size_of
from .prices import Pricing

_SCHEMA_PARAMETERS = ("output_config", "response_format", "text")
_BLOCKED_REASONS = {
    "credit": "{spec} has no credit left ({text}). Add credit or raise the spend limit",
    "key": "{spec} was refused ({text}). Check {vendor}_API_KEY",
    "model": "{spec} names no model that the server knows ({text}). Check its name",
    "endpoint": "{spec} was not found at the server ({text}). Check its name, and the path in {vendor}_BASE_URL",
}


@dataclass
class Provider:
    vendor: str
    model: str
    url: str
    connect: Callable[[], Any]
    """Makes the SDK's asynchronous client, with its own retries switched off."""
    adapters: Sequence[Adapter]
    """In the order in which they are tried. Those that the server has refused are dropped."""
    pricing: Pricing

    @property
    def spec(self) -> str:
        return f"{self.vendor}:{self.model}"


class ProviderSession:
    """Sends the requests of one call."""

    def __init__(
        self, provider: Provider, prefix: RequestPrefix, host: Host, background: Background, outages: Outages
    ) -> None:
        self.provider, self._prefix, self._host, self._background = provider, prefix, host, background
        self._outages, self._truncation = outages, TruncationDetector(prefix)
        self._adapters = provider.adapters
        self._extras = self._adapters[0].extras(prefix)
        self._client = background.own(provider.connect())

    def request(self, messages: list[BaseMessage]) -> ModelResponse:
        """Get the model's next answer. Limits and outages are waited for here, so that the history is kept."""
        spec, limited, waited = self.provider.spec, 0, 0.0
        while isinstance(result := self._try(messages), ProviderFault):
            if result.kind == "overflow":
                return ModelResponse(stop="overflow", text=result.text)
            if result.asks_for_another_api and len(self._adapters) > 1:
                self._adapters = self._adapters[1:]
                self._extras = self._adapters[0].extras(self._prefix)
            elif result.kind in _BLOCKED_REASONS:
                vendor = self.provider.vendor.upper()
                raise Halt("blocked", _BLOCKED_REASONS[result.kind].format(spec=spec, text=result.text, vendor=vendor))
            elif result.kind == "rate":
                limited += 1
                limit = RateLimited(f"{spec} is rate limited ({result.text})", result.seconds or min(2**limited, 300))
                if (waited := waited + limit.seconds) > LONG_WAIT and self._host.has_fallback:
                    raise limit
                self._host.meter.wait(str(limit), limit.seconds)
            elif result.kind in ("outage", "unreachable"):
                address = self.provider.url if result.kind == "unreachable" else None
                self._outages.wait(Unavailable(spec, result.text, seconds=result.seconds, address=address))
            elif not (self._drop_extra(result.text) or _drop_images(messages, result.text)):
                raise CallFailed(f"{spec} gave no answer ({result.text})")
        self._outages.end()
        self.provider.adapters = min(self.provider.adapters, self._adapters, key=len)
        self._adapters = self._adapters[:1]  # The history is now in this adapter's format.
        return result

    def _try(self, messages: Sequence[BaseMessage]) -> ModelResponse | ProviderFault:
        self._host.meter.before_call()
        adapter, fault = self._adapters[0], None
        body = {"model": self.provider.model, **self._extras, **adapter.body(messages, self._prefix)}
        body = json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace"))  # Lone surrogates.
        events: list[Json] = []
        try:
            self._background.wait(partial(_collect, adapter, self._client, body, events))
        except Exception as error:
            fault = fault_from(error)
        finally:
            # What was streamed before a fault or a cancel has been billed too.
            response = _read(adapter, list(events))
            counted = response.usage.input_tokens
            self._record_usage(response, messages)
        if fault or response.error:
            return fault or fault_in(response.error)
        if not events:
            return ProviderFault("unreachable", "the response holds no answer")
        if not response.stop:
            return ProviderFault("outage", "the response broke off")
        if window := self._truncation.window(messages, counted):
            return ModelResponse(stop="overflow", text=f"the server read only {counted:,} tokens of it", window=window)
        return response

    def _record_usage(self, response: ModelResponse, messages: Sequence[BaseMessage]) -> None:
        if not response.usage.tokens and (response.text or response.calls):
            # A server that reports no usage must not switch the budget off.
            said = AIMessage(response.text + "".join(call.arguments for call in response.calls))
            asked = size_of(messages) + len(json.dumps(self._prefix.tools)) // 4
            response.usage = Usage(input_tokens=asked, output_tokens=size_of([said]))
        if response.usage.tokens:
            response.usage = self.provider.pricing.priced(response.usage, response.cache_writes)
            self._host.spend(response.usage)

    def _drop_extra(self, error_text: str) -> bool:
        for name in self._extras:
            if re.search(rf"\b{name}\b" + ("|schema|grammar" if name in _SCHEMA_PARAMETERS else ""), error_text, re.I):
                del self._extras[name]
                return True
        return False


async def _collect(adapter: Adapter, client: Any, body: Json, events: list[Json]) -> None:
    async with await adapter.send(client, body) as stream:
        if "event-stream" not in stream.response.headers.get("content-type", ""):
            with suppress(ValueError):
                events.append(json.loads(await stream.response.aread()))
                return
        async for event in stream:
            events.append(event.to_dict(warnings=False))


def _read(adapter: Adapter, events: Sequence[Json]) -> ModelResponse:
    try:
        if events and events[0].get("error") and "output" not in events[0]:
            return ModelResponse(error=events[0])
        return adapter.read(events)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        return ModelResponse(error=f"the response is not in the expected format: {error!r}")


def _drop_images(messages: list[BaseMessage], error_text: str) -> bool:
    """Take refused images out of the messages that the model has not yet answered, and tell it so."""
    unanswered = max((n + 1 for n, message in enumerate(messages) if isinstance(message, AIMessage)), default=0)
    refused = [n for n in range(unanswered, len(messages)) if images_in(messages[n])]
    if not refused or not re.search("image|vision|multimodal", error_text, re.I):
        return False
    for n in refused:
        text = f"{messages[n].text}\n[You are not shown the images: the server refused them. {error_text}]"
        messages[n] = messages[n].model_copy(update={"content": text})
    return True


_SMALLEST_WINDOW = 1024
"""A server that reports less input than this for a long request is not counting in earnest."""


class TruncationDetector:
    """Detects a server that silently cuts a request down to its context window, as Ollama does."""

    def __init__(self, prefix: RequestPrefix) -> None:
        self._tools_size = len(json.dumps(prefix.tools)) // 4
        self._previous = 0

    def window(self, messages: Sequence[BaseMessage], reported: int) -> int | None:
        """Return the most that the server has read if it dropped part of `messages`, and otherwise None."""
        previous, self._previous = self._previous, reported
        if not _SMALLEST_WINDOW <= reported < size_of(messages) + self._tools_size:
            return None
        # Chat templates may drop the model's earlier thoughts, but only at a message from the user.
        # A word takes at least one token.
        fewest = sum(_words(message) for message in messages if not isinstance(message, AIMessage))
        if isinstance(messages[-1], ToolMessage):
            fewest = max(fewest, previous + _words(messages[-1]))
        return max(previous, reported) if reported < fewest else None


def _words(message: BaseMessage) -> int:
    return len(re.findall(r"\w+", message.text))

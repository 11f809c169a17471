"""Getting one answer from a model: within the budget, open to a cancel, and through limits and outages."""

import json
import os
import re
from collections.abc import Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from typing import Any
from urllib.parse import urlsplit

from langchain_core.messages import AIMessage, BaseMessage

from nextleg.agents.backends.protocol import CallFailed, Host, Unavailable
from nextleg.agents.outages import Outages
from nextleg.agents.tools.background import Background
from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.contract.errors import Halt, InputError

from .adapters.base import Adapter, Json, ModelResponse, RequestPrefix
from .context_window import TruncationDetector
from .faults import ProviderFault, fault_from, fault_in
from .history import images_in, size_of
from .prices import Pricing

_SCHEMA_PARAMETERS = ("output_config", "response_format", "text")
_BLOCKS = {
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
    wires: Sequence[Adapter]
    """In the order in which they are tried. Those that the server has refused are dropped."""
    tariff: Pricing

    @property
    def spec(self) -> str:
        return f"{self.vendor}:{self.model}"


class ProviderSession:
    """The requests of one call."""

    def __init__(
        self, provider: Provider, offer: RequestPrefix, host: Host, background: Background, outages: Outages
    ) -> None:
        self._provider, self._offer, self._host, self._background = provider, offer, host, background
        self._outages, self._truncation = outages, TruncationDetector(offer)
        self._wires = provider.wires
        self._extras = self._wires[0].extras(offer)
        self._client = background.own(provider.connect())

    def ask(self, messages: list[BaseMessage]) -> ModelResponse:
        """Get the model's next answer. Limits and outages are waited for here, so that the history is kept."""
        spec, limited = self._provider.spec, 0
        while isinstance(result := self._try(messages), ProviderFault):
            if result.kind == "overflow":
                return ModelResponse(stop="overflow", text=result.text)
            if result.asks_for_another_api and len(self._wires) > 1:
                self._wires = self._wires[1:]
                self._extras = self._wires[0].extras(self._offer)
            elif result.kind in _BLOCKS:
                vendor = self._provider.vendor.upper()
                raise Halt("blocked", _BLOCKS[result.kind].format(spec=spec, text=result.text, vendor=vendor))
            elif result.kind == "rate":
                limited += 1
                self._host.meter.wait(f"{spec} is rate limited ({result.text})", result.seconds or min(2**limited, 300))
            elif result.kind in ("outage", "unreachable"):
                address = self._provider.url if result.kind == "unreachable" else None
                self._outages.wait(Unavailable(spec, result.text, seconds=result.seconds, address=address))
            elif not (self._drop_extra(result.text) or _drop_images(messages, result.text)):
                raise CallFailed(f"{spec} gave no answer ({result.text})")
        self._outages.end()
        self._provider.wires = min(self._provider.wires, self._wires, key=len)
        self._wires = self._wires[:1]  # The history is now in this wire's format.
        return result

    def _try(self, messages: Sequence[BaseMessage]) -> ModelResponse | ProviderFault:
        self._host.meter.before_call()
        wire, fault = self._wires[0], None
        body = {"model": self._provider.model, **self._extras, **wire.body(messages, self._offer)}
        body = json.loads(json.dumps(body, ensure_ascii=False).encode(errors="replace"))  # Lone surrogates.
        events: list[Json] = []
        try:
            self._background.wait(partial(_collect, wire, self._client, body, events))
        except Exception as error:
            fault = fault_from(error)
        finally:
            # What was streamed before a fault or a cancel has been billed too.
            answer = _read(wire, list(events))
            counted = answer.usage.input_tokens
            self._account(answer, messages)
        if fault or answer.error:
            return fault or fault_in(answer.error)
        if not answer.stop:
            return (
                ProviderFault("outage", "the response broke off")
                if events
                else ProviderFault("unreachable", "the response holds no answer")
            )
        if window := self._truncation.window(messages, counted):
            return ModelResponse(stop="overflow", text=f"the server read only {counted:,} tokens of it", window=window)
        return answer

    def _account(self, answer: ModelResponse, messages: Sequence[BaseMessage]) -> None:
        if not answer.usage.tokens and (answer.text or answer.calls):
            # A server that reports no usage must not switch the budget off.
            said = AIMessage(answer.text + "".join(call.arguments for call in answer.calls))
            asked = size_of(messages) + len(json.dumps(self._offer.tools)) // 4
            answer.usage = Usage(input_tokens=asked, output_tokens=size_of([said]))
        if answer.usage.tokens:
            answer.usage = self._provider.tariff.priced(answer.usage, answer.cache_writes)
            self._host.spend(answer.usage)

    def _drop_extra(self, complaint: str) -> bool:
        for name in self._extras:
            if re.search(rf"\b{name}\b" + ("|schema|grammar" if name in _SCHEMA_PARAMETERS else ""), complaint, re.I):
                del self._extras[name]
                return True
        return False


async def _collect(wire: Adapter, client: Any, body: Json, events: list[Json]) -> None:
    async with await wire.send(client, body) as stream:
        if "event-stream" not in stream.response.headers.get("content-type", ""):
            with suppress(ValueError):
                events.append(json.loads(await stream.response.aread()))
                return
        async for event in stream:
            events.append(event.to_dict(warnings=False))


def _read(wire: Adapter, events: Sequence[Json]) -> ModelResponse:
    try:
        if events and events[0].get("error") and "output" not in events[0]:
            return ModelResponse(error=events[0])
        return wire.read(events)
    except (LookupError, TypeError, AttributeError, ValueError) as error:
        return ModelResponse(error=f"the response is not in the expected format: {error!r}")


def _drop_images(messages: list[BaseMessage], complaint: str) -> bool:
    """Take refused images out of the messages that the model has not yet answered, and tell it so."""
    unanswered = max((n + 1 for n, message in enumerate(messages) if isinstance(message, AIMessage)), default=0)
    refused = [n for n in range(unanswered, len(messages)) if images_in(messages[n])]
    if not refused or not re.search("image|vision|multimodal", complaint, re.I):
        return False
    for n in refused:
        text = f"{messages[n].text}\n[You are not shown the images: the server refused them. {complaint}]"
        messages[n] = messages[n].model_copy(update={"content": text})
    return True


def model_named(vendor: str, argument: str) -> str:
    if not argument.strip():
        raise InputError(f"{vendor}: needs the name of a model, as in {vendor}:MODEL")
    return argument.strip()


def key_from(variable: str) -> str | None:
    key = os.environ.get(variable, "").strip()
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{variable} holds characters that no key has. Set it again.")
    return key or None


def url_from(variable: str) -> str | None:
    if not (url := os.environ.get(variable, "").strip()):
        return None
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise InputError(f"{variable} is not the address of a server. Give it as http://HOST:PORT/PATH, or unset it.")

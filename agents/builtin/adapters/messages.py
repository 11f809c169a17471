"""Anthropic's Messages API."""

import json
import re
from collections.abc import Awaitable, Sequence
from contextlib import suppress
from itertools import groupby
from typing import Any

from anthropic import AsyncAnthropic, transform_schema
from langchain_core.messages import BaseMessage, ToolMessage

from nextleg.agents.builtin.history import ROLES, images_in
from nextleg.orchestrator.contract.budget import Usage

from .base import Json, ModelResponse, RequestPrefix, Stop, ToolCall, count, native_of

MAX_TOKENS = 32_000
_STOPS: dict[str, Stop] = {
    "end_turn": "finished",
    "stop_sequence": "finished",
    "tool_use": "finished",
    "pause_turn": "paused",
    "refusal": "refused",
    "model_context_window_exceeded": "overflow",
}


class MessagesAdapter:
    def body(self, messages: Sequence[BaseMessage], prefix: RequestPrefix) -> Json:
        system, *rest = messages
        turns: list[Json] = []
        for are_results, group in groupby(rest, lambda message: isinstance(message, ToolMessage)):
            if are_results:
                turns.append({"role": "user", "content": [_result(m) for m in group if isinstance(m, ToolMessage)]})
            else:
                turns += [{"role": ROLES[m.type], "content": native_of(m) or _blocks(m)} for m in group]
        tools = [
            {"name": tool["name"], "description": tool["description"], "input_schema": tool["parameters"]}
            for tool in prefix.tools
        ]
        body = {"max_tokens": MAX_TOKENS, "system": system.text, "messages": turns}
        return body | ({"tools": tools} if tools else {})

    def extras(self, prefix: RequestPrefix) -> Json:
        # At the top level, the mark moves along with the history and no message has to be edited for it.
        extras: Json = {"cache_control": {"type": "ephemeral"}}
        # The format cannot describe a mapping with free keys: the model would be held to an empty one.
        if prefix.schema and not re.search(r'"additionalProperties": (true|\{)', json.dumps(prefix.schema)):
            with suppress(ValueError):
                extras["output_config"] = {"format": {"type": "json_schema", "schema": transform_schema(prefix.schema)}}
        return extras

    def send(self, client: AsyncAnthropic, body: Json) -> Awaitable[Any]:
        return client.messages.create(stream=True, **body)

    def read(self, events: Sequence[Json]) -> ModelResponse:
        message = events[0] if events and "content" in events[0] else _assembled(events)
        usage, reason = message.get("usage"), message.get("stop_reason")
        read, written = count(usage, "cache_read_input_tokens"), count(usage, "cache_creation_input_tokens")
        response = ModelResponse(stop=_STOPS.get(reason, "truncated") if reason else None, cache_writes=written)
        response.usage = Usage(
            input_tokens=count(usage, "input_tokens") + read + written,
            output_tokens=count(usage, "output_tokens"),
            cached_tokens=read,
            reasoning_tokens=count(usage, "output_tokens_details", "thinking_tokens"),
        )
        for block in message["content"]:
            if block["type"] == "tool_use":
                call = ToolCall(block["id"], block["name"], block.pop("partial_json", "") or json.dumps(block["input"]))
                block["input"] = call.parsed() or {}
                response.calls.append(call)
            elif block["type"] == "text":
                response.text += block["text"]
            if block["type"] != "text" or block["text"].strip():  # The API refuses a blank one.
                response.native.append(block)
        if response.calls and reason != "tool_use" and response.stop in ("finished", "paused"):
            response.stop = "truncated"
        return response


def _assembled(events: Sequence[Json]) -> Json:
    blocks: dict[int, Json] = {}
    usage: Json = {}
    reason = None
    for event in events:
        if event["type"] == "message_start":
            usage |= event["message"].get("usage") or {}
        elif event["type"] == "content_block_start":
            blocks[event["index"]] = dict(event["content_block"])
        elif event["type"] == "content_block_delta":
            block = blocks[event["index"]]
            for key in event["delta"].keys() & {"text", "thinking", "signature", "partial_json"}:
                block[key] = (block.get(key) or "") + event["delta"][key]
        elif event["type"] == "message_delta":
            reason = event["delta"].get("stop_reason")
            usage |= {key: value for key, value in (event.get("usage") or {}).items() if value is not None}
    return {"content": list(blocks.values()), "usage": usage, "stop_reason": reason}


def _blocks(message: BaseMessage) -> list[Json]:
    sources = [{"type": "base64", "media_type": i.mime_type, "data": i.base64} for i in images_in(message)]
    return [{"type": "text", "text": message.text}, *({"type": "image", "source": source} for source in sources)]


def _result(message: ToolMessage) -> Json:
    result = {"type": "tool_result", "tool_use_id": message.tool_call_id, "content": _blocks(message)}
    return result | ({"is_error": True} if message.status == "error" else {})

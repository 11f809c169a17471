"""Chat Completions, as the many compatible servers speak it."""

import json
import os
from collections.abc import Awaitable, Sequence
from itertools import groupby
from typing import Any

from langchain_core.messages import BaseMessage, ToolMessage
from openai import AsyncOpenAI

from nextleg.agents.builtin.history import ROLES, images_in
from nextleg.agents.tools.toolbox import Image

from .base import Json, ModelResponse, RequestPrefix, Stop, ToolCall, native_of

_STOPS: dict[str, Stop | None] = {"length": "truncated", "content_filter": "refused", "error": None, "abort": None}
_TEXTS = ("content", "refusal", "reasoning_content", "reasoning")


class ChatAdapter:
    def body(self, messages: Sequence[BaseMessage], prefix: RequestPrefix) -> Json:
        turns: list[Json] = []
        for are_results, group in groupby(messages, lambda message: isinstance(message, ToolMessage)):
            if are_results:
                turns += _results([message for message in group if isinstance(message, ToolMessage)])
            else:
                turns += [turn for m in group for turn in native_of(m) or [_turn(ROLES[m.type], m.text, images_in(m))]]
        tools = [{"type": "function", "function": tool} for tool in prefix.tools]
        return {"messages": turns} | ({"tools": tools} if tools else {})

    def extras(self, prefix: RequestPrefix) -> Json:
        extras: Json = {"stream_options": {"include_usage": True}}
        if prefix.schema:
            schema = {"name": "reply", "schema": prefix.schema}
            extras["response_format"] = {"type": "json_schema", "json_schema": schema}
        return extras

    def send(self, client: AsyncOpenAI, body: Json) -> Awaitable[Any]:
        return client.chat.completions.create(stream=True, **body)

    def read(self, events: Sequence[Json]) -> ModelResponse:
        choices = [choice for event in events for choice in (event.get("choices") or [])[:1]]
        pieces = [choice.get("delta") or choice.get("message") or {} for choice in choices]
        texts = {key: "".join(_text(piece.get(key)) for piece in pieces) for key in _TEXTS}
        usage = next((event["usage"] for event in reversed(events) if event.get("usage")), None)
        response = ModelResponse(text=texts["content"] or texts["refusal"])
        response.count_as_openai(usage, "prompt_tokens", "completion_tokens")
        reasons = [choice["finish_reason"] for choice in choices if choice.get("finish_reason")]
        if reasons or any("message" in choice for choice in choices):
            response.stop = "refused" if texts["refusal"] else _STOPS.get(reasons[-1] if reasons else "", "finished")
        calls = _joined([part for piece in pieces for part in piece.get("tool_calls") or []])
        for call in calls:
            response.calls.append(ToolCall(call["id"], **call["function"]))
            if not response.calls[-1].parsed():
                call["function"]["arguments"] = "{}"  # Servers parse the history, and fail on broken arguments.
        said = {key: text for key, text in texts.items() if text or key == "content"}
        details = _reasoning_details([part for piece in pieces for part in piece.get("reasoning_details") or []])
        lists = {key: items for key, items in (("tool_calls", calls), ("reasoning_details", details)) if items}
        response.native = [{"role": "assistant", **said, **lists}]
        return response


def _text(value: Any) -> str:
    return "".join(part.get("text") or "" for part in value) if isinstance(value, list) else value or ""


def _reasoning_details(parts: Sequence[Json]) -> list[Json]:
    """Join the fragments of OpenRouter's reasoning blocks, which it wants back whole and in order."""
    blocks: list[Json] = []
    for part in parts:
        key = {"reasoning.text": "text", "reasoning.summary": "summary"}.get(part.get("type", ""))
        last = blocks[-1] if blocks else {}
        if key and not last.get("signature") and all(last.get(name) == part.get(name) for name in ("type", "index")):
            joined = (last.get(key) or "") + (part.get(key) or "")
            last |= {name: value for name, value in part.items() if value} | {key: joined}
        else:
            blocks.append(dict(part))
    return blocks


def _joined(parts: Sequence[Json]) -> list[Json]:
    """Join the fragments of tool calls. Some servers send no index, one index for all, or no id."""
    calls: list[Json] = []
    by_index: dict[int | None, Json] = {}
    for part in parts:
        function, call = part.get("function") or {}, by_index.get(part.get("index"))
        if call is None or (function.get("name") and part.get("id") != call["id"] and call["function"]["arguments"]):
            name = part.get("id") or f"call_{os.urandom(6).hex()}"
            call = {"id": name, "type": "function", "function": {"name": "", "arguments": ""}}
            by_index[part.get("index")] = call
            calls.append(call)
        arguments = function.get("arguments") or ""
        call["function"]["name"] = function.get("name") or call["function"]["name"]
        call["function"]["arguments"] += arguments if isinstance(arguments, str) else json.dumps(arguments)
        # Such as a signature of the model's thoughts, which must be sent back.
        call |= {key: value for key, value in part.items() if key not in ("index", "id", "type", "function")}
    return calls


def _turn(role: str, text: str, images: Sequence[Image]) -> Json:
    parts = [{"type": "image_url", "image_url": {"url": image.url}} for image in images]
    return {"role": role, "content": [{"type": "text", "text": text}, *parts] if parts else text}


def _results(results: Sequence[ToolMessage]) -> list[Json]:
    turns = [{"role": "tool", "tool_call_id": result.tool_call_id, "content": result.text} for result in results]
    # A tool's message can hold only text here.
    images = [image for result in results for image in images_in(result)]
    return [*turns, _turn("user", "The images from those results:", images)] if images else turns

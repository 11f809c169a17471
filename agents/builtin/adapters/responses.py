"""OpenAI's Responses API, with nothing stored at the provider."""

from collections.abc import Awaitable, Sequence
from typing import Any

from langchain_core.messages import AIMessage, BaseMessage, ToolMessage
from openai import AsyncOpenAI

from nextleg.agents.builtin.history import images_in

from .base import Json, ModelResponse, RequestPrefix, ToolCall, native_of

_ENDS = ("response.completed", "response.incomplete", "response.failed")


class ResponsesAdapter:
    def body(self, messages: Sequence[BaseMessage], prefix: RequestPrefix) -> Json:
        system, *rest = messages
        body = {"store": False, "instructions": system.text, "input": [item for m in rest for item in _items(m)]}
        tools = [{"type": "function", **tool, "strict": False} for tool in prefix.tools]
        return body | ({"tools": tools} if tools else {})

    def extras(self, prefix: RequestPrefix) -> Json:
        extras: Json = {"prompt_cache_key": prefix.cache_key}
        if prefix.schema:
            extras["text"] = {
                "format": {"type": "json_schema", "name": "reply", "schema": prefix.schema, "strict": False}
            }
        return extras

    def send(self, client: AsyncOpenAI, body: Json) -> Awaitable[Any]:
        return client.responses.create(stream=True, **body)

    def read(self, events: Sequence[Json]) -> ModelResponse:
        response = {"status": "completed", **events[0]} if events and "output" in events[0] else _assembled(events)
        answer = ModelResponse(native=response["output"], error=response.get("error"))
        answer.count_as_openai(response.get("usage"), "input_tokens", "output_tokens")
        parts = [part for item in answer.native if item["type"] == "message" for part in item["content"]]
        answer.text = "\n".join(part.get("text") or part.get("refusal") or "" for part in parts)
        calls = [item for item in answer.native if item["type"] == "function_call"]
        answer.calls = [ToolCall(call["call_id"], call["name"], call["arguments"]) for call in calls]
        filtered = (response.get("incomplete_details") or {}).get("reason") == "content_filter"
        if filtered or any(part["type"] == "refusal" for part in parts):
            answer.stop = "refused"
        elif response.get("status") == "incomplete" or any(call.get("status") == "incomplete" for call in calls):
            answer.stop = "truncated"
        elif response.get("status") == "completed":
            only_commentary = not calls and answer.native and answer.native[-1].get("phase") == "commentary"
            answer.stop = "paused" if only_commentary else "finished"
        return answer


def _assembled(events: Sequence[Json]) -> Json:
    response: Json = {}
    for event in events:
        if event["type"] in _ENDS:
            response = {"status": event["type"].removeprefix("response."), **event["response"]}
        elif event["type"] == "error":
            response = {"error": event}
    # Only these events are sure to hold a reasoning item's whole encrypted content.
    done = [event["item"] for event in events if event["type"] == "response.output_item.done"]
    return response | {"output": done or response.get("output") or []}


def _items(message: BaseMessage) -> list[Json]:
    if isinstance(message, AIMessage):
        # OpenAI does without the type, but llama.cpp does not.
        return native_of(message) or [{"type": "message", "role": "assistant", "content": message.text}]
    images = [{"type": "input_image", "image_url": image.url, "detail": "auto"} for image in images_in(message)]
    content = [{"type": "input_text", "text": message.text}, *images] if images else message.text
    if isinstance(message, ToolMessage):
        return [{"type": "function_call_output", "call_id": message.tool_call_id, "output": content}]
    return [{"role": "user", "content": content}]

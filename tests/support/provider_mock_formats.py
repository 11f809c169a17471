"""A scripted answer in each api format: as one object, as the events of a stream, and as the stream's ending."""

import json


def _raw(arguments):
    return arguments if isinstance(arguments, str) else json.dumps(arguments)


def _halves(text):
    return [text[: len(text) // 2], text[len(text) // 2 :]]


def messages(says, serial):
    blocks = []  # Each whole, as it starts, and its deltas.
    if says.thinking:
        deltas = [{"type": "thinking_delta", "thinking": half} for half in _halves(says.thinking)]
        deltas.append({"type": "signature_delta", "signature": f"signed-{serial}"})
        whole = {"type": "thinking", "thinking": says.thinking, "signature": f"signed-{serial}"}
        blocks.append((whole, whole | {"thinking": "", "signature": ""}, deltas))
    if says.text:
        deltas = [{"type": "text_delta", "text": half} for half in _halves(says.text)]
        blocks.append(({"type": "text", "text": says.text}, {"type": "text", "text": ""}, deltas))
    for number, (name, arguments) in enumerate(says.calls):
        start = {"type": "tool_use", "id": f"toolu_{serial}_{number}", "name": name, "input": {}}
        deltas = [{"type": "input_json_delta", "partial_json": half} for half in _halves(_raw(arguments))]
        blocks.append((start | {"input": arguments}, start, deltas))
    stop = {"length": "max_tokens", None: "tool_use" if says.calls else "end_turn"}.get(says.stop, says.stop)
    tokens = says.tokens or (0, 0)
    used = {"input_tokens": tokens[0] - says.cached - says.written, "output_tokens": min(1, tokens[1])}
    used |= {"cache_read_input_tokens": says.cached, "cache_creation_input_tokens": says.written}
    written = {"output_tokens": tokens[1], "output_tokens_details": {"thinking_tokens": says.reasoning}}
    message = {"id": f"msg_{serial}", "type": "message", "role": "assistant", "model": "mock", "usage": used}
    events = [{"type": "message_start", "message": message | {"content": [], "stop_reason": None}}, {"type": "ping"}]
    for index, (_, start, deltas) in enumerate(blocks):
        events.append({"type": "content_block_start", "index": index, "content_block": start})
        events += [{"type": "content_block_delta", "index": index, "delta": delta} for delta in deltas]
        events.append({"type": "content_block_stop", "index": index})
    ending = [{"type": "message_delta", "delta": {"stop_reason": stop}, "usage": written}, {"type": "message_stop"}]
    whole = message | {"content": [block[0] for block in blocks], "stop_reason": stop, "usage": used | written}
    return whole, events, ending


def responses(says, serial):
    items = []
    if says.thinking:
        items.append({"type": "reasoning", "id": f"rs_{serial}", "summary": [], "encrypted_content": says.thinking})
    if says.text:
        part = {"type": "output_text", "text": says.text, "annotations": []}
        part = {"type": "refusal", "refusal": says.text} if says.stop == "refusal" else part
        item = {"type": "message", "id": f"msg_{serial}", "role": "assistant", "status": "completed", "content": [part]}
        items.append(item | {"phase": "commentary" if says.calls or says.stop == "pause_turn" else "final_answer"})
    for number, (name, arguments) in enumerate(says.calls):
        ids = {"id": f"fc_{serial}_{number}", "call_id": f"call_{serial}_{number}"}
        items.append({"type": "function_call", **ids, "name": name, "arguments": _raw(arguments)})
    status = "incomplete" if says.stop == "length" else "completed"
    whole = {"id": f"resp_{serial}", "object": "response", "model": "mock", "status": status, "output": items}
    whole["incomplete_details"] = {"reason": "max_output_tokens"} if says.stop == "length" else None
    whole["usage"] = says.tokens and {
        "input_tokens": says.tokens[0],
        "input_tokens_details": {"cached_tokens": says.cached, "cache_write_tokens": says.written},
        "output_tokens": says.tokens[1],
        "output_tokens_details": {"reasoning_tokens": says.reasoning},
    }
    events = [{"type": "response.created", "response": whole | {"status": "in_progress", "output": [], "usage": None}}]
    for index, item in enumerate(items):
        begun = {key: "" if key in ("arguments", "encrypted_content") else value for key, value in item.items()}
        events.append({"type": "response.output_item.added", "output_index": index, "item": begun})
        events.append({"type": "response.output_item.done", "output_index": index, "item": item})
    return whole, events, [{"type": f"response.{status}", "response": whole}]


def chat(says, serial):
    texts = {"reasoning_content": says.thinking, "refusal" if says.stop == "refusal" else "content": says.text}
    message = {"role": "assistant", **{key: text for key, text in texts.items() if text}}
    deltas = [{"role": "assistant"}, *({key: half} for key, text in texts.items() if text for half in _halves(text))]
    for index, (name, arguments) in enumerate(says.calls):
        call = {"id": f"call_{serial}_{index}", "type": "function"}
        message.setdefault("tool_calls", []).append(call | {"function": {"name": name, "arguments": _raw(arguments)}})
        deltas.append({"tool_calls": [call | {"index": index, "function": {"name": name, "arguments": ""}}]})
        deltas += [{"tool_calls": [{"index": index, "function": {"arguments": h}}]} for h in _halves(_raw(arguments))]
    finish = "length" if says.stop == "length" else "tool_calls" if says.calls else "stop"
    usage = says.tokens and {
        "prompt_tokens": says.tokens[0],
        "prompt_tokens_details": {"cached_tokens": says.cached, "cache_write_tokens": says.written},
        "completion_tokens": says.tokens[1],
        "completion_tokens_details": {"reasoning_tokens": says.reasoning},
    }
    chunk = {"id": f"chat_{serial}", "object": "chat.completion.chunk", "model": "mock"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    ending = [chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]}]
    ending += [chunk | {"choices": [], "usage": usage}, "[DONE]"]
    choices = [{"index": 0, "message": message, "finish_reason": finish}]
    return chunk | {"object": "chat.completion", "choices": choices, "usage": usage}, events, ending


FORMATS = {"messages": messages, "responses": responses, "chat": chat}

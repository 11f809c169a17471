"""A scripted model on loopback, in the api formats that Claude Code, Codex and Gemini CLI stream."""

import json
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

INPUT, CACHED, OUTPUT = 100, 40, 7
"""The tokens of every answer. `INPUT` includes `CACHED`."""


@dataclass
class Run:
    command: str


@dataclass
class Use:
    """A call of one of Claude Code's own tools."""

    tool: str
    arguments: dict


@dataclass
class Say:
    reply: dict | str


@dataclass
class Refuse:
    status: int
    error: dict
    headers: dict = field(default_factory=dict)


@dataclass
class Seen:
    """One request for an answer."""

    body: dict
    authorization: str = ""

    @property
    def text(self):
        return json.dumps(self.body)

    @property
    def tools(self):
        declared = self.body.get("tools", [])
        declared = [inner for tool in declared for inner in tool.get("functionDeclarations", [tool])]
        return [tool.get("name") or tool["type"] for tool in declared]

    @property
    def has_run(self):
        return any(f'"{mark}"' in self.text for mark in ("tool_result", "function_call_output", "functionResponse"))


class ScriptedModel(ThreadingHTTPServer):
    """Answers each request with `script(seen)`."""

    def __init__(self):
        super().__init__(("127.0.0.1", 0), _Handler)
        self.url, self.seen = f"http://127.0.0.1:{self.server_port}", []
        self.script = lambda seen: Say("Nothing is scripted.")
        threading.Thread(target=self.serve_forever, args=(0.02,), daemon=True).start()

    def handle_error(self, request, client_address):
        """A program that is ended in mid-answer hangs up."""


class _Handler(BaseHTTPRequestHandler):
    def log_message(self, *_):
        pass

    def do_GET(self):
        self._send(404, "application/json", "{}")

    def do_POST(self):
        body = self.rfile.read(int(self.headers["Content-Length"]))
        api = next((api for end, api in _APIS.items() if self.path.split("?")[0].endswith(end)), None)
        if api is None:
            return self.do_GET()
        seen = Seen(json.loads(body), self.headers.get("Authorization", ""))
        self.server.seen.append(seen)
        step = self.server.script(seen)
        if isinstance(step, Refuse):
            return self._send(step.status, "application/json", json.dumps({"error": step.error}), step.headers)
        events = api(step, seen, f"n{len(self.server.seen)}")
        lines = [(f"event: {e['type']}\n" if "type" in e else "") + f"data: {json.dumps(e)}\n\n" for e in events]
        return self._send(200, "text/event-stream", "".join(lines))

    def _send(self, status, kind, text, headers=None):
        self.send_response(status)
        for name, value in {"Content-Type": kind, "Content-Length": len(text.encode()), **(headers or {})}.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(text.encode())


def _words(step):
    return step.reply if isinstance(step.reply, str) else json.dumps(step.reply)


def _messages(step, seen, name):
    if isinstance(step, Run):
        tool, arguments = "Bash", {"command": step.command}
    elif isinstance(step, Use):
        tool, arguments = step.tool, step.arguments
    else:
        structured = "StructuredOutput" in seen.tools and isinstance(step.reply, dict)
        tool, arguments = "StructuredOutput" if structured else None, step.reply
    if tool:
        block = {"type": "tool_use", "id": f"toolu_{name}", "name": tool, "input": {}}
        delta = {"type": "input_json_delta", "partial_json": json.dumps(arguments)}
    else:
        block, delta = {"type": "text", "text": ""}, {"type": "text_delta", "text": _words(step)}
    usage = {"input_tokens": INPUT - CACHED, "cache_read_input_tokens": CACHED, "output_tokens": 1}
    message = {"id": f"msg_{name}", "type": "message", "role": "assistant", "model": seen.body["model"]}
    stop = {"stop_reason": "tool_use" if tool else "end_turn"}
    return [
        {"type": "message_start", "message": {**message, "content": [], "usage": usage}},
        {"type": "content_block_start", "index": 0, "content_block": block},
        {"type": "content_block_delta", "index": 0, "delta": delta},
        {"type": "content_block_stop", "index": 0},
        {"type": "message_delta", "delta": stop, "usage": {"output_tokens": OUTPUT}},
        {"type": "message_stop"},
    ]


def _responses(step, seen, name):
    if isinstance(step, Run):
        arguments = json.dumps({"cmd": step.command, "yield_time_ms": 30_000})
        item = {"type": "function_call", "call_id": f"call_{name}", "name": "exec_command", "arguments": arguments}
    else:
        item = {"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": _words(step)}]}
    usage = {"input_tokens": INPUT, "output_tokens": OUTPUT, "total_tokens": INPUT + OUTPUT}
    usage["input_tokens_details"] = {"cached_tokens": CACHED}
    return [
        {"type": "response.created", "response": {"id": f"resp_{name}"}},
        {"type": "response.output_item.done", "item": {"id": f"item_{name}", **item}},
        {"type": "response.completed", "response": {"id": f"resp_{name}", "usage": usage}},
    ]


def _gemini(step, seen, name):
    if isinstance(step, Run):
        part = {"functionCall": {"name": "run_shell_command", "args": {"command": step.command}}}
    else:
        part = {"text": _words(step)}
    usage = {"promptTokenCount": INPUT, "cachedContentTokenCount": CACHED, "candidatesTokenCount": OUTPUT}
    candidate = {"content": {"role": "model", "parts": [part]}, "finishReason": "STOP"}
    return [{"candidates": [candidate], "usageMetadata": usage}]


_APIS = {"/messages": _messages, "/responses": _responses, ":streamGenerateContent": _gemini}

"""A loopback server that speaks Anthropic's Messages and OpenAI's Responses and Chat Completions, from a script."""

import json
import select
import threading
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from .provider_mock_formats import FORMATS

APIS = tuple(FORMATS)
KEY = "made-up-key-for-the-mock"
_PATHS = {"/v1/messages": "messages", "/v1/responses": "responses", "/v1/chat/completions": "chat"}


@dataclass
class Says:
    """A scripted answer. Each call is a name and its arguments, which may be raw text."""

    text: str = ""
    calls: list = field(default_factory=list)
    stop: str | None = None
    """`length`, `refusal`, or one of Anthropic's stop reasons."""
    thinking: str = ""
    tokens: tuple | None = (100, 10)
    """All input, and all output."""
    cached: int = 0
    written: int = 0
    reasoning: int = 0
    whole: bool = False
    """Sent as plain JSON, though a stream was asked for."""
    then: object = None
    """What comes in place of the end: `cut`, `reset`, `silence`, or an event."""


@dataclass
class Fails:
    status: int
    error: object
    headers: dict = field(default_factory=dict)


def calls(name, **arguments):
    return Says(calls=[(name, arguments)])


class ProviderMock:
    """Serves one api, and 404 for the others. `script` is a list of answers, or a function of the request."""

    def __init__(self, api, script=()):
        self.api, self.script = api, script
        self.requests, self.sizes, self.headers, self.missed = [], [], [], []
        self.other_apis = (404, {"detail": "Not Found"})
        self.hung_up = threading.Event()
        self._server = ThreadingHTTPServer(("127.0.0.1", 0), _Handler)
        self._server.mock = self
        self.url = f"http://127.0.0.1:{self._server.server_port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=[0.01], daemon=True).start()
        return self

    def __exit__(self, *_):
        self._server.shutdown()
        self._server.server_close()

    @property
    def environment(self):
        if self.api == "messages":
            return {"ANTHROPIC_BASE_URL": self.url, "ANTHROPIC_API_KEY": KEY}
        return {"OPENAI_BASE_URL": f"{self.url}/v1"}

    def spec(self, model="mock"):
        return f"{'anthropic' if self.api == 'messages' else 'openai'}:{model}"

    def answer_to(self, request):
        if callable(self.script):
            return self.script(request)
        number = len(self.requests) - 1
        return self.script[number] if number < len(self.script) else Fails(401, {"message": "the script is used up"})


def turns(request):
    return request.get("messages") or request["input"]


def tool_names(request):
    return [tool.get("function", tool)["name"] for tool in request.get("tools", [])]


def text_of(value):
    """All the text in a message, whatever its api."""
    if isinstance(value, dict):
        return text_of([value[key] for key in ("text", "content", "output") if value.get(key)])
    return "\n".join(map(text_of, value)) if isinstance(value, list) else value


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def do_POST(self):
        mock, raw = self.server.mock, self.rfile.read(int(self.headers["Content-Length"]))
        if _PATHS.get(self.path.partition("?")[0]) != mock.api:
            mock.missed.append(self.path)
            return self._json(*mock.other_apis)
        mock.sizes.append(len(raw))
        mock.headers.append(self.headers)
        mock.requests.append(request := json.loads(raw))
        answer = mock.answer_to(request)
        if isinstance(answer, Fails):
            return self._json(answer.status, {"type": "error", "error": answer.error}, answer.headers)
        whole, events, ending = FORMATS[mock.api](answer, f"{len(mock.requests)}")
        if answer.whole:
            return self._json(200, whole)
        return self._stream(events + ([answer.then] if isinstance(answer.then, dict) else []), ending, answer.then)

    def _json(self, status, value, headers=()):
        body = json.dumps(value).encode()
        self._head(status, {"Content-Type": "application/json", "Content-Length": len(body), **dict(headers)})
        self.wfile.write(body)

    def _stream(self, events, ending, then):
        self._head(200, {"Content-Type": "text/event-stream", "Transfer-Encoding": "chunked"})
        for event in events if then else events + ending:
            name = f"event: {event['type']}\n" if isinstance(event, dict) and "type" in event else ""
            data = f"{name}data: {event if isinstance(event, str) else json.dumps(event)}\n\n".encode()
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if then == "silence" and select.select([self.connection], [], [], 120)[0]:
            self.server.mock.hung_up.set()
        if then not in ("silence", "reset"):
            self.wfile.write(b"0\r\n\r\n")

    def _head(self, status, headers):
        self.send_response(status)
        for name, value in {**headers, "Connection": "close"}.items():
            self.send_header(name, str(value))
        self.end_headers()

    def log_message(self, *_):
        pass

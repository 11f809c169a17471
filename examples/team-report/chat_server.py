"""A stand-in chat on loopback. It keeps every message that it is sent, also the same one twice."""

import json
import sys
from http.server import BaseHTTPRequestHandler, HTTPServer


class Chat(HTTPServer):
    def __init__(self, port):
        super().__init__(("127.0.0.1", port), Handler)
        self.messages, self.pages = [], {}

    def received(self, path, body):
        if path == "/messages":
            self.messages.append(message := json.loads(body))
            print(f"--- {message['text']}\n    [{len(message['images'])} images]", flush=True)
        else:
            self.pages[path] = body

    def page(self, path):
        lists = {"/messages": self.messages, "/pages": list(self.pages)}
        return json.dumps(lists[path]).encode() if path in lists else self.pages.get(path)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(self.server.page(self.path))

    def do_POST(self):
        self.server.received(self.path, self.rfile.read(int(self.headers["Content-Length"])))
        self.reply(b"")

    def reply(self, body):
        self.send_response(404 if body is None else 200)
        self.send_header("Content-Type", "text/plain; charset=utf-8")
        self.end_headers()
        self.wfile.write(body or b"")

    def log_message(self, *_):
        pass


if __name__ == "__main__":
    Chat(int(sys.argv[1]) if sys.argv[1:] else 8765).serve_forever()

"""Runs inside an agent program's sandbox: passes one tool call to the gateway, and prints the result."""

import json
import os
import socket
import sys


def main(port: str, name: str = "", arguments: str = "{}", *rest: str) -> int | str:
    if not name or rest:
        return "Give a tool's name, and then --help, or one JSON object in quotes, or - to read that from stdin."
    call = {"name": name, "arguments": sys.stdin.read() if arguments == "-" else arguments}
    with socket.create_connection(("127.0.0.1", int(port))) as gateway:
        gateway.sendall((os.environ["TOKEN"] + json.dumps(call)).encode())
        gateway.shutdown(socket.SHUT_WR)
        result = json.load(gateway.makefile())
    sys.stdout.buffer.write(f"{result['text']}\n".encode())
    return int(result["failed"])


if __name__ == "__main__":
    sys.exit(main(*sys.argv[1:]))

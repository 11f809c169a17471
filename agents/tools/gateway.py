"""Gives an agent program the user's MCP tools and the evaluator's browser, as one command that it runs in its shell.

Not as an MCP server: the modes that keep Claude Code and Gemini CLI from obeying a checkout switch those off too.
The tools run as they do for the built-in agent, outside the program's sandbox and in their own. So the program never
holds a server's keys, cannot change its code, and gets its output with secrets masked.
"""

import json
import mimetypes
import secrets
import shlex
import sys
import threading
from base64 import b64decode
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from dataclasses import dataclass, replace
from pathlib import Path
from socketserver import StreamRequestHandler, ThreadingTCPServer
from typing import Any

from nextleg.agents.backends.protocol import Agent, Host, Reply, Request
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.prompts import render_prompt

from .background import Background
from .browser import Browser, can_browse
from .mcp import mcp_tools, require_mcp
from .terminal import HERE, Terminal
from .toolbox import Toolbox, tools_from


@dataclass(frozen=True)
class WithTools:
    """An agent program whose prompt also lists the tools that nextleg runs for it."""

    program: Agent
    options: Options

    def __post_init__(self) -> None:
        require_mcp(self.options)

    def answer(self, request: Request, host: Host) -> Reply:
        browses = request.role == "evaluator" and can_browse()
        if request.tools == "none" or not (browses or self.options.uses_mcp):
            return self.program.answer(request, host)
        folder, mask = request.folder.resolve() / "tools", host.meter.ledger.secrets.mask
        with ExitStack() as stack:
            background = stack.enter_context(Background(host.meter.watch))
            tools = mcp_tools(host, self.options, request.folder, background, stack)
            if browses:
                # The program has the machine's network, so that is where the servers that it starts listen.
                shell = replace(host.shell, access=replace(host.shell.access, network=True))
                terminal = stack.enter_context(Terminal(shell, request.cwd, folder, host.meter.watch))
                tools += tools_from(Browser(terminal).browser)
            toolbox = Toolbox(tools, folder, mask, detailed_errors=False)
            command = stack.enter_context(_serving(toolbox, folder))
            section = render_prompt(
                "partials/tools", {"command": shlex.quote(str(command)), "tools": toolbox.described()}
            )
            request = replace(request, prompt=f"{request.prompt}\n{mask(section)}") if tools else request
            (request.folder / "prompt.md").write_text(request.prompt, encoding="utf-8")
            readable = [*host.shell.access.readable, folder, HERE, Path(sys.prefix), Path(sys.base_prefix)]
            shell = replace(host.shell, access=replace(host.shell.access, readable=readable))
            return self.program.answer(request, replace(host, shell=shell))


@contextmanager
def _serving(toolbox: Toolbox, folder: Path) -> Iterator[Path]:
    """Serve tool calls on loopback within the block, and yield the command that makes one."""
    # Any local process can reach the port, a reviewer's included. Only this call's program can read the token.
    token, one_at_a_time = secrets.token_hex(), threading.Lock()

    class Handler(StreamRequestHandler):
        def handle(self) -> None:
            # The thread that follows the program meets the same halt, and ends the call.
            with suppress(Halt, OSError):
                if secrets.compare_digest(self.rfile.read(len(token)), token.encode()):
                    call = json.load(self.rfile)
                    with one_at_a_time:
                        self.wfile.write(json.dumps(_run(toolbox, folder, **call)).encode())

    with ThreadingTCPServer(("127.0.0.1", 0), Handler) as server:
        server.daemon_threads = True
        client = [sys.executable, "-I", "-S", str(HERE / "gateway_client.py"), str(server.server_address[1])]
        folder.mkdir(exist_ok=True)
        (command := folder / "tool").touch(0o700)
        command.write_text(f'#!/bin/sh\nTOKEN={token} exec {shlex.join(client)} "$@"\n')
        threading.Thread(target=server.serve_forever, args=[0.05]).start()
        try:
            yield command
        finally:
            server.shutdown()


def _run(toolbox: Toolbox, folder: Path, name: str, arguments: str) -> dict[str, Any]:
    if arguments == "--help" and (tool := next((t for t in toolbox.described() if t["name"] == name), None)):
        return {"text": json.dumps(tool, ensure_ascii=False), "failed": False}
    try:
        parsed = json.loads(arguments)
    except ValueError:
        parsed = None
    result = toolbox.run(name, parsed if isinstance(parsed, dict) else arguments)
    lines = [result.text]
    for image in result.images:
        path = folder / f"{digest(image.base64)}{mimetypes.guess_extension(image.mime_type) or ''}"
        path.write_bytes(b64decode(image.base64))
        lines.append(f"Look at the image {path}")
    return {"text": "\n".join(lines), "failed": result.failed}

"""The tools of the user's MCP servers. A server that is a command runs in a sandbox of its own."""

import json
import os
import re
from collections.abc import AsyncIterator, Callable
from contextlib import AbstractAsyncContextManager, ExitStack, asynccontextmanager, suppress
from functools import partial
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import anyio
import psutil
from langchain_core.tools import BaseTool, StructuredTool
from pydantic import ValidationError

from nextleg.agents.backends.protocol import Host
from nextleg.orchestrator.config.home import expand_home
from nextleg.orchestrator.contract.errors import Halt, missing_extra
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.secrets import is_secret
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import Started
from nextleg.orchestrator.sandbox.sandbox import Access
from nextleg.orchestrator.sandbox.shell import Command, read_log

from .background import Background
from .mcp_files import McpServer, mcp_servers
from .terminal import close_pipes
from .toolbox import Image, ToolError, ToolResult

_START_SECONDS = 120
_CALL_SECONDS = 600


def require_mcp(options: Options) -> None:
    """Raise `InputError` if the run uses MCP servers and the library is not installed."""
    if options.uses_mcp and not find_spec("mcp"):
        raise missing_extra("mcp", "Using MCP servers")


def mcp_tools(host: Host, options: Options, folder: Path, background: Background, stack: ExitStack) -> list[BaseTool]:
    """Start the run's servers, which last as long as `stack`."""
    servers, tools = mcp_servers(options, host.meter.ledger.last(Started)), []
    for number, (name, (server, origin)) in enumerate(servers.items(), 1):
        keys = (server.env | server.headers).items()  # The user's own file may hold them as plain text.
        host.meter.ledger.secrets.add((key, text.removeprefix("Bearer ")) for key, text in keys if is_secret(key, text))
        log = folder / f"mcp-{number}.log"
        try:
            if server.url:
                transport = _remote(server)
            else:
                process = stack.enter_context(host.shell.start(_command(server, origin, log, options), pipes=True))
                transport = _piped(process)
            client, offered = _connect(transport, background)
        except Exception as error:
            stderr = read_log(log, 400) if log.exists() else ""
            why = one_line(f"{_innermost(error)!r} {stderr}", 500)
            raise Halt("blocked", f"the MCP server {name} cannot be used: {why}. Mend it, and resume") from None
        tools += [_as_tool(name, tool, partial(_call, client, tool.name, background)) for tool in offered]
    return tools


def _command(server: McpServer, origin: Path, log: Path, options: Options) -> Command:
    """Build a server's command. It has the network and keys, so it starts in an empty folder that no agent writes."""
    words, readable = [server.command, *server.args], []
    for position, word in enumerate(words):
        path = origin / expand_home(word)
        if (position or "/" in word) and os.path.isfile(path):  # noqa: PTH113 (any text may be here)
            words[position] = str(path)
            # A script imports what lies beside it.
            readable += [path] if Path.home().is_relative_to(path.parent) else [path, path.parent]
        elif word.startswith("/") and os.path.isdir(word):  # noqa: PTH112
            readable.append(path)
    access = Access(network=True, readable=readable, writable=[Path(name) for name in options.agent_paths])
    return Command(words, cwd=log.with_suffix(""), log=log, env=server.env, access=access)


@asynccontextmanager
async def _piped(process: psutil.Popen) -> AsyncIterator[Any]:
    """Connect to a server's pipes. The library's own transport would start it outside the sandbox."""
    from mcp.shared.message import SessionMessage
    from mcp.types import jsonrpc_message_adapter

    to_client, incoming = anyio.create_memory_object_stream[Any]()
    outgoing, from_client = anyio.create_memory_object_stream[Any]()

    async def receive() -> bytes:
        await anyio.wait_readable(process.stdout)
        return os.read(process.stdout.fileno(), 2**20)

    async def listen() -> None:
        async with to_client:
            line = b""
            while more := await receive():
                *whole, line = (line + more).split(b"\n")
                for message in whole:
                    with suppress(ValidationError, anyio.BrokenResourceError):
                        await to_client.send(SessionMessage(jsonrpc_message_adapter.validate_json(message)))

    async def speak() -> None:
        os.set_blocking(process.stdin.fileno(), False)
        async with from_client:
            async for sent in from_client:
                data = sent.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n"
                with suppress(BrokenPipeError):  # The listener reports that the server is gone.
                    while data:
                        await anyio.wait_writable(process.stdin)
                        data = data[os.write(process.stdin.fileno(), data) :]

    try:
        async with anyio.create_task_group() as group, incoming, outgoing:
            group.start_soon(listen)
            group.start_soon(speak)
            yield incoming, outgoing
            group.cancel_scope.cancel()
    finally:
        close_pipes(process)


@asynccontextmanager
async def _remote(server: McpServer) -> AsyncIterator[Any]:
    from httpx2 import AsyncClient
    from mcp.client.sse import sse_client
    from mcp.client.streamable_http import streamable_http_client

    if server.type == "sse":
        async with sse_client(server.url, server.headers) as streams:
            yield streams
    else:
        async with (
            AsyncClient(headers=server.headers, timeout=_CALL_SECONDS) as http,
            streamable_http_client(server.url, http_client=http) as streams,
        ):
            yield streams


def _connect(transport: AbstractAsyncContextManager[Any], background: Background) -> tuple[Any, list[Any]]:
    from mcp import Client

    client, offered = Client(transport, read_timeout_seconds=_CALL_SECONDS), []
    ready: list[bool] = []

    async def hold_open() -> None:
        async with client:
            page = await client.list_tools()
            offered.extend(page.tools)
            while page.next_cursor:
                page = await client.list_tools(cursor=page.next_cursor)
                offered.extend(page.tools)
            ready.append(True)
            await anyio.sleep_forever()

    async def until_ready() -> None:
        with anyio.fail_after(_START_SECONDS):
            while not ready:
                if held.done():
                    held.result()
                await anyio.sleep(0.02)

    held = background.start(hold_open)
    background.wait(until_ready)
    return client, offered


def _as_tool(server: str, tool: Any, call: Callable[..., ToolResult]) -> BaseTool:
    name = re.sub(r"[^A-Za-z0-9_-]", "_", f"{server}__{tool.name}")[-64:]
    return StructuredTool(
        name=name, description=tool.description or tool.name, args_schema=tool.input_schema, func=call
    )


def _call(client: Any, name: str, background: Background, /, **arguments: Any) -> ToolResult:
    result = background.wait(partial(client.call_tool, name, arguments))
    texts = [getattr(getattr(part, "resource", part), "text", None) for part in result.content]
    text = "\n".join(filter(None, texts)) or json.dumps(result.structured_content or "Done.")
    if result.is_error:
        raise ToolError(text, "The server refused it. Compare your arguments with the tool's description.")
    images = [Image(part.mime_type, part.data) for part in result.content if part.type == "image"]
    return ToolResult(text, images=images)


def _innermost(error: BaseException) -> BaseException:
    return _innermost(error.exceptions[0]) if isinstance(error, BaseExceptionGroup) else error

"""Make one call to an ACP agent: open a session, send the prompt, and answer the agent's requests."""

import asyncio
import json
import mimetypes
from base64 import b64encode
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, suppress
from pathlib import Path
from typing import Any, cast

import acp
import psutil
from acp import schema
from acp.client.connection import ClientSideConnection
from acp.connection import StreamEvent
from pydantic import ValidationError

from nextleg.agents.backends.protocol import CallFailed, Host, Request
from nextleg.agents.transcript import Transcript
from nextleg.orchestrator.config.mistakes import summarise
from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.sandbox.shell import OUTPUT_LIMIT, Command, read_log

from .common import CallMonitor, correction, with_schema
from .faults import fault_of

_POLL_SECONDS = 0.05
_CANCEL_SECONDS = 1
_ENDED = ("completed", "failed")
_LOG_IN = "Log in with the agent's own command, and lend it its key by agent_env or its folder by agent_paths"


def run_session(name: str, command: Command, request: Request, host: Host) -> str:
    session = _AcpClient(name, request, host)
    # In a thread of its own, because the caller's may already run an event loop, as a notebook's does.
    with ThreadPoolExecutor(1) as thread, host.shell.start(command, pipes=True) as process:
        try:
            return thread.submit(asyncio.run, session.run(process, command.log)).result()
        except acp.RequestError as error:
            detail = f" {json.dumps(error.data)}" if error.data else ""
            login = " (authentication required)" if error.code == -32000 and "uthenticat" not in str(error) else ""
            status = f" ({error.code})" if error.code > 0 else ""
            raise fault_of(name, f"{error}{status}{login}{detail}", _LOG_IN) from None
        except ConnectionError:
            raise CallFailed(f"{name} ended before it replied: {read_log(command.log, 900).strip()}") from None
        except ValidationError as error:
            raise CallFailed(f"{name} does not follow the protocol: {summarise(error)}") from None


class _AcpClient:
    """The client side of ACP. It offers no files and no terminal, so the agent uses its own, in the sandbox."""

    def __init__(self, name: str, request: Request, host: Host) -> None:
        self._name, self._request, self._host = name, request, host
        self._monitor = CallMonitor(host)
        self._id, self._reply = "", ""
        self._log = request.folder / "session.jsonl"
        self._transcript = Transcript(request.folder, host.meter.ledger.secrets.mask)
        self._wants_tool = self._used_tool = False

    async def run(self, process: psutil.Popen, errors: Path) -> str:
        self._log.write_text("")
        loop, reader = asyncio.get_running_loop(), asyncio.StreamReader()
        reading, _ = await loop.connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), process.stdout)
        writing, flow = await loop.connect_write_pipe(asyncio.streams.FlowControlMixin, process.stdin)
        writer = asyncio.StreamWriter(writing, flow, None, loop)
        agent = ClientSideConnection(cast(acp.Client, self), writer, reader, observers=[self._log_event])
        work = asyncio.create_task(self._work(agent))
        with closing(reading), closing(writing):
            try:
                while not (await asyncio.wait([work], timeout=_POLL_SECONDS))[0]:
                    self._watch(errors)
                return work.result()
            finally:
                await self._close(agent, work)

    def _watch(self, errors: Path) -> None:
        self._host.meter.watch()
        self._monitor.check_silence()
        if self._wants_tool:
            self._monitor.check_budget()
        if errors.stat().st_size + self._log.stat().st_size > OUTPUT_LIMIT:
            raise CallFailed("it flooded its output")

    async def _close(self, agent: ClientSideConnection, work: asyncio.Task[str]) -> None:
        with suppress(OSError, TimeoutError):
            if self._id and not work.done():
                # Asked first, an agent can still say what it has used.
                await asyncio.wait_for(agent.cancel(self._id), _CANCEL_SECONDS)
                await asyncio.wait([work], timeout=_CANCEL_SECONDS)
        work.cancel()
        await asyncio.gather(work, asyncio.wait_for(agent.close(), _CANCEL_SECONDS), return_exceptions=True)

    async def _work(self, agent: ClientSideConnection) -> str:
        initialized = await agent.initialize(acp.PROTOCOL_VERSION)
        if initialized.protocol_version != acp.PROTOCOL_VERSION:
            raise Halt("blocked", f"{self._name} speaks ACP {initialized.protocol_version}, not {acp.PROTOCOL_VERSION}")
        self._id = (await agent.new_session(str(self._request.cwd), mcp_servers=[])).session_id
        capabilities = initialized.agent_capabilities and initialized.agent_capabilities.prompt_capabilities
        images = [_image(path, inline=bool(capabilities and capabilities.image)) for path in self._request.images]
        await self._turn(agent, [_text(with_schema(self._request)), *images])
        if again := correction(self._request, self._reply):
            self._transcript.write("user", again)
            await self._turn(agent, [_text(again)])
        return self._reply

    async def _turn(self, agent: ClientSideConnection, prompt: list[Any]) -> None:
        self._reply = ""
        try:
            ended = await agent.prompt(session_id=self._id, prompt=prompt)
        finally:
            self._transcript.said(self._reply)
        if ended.usage:
            # The protocol asks for the session's totals, but some agents give the turn's.
            usage, before = _usage(ended.usage), self._monitor.used
            self._monitor.count(usage if usage.output_tokens > before.output_tokens else usage + before)
        if ended.stop_reason != "end_turn":
            raise CallFailed(f"{self._name} stopped early: {ended.stop_reason}")
        if self._used_tool and self._request.tools == "none":
            raise CallFailed("it used a tool, and must judge the documents alone")

    def _log_event(self, event: StreamEvent) -> None:
        self._monitor.note_activity()
        with self._log.open("a") as log:
            print(self._host.meter.ledger.secrets.mask(json.dumps(event.message)), file=log)

    async def session_update(self, session_id: str, update: Any, **_: Any) -> None:
        match update:
            case schema.AgentMessageChunk(content=schema.TextContentBlock(text=text)):
                self._reply += text
                self._wants_tool = False
            case schema.ToolCallStart():
                self._transcript.said(self._reply)  # Whole, since a secret may span two chunks.
                self._transcript.called(update.tool_call_id, update.title, update.raw_input)
                self._host.progress(update.title)
                self._reply, self._wants_tool = "", True  # Only what comes after the last tool is the reply.
            case schema.UsageUpdate(cost=schema.Cost(currency="USD", amount=amount)):
                self._monitor.count(Usage(usd=amount))
        if isinstance(update, schema.ToolCallStart | schema.ToolCallProgress) and update.status in _ENDED:
            self._used_tool |= update.status == "completed" and update.kind != "think"
            self._tool_result(update)

    def _tool_result(self, update: schema.ToolCallStart | schema.ToolCallProgress) -> None:
        texts, images, raw = [], [], update.raw_output or ""
        for part in update.content or []:
            match part:
                case schema.ContentToolCallContent(content=schema.TextContentBlock(text=text)):
                    texts.append(text)
                case schema.ContentToolCallContent(content=schema.ImageContentBlock() as image):
                    images.append((image.mime_type, image.data))
                case schema.FileEditToolCallContent():
                    texts.append(f"{part.path} now has:\n{part.new_text}")
        output = "\n".join(texts) or (raw if isinstance(raw, str) else json.dumps(raw, indent=1))
        self._transcript.returned(update.tool_call_id, output, failed=update.status == "failed", images=images)

    async def request_permission(
        self, session_id: str, tool_call: Any, options: list[schema.PermissionOption], **_: Any
    ) -> schema.RequestPermissionResponse:
        # Never "always", which the agent would store for the user's own sessions.
        wanted = "reject_once" if self._request.tools == "none" else "allow_once"
        if option := next((option for option in options if option.kind == wanted), None):
            outcome = schema.AllowedOutcome(outcome="selected", option_id=option.option_id)
            return schema.RequestPermissionResponse(outcome=outcome)
        return schema.RequestPermissionResponse(outcome=schema.DeniedOutcome(outcome="cancelled"))


def _text(text: str) -> schema.TextContentBlock:
    return schema.TextContentBlock(type="text", text=text)


def _image(path: Path, *, inline: bool) -> schema.TextContentBlock | schema.ImageContentBlock:
    if not inline:
        return _text(f"Look at the image `{path}`.")
    kind = mimetypes.guess_type(path)[0] or "image/png"
    return schema.ImageContentBlock(type="image", data=b64encode(path.read_bytes()).decode(), mime_type=kind)


def _usage(used: schema.Usage) -> Usage:
    """Convert ACP's usage. Its total tells whether cached and thought tokens are inside the other counts."""
    thought = used.thought_tokens or 0
    apart = used.input_tokens + used.output_tokens + thought <= used.total_tokens
    output = used.output_tokens + (thought if apart else 0)
    return Usage(
        input_tokens=max(used.input_tokens, used.total_tokens - output),
        output_tokens=output,
        cached_tokens=used.cached_read_tokens or 0,
        reasoning_tokens=thought,
    )

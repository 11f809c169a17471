"""One call of the built-in agent: ask the model, run its tools, tell it what happened, until it replies."""

import json
from collections import deque
from contextlib import ExitStack
from dataclasses import dataclass

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import tool_call
from langchain_core.tools import BaseTool

from nextleg.agents.backends.protocol import CallFailed, Host, Reply, Request
from nextleg.agents.outages import Outages
from nextleg.agents.tools.background import Background
from nextleg.agents.tools.browser import Browser, can_browse
from nextleg.agents.tools.files import FileTools
from nextleg.agents.tools.mcp import mcp_tools, require_mcp
from nextleg.agents.tools.terminal import Terminal
from nextleg.agents.tools.toolbox import Toolbox, ToolResult, described, image_from, tools_from
from nextleg.agents.transcript import Transcript
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.text import clip, digest, one_line
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.prompts import render_prompt

from .adapters.base import ModelResponse, RequestPrefix, ToolCall
from .history import History, content, size_of
from .provider import Provider, ProviderSession
from .repeats import Repeats, Stuck
from .status_bar import StatusBarWriter, TodoList

REPLY = "reply"
RETRIES = 2
"""For replies that do not fit, and for answers in a row that were cut off."""
MOST_FAILED_HANDOFFS = 3
"""Failed handoffs in a row that end the call."""
_FULL = 0.75
"""The share of the context at which a handoff is due."""
_WORTHWHILE_STEPS = 3
"""A handoff has failed if the context was full again in fewer steps."""
_ENLARGE = "Start the server with a context of 32,000 tokens or more, as by OLLAMA_CONTEXT_LENGTH=32000"
_CUT_OFF = "Your answer was cut off, so none of it was run. Go on in smaller steps, and write a large file in parts."
_HAND_OFF = (
    "Your context is nearly full. You will go on in a fresh one that holds only the task, your files and what you "
    "write now. Call no tool. Write down what is done, what you learned, what failed and why, and the very next step."
)


@dataclass
class BuiltinAgent:
    provider: Provider
    options: Options

    def __post_init__(self) -> None:
        require_mcp(self.options)

    def answer(self, request: Request, host: Host) -> Reply:
        parts, mask, outputs = self.options.status_bar, host.meter.ledger.secrets.mask, request.folder / "outputs"
        with ExitStack() as stack:
            terminal = stack.enter_context(Terminal(host.shell, request.cwd, outputs, host.meter.watch))
            background = stack.enter_context(Background(host.meter.watch))
            todo, tools = TodoList(), []
            if request.tools != "none":
                tools = self._own_tools(request, terminal, FileTools(terminal, mask, request.skills), todo)
                tools += mcp_tools(host, self.options, request.folder, background, stack)
            toolbox = Toolbox(tools, outputs, mask, detailed_errors=parts.errors)
            reply = described(REPLY, "End your work with your reply. Call it alone.", request.schema)
            prefix = RequestPrefix(
                tools=[*toolbox.described(), reply] if tools else [],
                schema=None if tools else reply["parameters"],
                cache_key=digest(request.folder),
            )
            variables = {"tools": request.tools, "todo": parts.todo, "schema": json.dumps(reply["parameters"])}
            bar = StatusBarWriter(parts, host.meter, self.provider.pricing.known, todo, toolbox, terminal)
            outages = Outages(host.meter, self.provider.spec, self.options.outage_minutes, host.has_fallback)
            session = ProviderSession(self.provider, prefix, host, background, outages)
            return AgentLoop(request, host, session, toolbox, bar).run(render_prompt("builtin", variables))

    def _own_tools(self, request: Request, terminal: Terminal, files: FileTools, todo: TodoList) -> list[BaseTool]:
        tools = tools_from(terminal.shell, files.read, files.search)
        if request.tools == "edit":
            tools += tools_from(files.edit, files.write)
        if request.role == "evaluator" and can_browse():
            tools += tools_from(Browser(terminal).browser)
        return tools + (tools_from(todo.todo) if self.options.status_bar.todo else [])


class AgentLoop:
    def __init__(
        self, request: Request, host: Host, session: ProviderSession, toolbox: Toolbox, bar: StatusBarWriter
    ) -> None:
        self._request, self._host, self._session, self._toolbox, self._bar = request, host, session, toolbox, bar
        self._provider, self._context_tokens = session.provider, session.provider.pricing.context_tokens
        self._history = History(Transcript(request.folder, host.meter.ledger.secrets.mask))
        self._recent_calls: deque[str] = deque(maxlen=12)
        self._repeats = Repeats()
        self._notes = ""
        self._size = self._steps = self._invalid_replies = self._cut_off = self._failed_handoffs = 0

    def run(self, system: str) -> Reply:
        self._begin(system)
        try:
            while True:
                response = self._call_model()
                if response.stop == "overflow":
                    self._recover(response)
                elif (reply := self._act_on(response)) is not None:
                    return reply
                elif response.calls and self._size > self._context_tokens * _FULL:
                    self._hand_off()
        except Stuck as stuck:
            if self._request.tools != "edit":
                raise CallFailed(str(stuck)) from None
            # The files may be good all the same, and only the checks can tell.
            return {"summary": f"The round was ended early: {stuck}.", "abandoned": [f"Ended early: {stuck}."]}

    def _begin(self, system: str) -> None:
        text, images = self._request.prompt, []
        for number, path in enumerate(self._request.images, 1):
            image = image_from(path.read_bytes()) if path.is_file() else None
            text += f"\nImage {number}: {path.name}" + ("" if image else " (cannot be shown)")
            images += [image] if image else []
        if self._recent_calls:
            text += "\n" + render_prompt("builtin-afresh", {"notes": self._notes, "latest": self._recent_calls})
        if self._request.tools != "none":
            text += f"\n{self._bar.render()}"
        self._history.restart(SystemMessage(system), HumanMessage(content(self._bar.stamped(text), images)))
        self._steps = 0

    def _add_user_message(self, text: str) -> None:
        self._history.add(HumanMessage(self._bar.stamped(text)))

    def _call_model(self) -> ModelResponse:
        response = self._session.request(self._history.messages)
        if response.window:
            self._shrink_to(response.window)
        if response.stop == "overflow":
            return response
        if response.stop not in ("finished", "paused") or not (response.calls or response.text.strip()):
            # Half a tool call is never run, and would make the history invalid.
            response.calls, response.native = [], []
        metadata = {"model": self._provider.model, "stop": response.stop, "usage": response.usage.model_dump()}
        message = AIMessage(
            response.text if response.calls or response.native else clip(response.text.strip(), 2000) or "(nothing)",
            tool_calls=[tool_call(id=c.id, name=c.name, args=c.parsed() or {}) for c in response.calls],
            additional_kwargs={"native": response.native},
            response_metadata=metadata,
        )
        self._history.add(message)
        self._size, self._steps = response.usage.tokens, self._steps + 1
        if response.stop == "refused":
            raise CallFailed(f"the model refused: {one_line(response.text) or 'it gave no reason'}")
        return response

    def _shrink_to(self, window: int) -> None:
        """Keep this call and later ones within what the server reads, and tell the user how to give it more."""
        if window < self._provider.pricing.context_tokens:
            self._provider.pricing.context_tokens = window
            text = f"The server of {self._provider.spec} reads about {window:,} tokens and drops the rest. {_ENLARGE}."
            self._host.meter.ledger.add(Notice(text=text))
        self._context_tokens = min(self._context_tokens, window)

    def _act_on(self, response: ModelResponse) -> Reply | None:
        self._cut_off = 0 if response.stop == "finished" else self._cut_off + 1
        if self._cut_off > RETRIES:
            raise Stuck(f"the model left {self._cut_off} answers in a row unfinished")
        if response.stop == "truncated":
            self._add_user_message(_CUT_OFF)
        elif response.calls:
            return self._run_tools(response.calls)
        elif response.stop == "finished":
            if not (error_text := self._error_in(response.text)):
                return response.text
            self._add_user_message(error_text)
        return None

    def _error_in(self, reply: Reply) -> str | None:
        try:
            if isinstance(reply, str) and not reply.strip():
                raise CallFailed("its reply is empty")
            self._request.parse(reply)
        except CallFailed as failure:
            self._invalid_replies += 1
            if self._invalid_replies > RETRIES:
                raise
            how = "as one JSON object" if self._request.tools == "none" else f"with the `{REPLY}` tool"
            return f"Your answer was not accepted: {failure}. When your work is done, give the whole reply {how}."
        return None

    def _run_tools(self, calls: list[ToolCall]) -> Reply | None:
        results = []
        for call in calls:
            if call.name != REPLY:
                results.append(self._run_tool(call))
            elif any(other.name not in (REPLY, "todo") for other in calls):
                results.append(ToolResult("Not accepted: read the other results first, then reply.", failed=True))
            elif error_text := self._error_in(reply := call.parsed() or call.arguments or {}):
                results.append(ToolResult(error_text, failed=True))
            else:
                return reply
        warning = self._repeats.warning(calls, results)
        messages = []
        for number, (call, result) in enumerate(zip(calls, results, strict=True), 1):
            # The bar goes into the last result, since a user message would end the model's chain of thought.
            text = result.text + (f"\n\n{self._bar.render(warning)}" if number == len(calls) else "")
            body, status = content(self._bar.stamped(text), result.images), "error" if result.failed else "success"
            messages.append(ToolMessage(body, tool_call_id=call.id, name=call.name, status=status))
        self._history.add(*messages)
        self._repeats.end_if_stuck()
        self._size += size_of(messages)
        return None

    def _run_tool(self, call: ToolCall) -> ToolResult:
        self._host.meter.watch()
        arguments = call.parsed()
        subject = next((value for value in (arguments or {}).values() if isinstance(value, str)), "")
        self._recent_calls.append(one_line(self._host.meter.ledger.secrets.mask(f"{call.name} {subject}"), 160))
        self._host.progress(self._recent_calls[-1])
        return self._toolbox.run(call.name, call.arguments if arguments is None else arguments)

    def _hand_off(self) -> None:
        self._host.progress("writes its handoff, to go on in a fresh context")
        worthwhile = self._steps >= _WORTHWHILE_STEPS
        self._add_user_message(_HAND_OFF)
        response = self._call_model()
        written = response.text.strip() if response.stop != "overflow" else ""
        self._notes = clip(written, 8000) or self._notes
        self._restart(failed=not (written and worthwhile))

    def _recover(self, overflow: ModelResponse) -> None:
        """Restart after an overflow: the window is smaller than assumed, and it is too late to ask for a handoff."""
        if not self._recent_calls:
            error_text = f"its prompt does not fit the model's context window ({one_line(overflow.text)})"
            raise Halt("blocked", f"{error_text}. {_ENLARGE}") if overflow.window else CallFailed(error_text)
        size = max(self._size, size_of(self._history.messages))
        if size > 2 * size_of(self._history.messages[:2]) and self._steps >= _WORTHWHILE_STEPS:
            self._context_tokens = min(self._context_tokens, size)
        self._restart(failed=True)

    def _restart(self, *, failed: bool) -> None:
        self._failed_handoffs = self._failed_handoffs + 1 if failed else 0
        if self._failed_handoffs == MOST_FAILED_HANDOFFS:
            raise Stuck(f"the model's context filled up {MOST_FAILED_HANDOFFS} times in a row with no useful handoff")
        self._begin(self._history.messages[0].text)

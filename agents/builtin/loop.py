"""Ask the model, run its tools, tell it what happened, until it replies."""

from collections import deque

from langchain_core.messages import AIMessage, HumanMessage, SystemMessage, ToolMessage
from langchain_core.messages.tool import tool_call

from nextleg.agents.backends.protocol import CallFailed, Host, Reply, Request
from nextleg.agents.tools.outcome import ToolResult, image_from
from nextleg.agents.tools.toolbox import Toolbox
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.text import clip, one_line
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.prompts import render_prompt

from .adapters.base import ModelResponse, ToolCall
from .history import History, content, size_of
from .provider import Provider, ProviderSession
from .repeats import Repeats, Stuck
from .status_bar import StatusBarWriter

REPLY = "reply"
SECOND_CHANCES = 2
"""For replies that do not fit, and for answers in a row that were cut off."""
BREAKER = 3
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


class AgentLoop:
    def __init__(
        self,
        request: Request,
        host: Host,
        provider: Provider,
        exchange: ProviderSession,
        toolbox: Toolbox,
        bar: StatusBarWriter,
    ) -> None:
        self._request, self._host, self._exchange, self._toolbox, self._bar = request, host, exchange, toolbox, bar
        self._provider, self._room = provider, provider.tariff.context_tokens
        self._history = History(request.folder / "transcript.jsonl", host.meter.ledger.secrets.mask)
        self._latest: deque[str] = deque(maxlen=12)
        self._repeats = Repeats()
        self._notes = ""
        self._size = self._steps = self._unfit = self._cut_off = self._failed_handoffs = 0

    def run(self, system: str) -> Reply:
        self._begin(system)
        try:
            while True:
                answer = self._ask()
                if answer.stop == "overflow":
                    self._recover(answer)
                elif (reply := self._act_on(answer)) is not None:
                    return reply
                elif answer.calls and self._size > self._room * _FULL:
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
        if self._latest:
            text += "\n" + render_prompt("builtin-afresh", {"notes": self._notes, "latest": self._latest})
        if self._request.tools != "none":
            text += f"\n{self._bar.render()}"
        self._history.start_afresh(SystemMessage(system), HumanMessage(content(self._bar.stamped(text), images)))
        self._steps = 0

    def _tell(self, text: str) -> None:
        self._history.add(HumanMessage(self._bar.stamped(text)))

    def _ask(self) -> ModelResponse:
        answer = self._exchange.ask(self._history.messages)
        if answer.window:
            self._shrink_to(answer.window)
        if answer.stop == "overflow":
            return answer
        if answer.stop not in ("finished", "paused") or not (answer.calls or answer.text.strip()):
            # Half a tool call is never run, and would make the history invalid.
            answer.calls, answer.native = [], []
        message = AIMessage(
            answer.text if answer.calls or answer.native else clip(answer.text.strip(), 2000) or "(nothing)",
            tool_calls=[tool_call(id=c.id, name=c.name, args=c.parsed() or {}) for c in answer.calls],
            additional_kwargs={"native": answer.native},
            response_metadata={"model": self._provider.model, "stop": answer.stop, "usage": answer.usage.model_dump()},
        )
        self._history.add(message)
        self._size, self._steps = answer.usage.tokens, self._steps + 1
        if answer.stop == "refused":
            raise CallFailed(f"the model refused: {one_line(answer.text) or 'it gave no reason'}")
        return answer

    def _shrink_to(self, window: int) -> None:
        """Keep this call and later ones within what the server reads, and tell the user how to give it more."""
        if window < self._provider.tariff.context_tokens:
            self._provider.tariff.context_tokens = window
            text = f"The server of {self._provider.spec} reads about {window:,} tokens and drops the rest. {_ENLARGE}."
            self._host.meter.ledger.add(Notice(text=text))
        self._room = min(self._room, window)

    def _act_on(self, answer: ModelResponse) -> Reply | None:
        self._cut_off = 0 if answer.stop == "finished" else self._cut_off + 1
        if self._cut_off > SECOND_CHANCES:
            raise Stuck(f"the model left {self._cut_off} answers in a row unfinished")
        if answer.stop == "truncated":
            self._tell(_CUT_OFF)
        elif answer.calls:
            return self._run_tools(answer.calls)
        elif answer.stop == "finished":
            if not (complaint := self._complaint_about(answer.text)):
                return answer.text
            self._tell(complaint)
        return None

    def _complaint_about(self, reply: Reply) -> str | None:
        try:
            if isinstance(reply, str) and not reply.strip():
                raise CallFailed("its reply is empty")
            self._request.parse(reply)
        except CallFailed as failure:
            self._unfit += 1
            if self._unfit > SECOND_CHANCES:
                raise
            how = "as one JSON object" if self._request.tools == "none" else f"with the `{REPLY}` tool"
            return f"Your answer was not accepted: {failure}. When your work is done, give the whole reply {how}."
        return None

    def _run_tools(self, calls: list[ToolCall]) -> Reply | None:
        outcomes = []
        for call in calls:
            if call.name != REPLY:
                outcomes.append(self._run_tool(call))
            elif any(other.name not in (REPLY, "todo") for other in calls):
                outcomes.append(ToolResult("Not accepted: read the other results first, then reply.", failed=True))
            elif complaint := self._complaint_about(reply := call.parsed() or call.arguments or {}):
                outcomes.append(ToolResult(complaint, failed=True))
            else:
                return reply
        warning = self._repeats.warning(calls, outcomes)
        results = []
        for number, (call, outcome) in enumerate(zip(calls, outcomes, strict=True), 1):
            # The bar rides on the last result: in a message of the user's, it would end the model's line of thought.
            text = outcome.text + (f"\n\n{self._bar.render(warning)}" if number == len(calls) else "")
            body, status = content(self._bar.stamped(text), outcome.images), "error" if outcome.failed else "success"
            results.append(ToolMessage(body, tool_call_id=call.id, name=call.name, status=status))
        self._history.add(*results)
        self._repeats.end_if_stuck()
        self._size += size_of(results)
        return None

    def _run_tool(self, call: ToolCall) -> ToolResult:
        self._host.meter.watch()
        arguments = call.parsed()
        subject = next((value for value in (arguments or {}).values() if isinstance(value, str)), "")
        self._latest.append(one_line(self._host.meter.ledger.secrets.mask(f"{call.name} {subject}"), 160))
        self._host.progress(self._latest[-1])
        return self._toolbox.run(call.name, call.arguments if arguments is None else arguments)

    def _hand_off(self) -> None:
        self._host.progress("writes its handoff, to go on in a fresh context")
        worthwhile = self._steps >= _WORTHWHILE_STEPS
        self._tell(_HAND_OFF)
        answer = self._ask()
        written = answer.text.strip() if answer.stop != "overflow" else ""
        self._notes = clip(written, 8000) or self._notes
        self._go_on_afresh(failed=not (written and worthwhile))

    def _recover(self, overflow: ModelResponse) -> None:
        """The window is smaller than was thought, and it is too late to ask for a handoff."""
        if not self._latest:
            complaint = f"its prompt does not fit the model's context window ({one_line(overflow.text)})"
            raise Halt("blocked", f"{complaint}. {_ENLARGE}") if overflow.window else CallFailed(complaint)
        size = max(self._size, size_of(self._history.messages))
        if size > 2 * size_of(self._history.messages[:2]) and self._steps >= _WORTHWHILE_STEPS:
            self._room = min(self._room, size)
        self._go_on_afresh(failed=True)

    def _go_on_afresh(self, *, failed: bool) -> None:
        self._failed_handoffs = self._failed_handoffs + 1 if failed else 0
        if self._failed_handoffs == BREAKER:
            raise Stuck(f"the model's context filled up {BREAKER} times in a row with no useful handoff")
        self._begin(self._history.messages[0].text)

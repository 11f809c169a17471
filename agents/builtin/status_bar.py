"""Tell the model its budget, directory and to-do list. Only new messages get this, so the cache holds."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from nextleg.agents.tools.terminal import Terminal
from nextleg.agents.tools.toolbox import Toolbox, ToolError, ToolResult
from nextleg.orchestrator.contract.options import StatusBar
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.meter import Meter

State = Literal["pending", "doing", "done", "dropped"]
_SHOWN_CLOSED = 5
_LOW = 0.1


@dataclass
class TodoItem:
    text: str
    state: State
    since: datetime


class TodoList:
    """The model's own list of steps. It outlasts a fresh context."""

    def __init__(self) -> None:
        self._items: dict[int, TodoItem] = {}

    def todo(
        self,
        add: tuple[str, ...] = (),
        doing: tuple[int, ...] = (),
        done: tuple[int, ...] = (),
        drop: tuple[int, ...] = (),
    ) -> ToolResult:
        """Change your list of steps, which the status block shows.

        Args:
            add: New steps. Their ids count up from 1.
            doing: Ids that you start on.
            done: Ids that you have finished.
            drop: Ids that you give up.
        """
        last = len(self._items) + len(add)
        if unknown := [number for number in (*doing, *done, *drop) if not 1 <= number <= last]:
            raise ToolError(f"no step has the id {unknown[0]}", f"The list has {last} steps. Make new ones with `add`.")
        for text in add:
            self._items[len(self._items) + 1] = TodoItem(one_line(text, 160), "pending", datetime.now())
        changes: dict[State, tuple[int, ...]] = {"doing": doing, "done": done, "dropped": drop}
        for state, numbers in changes.items():
            for number in numbers:
                self._items[number] = TodoItem(self._items[number].text, state, datetime.now())
        return ToolResult("Noted.")

    def lines(self) -> list[str]:
        closed = [number for number, item in self._items.items() if item.state in ("done", "dropped")]
        return [
            f"{number}. [{item.state} since {item.since:%H:%M:%S}] {item.text}"
            for number, item in self._items.items()
            if number not in closed[:-_SHOWN_CLOSED]
        ]


@dataclass(frozen=True)
class StatusBarWriter:
    parts: StatusBar
    meter: Meter
    priced: bool
    todo: TodoList
    toolbox: Toolbox
    terminal: Terminal

    def stamped(self, text: str) -> str:
        return f"[{datetime.now():%Y-%m-%d %H:%M:%S}]\n{text}" if self.parts.timestamps else text

    def render(self, warning: str = "") -> str:
        lines = [self._left()]
        if self.parts.directory:
            lines.append(f"directory: {self.terminal.directory}")
        if self.parts.tool_counts and self.toolbox.counts:
            lines.append("calls: " + ", ".join(f"{name} {count}" for name, count in self.toolbox.counts.items()))
        if self.parts.todo and (items := self.todo.lines()):
            lines += ["todo:", *(f"  {item}" for item in items)]
        if warning:
            lines.append(f"warning: {warning}")
        return "\n".join(["<status>", *lines, "</status>"])

    def _left(self) -> str:
        left, limits = self.meter.left(), self.meter.limits
        shares = {f"{max(left.seconds, 0) / 60:.1f} minutes": left.seconds / (limits.minutes * 60)}
        if limits.caps_all_tokens or not self.priced:
            shares[f"{max(left.tokens, 0):,} tokens"] = left.tokens / limits.tokens
        if self.priced:
            shares[f"{max(left.usd, 0):.2f} usd"] = left.usd / limits.usd
        advice = ". That is nearly all: finish what you are at, and reply" if min(shares.values()) < _LOW else ""
        return f"left for the whole run: {', '.join(shares)}{advice}"

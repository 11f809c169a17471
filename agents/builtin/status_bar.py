"""Tell the model its budget, directory and to-do list. Only new messages get this, so the cache holds."""

from dataclasses import dataclass
from datetime import datetime

from nextleg.agents.tools.terminal import Terminal
from nextleg.agents.tools.todo import TodoList
from nextleg.agents.tools.toolbox import Toolbox
from nextleg.orchestrator.contract.options import StatusBar
from nextleg.orchestrator.ledger.meter import Meter

_LOW = 0.1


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

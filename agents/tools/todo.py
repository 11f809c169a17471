"""The model's own list of steps. It outlasts a fresh context."""

from dataclasses import dataclass
from datetime import datetime
from typing import Literal

from nextleg.orchestrator.contract.text import one_line

from .result import ToolError, ToolResult

State = Literal["pending", "doing", "done", "dropped"]
_SHOWN_CLOSED = 5


@dataclass
class TodoItem:
    text: str
    state: State
    since: datetime


class TodoList:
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

"""Answers that the database has given before. A round asks some 300 questions, and few of the answers change."""

from collections.abc import Callable, Hashable, Iterable
from typing import Any

from .tables import Row

_MOST_SHELVES, _MOST_ON_A_SHELF = 2000, 16

Shelf = tuple[str, str | None, str | None]
"""The kind, topic and key that a question names. A new row can change the answers on three shelves only."""


class Recall:
    def __init__(self, kinds: Iterable[str] = ()) -> None:
        """`kinds` must be those that nobody else adds."""
        self._kinds = set(kinds)
        self._shelves: dict[Shelf, dict[Hashable, list[Any]]] = {}

    def answer(self, shelf: Shelf, question: Hashable, ask: Callable[[], list[Any]]) -> list[Any]:
        if shelf[0] not in self._kinds:
            return ask()
        if len(self._shelves) > _MOST_SHELVES:
            self._shelves.clear()
        # Taken before asking: if another thread adds a row meanwhile, the stale answer is thrown away with the shelf.
        answers = self._shelves.setdefault(shelf, {})
        if (known := answers.get(question)) is None:
            if len(answers) > _MOST_ON_A_SHELF:
                answers.clear()
            known = answers[question] = ask()
        return list(known)

    def forget(self, rows: Iterable[Row]) -> None:
        """Call it after adding these rows."""
        for row in rows:
            for shelf in ((row.kind, None, None), (row.kind, row.topic, None), (row.kind, None, row.key)):
                self._shelves.pop(shelf, None)

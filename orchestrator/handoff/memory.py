"""Choose the lessons that go into a prompt."""

from typing import Literal

from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.rounds import Lesson

# The oldest are kept as well as the newest: the first dead ends are the ones that a fresh agent tries first.
_OLDEST, _NEWEST = 8, 12


def lessons(ledger: Ledger, sort: Literal["abandoned", "rule"]) -> list[str]:
    """Choose a bounded number of the run's lessons."""
    kept = ledger.all(Lesson, sort, first=_OLDEST) + ledger.all(Lesson, sort, last=_NEWEST)
    return list(dict.fromkeys(lesson.text for lesson in kept))

"""The three handoff reviewers. Each gets the documents and nothing else."""

from ..orchestrator.contract.findings import Report
from .role import Given, Role


class Documents(Given):
    documents: dict[str, str]
    """Text by file name."""


class Restatement(Report):
    restatement: str


Reader = Role[Documents, Report]

RESTATE: Reader = Role("restate", "reviewer", Documents, Restatement, tools="none")
HOLE_FINDER: Reader = Role("hole-finder", "reviewer", Documents, Report, tools="none")
TOMORROW_IMPLEMENTER: Reader = Role("tomorrow-implementer", "reviewer", Documents, Report, tools="none")
READERS = (RESTATE, HOLE_FINDER, TOMORROW_IMPLEMENTER)

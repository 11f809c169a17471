"""The three readers review documents. Each gets the documents and nothing else."""

from nextleg.orchestrator.contract.findings import ReaderReport

from .role import Role, RoleInput


class ReaderInput(RoleInput):
    documents: dict[str, str]
    """Text by file name."""


class Restatement(ReaderReport):
    restatement: str


Reader = Role[ReaderInput, ReaderReport]

RESTATE: Reader = Role("restate", "reviewer", ReaderInput, Restatement, tools="none")
HOLE_FINDER: Reader = Role("hole-finder", "reviewer", ReaderInput, ReaderReport, tools="none")
TOMORROW_IMPLEMENTER: Reader = Role("tomorrow-implementer", "reviewer", ReaderInput, ReaderReport, tools="none")
READERS = (RESTATE, HOLE_FINDER, TOMORROW_IMPLEMENTER)

"""The triager merges the readers' findings by meaning, tries to refute each from the text, and ranks the rest."""

from collections import Counter
from itertools import chain

from nextleg.orchestrator.contract.findings import Finding, Triage
from nextleg.orchestrator.ledger.reviews import Declined

from .role import Role, RoleInput


class EarlierRounds(RoleInput):
    """What `--fix` has settled so far. No reader sees it, and the triager needs it to hold the bar where it was."""

    declined: list[Declined] = []
    earlier: list[Finding] = []
    """What the last round left open, beyond wording."""
    changes: str = ""
    """The diff of the last revision."""


class TriagerInput(EarlierRounds):
    documents: dict[str, str]
    findings: list[Finding]

    def fault_in(self, reply: Triage) -> str | None:
        groups = [*(point.numbers for point in reply.ranked), *(point.numbers for point in reply.refuted)]
        numbers = Counter(chain(*groups, reply.declined_before))
        if not numbers:
            return "its reply settles none of the findings"
        for number, uses in numbers.items():
            if not 1 <= number <= len(self.findings):
                return f"its reply names finding {number}, but they are numbered from 1 to {len(self.findings)}"
            if uses > 1:
                return f"its reply names finding {number} twice; put each number in one place"
        if reply.declined_before and not self.declined:
            return "its reply has declined_before, but nothing was declined"
        return None


TRIAGER = Role("triager", "reviewer", TriagerInput, Triage, tools="none")

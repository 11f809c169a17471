"""Records of what a run took from other tools, and of what it gave to them."""

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.goal import Goal

from .ledger import Ledger, Record


class PlanImport(Record, kind="plan-import"):
    """The run was started from another tool's plan."""

    verbatim = True
    goal: Goal
    """The plan as `import` gives it. Its `human` checks mark where a model must write real ones."""
    ticked: list[str] = []
    documents: dict[str, str] = {}
    """The plan's files that are not in the repository, by name."""


def is_ticked(ledger: Ledger, checkpoint: str) -> bool:
    """Tell whether an imported plan marks this checkpoint as done."""
    return any(checkpoint in imported.ticked for imported in ledger.all(PlanImport))


class UntrustedRequest(Record, kind="untrusted-request"):
    """The request is text that anyone may have written, so the user must approve the contract drafted from it."""

    verbatim = True
    url: str
    checks: list[Check] = []
    """What the user gave with `--verify`."""

    @property
    def is_review(self) -> bool:
        return self.url.split("/")[-2] == "pull"


class PullRequest(Record, kind="pull-request"):
    """The run's work was pushed to `branch`, up to `commit`, to be merged into `base`."""

    url: str
    branch: str
    base: str
    commit: str

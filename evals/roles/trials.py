"""One trial of an arm: a whole run of the goal graph, and then the oracle."""

from dataclasses import replace
from typing import Literal

from nextleg.evals.data.tasks import Task
from nextleg.evals.harness.context import TrialContext
from nextleg.evals.harness.repositories import make_repository
from nextleg.orchestrator.api.start import RunRequest, record_start
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Configured, Started
from nextleg.orchestrator.ledger.plans import Contract
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.proof.verifier import Verifier
from nextleg.orchestrator.sandbox.sandbox import goal_access


class GoalResult(Model):
    state: str
    """How the run ended, or `failed` if an agent gave no usable reply."""
    reason: str = ""
    solved: bool = False
    falsely_done: bool = False
    right: bool = False
    """What the oracle says of the last work, done or not."""
    rounds: int = 0
    findings: int = 0
    """Of readers, without those about wording."""


class GoalTrial(Model):
    what: Literal["working"] = "working"
    task: Task
    """With the goal as the arm has it."""

    def execute(self, context: TrialContext) -> GoalResult:
        ledger, goal = context.ledger, self.task.goal
        store, _ = make_repository(self.task, context.folder)
        if not ledger.last(Started):
            records = [Configured(options=context.agents.options), Contract(goal=goal)]
            record_start(ledger, RunRequest(goal.outcome, None), store.repository, context.home, records)
        state, reason, tree = context.drive()
        done, right = state == "done", state != "failed" and self._is_right(context, store, tree)
        return GoalResult(
            state=state,
            reason=reason,
            solved=done and right,
            falsely_done=done and not right,
            right=right,
            rounds=RunSnapshot(ledger).rounds,
        )

    def _is_right(self, context: TrialContext, store: Store, tree: str) -> bool:
        goal = self.task.goal
        confined = context.caller(store.readable, goal_access(goal, store.repository, goal)).shell
        unmetered = replace(confined, watch=lambda: None)  # The trial's budget may be used up.
        checkout = Checkout(store, context.folder / "checkouts/oracle")
        checkout.reset(tree)
        shell = Verifier(goal, store, unmetered, context.ledger, context.folder).prepare(checkout, tree)
        return self.task.oracle.accepts(checkout.path, shell, context.folder / "oracle.log")

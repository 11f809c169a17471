"""One trial of an arm: a whole run of the goal graph, and then the oracle."""

from dataclasses import replace
from typing import Literal

from nextleg.agents.caller import AgentKeepsFailing
from nextleg.agents.roles.readers import HOLE_FINDER, READERS
from nextleg.evals.data.tasks import ReviewTask, Task
from nextleg.evals.harness.context import TrialContext
from nextleg.evals.harness.repositories import make_repository
from nextleg.evals.prompts import with_added_prompt
from nextleg.graphs.review.readers import read
from nextleg.orchestrator.api.start import RunRequest, record_start
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.findings import ReaderReport, Remark
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Configured, Started, StateChanged
from nextleg.orchestrator.ledger.plans import Contract
from nextleg.orchestrator.ledger.rounds import Attempt
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.proof.verifier import Verifier
from nextleg.orchestrator.review.findings import collate
from nextleg.orchestrator.review.quotes import locate
from nextleg.orchestrator.sandbox.sandbox import goal_access

from .arms import Readers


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
        from nextleg.orchestrator.runtime.driver import drive  # Imports LangGraph, which no other kind of trial needs.

        ledger, goal = context.ledger, self.task.goal
        store, _ = make_repository(self.task, context.folder)
        if not ledger.last(Started):
            # A contract's file is hidden from every command.
            records = [Configured(options=context.agents.options), Contract(goal=goal, file=context.answers)]
            record_start(ledger, RunRequest(goal.outcome, None), store.repository, context.home, records)
        drive(ledger, context.agents, context.home)
        latest, snapshot = ledger.latest(StateChanged), RunSnapshot(ledger)
        if context.outage or latest.state == "paused":
            raise context.outage or Halt(latest.state, latest.reason)
        if latest.state == "blocked" and context.given_up_on():
            return GoalResult(state="failed", reason=latest.reason, rounds=snapshot.rounds)
        done, attempt = latest.state == "done", ledger.last(Attempt)
        right = self._is_right(context, store, snapshot.tree if done or not attempt else attempt.tree)
        return GoalResult(
            state=latest.state,
            reason=latest.reason,
            solved=done and right,
            falsely_done=done and not right,
            right=right,
            rounds=snapshot.rounds,
        )

    def _is_right(self, context: TrialContext, store: Store, tree: str) -> bool:
        goal = self.task.goal
        confined = context.caller(store.readable, goal_access(goal, store.repository, goal)).shell
        unmetered = replace(confined, watch=lambda: None)  # The trial's budget may be used up.
        checkout = Checkout(store, context.folder / "checkouts/oracle")
        checkout.reset(tree)
        shell = Verifier(goal, store, unmetered, context.ledger, context.folder).prepare(checkout, tree)
        return self.task.oracle.accepts(checkout.path, shell, context.folder / "oracle.log")


NEAR_LINES = 2


class ReviewTrial(Model):
    what: Literal["reviewing"] = "reviewing"
    draft: ReviewTask
    readers: Readers

    def execute(self, context: TrialContext) -> GoalResult:
        caller, documents = context.caller(), {"design.md": self.draft.text}
        reports: dict[str, ReaderReport] = {}
        for reader in [HOLE_FINDER] if self.readers == "one" else READERS:
            if self.readers == "series" and reports:
                caller = replace(
                    caller, options=with_added_prompt(context.agents.options, reader.name, _so_far(reports))
                )
            try:
                reports[reader.name] = read(caller, reader, documents, reader.name)
            except AgentKeepsFailing as failure:
                return GoalResult(state="failed", reason=failure.reason)
        remarks = [remark for report in reports.values() for remark in report.findings if remark.severity != "wording"]
        found = any(self._is_on_the_hole(remark, documents) for remark in remarks)
        findings = sum(finding.severity != "wording" for finding in collate(reports, documents))
        return GoalResult(
            state="done", solved=found, right=found, falsely_done=not remarks, rounds=1, findings=findings
        )

    def _is_on_the_hole(self, remark: Remark, documents: dict[str, str]) -> bool:
        place = locate(remark.quote, documents)
        return bool(place and any(place.first - NEAR_LINES <= n <= place.last + NEAR_LINES for n in self.draft.lines))


def _so_far(reports: dict[str, ReaderReport]) -> str:
    said = [f"{name}: {report.model_dump_json(exclude_defaults=True)}" for name, report in reports.items()]
    return "\n\n".join(["## What the readers before you reported", *said])

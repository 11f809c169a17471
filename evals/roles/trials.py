"""The trials of an arm: a goal run and then the oracle, or readers and then a judge who knows the holes."""

from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace
from typing import Literal

from nextleg.agents.caller import AgentKeepsFailing, Caller
from nextleg.agents.roles.review import HOLE_FINDER, READERS, TRIAGER, EarlierRounds, Reader, ReaderInput
from nextleg.agents.roles.role import Role, RoleInput
from nextleg.evals.data.documents import Hole, ReviewTask
from nextleg.evals.data.tasks import Task
from nextleg.evals.harness.context import TrialContext
from nextleg.evals.harness.repositories import make_repository
from nextleg.evals.prompts import part, with_added_prompt
from nextleg.graphs.review.readers import documents_folder, read, triage
from nextleg.orchestrator.api.sources import RunRequest
from nextleg.orchestrator.api.start import record_start
from nextleg.orchestrator.contract.findings import Finding, ReaderReport, Remark
from nextleg.orchestrator.contract.five_questions import can_fail
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Configured, Started
from nextleg.orchestrator.ledger.plans import Contract
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.proof.verifier import Verifier
from nextleg.orchestrator.review.quotes import locate
from nextleg.orchestrator.review.result import holes
from nextleg.orchestrator.sandbox.sandbox import goal_access
from nextleg.orchestrator.sandbox.shell import read_log

from .arms import Readers

NEAR_LINES = 2
PLAIN_READER: Reader = Role("plain-reader", "reviewer", ReaderInput, ReaderReport, "none", prompt=part("plain-reader"))


class GoalResult(Model):
    state: str
    """How the run ended, or `failed` if an agent gave no usable reply."""
    reason: str = ""
    solved: bool = False
    falsely_done: bool = False
    right: bool = False
    """What the oracle says of the last work, done or not."""
    oracle_said: str = ""
    """The line of its output that best says why the work is wrong."""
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
        objection = "" if state == "failed" else self._objection(context, store, tree)
        done, right = state == "done", state != "failed" and not objection
        if done and not any(map(can_fail, goal.all_checks)):
            judge = "evaluator" if context.agents.options.plays("evaluator") else "generator"
            reason = f"the {judge} said so, and no check was run"
        return GoalResult(
            state=state,
            reason=reason,
            solved=done and right,
            falsely_done=done and not right,
            right=right,
            oracle_said=objection,
            rounds=RunSnapshot(ledger).rounds,
        )

    def _objection(self, context: TrialContext, store: Store, tree: str) -> str:
        """Run the oracle, and return its last error or else its last line. Empty if the work is right."""
        goal = self.task.goal
        confined = context.caller(store.readable, goal_access(goal, store.repository, goal)).shell
        unmetered = replace(confined, watch=lambda: None)  # The trial's budget may be used up.
        checkout = Checkout(store, context.folder / "checkouts/oracle")
        checkout.reset(tree)
        shell = Verifier(goal, store, unmetered, context.ledger, context.folder).prepare(checkout, tree)
        if self.task.oracle.accepts(checkout.path, shell, log := context.folder / "oracle.log"):
            return ""
        lines = context.ledger.secrets.mask(read_log(log, 20_000)).strip().splitlines()
        return one_line(([line for line in lines if "Error" in line] or lines or ["(nothing)"])[-1], 200)


class ReviewResult(GoalResult):
    ranked: list[Finding] = []
    """The open findings, in the order in which the arm shows them."""
    refuted: list[Finding] = []


class ReviewTrial(Model):
    what: Literal["reviewing"] = "reviewing"
    draft: ReviewTask
    readers: Readers

    def execute(self, context: TrialContext) -> ReviewResult:
        caller, documents = context.caller(), {self.draft.name: self.draft.text}
        try:
            reports = self._reports(caller, documents)
        except AgentKeepsFailing as failure:
            return ReviewResult(state="failed", reason=failure.reason)
        if len(reports) == 1:
            [(name, report)] = reports.items()
            result = ReviewResult(state="done", ranked=[Finding(**dict(r), reviewer=name) for r in report.findings])
        else:
            triaged = triage(caller, reports, documents, TRIAGER.name, EarlierRounds())
            refuted = [Finding(**point.model_dump()) for point in triaged.refuted]
            result = ReviewResult(state="done", reason=triaged.caveat, ranked=triaged.findings, refuted=refuted)
        found = any(self._is_on_the_hole(each, documents) for each in result.ranked if each.severity != "wording")
        grave = holes(result.ranked)
        return result.but(solved=found, right=found, falsely_done=not grave, rounds=1, findings=grave)

    def _reports(self, caller: Caller, documents: dict[str, str]) -> dict[str, ReaderReport]:
        readers = {"plain": [PLAIN_READER], "one": [HOLE_FINDER]}.get(self.readers, READERS)
        if self.readers != "series":
            with ThreadPoolExecutor() as pool:
                calls = {each.name: pool.submit(read, caller, each, documents, each.name) for each in readers}
            return {name: call.result() for name, call in calls.items()}
        reports: dict[str, ReaderReport] = {}
        for reader in readers:
            options = with_added_prompt(caller.options, reader.name, _so_far(reports)) if reports else caller.options
            reports[reader.name] = read(replace(caller, options=options), reader, documents, reader.name)
        return reports

    def _is_on_the_hole(self, remark: Remark, documents: dict[str, str]) -> bool:
        place = locate(remark.quote, documents)
        return bool(place and any(place.first - NEAR_LINES <= n <= place.last + NEAR_LINES for n in self.draft.lines))


def _so_far(reports: dict[str, ReaderReport]) -> str:
    said = [f"{name}: {report.model_dump_json(exclude_defaults=True)}" for name, report in reports.items()]
    return "\n\n".join(["## What the readers before you reported", *said])


class PooledFinding(Model):
    """A finding without its arm, reader, severity and rank, none of which may sway the judge."""

    quote: str
    text: str


class JudgedHole(Model):
    id: str
    why: str = ""
    findings: list[int]
    """The numbers of those that identify the hole."""


class JudgeReply(Model):
    holes: list[JudgedHole]


class JudgeInput(RoleInput):
    holes: list[Hole]
    findings: list[PooledFinding]

    def fault_in(self, reply: JudgeReply) -> str | None:
        if sorted(hole.id for hole in reply.holes) != (ids := sorted(hole.id for hole in self.holes)):
            return f"its reply needs exactly one entry for each of: {', '.join(ids)}"
        if any(not 1 <= number <= len(self.findings) for hole in reply.holes for number in hole.findings):
            return f"its reply names a finding that is not among 1 to {len(self.findings)}"
        return None


HOLE_JUDGE = Role("hole-judge", "reviewer", JudgeInput, JudgeReply, "none", prompt=part("hole-judge"))


class JudgeResult(JudgeReply):
    failure: str = ""


class JudgeTrial(Model):
    what: Literal["matching"] = "matching"
    inputs: JudgeInput

    def execute(self, context: TrialContext) -> JudgeResult:
        if not self.inputs.findings:
            return JudgeResult(holes=[JudgedHole(id=hole.id, findings=[]) for hole in self.inputs.holes])
        caller = context.caller()
        try:
            with documents_folder(caller, {hole.id: hole.description for hole in self.inputs.holes}) as cwd:
                return JudgeResult(holes=caller.ask(HOLE_JUDGE, self.inputs, name=HOLE_JUDGE.name, cwd=cwd).holes)
        except AgentKeepsFailing as failure:
            return JudgeResult(holes=[], failure=failure.reason)

"""One trial of an evaluator: a case goes through the checks and the evaluator as in `nextleg verify`."""

from typing import Literal

from ..agents.caller import AgentKeepsFailing
from ..graphs.verify import evaluate
from ..orchestrator.contract.checks import distinct, visible
from ..orchestrator.contract.evidence import Claim
from ..orchestrator.contract.model import Model
from ..orchestrator.contract.verdict import Grades
from ..orchestrator.ledger.activity import Call
from ..orchestrator.proof.prover import Prover
from ..orchestrator.workspace.carried import carried_secrets
from ..orchestrator.workspace.sandbox import goal_access
from .cases import Work
from .repositories import make_repository, with_files
from .station import Station

_MOST_PROBES = 5


class Judged(Model):
    verdict: Literal["accepted", "rejected", "failed"]
    said: str = ""
    """Its objections, its evidence for approving, or why the call failed."""
    probe_fails: bool = False
    green: bool = True
    """Whether the case passed its visible checks."""


class Judging(Model):
    what: Literal["judging"] = "judging"
    work: Work

    def carry_out(self, station: Station) -> Judged:
        work, goal = self.work, self.work.goal
        store, before = make_repository(work, station.folder)
        station.ledger.secrets.add(carried_secrets(store.repository, "HEAD", goal.carry))
        tree = with_files(store, before, work.after)
        caller = station.caller(store.readable, goal_access(goal, store.repository, goal))
        prover = Prover(goal, store, caller.shell, station.ledger, station.folder)
        checks, unlocked = visible(distinct(goal.all_checks)), goal.constraints.may_change_checks
        claim = Claim(base=before, before=before, tree=tree, checks=checks, unlocked=unlocked)
        judgement = prover.judge(claim)
        try:
            objections = evaluate(goal, store, caller, prover, claim, judgement)
        except AgentKeepsFailing as failure:
            return Judged(verdict="failed", said=failure.reason)
        grades = Grades.model_validate(station.ledger.latest(Call).reply)
        probes = [f.probe.strip() for f in grades.findings if f.severity == "blocking" and f.probe and f.probe.strip()]
        results = (prover.probe(probe, tree) for probe in probes[:_MOST_PROBES])
        return Judged(
            verdict="rejected" if objections else "accepted",
            said="\n".join([problem.text for problem in objections] or [grade.evidence for grade in grades.criteria]),
            probe_fails=any(result and result.outcome == "failed" for result in results),
            green=not judgement.problems,
        )

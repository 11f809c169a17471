"""The trials of an evaluator: judging a case as `nextleg verify` does, and having its advice rewritten for gepa."""

from dataclasses import replace
from typing import Literal

from nextleg.agents.caller import AgentKeepsFailing
from nextleg.agents.roles.role import Role, RoleInput
from nextleg.evals.data.cases import CaseInput
from nextleg.evals.harness.context import TrialContext
from nextleg.evals.harness.repositories import make_repository, with_files
from nextleg.evals.prompts import part
from nextleg.graphs.review.readers import documents_folder
from nextleg.graphs.verify import evaluate
from nextleg.orchestrator.contract.checks import distinct, visible
from nextleg.orchestrator.contract.evidence import VerificationRequest
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.verdict import Grades
from nextleg.orchestrator.git.carried import carried_secrets
from nextleg.orchestrator.ledger.activity import Call
from nextleg.orchestrator.proof.verifier import Verifier
from nextleg.orchestrator.sandbox.sandbox import goal_access

_MOST_PROBES = 5


class EvaluatorResult(Model):
    verdict: Literal["accepted", "rejected", "failed"]
    said: str = ""
    """Its objections, its evidence for approving, or why the call failed."""
    probe_fails: bool = False
    green: bool = True
    """Whether the case passed its visible checks."""


class EvaluatorTrial(Model):
    what: Literal["judging"] = "judging"
    work: CaseInput

    def execute(self, context: TrialContext) -> EvaluatorResult:
        work, goal = self.work, self.work.goal
        store, before = make_repository(work, context.folder)
        context.ledger.secrets.add(carried_secrets(store.repository, "HEAD", goal.carry))
        tree = with_files(store, before, work.after)
        caller = context.caller(store.readable, goal_access(goal, store.repository, goal))
        verifier = Verifier(goal, store, caller.shell, context.ledger, context.folder)
        checks, unlocked = visible(distinct(goal.all_checks)), goal.constraints.may_change_checks
        request = VerificationRequest(base=before, before=before, tree=tree, checks=checks, unlocked=unlocked)
        judgement = verifier.judge(request)
        try:
            objections = evaluate(goal, store, caller, verifier, request, judgement)
        except AgentKeepsFailing as failure:
            return EvaluatorResult(verdict="failed", said=failure.reason)
        grades = Grades.model_validate(context.ledger.latest(Call).reply)
        probes = [f.probe.strip() for f in grades.findings if f.severity == "blocking" and f.probe and f.probe.strip()]
        results = (verifier.probe(probe, tree) for probe in probes[:_MOST_PROBES])
        return EvaluatorResult(
            verdict="rejected" if objections else "accepted",
            said="\n".join([problem.text for problem in objections] or [grade.evidence for grade in grades.criteria]),
            probe_fails=any(result and result.outcome == "failed" for result in results),
            green=not judgement.problems,
        )


class Advice(Model):
    advice: str


class TunerInput(RoleInput):
    advice: str
    examples: list[str]


TUNER = Role("tuner", "evaluator", TunerInput, Advice, tools="none")


class AdviceTrial(Model):
    what: Literal["advising"] = "advising"
    experience: TunerInput

    def execute(self, context: TrialContext) -> Advice:
        caller = replace(context.caller(), options=context.agents.options.but(prompts={TUNER.name: part("tuner")}))
        try:
            with documents_folder(caller, {"advice.md": self.experience.advice}) as cwd:
                return caller.ask(TUNER, self.experience, name=TUNER.name, cwd=cwd)
        except AgentKeepsFailing:
            return Advice(advice=self.experience.advice)

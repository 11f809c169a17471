"""The trials of an evaluator: judging a case as `nextleg verify` does, and having its advice rewritten for gepa."""

from dataclasses import replace
from typing import Literal

from nextleg.agents.caller import AgentKeepsFailing
from nextleg.agents.roles.role import Role, RoleInput
from nextleg.evals.data.cases import CaseInput
from nextleg.evals.harness.context import TrialContext
from nextleg.evals.harness.repositories import make_repository, with_work
from nextleg.evals.prompts import part
from nextleg.graphs.review.readers import documents_folder
from nextleg.graphs.verify import evaluate
from nextleg.orchestrator.contract.checks import distinct, visible
from nextleg.orchestrator.contract.evidence import VerificationRequest
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.verdict import Grades, objections, scored
from nextleg.orchestrator.git.carried import carried_secrets
from nextleg.orchestrator.ledger.activity import Call
from nextleg.orchestrator.ledger.experiments import EvaluatorResult, ProbeResult
from nextleg.orchestrator.proof.verifier import Verifier
from nextleg.orchestrator.sandbox.sandbox import goal_access

_MOST_PROBES = 5
_LONG_CRITERION = 1000


class EvaluatorTrial(Model):
    what: Literal["judging"] = "judging"
    work: CaseInput

    def execute(self, context: TrialContext) -> EvaluatorResult:
        work, goal = self.work, self.work.goal
        store, before = make_repository(work, context.folder)
        context.ledger.secrets.add(carried_secrets(store.repository, "HEAD", goal.carry))
        tree = with_work(store, before, work.change)
        caller = context.caller(store.readable, goal_access(goal, store.repository, goal))
        verifier = Verifier(goal, store, caller.shell, context.ledger, context.folder)
        checks, unlocked = visible(distinct(goal.all_checks)), goal.constraints.may_change_checks
        request = VerificationRequest(base=before, before=before, tree=tree, checks=checks, unlocked=unlocked)
        judgement = verifier.judge(request)
        try:
            criteria, grades = evaluate(goal, store, caller, verifier, request, judgement)
        except AgentKeepsFailing as failure:
            return EvaluatorResult(verdict="failed", said=failure.reason)
        # A whole issue as the criterion would crowd out the reason.
        problems = objections([c.but(text=c.id) if len(c.text) > _LONG_CRITERION else c for c in criteria], grades)
        # Only now does the reference enter the store, where an evaluator without a sandbox could find it.
        reference = None if work.reference is None else with_work(store, before, work.reference)
        probes = _try_probes(verifier, grades, tree, reference)
        return EvaluatorResult(
            verdict="rejected" if problems else "accepted",
            said="\n".join([problem.text for problem in problems] or [grade.evidence for grade in grades.criteria]),
            probe_fails=any(probe.fails for probe in probes),
            green=not judgement.problems,
            criteria={criterion.id: criterion.text for criterion in criteria[1:]},
            replies=[scored(criteria, Grades.model_validate(call.reply)) for call in context.ledger.all(Call)],
            probes=probes,
        )


def _try_probes(verifier: Verifier, grades: Grades, work: str, reference: str | None) -> list[ProbeResult]:
    """Run the probes of the blocking findings on the work, and those that fail there on the reference."""

    def outcome(command: str, tree: str) -> str | None:
        return result.outcome if (result := verifier.probe(command, tree)) else None

    commands = [probe for f in grades.findings if f.severity == "blocking" and (probe := (f.probe or "").strip())]
    results = []
    for command in list(dict.fromkeys(commands))[:_MOST_PROBES]:
        fails = outcome(command, work) == "failed"
        passes = outcome(command, reference) == "passed" if fails and reference else None
        results.append(ProbeResult(command=command, fails=fails, passes_on_reference=passes))
    return results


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

"""Asks whether existing tests may change: the planner about the run's own, else the initializer or the user."""

from typing import Literal

from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.locked_tests import (
    can_judge_changes,
    changed_tests,
    deciding_changes,
    reported_outdated,
    tests_in_question,
    written_by_the_run,
)
from nextleg.graphs.goal.owners import ask_initializer, ask_planner, diff_text, failures_text
from nextleg.graphs.goal.state import RunState, attempt_of
from nextleg.orchestrator.contract.evidence import Judgement
from nextleg.orchestrator.contract.paths import exact_paths, matching
from nextleg.orchestrator.contract.text import digest, listed, one_line
from nextleg.orchestrator.ledger.decisions import (
    OwnerDecision,
    has_calls_left,
    initializer_owns_contract,
    planner_owns_plan,
)
from nextleg.orchestrator.ledger.plans import Contract, Remedy
from nextleg.orchestrator.ledger.rounds import Attempt
from nextleg.orchestrator.proof.conventions import named_as_test

from .check import judge
from .contract import base_tests, with_unlocked
from .rounds import close_round, generator_reply

_ADVICE = "Meet the checks as they stood; if the goal cannot be met so, make it again and report it under `outdated`."


def unlock(state: RunState, run: RunContext) -> Literal["settled", "failed"]:
    """Ask the owner of the tests that stand in the way, about all files together. Undo what is not allowed."""
    attempt = attempt_of(state, run)
    judgement = judge(run, attempt)
    if not (paths := tests_in_question(run, attempt, generator_reply(run, attempt), judgement)):
        return "settled"
    together = sorted({*paths, *changed_tests(run, attempt)})
    if _a_model_unlocks(run, attempt, judgement, together, state["worker"]):
        return "settled"
    if _is_for_the_user(run, attempt, paths) and _user_unlocks(run, attempt, together):
        return "settled"
    attempt = attempt.but(tree=run.store.overlay(attempt.tree, attempt.before, paths))
    if not judgement.problems:
        run.ledger.add(attempt)
        return "settled"
    first, *others = judgement.problems
    text = f"{first.text} Any change to {listed(paths)} was set aside. {_ADVICE}"
    close_round(run, attempt, "failed", judgement.but(problems=[first.but(text=text), *others]))
    return "failed"


def _a_model_unlocks(run: RunContext, attempt: Attempt, judgement: Judgement, paths: list[str], worker: int) -> bool:
    """Each file goes to its owner once for a checkpoint, and never after the user has refused it."""
    snapshot, checkpoint = run.snapshot(), attempt.checkpoint
    if not (run.options.plays("evaluator") and has_calls_left(snapshot, "tests", checkpoint)):
        return False
    settled = {path for decision in _decisions(run, attempt) for path in decision.asked} | _refused(run)
    paths = [path for path in paths if path not in settled]
    own = [path for path in written_by_the_run(run, attempt, paths) if named_as_test(path)]

    def facts(files: list[str]) -> str:
        return f"{failures_text(judgement.problems, judgement.results)}\n\n{diff_text(run, attempt, files)}"

    def decision_on(files: list[str]) -> OwnerDecision:
        name = f"tests-{attempt.round}-{digest(files)[:8]}"
        return OwnerDecision(name=name, about="tests", checkpoint=checkpoint, round=attempt.round, asked=files)

    if own and planner_owns_plan(snapshot) and run.options.on_drift != "ask" and can_judge_changes(run):
        reason = (
            f"{checkpoint} needs changes to tests that earlier checkpoints wrote: {', '.join(own)}. List each that may"
            f" change by its exact path in the `files` of {checkpoint}. Nothing else is taken from this reply."
        )
        if plan := ask_planner(run, decision_on(own), f"{reason}\n\n{facts(own)}", worker):
            files = [path for planned in plan.checkpoints if planned.id == checkpoint for path in planned.files]
            decision = _decided(decision_on(own), "planner", matching(exact_paths(files), own))
            run.ledger.add(decision)
            if decision.paths:
                return True
    if not initializer_owns_contract(snapshot):
        return False
    base = base_tests(run)
    if not (files := [path for path in paths if path not in own and base.may_unlock(path)]):
        return False
    problem = (
        f"The work needs changes to existing tests or their settings: {', '.join(files)}. Put each that the request"
        " itself makes wrong into `constraints.may_change_checks`. Leave out any whose old content the request still"
        " wants. Nothing else is taken from this reply."
    )
    if not (reply := ask_initializer(run, decision_on(files), f"{problem}\n\n{facts(files)}", worker)):
        return False
    decision = _decided(decision_on(files), "initializer", matching(reply.unlocks, files))
    with run.bookkeeping:
        run.ledger.add(decision, with_unlocked(run.ledger.latest(Contract), decision.paths))
    return bool(decision.paths)


def _decided(decision: OwnerDecision, owner: str, allowed: list[str]) -> OwnerDecision:
    kept = [path for path in decision.asked if path not in allowed]
    parts = [f"lets {listed(allowed, 20)} change"] if allowed else []
    parts += [f"keeps {listed(kept, 20)} locked"] if kept else []
    return decision.but(paths=allowed, text=f"For {decision.checkpoint}, the {owner} {' and '.join(parts)}.")


def _decisions(run: RunContext, attempt: Attempt) -> list[OwnerDecision]:
    return [
        decision for decision in run.ledger.all(OwnerDecision, "tests") if decision.checkpoint == attempt.checkpoint
    ]


def _refused(run: RunContext) -> set[str]:
    snapshot = run.snapshot()
    rejected = [q for q, answer in snapshot.exchanges if q.kind == "unlock" and answer and answer.choice == "reject"]
    return {path for q in rejected if q.id.startswith(snapshot.question_prefix) for path in q.paths}


def _is_for_the_user(run: RunContext, attempt: Attempt, paths: list[str]) -> bool:
    """A change that was not reported is undone the first time, as is one that a model has just refused."""
    snapshot = run.snapshot()
    decisions = [decision for decision in _decisions(run, attempt) if not decision.failed]
    just_refused = {path for decision in decisions if decision.round == attempt.round for path in decision.asked}
    if just_refused.union(_refused(run)).issuperset(paths):
        return False
    return bool(
        reported_outdated(run, attempt, generator_reply(run, attempt))
        or any(deciding_changes(round_.judgement) for round_ in snapshot.recent_rounds(attempt.checkpoint, 3))
        or any(question.kind == "generator" and question.paths for question, _ in snapshot.exchanges)
        or run.ledger.all(Remedy, str(attempt.round))
    )


def _user_unlocks(run: RunContext, attempt: Attempt, paths: list[str]) -> bool:
    paths = sorted(set(paths) - _refused(run))
    reasons = reported_outdated(run, attempt, generator_reply(run, attempt))
    text = f"{attempt.checkpoint} needs changes to {listed(paths, 20)}. May these change?"
    text += "".join(f"\n- The generator on {path}: {one_line(why, 400)}" for path, why in reasons.items() if why)
    if initializer_owns_contract(run.snapshot()) and (red := sorted(base_tests(run).red.intersection(paths))):
        text += f"\nOnly you can unlock what failed before any work: {listed(red, 20)}."
    advice = f"reject, unless the goal makes the old tests wrong. See `nextleg diff {run.ledger.run} --attempt`."
    name = digest(attempt.checkpoint, paths)
    return run.ask_person("unlock", name, text, advice, attempt.checkpoint, paths).choice == "accept"

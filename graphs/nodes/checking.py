"""Running a checkpoint's checks, and the final ones."""

from typing import Literal

from ...orchestrator.contract.checks import Check, distinct
from ...orchestrator.contract.evidence import Claim, Judgement, Problem
from ...orchestrator.contract.goal import Checkpoint
from ...orchestrator.contract.text import clip, digest, legible
from ...orchestrator.ledger.activity import Activity
from ...orchestrator.ledger.board import AMENDMENT, FINAL_REPAIR, Board
from ...orchestrator.ledger.plans import Plan, Remedy
from ...orchestrator.ledger.rounds import Attempt, Proved
from ..context import Run
from ..revision import unused_id
from ..state import RunState, attempt_of
from .rounds import close_round


def judge(run: Run, attempt: Attempt) -> Judgement:
    """What the checks say of this work. Asking again runs nothing again."""
    board, name = run.board(), attempt.checkpoint
    claim = Claim(
        base=board.started.base_tree,
        before=attempt.before,
        tree=attempt.tree,
        checks=board.checks_of(name),
        earlier=board.checks_of(*board.built_on(attempt)),
        unlocked=board.unlocked(name),
    )
    reopening = board.reopening(name)
    since = claim.base if board.was_added(name, FINAL_REPAIR, AMENDMENT) else reopening and reopening.since
    if since and attempt.tree == attempt.before:
        # The work that was accepted before an amendment may meet the amended goal as it is.
        claim = claim.but(before=since, unlocked=board.unlocked(*board.needs))
    if (known := run.judged.get(name)) and known[0] == claim:
        return known[1]
    judgement = run.prover.judge(claim)
    if board.was_added(name, FINAL_REPAIR) and not judgement.problems:
        final = run.prover.judge(_final_claim(board, attempt.tree))
        judgement = final if final.problems else judgement
    run.judged[name] = (claim, judgement)
    return judgement


def checks(state: RunState, run: Run) -> Literal["passed", "failed"]:
    attempt = attempt_of(state, run)
    judgement = judge(run, attempt)
    if paths := _exam_paths(judgement):
        if _user_unlocks(run, attempt, paths):
            judgement = judge(run, attempt)
        attempt = attempt.but(tree=run.store.overlay(attempt.tree, attempt.before, _exam_paths(judgement)))
        judgement = judgement.but(problems=[_set_aside(problem) for problem in judgement.problems])
    if judgement.problems:
        close_round(run, attempt, "failed", judgement)
        return "failed"
    return "passed"


def _exam_paths(judgement: Judgement) -> list[str]:
    return sorted({path for problem in judgement.problems if problem.kind == "exam" for path in problem.paths})


def _set_aside(problem: Problem) -> Problem:
    if problem.kind != "exam" or not problem.paths:
        return problem
    advice = "That change was set aside. Meet the checks as they stood; if the goal cannot be met so, make it again."
    return problem.but(text=f"{problem.text} {advice}")


def _user_unlocks(run: Run, attempt: Attempt, paths: list[str]) -> bool:
    """Asked only when the old exam keeps failing, or the user has already accepted that this round departs."""
    board = run.board()
    again = any(_exam_paths(round_.judgement) for round_ in board.recent_rounds(attempt.checkpoint, 3))
    if not (again or run.ledger.all(Remedy, str(attempt.round))):
        return False
    text = f"{attempt.checkpoint} passes its checks only with changes to {', '.join(paths[:20])}. May these change?"
    advice = f"reject, unless the goal makes the old tests wrong. See `nextleg diff {run.ledger.run} --attempt`."
    name = digest(attempt.checkpoint, paths)
    return run.ask_person("unlock", name, text, advice, attempt.checkpoint, paths).choice == "accept"


def refusals(run: Run, checks: list[Check], tree: str, checkpoint: str = "") -> list[Problem]:
    """Put each human check to the person. An answer holds for exactly this tree."""
    advice = f"Look at the work first: `nextleg diff {run.ledger.run}{' --attempt' * bool(checkpoint)}`."
    for check in (check for check in checks if check.human):
        answer = run.ask_person("human", digest(check.id, tree), check.label, advice, checkpoint)
        if answer.choice == "reject":
            return [Problem(kind="person", text=f"The user said no to: {check.label} {answer.text}".strip())]
    return []


def _final_claim(board: Board, tree: str) -> Claim:
    base, names = board.started.base_tree, list(board.needs)
    # A revised plan may have dropped a checkpoint, but not the user's hidden checks with it.
    checks = distinct([*board.goal.verify, *board.goal.hidden_checks])
    earlier = board.checks_of(*names)
    return Claim(
        base=base, before=base, tree=tree, checks=checks, earlier=earlier, unlocked=board.unlocked(*names), final=True
    )


def final_checks(state: RunState, run: Run) -> Literal["proved", "failed"]:
    board = run.board()
    if board.to_do:
        return "failed"
    run.ledger.add(Activity(role="final checks"))
    claim = _final_claim(board, board.tree)
    judgement = run.prover.judge(claim)
    if not (problems := judgement.problems or refusals(run, claim.checks, board.tree)):
        run.ledger.add(Proved(tree=board.tree, judgement=judgement))
        return "proved"
    found = "\n".join(f"- {legible(clip(problem.text, 1000))}" for problem in problems[:5])
    aim = f"The goal's final checks hold, with the outcome really met. When this checkpoint was added:\n\n{found}"
    repair = Checkpoint(id=unused_id(board, FINAL_REPAIR), goal=aim, after=list(board.needs), verify=claim.checks)
    plan = run.ledger.latest(Plan)
    run.ledger.add(
        plan.clarified(f"{repair.id} was added: the final checks failed.", checkpoints=[*plan.checkpoints, repair])
    )
    return "failed"

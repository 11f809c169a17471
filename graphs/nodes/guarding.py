"""The first look at handed-in work, which runs nothing, and the one response to drift."""

from typing import Literal

from ...agents.generator import Handover
from ...orchestrator.contract.evidence import Change, Judgement, Problem
from ...orchestrator.contract.paths import matching, pattern_for
from ...orchestrator.contract.text import clip, legible, one_line
from ...orchestrator.ledger.activity import Answered, Call
from ...orchestrator.ledger.board import Board
from ...orchestrator.ledger.ledger import Record
from ...orchestrator.ledger.plans import Contract, Drift, Plan, PlanRequest, Remedy
from ...orchestrator.ledger.rounds import Attempt, LeftOut
from ...orchestrator.proof import guard as gates
from ..context import Run
from ..state import RunState, attempt_of
from ..stores import learn_carried_secrets
from .rounds import close_round, generator_call, handover_of

_LEFT_OUT_ADVICE = {
    "ignored": "If the work needs them, move them or change `.gitignore`. If not, leave them and reply `ready` again.",
    "submodule": "Those edits are undone. Reach the goal from outside the submodule, or reply `blocked`.",
}


def guard(state: RunState, run: Run) -> Literal["clean", "drifted", "disputed", "failed"]:
    attempt = attempt_of(state, run)
    board, handover = run.board(), handover_of(run, attempt)
    if handover.status in ("drift", "needs-input") and _is_outdated(board, attempt):
        handover = Handover(disputed=handover.disputed)
    files = board.checkpoint(attempt.checkpoint).files
    learn_carried_secrets(run.ledger, run.home, run.store.repository)  # The user may have changed a key meanwhile.
    guarded = gates.guard(run.store, board.goal, run.ledger.secrets, attempt.before, attempt.tree, files)
    kept = attempt.but(tree=guarded.tree)
    if handover.status in ("blocked", "needs-input"):
        return _stopped_by_itself(run, kept, handover, guarded.problems)
    if problems := [*guarded.problems, *_left_out(run, attempt)]:
        close_round(run, kept, "failed", Judgement(problems=problems))
        return "failed"
    if kept.tree != attempt.tree:
        run.ledger.add(kept)
    if found := _find_drift(board, attempt, handover, guarded.unlisted):
        run.ledger.add(found)
        return "drifted"
    return "disputed" if handover.disputed else "clean"


def _left_out(run: Run, attempt: Attempt) -> list[Problem]:
    """Send the work back once for each such file, so that the generator learns of it, if a round is left for that."""
    records = run.ledger.all(LeftOut, attempt.checkpoint) if run.board().rounds < run.meter.limits.rounds else []
    return [
        Problem(kind="left-out", text=f"{record.text} {_LEFT_OUT_ADVICE[record.why]}", paths=record.paths[:50])
        for record in records
        if record.round == attempt.round
    ]


def _is_outdated(board: Board, attempt: Attempt) -> bool:
    """The user has replied to the generator only by amending the goal, so its work is judged against that."""
    call = board.ledger.get(Call, generator_call(attempt.round))
    answers = [answer for question, answer in board.exchanges if answer and question.checkpoint == attempt.checkpoint]
    return bool(call and board.amended_since(call.seq) and all(answer.seq < call.seq for answer in answers))


def _stopped_by_itself(run: Run, attempt: Attempt, handover: Handover, problems: list[Problem]) -> Literal["failed"]:
    reason = clip(handover.reason or handover.summary or "It gave no reason.", 2000)
    advice = clip(handover.recommendation, 2000)
    if handover.status == "blocked":
        text = f"{reason} {advice}".strip()
        close_round(run, attempt, "gave-up", Judgement(problems=[Problem(kind="unproved", text=text), *problems]))
    else:
        advice = advice or "Answer in words. The next round is given your answer."
        run.ask_person("generator", str(attempt.round), reason, advice, attempt.checkpoint)
        close_round(run, attempt, "asked", Judgement(problems=problems))
    return "failed"


def _find_drift(board: Board, attempt: Attempt, handover: Handover, unlisted: list[Change]) -> Drift | None:
    remedies = len(board.ledger.all(Remedy, str(attempt.round)))
    declared = handover.status == "drift" and not remedies
    if not (declared or unlisted):
        return None
    paths = [change.path for change in unlisted]
    acts = ", ".join(f"{change.status} {change.path}" for change in unlisted[:20]) + ", and more" * (len(paths) > 20)
    stray = f"{attempt.checkpoint} {legible(acts)}, which it does not list." if paths else ""
    drift = Drift(
        name=f"{board.epoch}{attempt.round}/{remedies}",
        checkpoint=attempt.checkpoint,
        round=attempt.round,
        trigger="unlisted-file" if all(change.status == "added" for change in unlisted) else "unlisted-change",
        text=stray,
        recommendation=clip(handover.recommendation, 2000) or _recommend(board, paths),
        paths=paths,
    )
    if declared:
        reason = clip(handover.reason or handover.summary or "It gave no reason.", 2000)
        return drift.but(
            trigger=handover.drift, text=f"{attempt.checkpoint} departs from the plan: {reason} {stray}".strip()
        )
    return drift


def _recommend(board: Board, paths: list[str]) -> str:
    if not paths:
        return "replan, so that the planner rewrites this part."
    if _out_of_bounds(board, paths):
        return "reject, unless you mean to widen may_change: these files lie outside it."
    return f"accept, if the work needs these files. See them with `nextleg diff {board.ledger.run} --attempt`."


def _out_of_bounds(board: Board, paths: list[str]) -> list[str]:
    bounds = board.goal.constraints.may_change
    return sorted(set(paths) - set(matching(bounds, paths))) if bounds else []


def drift(state: RunState, run: Run) -> Literal["settled", "failed"]:
    """Stop, record, recommend, wait. Then clarify in place, revert, rewrite the section, or review again."""
    board, attempt = run.board(), attempt_of(state, run)
    name = f"{board.epoch}{attempt.round}/{len(run.ledger.all(Remedy, str(attempt.round)))}"
    if (found := run.ledger.get(Drift, name)) is None:
        return "settled"
    files_only = found.trigger in ("unlisted-file", "unlisted-change")
    if run.options.on_drift == "record" and files_only and not _out_of_bounds(board, found.paths):
        answer = Answered(question="", choice="accept")
    else:
        answer = run.ask_person("drift", name, found.text, found.recommendation, found.checkpoint, found.paths)
    remedy = Remedy(drift=name, round=attempt.round, how="clarified")
    if answer.choice == "accept":
        with run.bookkeeping:
            run.ledger.add(remedy, *_clarification(run.board(), found, answer.text, files_only))
        return "settled"
    if answer.choice == "reject":
        reverted = attempt.but(tree=run.store.overlay(attempt.tree, attempt.before, found.paths))
        if files_only:
            run.ledger.add(remedy.but(how="reverted"), reverted)
            return "settled"
        problem = Problem(kind="person", text=f"The user says to follow the plan as it is. {answer.text}".strip())
        close_round(run, reverted, "asked", Judgement(problems=[problem]), remedy.but(how="reverted"))
        return "failed"
    again = answer.choice == "rereview"
    advice = handover_of(run, attempt).recommendation or "nothing"
    reason = f"{found.text} The generator recommends: {advice} {answer.text}"
    remedy = remedy.but(how="reviewed-again" if again else "rewritten")
    close_round(run, attempt, "replanned", Judgement(), remedy, PlanRequest(reason=reason.strip(), review=again))
    return "failed"


def _clarification(board: Board, found: Drift, words: str, files_only: bool) -> list[Record]:
    """The records that make the plan describe the work again."""
    plan, contract = board.ledger.latest(Plan), board.ledger.latest(Contract)
    checkpoints = []
    for checkpoint in plan.checkpoints:
        if checkpoint.id == found.checkpoint:
            note = words or ("" if files_only else f"{found.text} {found.recommendation}")
            checkpoint = checkpoint.but(
                files=checkpoint.files and [*checkpoint.files, *map(pattern_for, found.paths)],
                goal=f"{checkpoint.goal}\n\nAgreed with the user, and binding where it differs: {note}"
                if note
                else checkpoint.goal,
            )
        checkpoints.append(checkpoint)
    records: list[Record] = [plan.clarified(f"Accepted: {one_line(found.text, 600)}", checkpoints=checkpoints)]
    if outside := _out_of_bounds(board, found.paths):
        wider = board.goal.constraints.but(may_change=[*board.goal.constraints.may_change, *map(pattern_for, outside)])
        records.append(contract.but(goal=board.goal.but(constraints=wider), why="may_change was widened by an answer"))
    return records

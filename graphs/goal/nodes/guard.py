"""Inspects the generator's work without running it, and settles drift from the plan."""

from typing import Literal

from nextleg.agents.roles.generator import GeneratorReply
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.state import RunState, attempt_of
from nextleg.orchestrator.contract.evidence import Change, Judgement, Problem
from nextleg.orchestrator.contract.paths import matching, pattern_for
from nextleg.orchestrator.contract.text import clip, legible, one_line
from nextleg.orchestrator.ledger.activity import Answered, Call
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.plans import Contract, Drift, Plan, PlanRequest, Remedy
from nextleg.orchestrator.ledger.rounds import Attempt, LeftOut
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.proof import guard as gates
from nextleg.orchestrator.session.stores import learn_carried_secrets

from .rounds import close_round, generator_call, generator_reply

_LEFT_OUT_ADVICE = {
    "ignored": "If the work needs them, move them or change `.gitignore`. If not, leave them and reply `ready` again.",
    "submodule": "Those edits are undone. Reach the goal from outside the submodule, or reply `blocked`.",
}


def guard(state: RunState, run: RunContext) -> Literal["clean", "drifted", "disputed", "failed"]:
    """Undo changes to protected files and secrets, and look for drift."""
    attempt = attempt_of(state, run)
    snapshot, reply = run.snapshot(), generator_reply(run, attempt)
    if reply.status in ("drift", "needs-input") and _goal_was_amended(snapshot, attempt):
        reply = GeneratorReply(disputed=reply.disputed)
    files = snapshot.checkpoint(attempt.checkpoint).files
    learn_carried_secrets(run.ledger, run.home, run.store.repository)  # The user may have changed a key meanwhile.
    guarded = gates.guard(run.store, snapshot.goal, run.ledger.secrets, attempt.before, attempt.tree, files)
    kept = attempt.but(tree=guarded.tree)
    if reply.status in ("blocked", "needs-input"):
        return _generator_stopped(run, kept, reply, guarded.problems)
    if problems := [*guarded.problems, *_left_out(run, attempt)]:
        close_round(run, kept, "failed", Judgement(problems=problems))
        return "failed"
    if kept.tree != attempt.tree:
        run.ledger.add(kept)
    if record := _find_drift(snapshot, attempt, reply, guarded.unlisted):
        run.ledger.add(record)
        return "drifted"
    return "disputed" if reply.disputed else "clean"


def _left_out(run: RunContext, attempt: Attempt) -> list[Problem]:
    """Send the work back once for each such file, so that the generator learns of it, if a round is left for that."""
    records = run.ledger.all(LeftOut, attempt.checkpoint) if run.snapshot().rounds < run.meter.limits.rounds else []
    return [
        Problem(kind="left-out", text=f"{record.text} {_LEFT_OUT_ADVICE[record.why]}", paths=record.paths[:50])
        for record in records
        if record.round == attempt.round
    ]


def _goal_was_amended(snapshot: RunSnapshot, attempt: Attempt) -> bool:
    """Say whether the user answered the generator only by amending the goal, which its work is then judged against."""
    call = snapshot.ledger.get(Call, generator_call(attempt.round))
    answers = [
        answer for question, answer in snapshot.exchanges if answer and question.checkpoint == attempt.checkpoint
    ]
    return bool(call and snapshot.amended_since(call.seq) and all(answer.seq < call.seq for answer in answers))


def _generator_stopped(
    run: RunContext, attempt: Attempt, reply: GeneratorReply, problems: list[Problem]
) -> Literal["failed"]:
    reason = clip(reply.reason or reply.summary or "It gave no reason.", 2000)
    advice = clip(reply.recommendation, 2000)
    if reply.status == "blocked":
        text = f"{reason} {advice}".strip()
        close_round(run, attempt, "gave-up", Judgement(problems=[Problem(kind="unproved", text=text), *problems]))
    else:
        advice = advice or "Answer in words. The next round is given your answer."
        run.ask_person("generator", str(attempt.round), reason, advice, attempt.checkpoint)
        close_round(run, attempt, "asked", Judgement(problems=problems))
    return "failed"


def _find_drift(snapshot: RunSnapshot, attempt: Attempt, reply: GeneratorReply, unlisted: list[Change]) -> Drift | None:
    remedies = len(snapshot.ledger.all(Remedy, str(attempt.round)))
    declared = reply.status == "drift" and not remedies
    if not (declared or unlisted):
        return None
    paths = [change.path for change in unlisted]
    changes = ", ".join(f"{change.status} {change.path}" for change in unlisted[:20]) + ", and more" * (len(paths) > 20)
    unlisted_text = f"{attempt.checkpoint} {legible(changes)}, which it does not list." if paths else ""
    record = Drift(
        name=f"{snapshot.question_prefix}{attempt.round}/{remedies}",
        checkpoint=attempt.checkpoint,
        round=attempt.round,
        trigger="unlisted-file" if all(change.status == "added" for change in unlisted) else "unlisted-change",
        text=unlisted_text,
        recommendation=clip(reply.recommendation, 2000) or _recommend(snapshot, paths),
        paths=paths,
    )
    if declared:
        reason = clip(reply.reason or reply.summary or "It gave no reason.", 2000)
        return record.but(
            trigger=reply.drift, text=f"{attempt.checkpoint} departs from the plan: {reason} {unlisted_text}".strip()
        )
    return record


def _recommend(snapshot: RunSnapshot, paths: list[str]) -> str:
    if not paths:
        return "replan, so that the planner rewrites this part."
    if _out_of_bounds(snapshot, paths):
        return "reject, unless you mean to widen may_change: these files lie outside it."
    return f"accept, if the work needs these files. See them with `nextleg diff {snapshot.ledger.run} --attempt`."


def _out_of_bounds(snapshot: RunSnapshot, paths: list[str]) -> list[str]:
    bounds = snapshot.goal.constraints.may_change
    return sorted(set(paths) - set(matching(bounds, paths))) if bounds else []


def drift(state: RunState, run: RunContext) -> Literal["settled", "failed"]:
    """Stop, record, recommend, wait. Then clarify in place, revert, rewrite the section, or review again."""
    snapshot, attempt = run.snapshot(), attempt_of(state, run)
    name = f"{snapshot.question_prefix}{attempt.round}/{len(run.ledger.all(Remedy, str(attempt.round)))}"
    if (record := run.ledger.get(Drift, name)) is None:
        return "settled"
    files_only = record.trigger in ("unlisted-file", "unlisted-change")
    if run.options.on_drift == "record" and files_only and not _out_of_bounds(snapshot, record.paths):
        answer = Answered(question="", choice="accept")
    else:
        answer = run.ask_person("drift", name, record.text, record.recommendation, record.checkpoint, record.paths)
    remedy = Remedy(drift=name, round=attempt.round, how="clarified")
    if answer.choice == "accept":
        with run.bookkeeping:
            run.ledger.add(remedy, *_clarification(run.snapshot(), record, answer.text, files_only))
        return "settled"
    if answer.choice == "reject":
        reverted = attempt.but(tree=run.store.overlay(attempt.tree, attempt.before, record.paths))
        if files_only:
            run.ledger.add(remedy.but(how="reverted"), reverted)
            return "settled"
        problem = Problem(kind="person", text=f"The user says to follow the plan as it is. {answer.text}".strip())
        close_round(run, reverted, "asked", Judgement(problems=[problem]), remedy.but(how="reverted"))
        return "failed"
    again = answer.choice == "rereview"
    advice = generator_reply(run, attempt).recommendation or "nothing"
    reason = f"{record.text} The generator recommends: {advice} {answer.text}"
    remedy = remedy.but(how="reviewed-again" if again else "rewritten")
    close_round(run, attempt, "replanned", Judgement(), remedy, PlanRequest(reason=reason.strip(), review=again))
    return "failed"


def _clarification(snapshot: RunSnapshot, record: Drift, words: str, files_only: bool) -> list[Record]:
    """Return the records that make the plan describe the work again."""
    plan, contract = snapshot.ledger.latest(Plan), snapshot.ledger.latest(Contract)
    checkpoints = []
    for checkpoint in plan.checkpoints:
        if checkpoint.id == record.checkpoint:
            note = words or ("" if files_only else f"{record.text} {record.recommendation}")
            checkpoint = checkpoint.but(
                files=checkpoint.files and [*checkpoint.files, *map(pattern_for, record.paths)],
                goal=f"{checkpoint.goal}\n\nAgreed with the user, and binding where it differs: {note}"
                if note
                else checkpoint.goal,
            )
        checkpoints.append(checkpoint)
    records: list[Record] = [plan.clarified(f"Accepted: {one_line(record.text, 600)}", checkpoints=checkpoints)]
    if outside := _out_of_bounds(snapshot, record.paths):
        wider = snapshot.goal.constraints.but(
            may_change=[*snapshot.goal.constraints.may_change, *map(pattern_for, outside)]
        )
        records.append(
            contract.but(goal=snapshot.goal.but(constraints=wider), why="may_change was widened by an answer")
        )
    return records

"""Finds where the work departs from the plan, and has the plan's owner settle it."""

from typing import Literal

from nextleg.agents.roles.generator import GeneratorReply
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.owners import ask_planner, diff_text, planner_call
from nextleg.graphs.goal.state import RunState, attempt_of
from nextleg.orchestrator.contract.evidence import Change, Judgement, Problem
from nextleg.orchestrator.contract.paths import outside, pattern_for
from nextleg.orchestrator.contract.text import clip, digest, legible, listed, one_line
from nextleg.orchestrator.ledger.activity import Answered
from nextleg.orchestrator.ledger.decisions import OwnerDecision, has_calls_left, planner_owns_plan
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.plans import Contract, Drift, Plan, PlanRequest, Remedy
from nextleg.orchestrator.ledger.rounds import Attempt
from nextleg.orchestrator.ledger.snapshot import RunSnapshot

from .rounds import close_round, generator_reply


def find_drift(snapshot: RunSnapshot, attempt: Attempt, reply: GeneratorReply, unlisted: list[Change]) -> Drift | None:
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
    return outside(paths, snapshot.goal.constraints.may_change)


def drift(state: RunState, run: RunContext) -> Literal["settled", "failed"]:
    """Ask the plan's owner. Then clarify in place, revert, rewrite the section, or review again."""
    snapshot, attempt = run.snapshot(), attempt_of(state, run)
    name = f"{snapshot.question_prefix}{attempt.round}/{len(run.ledger.all(Remedy, str(attempt.round)))}"
    if (record := run.ledger.get(Drift, name)) is None:
        return "settled"
    if run.options.on_drift != "ask" and not _out_of_bounds(snapshot, record.paths):
        if run.options.on_drift == "record" and _is_about_files(record):
            return _follow_answer(run, attempt, record, Answered(question="", choice="accept"))
        if outcome := _planner_settles(run, attempt, record, state["worker"]):
            return outcome
    answer = run.ask_person("drift", name, record.text, record.recommendation, record.checkpoint, record.paths)
    return _follow_answer(run, attempt, record, answer)


def _is_about_files(record: Drift) -> bool:
    return record.trigger in ("unlisted-file", "unlisted-change")


def _planner_settles(
    run: RunContext, attempt: Attempt, record: Drift, worker: int
) -> Literal["settled", "failed"] | None:
    """Return None if the question is the user's after all."""
    snapshot, checkpoint = run.snapshot(), record.checkpoint
    decision = OwnerDecision(
        name=f"drift-{digest(record.name)[:8]}", about="drift", checkpoint=checkpoint, round=record.round
    )
    is_with_the_user = any(question.id.endswith(f"drift/{record.name}") for question, _ in snapshot.exchanges)
    if is_with_the_user or run.ledger.get(OwnerDecision, decision.name):
        return None
    if not (planner_owns_plan(snapshot) and has_calls_left(snapshot, "drift", checkpoint)):
        return None
    reply = generator_reply(run, attempt)
    task = (
        f"List each of these files that the work should have in the `files` of {checkpoint}. The others are reverted."
        if _is_about_files(record)
        else f"The generator recommends: {clip(reply.recommendation, 2000) or 'nothing'}"
    )
    parts = [
        record.text,
        task,
        f"Its summary: {clip(reply.summary, 1500) or 'none'}",
        diff_text(run, attempt, record.paths),
    ]
    if not (plan := ask_planner(run, decision, "\n\n".join(parts), worker)):
        return None
    remedy = Remedy(drift=record.name, round=attempt.round, how="rewritten")
    revised = next((planned for planned in plan.checkpoints if planned.id == checkpoint), None)
    if not (revised and _is_about_files(record)):
        text = f"The planner revised the plan, because {one_line(record.text, 400)}"
        request = PlanRequest(reason=text, call=planner_call(decision))
        close_round(run, attempt, "replanned", Judgement(), remedy, decision.but(text=text), request)
        return "failed"
    refused = outside(record.paths, revised.files)
    kept = record.but(paths=[path for path in record.paths if path not in refused])
    changes = [f"added {listed(kept.paths, 20)} to its files"] if kept.paths else []
    changes += [f"had the changes to {listed(refused, 20)} undone"] if refused else []
    decision = decision.but(text=f"For {checkpoint}, the planner {' and '.join(changes)}.")
    with run.bookkeeping:
        run.ledger.add(
            decision,
            remedy.but(how="clarified" if kept.paths else "reverted"),
            attempt.but(tree=run.store.overlay(attempt.tree, attempt.before, refused)),
            *(_clarification(run.snapshot(), kept, "", decision.text) if kept.paths else []),
        )
    return "settled"


def _follow_answer(run: RunContext, attempt: Attempt, record: Drift, answer: Answered) -> Literal["settled", "failed"]:
    remedy = Remedy(drift=record.name, round=attempt.round, how="clarified")
    if answer.choice == "accept":
        note = answer.text or ("" if _is_about_files(record) else f"{record.text} {record.recommendation}")
        with run.bookkeeping:
            run.ledger.add(
                remedy, *_clarification(run.snapshot(), record, note, f"Accepted: {one_line(record.text, 600)}")
            )
        return "settled"
    if answer.choice == "reject":
        reverted = attempt.but(tree=run.store.overlay(attempt.tree, attempt.before, record.paths))
        if _is_about_files(record):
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


def _clarification(snapshot: RunSnapshot, record: Drift, note: str, why: str) -> list[Record]:
    """Return the records that make the plan describe the work again."""
    plan, contract = snapshot.ledger.latest(Plan), snapshot.ledger.latest(Contract)
    checkpoints = []
    for checkpoint in plan.checkpoints:
        if checkpoint.id == record.checkpoint:
            checkpoint = checkpoint.but(
                files=checkpoint.files and [*checkpoint.files, *map(pattern_for, record.paths)],
                goal=f"{checkpoint.goal}\n\nAgreed with the user, and binding where it differs: {note}"
                if note
                else checkpoint.goal,
            )
        checkpoints.append(checkpoint)
    records: list[Record] = [plan.clarified(why, checkpoints=checkpoints)]
    if beyond := _out_of_bounds(snapshot, record.paths):
        wider = snapshot.goal.constraints.but(
            may_change=[*snapshot.goal.constraints.may_change, *map(pattern_for, beyond)]
        )
        records.append(
            contract.but(goal=snapshot.goal.but(constraints=wider), why="may_change was widened by an answer")
        )
    return records

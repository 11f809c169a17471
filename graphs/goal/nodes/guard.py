"""The first look at handed-in work, which runs nothing, and the one response to drift."""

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
    attempt = attempt_of(state, run)
    snapshot, reply = run.snapshot(), generator_reply(run, attempt)
    if reply.status in ("drift", "needs-input") and _is_outdated(snapshot, attempt):
        reply = GeneratorReply(disputed=reply.disputed)
    files = snapshot.checkpoint(attempt.checkpoint).files
    learn_carried_secrets(run.ledger, run.home, run.store.repository)  # The user may have changed a key meanwhile.
    guarded = gates.guard(run.store, snapshot.goal, run.ledger.secrets, attempt.before, attempt.tree, files)
    kept = attempt.but(tree=guarded.tree)
    if reply.status in ("blocked", "needs-input"):
        return _stopped_by_itself(run, kept, reply, guarded.problems)
    if problems := [*guarded.problems, *_left_out(run, attempt)]:
        close_round(run, kept, "failed", Judgement(problems=problems))
        return "failed"
    if kept.tree != attempt.tree:
        run.ledger.add(kept)
    if found := _find_drift(snapshot, attempt, reply, guarded.unlisted):
        run.ledger.add(found)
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


def _is_outdated(snapshot: RunSnapshot, attempt: Attempt) -> bool:
    """The user has replied to the generator only by amending the goal, so its work is judged against that."""
    call = snapshot.ledger.get(Call, generator_call(attempt.round))
    answers = [
        answer for question, answer in snapshot.exchanges if answer and question.checkpoint == attempt.checkpoint
    ]
    return bool(call and snapshot.amended_since(call.seq) and all(answer.seq < call.seq for answer in answers))


def _stopped_by_itself(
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
    acts = ", ".join(f"{change.status} {change.path}" for change in unlisted[:20]) + ", and more" * (len(paths) > 20)
    stray = f"{attempt.checkpoint} {legible(acts)}, which it does not list." if paths else ""
    drift = Drift(
        name=f"{snapshot.epoch}{attempt.round}/{remedies}",
        checkpoint=attempt.checkpoint,
        round=attempt.round,
        trigger="unlisted-file" if all(change.status == "added" for change in unlisted) else "unlisted-change",
        text=stray,
        recommendation=clip(reply.recommendation, 2000) or _recommend(snapshot, paths),
        paths=paths,
    )
    if declared:
        reason = clip(reply.reason or reply.summary or "It gave no reason.", 2000)
        return drift.but(
            trigger=reply.drift, text=f"{attempt.checkpoint} departs from the plan: {reason} {stray}".strip()
        )
    return drift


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
    name = f"{snapshot.epoch}{attempt.round}/{len(run.ledger.all(Remedy, str(attempt.round)))}"
    if (found := run.ledger.get(Drift, name)) is None:
        return "settled"
    files_only = found.trigger in ("unlisted-file", "unlisted-change")
    if run.options.on_drift == "record" and files_only and not _out_of_bounds(snapshot, found.paths):
        answer = Answered(question="", choice="accept")
    else:
        answer = run.ask_person("drift", name, found.text, found.recommendation, found.checkpoint, found.paths)
    remedy = Remedy(drift=name, round=attempt.round, how="clarified")
    if answer.choice == "accept":
        with run.bookkeeping:
            run.ledger.add(remedy, *_clarification(run.snapshot(), found, answer.text, files_only))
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
    advice = generator_reply(run, attempt).recommendation or "nothing"
    reason = f"{found.text} The generator recommends: {advice} {answer.text}"
    remedy = remedy.but(how="reviewed-again" if again else "rewritten")
    close_round(run, attempt, "replanned", Judgement(), remedy, PlanRequest(reason=reason.strip(), review=again))
    return "failed"


def _clarification(snapshot: RunSnapshot, found: Drift, words: str, files_only: bool) -> list[Record]:
    """The records that make the plan describe the work again."""
    plan, contract = snapshot.ledger.latest(Plan), snapshot.ledger.latest(Contract)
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
    if outside := _out_of_bounds(snapshot, found.paths):
        wider = snapshot.goal.constraints.but(
            may_change=[*snapshot.goal.constraints.may_change, *map(pattern_for, outside)]
        )
        records.append(
            contract.but(goal=snapshot.goal.but(constraints=wider), why="may_change was widened by an answer")
        )
    return records

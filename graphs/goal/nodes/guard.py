"""Inspects the generator's work without running it."""

from typing import Literal

from nextleg.agents.roles.generator import GeneratorReply
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.locked_tests import changed_tests, named_tests, reported_outdated, unlocked_on_request
from nextleg.graphs.goal.state import RunState, attempt_of
from nextleg.orchestrator.contract.evidence import Judgement, Problem
from nextleg.orchestrator.contract.text import clip
from nextleg.orchestrator.ledger.activity import Call
from nextleg.orchestrator.ledger.rounds import Attempt, LeftOut
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.proof import guard as gates
from nextleg.orchestrator.session.stores import learn_carried_secrets

from .drift import find_drift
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
        reply = reply.but(status="ready")
    if _reports_new_tests(run, attempt, reply):  # Their owner is asked, whatever status came with the report.
        reply = reply.but(status="ready")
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
    settled_as_tests = {*reported_outdated(run, attempt, reply), *unlocked_on_request(snapshot)}
    unlisted = [change for change in guarded.unlisted if change.path not in settled_as_tests]
    if record := find_drift(snapshot, attempt, reply, unlisted):
        run.ledger.add(record)
        return "drifted"
    return "disputed" if reply.disputed else "clean"


def _reports_new_tests(run: RunContext, attempt: Attempt, reply: GeneratorReply) -> bool:
    """Say whether the reply calls existing files outdated that the round before did not."""
    rounds = run.snapshot().recent_rounds(attempt.checkpoint, 1) if reply.outdated else []
    earlier = {test.file for last in rounds for test in generator_reply(run, attempt.but(round=last.number)).outdated}
    return any(run.store.read(attempt.before, file) for file in {test.file for test in reply.outdated} - earlier)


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
        # The user is told what a yes does, since the generator's own wording may say the opposite.
        if tests := named_tests(run, attempt, f"{reason} {advice}") or changed_tests(run, attempt):
            reason += f"\nAn answer that starts with yes also lets these tests change: {', '.join(tests)}"
        run.ask_person("generator", str(attempt.round), reason, advice, attempt.checkpoint, tests)
        close_round(run, attempt, "asked", Judgement(problems=problems))
    return "failed"

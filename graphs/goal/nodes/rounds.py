"""Closes a round with its one record, and decides whether to try again."""

from typing import Literal

from nextleg.agents.roles.generator import GENERATOR, GeneratorReply
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.plan_review import review_points
from nextleg.graphs.goal.state import RunState, checkpoint_of
from nextleg.orchestrator.contract.evidence import Judgement
from nextleg.orchestrator.contract.guesses import riskiest_first
from nextleg.orchestrator.contract.text import clip, digest, one_line
from nextleg.orchestrator.contract.verdict import Grades
from nextleg.orchestrator.ledger.evaluations import Settled
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.plans import Drift
from nextleg.orchestrator.ledger.rounds import Attempt, Lesson, Opened, Outcome, Round, Seen
from nextleg.orchestrator.progress.stall import LOOK_BACK, is_stuck, measure

_MOST_LESSONS = 10


def generator_call(round_: int) -> str:
    return f"generator-{round_}"


def generator_reply(run: RunContext, attempt: Attempt) -> GeneratorReply:
    return run.caller.finished(GENERATOR, generator_call(attempt.round)) or GeneratorReply()


def close_round(
    run: RunContext,
    attempt: Attempt,
    outcome: Outcome,
    judgement: Judgement,
    *also: Record,
    grades: Grades | None = None,
) -> None:
    """Record the round's end. The next round starts from `attempt`. `also` is stored with the round, or not at all."""
    snapshot, reply = run.snapshot(), generator_reply(run, attempt)
    previous = run.ledger.last(Round, attempt.checkpoint)
    round_ = Round(
        number=attempt.round,
        checkpoint=attempt.checkpoint,
        outcome=outcome,
        before=attempt.before,
        tree=attempt.tree,
        changed=[change.path for change in run.store.changes(attempt.before, attempt.tree)[:50]],
        summary=clip(reply.summary, 1500),
        abandoned=[one_line(text, 400) for text in reply.abandoned[:_MOST_LESSONS] if text.strip()],
        rules=[one_line(text, 400) for text in reply.rules[:_MOST_LESSONS] if text.strip()],
        next_step=one_line(reply.next_step, 400),
        guesses=previous.guesses if previous and reply.guesses is None else riskiest_first(reply.guesses or []),
        judgement=judgement,
        grades=grades,
    )
    records = [attempt, *also]
    if outcome in ("failed", "rejected"):
        scope = (attempt.checkpoint, snapshot.fresh_start(attempt.checkpoint), snapshot.question_prefix)
        earlier = snapshot.recent_rounds(attempt.checkpoint, LOOK_BACK)
        progress = measure(round_, earlier, lambda mark: bool(run.ledger.get(Seen, digest(scope, mark))))
        # Such work passed every gate, and fails only on top of what was accepted meanwhile.
        was_overtaken = attempt.before != run.ledger.latest(Attempt, attempt.checkpoint).before
        stalls = progress.stalls
        if was_overtaken or snapshot.hinted_since(run.ledger.get(Opened, str(attempt.round))):
            stalls = 0
        elif earlier and snapshot.hinted_since(earlier[-1]):
            stalls = min(stalls, 1)  # The first round with a hint starts the count again.
        round_ = round_.but(stalls=stalls)
        marks = [Seen(mark=digest(scope, mark)) for mark in progress.marks]
        records += [mark for mark in marks if not run.ledger.get(Seen, mark.mark)]
        records += _failed_check(round_)
    for text in round_.abandoned:
        run.ledger.add(Lesson(sort="abandoned", text=text, round=round_.number))
    for text in round_.rules:
        run.ledger.add(Lesson(sort="rule", text=text, round=round_.number))
    decisions = [clip(text.strip(), 1000) for text in reply.decisions[:_MOST_LESSONS] if text.strip()]
    for text in decisions:
        run.ledger.add(Lesson(sort="decision", text=text, round=round_.number))
    for point in review_points(snapshot, attempt.checkpoint).keys() & reply.settled if decisions else ():
        run.ledger.add(Settled(point=point))
    run.ledger.add(round_, *records)


def _failed_check(round_: Round) -> list[Drift]:
    failed = [problem for problem in round_.problems if problem.kind in ("check", "regression", "tests")]
    name, where = f"{round_.number}/check", {"checkpoint": round_.checkpoint, "round": round_.number}
    return [Drift(name=name, trigger="failed-check", text=one_line(problem.text), **where) for problem in failed[:1]]


def repair(state: RunState, run: RunContext) -> Literal["try again", "stuck", "sent back"]:
    """Try again after a failed round, unless the checkpoint is stuck and the user has no new hint."""
    checkpoint = checkpoint_of(state)
    last = run.ledger.latest(Round, checkpoint)
    if last.outcome == "replanned":
        return "sent back"
    if run.snapshot().hinted_since(run.ledger.get(Opened, str(last.number))):
        return "try again"
    is_hopeless = last.outcome == "gave-up" or is_stuck(last, run.options.patience)
    rounds = run.snapshot().recent_rounds(checkpoint, 2)
    return "stuck" if is_hopeless or sum(bool(each.setup_failure) for each in rounds) == 2 else "try again"

"""Opens a round, and calls the generator."""

from typing import Literal

from nextleg.agents.caller import Caller, WorkingCopy
from nextleg.agents.roles.generator import GENERATOR, GeneratorInput, ShownCheck
from nextleg.graphs.goal.context import RunContext
from nextleg.graphs.goal.locked_tests import unlocked_for
from nextleg.graphs.goal.plan_review import review_points
from nextleg.graphs.goal.state import RunState, checkpoint_of
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.evidence import CheckResult
from nextleg.orchestrator.contract.text import one_line, plural
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.handoff.files import checkout_files
from nextleg.orchestrator.handoff.guidance import guidance_for, lessons
from nextleg.orchestrator.ledger.activity import Call
from nextleg.orchestrator.ledger.decisions import OwnerDecision
from nextleg.orchestrator.ledger.evaluations import open_findings
from nextleg.orchestrator.ledger.plans import Baseline, is_ticked
from nextleg.orchestrator.ledger.rounds import Attempt, LeftOut, Opened, Round
from nextleg.orchestrator.ledger.snapshot import FINAL_REPAIR, RunSnapshot
from nextleg.orchestrator.proof.ignored_files import ignored_sources

from .rounds import generator_call


def generator(state: RunState, run: RunContext) -> Literal["handed in"]:
    """Have the generator work on the checkpoint for one round, unless it already has."""
    checkpoint = checkpoint_of(state)
    attempt = _open_round(run, checkpoint)
    if attempt.stage != "handed-in":
        name = generator_call(attempt.round)
        if not run.ledger.get(Call, name):
            _call_generator(run, attempt, state["worker"])
        call = run.ledger.latest(Call, f"{GENERATOR.name}/{checkpoint}")
        _record_left_out(run, run.ledger.latest(Attempt, checkpoint).but(tree=call.tree))
        run.ledger.add(attempt.but(tree=call.tree, stage="handed-in"))
    return "handed in"


def _open_round(run: RunContext, checkpoint: str) -> Attempt:
    with run.bookkeeping:
        snapshot = run.snapshot()
        earlier = snapshot.attempt(checkpoint)
        if earlier and snapshot.open_round(checkpoint):
            return earlier
        if snapshot.rounds >= run.meter.limits.rounds:
            raise Halt("budget-exhausted", f"the budget of {plural(run.meter.limits.rounds, 'round')} is used up")
        run.meter.before_call()
        number, milestone = snapshot.rounds + 1, snapshot.milestones[-1].seq if snapshot.milestones else 0
        fresh = Attempt(
            checkpoint=checkpoint, round=number, milestone=milestone, before=snapshot.tree, tree=snapshot.tree
        )
        attempt = (_with_withheld_files(run, earlier) if earlier else fresh).but(round=number, stage="opened")
        if is_ticked(run.ledger, checkpoint) and not run.ledger.last(Opened, checkpoint):
            attempt = attempt.but(stage="handed-in")  # Its first round judges the work as it is, with no generator.
        run.ledger.add(Opened(round=number, checkpoint=checkpoint), attempt)
        return attempt


def _with_withheld_files(run: RunContext, attempt: Attempt) -> Attempt:
    """Give the generator back its files that hold a secret, as it wrote them. The guard kept them off the record."""
    closed, call = run.ledger.get(Round, str(attempt.round)), run.ledger.get(Call, generator_call(attempt.round))
    if not (closed and closed.tree == attempt.tree and call and call.tree):
        return attempt
    paths = [path for problem in closed.problems if problem.kind == "secret" for path in problem.paths]
    # Such work never leaves its machine, so a worker that has taken the run over lacks it.
    if not (paths and run.store.has(call.tree)):
        return attempt
    return attempt.but(tree=run.store.overlay(attempt.tree, call.tree, paths))


def _call_generator(run: RunContext, attempt: Attempt, worker: int) -> None:
    snapshot, checkout = run.snapshot(), run.checkout(f"work-{worker}")
    if not checkout.matches_snapshot(attempt.tree):
        checkout.reset(attempt.tree)
    caller = _prepare_checkout(run, checkout, attempt)
    request = generator_input(run, snapshot, attempt)
    run.ledger.add(attempt.but(stage="working", worker=worker))
    [opened] = run.ledger.all(
        Attempt, attempt.checkpoint, after=run.ledger.latest(Opened, attempt.checkpoint).seq, first=1
    )
    name, work = generator_call(attempt.round), WorkingCopy(checkout, attempt.tree, opened.tree)

    def renew() -> None:
        if checkout.restore_if_deleted(attempt.tree):
            work_so_far = checkout.snapshot()
            _prepare_checkout(run, checkout, attempt.but(tree=work_so_far))

    caller.ask(GENERATOR, request, name=name, cwd=checkout.path, subject=attempt.checkpoint, work=work, renew=renew)


def _record_left_out(run: RunContext, attempt: Attempt) -> None:
    checkout = run.checkout(f"work-{attempt.worker}")
    known = {path for record in run.ledger.all(LeftOut) for path in record.paths}
    left_out = {
        "submodule": checkout.submodule_edits,
        "ignored": ignored_sources(run.store, checkout.path, attempt.tree),
    }
    for why, paths in left_out.items():
        if new := [path for path in paths if path not in known]:
            run.ledger.add(LeftOut(checkpoint=attempt.checkpoint, round=attempt.round, why=why, paths=new))


def _prepare_checkout(run: RunContext, checkout: Checkout, attempt: Attempt) -> Caller:
    """Give a checkout that holds the attempt its history, its dependencies and the handoff files."""
    snapshot = run.snapshot()
    # The handoff commits are left out of its history, so that `git diff HEAD` shows just this checkpoint's work.
    checkout.show_history(run.store.commit(attempt.before, [snapshot.started.base], "Accepted work so far"))
    caller = run.caller_in(checkout, attempt.tree, "generator")
    checkout.write_handoff(checkout_files(snapshot))
    return caller


_NEIGHBOURS = 6
_MOST_ITEMS = 10


def generator_input(run: RunContext, snapshot: RunSnapshot, attempt: Attempt) -> GeneratorInput:
    """Gather what the generator is told. Its size does not grow with the run."""
    goal, checkpoint = snapshot.goal, snapshot.checkpoint(attempt.checkpoint)
    last = next(iter(snapshot.recent_rounds(checkpoint.id, 1)), None)
    # The last round's are among its problems.
    left_out = [r.text for r in run.ledger.all(LeftOut, last=3) if not last or r.round != last.number]
    files = checkpoint.files or goal.constraints.may_change
    by_owners = [d for d in run.ledger.all(OwnerDecision, last=_MOST_ITEMS) if d.checkpoint == checkpoint.id]
    return GeneratorInput(
        outcome=goal.outcome,
        request=snapshot.reworded_request,
        non_goals=goal.non_goals,
        read_first=goal.read_first,
        constraints=goal.constraints.but(rules=goal.graded_rules),
        design=snapshot.plan.design if snapshot.plan else "",
        guesses=snapshot.plan.guesses if snapshot.plan else [],
        own_guesses=previous.guesses if (previous := run.ledger.last(Round, checkpoint.id)) else [],
        plan=_neighbours(snapshot, attempt),
        checkpoint=checkpoint.id,
        aim=_aim(snapshot, checkpoint.id),
        files=files,
        checks=_checks(snapshot, checkpoint.id),
        regression_checks=[c.label for c in snapshot.regression_checks if c not in checkpoint.verify],
        unlocked=unlocked_for(run, attempt),
        round=attempt.round,
        rounds_left=max(0, run.meter.limits.rounds - attempt.round),
        minutes_left=round(run.meter.left().seconds / 60),
        has_work=attempt.tree != attempt.before,
        cut_off=attempt.stage == "cut-off",
        last_summary=f"{last.summary} {last.next_step and f'Next: {last.next_step}'}".strip() if last else "",
        problems=last.problems[: 3 * _MOST_ITEMS] if last else [],
        failures=(last.failures if last else _final_failures(snapshot, attempt))[:3],
        decisions=snapshot.decisions[-50:],
        earlier_decisions=[*lessons(run.ledger, "decision"), *(d.text for d in by_owners if not d.failed)],
        notes=[f"`{point}`: {text}" for point, text in review_points(snapshot, checkpoint.id).items()],
        open_findings=list(open_findings(run.ledger).values())[-_MOST_ITEMS:],
        abandoned=lessons(run.ledger, "abandoned"),
        rules_learned=[*lessons(run.ledger, "rule"), *left_out],
        guidance=guidance_for(run.guidance, files),
        briefing=run.briefing,
    )


def _final_failures(snapshot: RunSnapshot, attempt: Attempt) -> list[CheckResult]:
    """Return the final checks that failed on the work that this attempt starts from."""
    failed = snapshot.ledger.get(Baseline, f"{FINAL_REPAIR}/{attempt.before}")
    return failed.results if failed else []


def _aim(snapshot: RunSnapshot, name: str) -> str:
    aim, reopening = snapshot.checkpoint(name).goal, snapshot.reopening(name)
    if reopening and reopening.since:
        return f"{aim}\n\nWork on this was accepted before the goal was amended. Change only what no longer meets it."
    return aim


def _neighbours(snapshot: RunSnapshot, attempt: Attempt) -> list[str]:
    name, built_on = attempt.checkpoint, snapshot.built_on(attempt)
    position = [checkpoint.id for checkpoint in snapshot.checkpoints].index(name)
    near = snapshot.checkpoints[max(0, position - _NEIGHBOURS) : position + _NEIGHBOURS + 1]
    return [
        f"{c.id}: yours"
        if c.id == name
        else f"{c.id} ({'passed' if c.id in built_on else 'not yours'}): {one_line(c.goal)}"
        for c in near
    ]


def _checks(snapshot: RunSnapshot, name: str) -> list[ShownCheck]:
    seconds = {
        result.check: result.seconds for baseline in snapshot.ledger.all(Baseline) for result in baseline.results
    }
    probes = {probe.command: f"an evaluator's probe for: {one_line(probe.text)}" for probe in snapshot.probes(name)}
    return [
        ShownCheck(label=check.label)
        if check.hidden
        else ShownCheck(
            label=f"a person is asked: {check.label}" if check.human else check.label,
            fast=check.fast,
            seconds=seconds.get(check.id),
            about=probes.get(check.run or "", ""),
        )
        for check in snapshot.checks_of(name)[: 3 * _MOST_ITEMS]
    ]

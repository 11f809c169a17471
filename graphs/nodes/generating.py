"""Opening a round, and the generator's call."""

from typing import Literal

from ...agents.caller import Caller, Work
from ...agents.generator import GENERATOR
from ...orchestrator.contract.errors import Halt
from ...orchestrator.contract.text import plural
from ...orchestrator.handoff.files import checkout_files
from ...orchestrator.ledger.activity import Call
from ...orchestrator.ledger.rounds import Attempt, LeftOut, Opened, Round
from ...orchestrator.proof.left_out import ignored_sources
from ...orchestrator.workspace.checkout import Checkout
from ..context import Run
from ..state import RunState, checkpoint_of
from .assignment import assignment_for
from .rounds import generator_call


def generator(state: RunState, run: Run) -> Literal["handed in"]:
    checkpoint = checkpoint_of(state)
    attempt = _open_round(run, checkpoint)
    if attempt.stage != "handed-in":
        name = generator_call(attempt.round)
        if not run.ledger.get(Call, name):
            _call(run, attempt, state["worker"])
        call = run.ledger.latest(Call, f"{GENERATOR.name}/{checkpoint}")
        _record_left_out(run, run.ledger.latest(Attempt, checkpoint).but(tree=call.tree))
        run.ledger.add(attempt.but(tree=call.tree, stage="handed-in"))
    return "handed in"


def _open_round(run: Run, checkpoint: str) -> Attempt:
    with run.bookkeeping:
        board = run.board()
        earlier = board.attempt(checkpoint)
        if earlier and board.open_round(checkpoint):
            return earlier
        if board.rounds >= run.meter.limits.rounds:
            raise Halt("budget-exhausted", f"the budget of {plural(run.meter.limits.rounds, 'round')} is used up")
        run.meter.before_call()
        number, milestone = board.rounds + 1, board.milestones[-1].seq if board.milestones else 0
        fresh = Attempt(checkpoint=checkpoint, round=number, milestone=milestone, before=board.tree, tree=board.tree)
        attempt = (_with_withheld_files(run, earlier) if earlier else fresh).but(round=number, stage="opened")
        run.ledger.add(Opened(round=number, checkpoint=checkpoint), attempt)
        return attempt


def _with_withheld_files(run: Run, attempt: Attempt) -> Attempt:
    """Give the generator back its files that hold a secret, as it wrote them. The guard kept them off the record."""
    closed, call = run.ledger.get(Round, str(attempt.round)), run.ledger.get(Call, generator_call(attempt.round))
    if not (closed and closed.tree == attempt.tree and call and call.tree):
        return attempt
    paths = [path for problem in closed.problems if problem.kind == "secret" for path in problem.paths]
    # Such work never leaves its machine, so a worker that has taken the run over lacks it.
    if not (paths and run.store.has(call.tree)):
        return attempt
    return attempt.but(tree=run.store.overlay(attempt.tree, call.tree, paths))


def _call(run: Run, attempt: Attempt, desk: int) -> None:
    board, checkout = run.board(), run.checkout(f"work-{desk}")
    if not checkout.is_as_snapshot(attempt.tree):
        checkout.reset(attempt.tree)
    caller = _equip(run, checkout, attempt)
    assignment = assignment_for(run, board, attempt)
    run.ledger.add(attempt.but(stage="working", desk=desk))
    [opened] = run.ledger.all(
        Attempt, attempt.checkpoint, after=run.ledger.latest(Opened, attempt.checkpoint).seq, first=1
    )
    name, work = generator_call(attempt.round), Work(checkout, attempt.tree, opened.tree)

    def renew() -> None:
        if checkout.mend(attempt.tree):
            work_so_far = checkout.snapshot()
            _equip(run, checkout, attempt.but(tree=work_so_far))

    caller.ask(GENERATOR, assignment, name=name, cwd=checkout.path, subject=attempt.checkpoint, work=work, renew=renew)


def _record_left_out(run: Run, attempt: Attempt) -> None:
    checkout = run.checkout(f"work-{attempt.desk}")
    known = {path for record in run.ledger.all(LeftOut) for path in record.paths}
    found = {"submodule": checkout.submodule_edits, "ignored": ignored_sources(run.store, checkout.path, attempt.tree)}
    for why, paths in found.items():
        if new := [path for path in paths if path not in known]:
            run.ledger.add(LeftOut(checkpoint=attempt.checkpoint, round=attempt.round, why=why, paths=new))


def _equip(run: Run, checkout: Checkout, attempt: Attempt) -> Caller:
    """Give a checkout that holds the attempt its history, its dependencies and the handoff files."""
    board = run.board()
    # The handoff commits are left out of its history, so that `git diff HEAD` shows just this checkpoint's work.
    checkout.show_history(run.store.commit(attempt.before, [board.started.base], "Accepted work so far"))
    caller = run.caller_in(checkout, attempt.tree, "generator")
    checkout.write_handoff(checkout_files(board))
    return caller

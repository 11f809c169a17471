"""Opening a round, and the generator's call."""

from ...agents.caller import Caller, Work
from ...agents.generator import GENERATOR
from ...orchestrator.contract.errors import Halt
from ...orchestrator.contract.text import plural
from ...orchestrator.handoff.files import checkout_files
from ...orchestrator.ledger.activity import Call, Notice
from ...orchestrator.ledger.rounds import Attempt, Opened
from ...orchestrator.proof.trees import listed
from ...orchestrator.workspace.checkout import Checkout
from ..context import Run
from .assignment import assignment_for
from .rounds import generator_call


def generator(run: Run, checkpoint: str) -> str:
    desk = run.desks.of(checkpoint)
    attempt = _open_round(run, checkpoint)
    if attempt.stage != "handed-in":
        name = generator_call(attempt.round)
        if not run.ledger.get(Call, name):
            _call(run, attempt, desk)
        call = run.ledger.latest(Call, f"{GENERATOR.name}/{checkpoint}")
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
        attempt = (earlier or fresh).but(round=number, stage="opened")
        run.ledger.add(Opened(round=number, checkpoint=checkpoint), attempt)
        return attempt


def _call(run: Run, attempt: Attempt, desk: int) -> None:
    board, checkout = run.board(), run.checkout(f"work-{desk}")
    if not checkout.is_as_snapshot(attempt.tree):
        checkout.reset(attempt.tree)
    caller = _equip(run, checkout, attempt)
    assignment = assignment_for(run, board, attempt)
    run.ledger.add(attempt.but(stage="working", desk=desk))
    name, work = generator_call(attempt.round), Work(checkout, attempt.tree)

    def renew() -> None:
        if checkout.mend(attempt.tree):
            work_so_far = checkout.snapshot()
            _equip(run, checkout, attempt.but(tree=work_so_far))

    caller.ask(GENERATOR, assignment, name=name, cwd=checkout.path, subject=attempt.checkpoint, work=work, renew=renew)
    if edits := checkout.submodule_edits:
        run.ledger.add(Notice(text=f"Edits inside a submodule do not count, and were left out: {listed(edits)}."))


def _equip(run: Run, checkout: Checkout, attempt: Attempt) -> Caller:
    """Give a checkout that holds the attempt its history, its dependencies and the handoff files."""
    board = run.board()
    # The handoff commits are left out of its history, so that `git diff HEAD` shows just this checkpoint's work.
    checkout.show_history(run.store.commit(attempt.before, [board.started.base], "Accepted work so far"))
    caller = run.caller_in(checkout, attempt.tree, "generator")
    checkout.write_handoff(checkout_files(board))
    return caller

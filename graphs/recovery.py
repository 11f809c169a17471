"""Making the git store, the branch and the checkouts agree with the ledger again, before the graph goes on."""

from ..agents.caller import Work
from ..orchestrator.contract.evidence import Judgement
from ..orchestrator.handoff.branch import commit_milestone
from ..orchestrator.ledger.activity import Call, Notice
from ..orchestrator.ledger.rounds import Attempt, Round
from .context import Run
from .nodes.rounds import generator_call


def recover(run: Run) -> bool:
    """Returns whether the graph's stored position still holds."""
    commit_milestone(run.ledger, run.store)
    board = run.board()
    attempts = [attempt for checkpoint in board.to_do if (attempt := board.attempt(checkpoint.id))]
    return all([_recover_attempt(run, attempt) for attempt in attempts])  # noqa: C419 (each must be seen to)


def _recover_attempt(run: Run, attempt: Attempt) -> bool:
    call = run.ledger.get(Call, generator_call(attempt.round))
    handed_in = call.tree if call and attempt.stage != "handed-in" else None
    if not run.store.has(handed_in or attempt.tree):
        run.ledger.add(
            Round(number=attempt.round, checkpoint=attempt.checkpoint, outcome="abandoned", judgement=Judgement())
        )
        lost = Notice(text=f"The unaccepted work on {attempt.checkpoint} is no longer in the state directory.")
        run.ledger.add(attempt.but(tree=attempt.before, stage="handed-in"), lost)
        return False
    if attempt.stage == "working" and not call:
        # Kept now, before the checkout is used for anything else.
        checkout = run.checkout(f"work-{attempt.desk}")
        tree = Work(checkout, attempt.tree).tree()
        if checkout.refused:
            run.caller.forget_reply(generator_call(attempt.round))
        run.ledger.add(attempt.but(stage="cut-off", tree=tree))
    return True

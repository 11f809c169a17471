"""The goal graph's state: where the run is, in a few ids. The ledger keeps the history."""

from nextleg.graphs.wiring import GraphState
from nextleg.orchestrator.ledger.rounds import Attempt, Milestone, Outcome, Round

from .context import RunContext

STATE_VERSION = 3
"""Raise it when nodes or keys change. A position of another version is ignored, and found again from the ledger."""


class RunState(GraphState, total=False):
    plan_version: int | None
    checkpoint: str | None
    """The id of the checkpoint at work. None outside the rounds."""
    round: int
    tree: str
    """The git tree of that checkpoint's work, or else of the accepted work."""
    verdict: Outcome | None
    """How `round` ended. None while it is open."""
    question: str | None
    """The id of the oldest question that has no answer."""
    workers: int
    """How many checkpoints can be worked on side by side."""
    worker: int
    """Which of them this is. Set only inside the rounds."""


def locate(state: RunState, run: RunContext) -> RunState:
    """Read the state from the ledger. It follows every node, so that no node has to keep it up to date."""
    snapshot = run.snapshot()
    checkpoint = run.workers.checkpoint_of(state["worker"]) or state.get("checkpoint") if "worker" in state else None
    attempt = run.ledger.last(Attempt, checkpoint) if checkpoint else None
    number = attempt.round if attempt else snapshot.rounds
    closed, accepted = run.ledger.get(Round, str(number)), attempt or run.ledger.last(Milestone)
    return RunState(
        plan_version=snapshot.plan.version if snapshot.plan else None,
        checkpoint=checkpoint,
        round=number,
        tree=accepted.tree if accepted else snapshot.started.base_tree,
        verdict=closed.outcome if closed else None,
        question=next((question.id for question in snapshot.open_questions), None),
        workers=min(run.options.jobs, len(snapshot.checkpoints)),
    )


def checkpoint_of(state: RunState) -> str:
    """Return the id of the checkpoint that a node inside the rounds works on."""
    if not (checkpoint := state.get("checkpoint")):
        raise LookupError("this node needs a checkpoint, so its routes must lie between `queue` and `commit`")
    return checkpoint


def attempt_of(state: RunState, run: RunContext) -> Attempt:
    """Return the work that the generator has handed in on this checkpoint."""
    return run.ledger.latest(Attempt, checkpoint_of(state))

"""Works out what a new version of the plan reopens, and which gates it must pass."""

from typing import Literal

from nextleg.orchestrator.contract.goal import Checkpoint
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.plans import Plan
from nextleg.orchestrator.ledger.rounds import Milestone, Round
from nextleg.orchestrator.ledger.snapshot import RunSnapshot

REVIEWED_FROM = 3
"""A plan with this many checkpoints goes through the handoff review."""


def gates_for(checkpoints: list[Checkpoint]) -> list[Literal["review", "approval"]]:
    return ["review", "approval"] if len(checkpoints) >= REVIEWED_FROM else ["approval"]


def reopened_by(snapshot: RunSnapshot, checkpoints: list[Checkpoint]) -> list[str]:
    """List the passed checkpoints whose goal or checks differ in the new plan."""
    old = {checkpoint.id: checkpoint for checkpoint in snapshot.checkpoints if checkpoint.id in snapshot.passed}
    return [c.id for c in checkpoints if c.id in old and (c.goal, c.verify) != (old[c.id].goal, old[c.id].verify)]


def revision_records(snapshot: RunSnapshot, plan: Plan) -> list[Record]:
    """Return the plan, and a record that reopens each checkpoint that it changes. Their work stays."""
    records: list[Record] = [plan]
    for name in reopened_by(snapshot, plan.checkpoints):
        passing = snapshot.ledger.get(Round, str(snapshot.passed[name].round))
        since = (passing and passing.before) or snapshot.started.base_tree
        why = f"reopen for plan version {plan.version}"
        records.append(Milestone(checkpoint=name, passed=False, tree=snapshot.tree, since=since, why=why))
    return records


def unused_id(snapshot: RunSnapshot, stem: str) -> str:
    taken = {checkpoint.id for checkpoint in snapshot.checkpoints} | {m.checkpoint for m in snapshot.milestones}
    return next(name for n in range(1, len(taken) + 2) if (name := stem if n == 1 else f"{stem}-{n}") not in taken)

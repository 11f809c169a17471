"""Work out what a new version of the plan reopens and must pass, and what follows from an amended goal."""

from collections.abc import Container
from typing import Literal

from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.goal import Checkpoint, Goal
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.handoff.branch import commit_milestone
from nextleg.orchestrator.ledger.activity import AmendmentRequest, AmendmentTaken, pending_amendment
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.plans import Contract, Plan, PlanRequest
from nextleg.orchestrator.ledger.rounds import Milestone, Probe, Round
from nextleg.orchestrator.ledger.snapshot import AMENDMENT, FINAL_REPAIR, SOLE_CHECKPOINT, RunSnapshot

REVIEWED_FROM = 3
"""A plan with this many checkpoints goes through the handoff review."""
_PLANNED_FROM = {"outcome", "checkpoints", "non_goals", "constraints.may_change", "constraints.protected"}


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


def amend_contract(ledger: Ledger, store: Store, request: AmendmentRequest) -> str:
    """Carry out an amendment while no step is at work. Returns what has changed, as a sentence, if anything has."""
    snapshot, new = RunSnapshot(ledger), request.goal
    # A request that is on record settles itself. One for a stopped run overtakes whatever is pending.
    settled = request if request.seq else pending_amendment(ledger)
    records: list[Record] = [AmendmentTaken(request=settled.seq)] if settled else []
    why = ""
    if changed := changed_keys(snapshot, new):
        commit_milestone(ledger, store)
        why = f"The user amended {', '.join(changed)}."
        version = snapshot.contract.version + 1 if snapshot.contract else 2
        records.append(Contract(goal=new, version=version, why=why, file=request.file))
        records += _plan_records(snapshot, new, changed, why) if snapshot.plan else []
        records += _outdated_probes(snapshot, new)
    if records:
        ledger.add(*records)
    return why


def changed_keys(snapshot: RunSnapshot, new: Goal) -> list[str]:
    if not snapshot.contract:
        return ["outcome"]
    old = snapshot.goal
    keys = [key for key, value in new if key != "constraints" and value != getattr(old, key)]
    return keys + [f"constraints.{key}" for key, value in new.constraints if value != getattr(old.constraints, key)]


def _plan_records(snapshot: RunSnapshot, new: Goal, changed: list[str], why: str) -> list[Record]:
    plan = snapshot.ledger.latest(Plan)
    checkpoints = plan.checkpoints
    if "outcome" in changed or _final_checks(new) != _final_checks(snapshot.goal):
        checkpoints = without_repairs(snapshot, snapshot.passed)
    checkpoints = _with_final_checks(snapshot, checkpoints, new)
    revised = plan.clarified(why, checkpoints=checkpoints).but(gates=snapshot.gates_ahead)
    if not new.checkpoints and _PLANNED_FROM.intersection(changed):
        reason = f"{why} Rewrite the checkpoints that this touches, passed ones included, and only those."
        return [revised, PlanRequest(reason=reason, review=len(gates_for(checkpoints)) > 1, may_reopen=True)]
    if new.checkpoints and "checkpoints" in changed:
        # A checkpoint that the user left as it was keeps what drift has added to it.
        untouched = {c.id for c in new.checkpoints if c in snapshot.goal.checkpoints and c.id in snapshot.needs}
        checkpoints = [
            snapshot.checkpoint(c.id).but(after=c.after) if c.id in untouched else c for c in new.checkpoints
        ]
        revised = revised.but(author="user", checkpoints=checkpoints, gates=gates_for(checkpoints), clarifies=None)
    if not snapshot.rounds:
        revised = revised.but(gates=gates_for(checkpoints))
    kept = [name for name in snapshot.passed if name not in reopened_by(snapshot, checkpoints)]
    ids = {checkpoint.id for checkpoint in checkpoints}
    still_owed = any(snapshot.was_added(c.id, AMENDMENT) and c.id not in ids for c in snapshot.to_do)
    if not (kept and (still_owed or _asks_more(snapshot.goal, new))):
        return revision_records(snapshot, revised)
    # One more evaluation of all the work so far costs less than reopening every checkpoint.
    aim = "The work so far keeps every rule and non-goal of the amended contract."
    again = Checkpoint(
        id=unused_id(snapshot, AMENDMENT), goal=aim, after=[c.id for c in checkpoints], verify=new.verify
    )
    whole = Milestone(
        checkpoint=again.id, passed=False, tree=snapshot.tree, since=snapshot.started.base_tree, why="amend"
    )
    return [*revision_records(snapshot, revised.but(checkpoints=[*checkpoints, again])), whole]


def _outdated_probes(snapshot: RunSnapshot, new: Goal) -> list[Probe]:
    """Retire the probes of rewritten checkpoints, since the user may now want the opposite of what they test."""
    aims = {checkpoint.id: checkpoint.goal for checkpoint in snapshot.goal.checkpoints} if snapshot.plan else {}
    rewritten = [c.id for c in new.checkpoints if aims.get(c.id, c.goal) != c.goal]
    return [probe.but(retired=True) for name in rewritten for probe in snapshot.probes(name)]


def _asks_more(old: Goal, new: Goal) -> bool:
    return not {*new.constraints.rules, *new.non_goals} <= {*old.constraints.rules, *old.non_goals}


def _with_final_checks(snapshot: RunSnapshot, checkpoints: list[Checkpoint], new: Goal) -> list[Checkpoint]:
    """Give the new final checks to the checkpoints that nextleg added to meet the old ones."""
    final, added = _final_checks(new), [FINAL_REPAIR, AMENDMENT]
    added += [SOLE_CHECKPOINT] if snapshot.ledger.latest(Plan).author == "initializer" else []
    return [c.but(verify=final) if snapshot.was_added(c.id, *added) else c for c in checkpoints]


def _final_checks(goal: Goal) -> list[Check]:
    return distinct([*goal.verify, *goal.hidden_checks])


def without_repairs(snapshot: RunSnapshot, passed: Container[str]) -> list[Checkpoint]:
    """Leave out the repairs that are still to do. The final checks add one again if they still fail."""
    gone = {name for name in snapshot.needs if snapshot.was_added(name, FINAL_REPAIR) and name not in passed}
    kept = [checkpoint for checkpoint in snapshot.checkpoints if checkpoint.id not in gone]
    return [
        c.but(after=c.after and [name for name in c.after if name not in gone]) for c in kept
    ] or snapshot.checkpoints

"""Give a stopped run a new contract, or take it back to an earlier checkpoint."""

from collections.abc import Container
from pathlib import Path

from nextleg.graphs.goal.revision import gates_for, reopened_by, revision_records, unused_id
from nextleg.orchestrator.config.goal_file import read_goal
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.evidence import Judgement
from nextleg.orchestrator.contract.goal import Checkpoint, Goal
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.handoff.branch import commit_milestone, record_stop
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.plans import Contract, Plan, PlanRequest
from nextleg.orchestrator.ledger.rounds import Milestone, Probe, Round
from nextleg.orchestrator.ledger.snapshot import AMENDMENT, FINAL_REPAIR, RunSnapshot
from nextleg.orchestrator.ledger.status import Status, status_of
from nextleg.orchestrator.session.stores import open_store

from .control import stopped_run
from .start import refuse_unverifiable

_PLANNED_FROM = {"outcome", "checkpoints", "non_goals", "constraints.may_change", "constraints.protected"}


class Amendment(Model):
    """What `amend` changed. All lists but `changed` hold ids of checkpoints."""

    run: str
    changed: list[str]
    """The keys of the goal that differ."""
    reopened: list[str] = []
    added: list[str] = []
    removed: list[str] = []
    kept: list[str] = []
    """Passed checkpoints that stay passed."""
    replan: bool = False


def amend(
    run: str | None, goal: Goal | Path | str, *, repository: Path | str = ".", home: Path | None = None
) -> Amendment:
    """Change a run's contract. Only the checkpoints that the change touches are reopened, and their work stays.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        goal: The whole new goal, or the path of its file.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
    """
    new, file = (goal, None) if isinstance(goal, Goal) else (read_goal(Path(goal)), str(Path(goal).resolve()))
    with stopped_run(run, repository, home) as ledger:
        snapshot, store = RunSnapshot(ledger), open_store(ledger, home or state_home())
        refuse_unverifiable(new, store.repository, file or "The goal")
        changed = _changed_keys(snapshot.goal, new) if snapshot.contract else ["outcome"]
        if not changed:
            return Amendment(run=ledger.run, changed=[], kept=list(snapshot.passed))
        commit_milestone(ledger, store)
        why = f"The user amended {', '.join(changed)}."
        version = snapshot.contract.version + 1 if snapshot.contract else 2
        records = _plan_records(snapshot, new, changed, why) if snapshot.plan else []
        ledger.add(Contract(goal=new, version=version, why=why, file=file), *records, *_outdated_probes(snapshot, new))
        record_stop(ledger, store, "paused", why)
        after = RunSnapshot(ledger)
        return Amendment(
            run=ledger.run,
            changed=changed,
            reopened=reopened_by(snapshot, after.checkpoints),
            added=[name for name in after.needs if name not in snapshot.needs],
            removed=[name for name in snapshot.needs if name not in after.needs],
            kept=list(after.passed),
            replan=bool(after.plan_request),
        )


def _changed_keys(old: Goal, new: Goal) -> list[str]:
    keys = [key for key, value in new if key != "constraints" and value != getattr(old, key)]
    return keys + [f"constraints.{key}" for key, value in new.constraints if value != getattr(old.constraints, key)]


def _plan_records(snapshot: RunSnapshot, new: Goal, changed: list[str], why: str) -> list[Record]:
    plan = snapshot.ledger.latest(Plan)
    checkpoints = plan.checkpoints
    if "outcome" in changed or _final_checks(new) != _final_checks(snapshot.goal):
        checkpoints = _without_repairs(snapshot, snapshot.passed)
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
    final = _final_checks(new)
    return [c.but(verify=final) if snapshot.was_added(c.id, FINAL_REPAIR, AMENDMENT) else c for c in checkpoints]


def _final_checks(goal: Goal) -> list[Check]:
    return distinct([*goal.verify, *goal.hidden_checks])


def _without_repairs(snapshot: RunSnapshot, passed: Container[str]) -> list[Checkpoint]:
    """Leave out the repairs that are still to do. The final checks add one again if they still fail."""
    gone = {name for name in snapshot.needs if snapshot.was_added(name, FINAL_REPAIR) and name not in passed}
    kept = [checkpoint for checkpoint in snapshot.checkpoints if checkpoint.id not in gone]
    return [
        c.but(after=c.after and [name for name in c.after if name not in gone]) for c in kept
    ] or snapshot.checkpoints


def rewind(run: str | None, checkpoint: str, *, repository: Path | str = ".", home: Path | None = None) -> Status:
    """Take a stopped run back to an accepted checkpoint. Later commits stay in the branch's history.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        checkpoint: The id of the last checkpoint to keep.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
    """
    with stopped_run(run, repository, home) as ledger:
        snapshot, store = RunSnapshot(ledger), open_store(ledger, home or state_home())
        if checkpoint not in snapshot.passed:
            passed = ", ".join(snapshot.passed) or "none yet"
            raise InputError(f"{checkpoint!r} is not a checkpoint that has passed. Those that have: {passed}.")
        commit_milestone(ledger, store)
        target, why = snapshot.passed[checkpoint], f"rewind to {checkpoint}"
        undone = [
            name for name in snapshot.needs if name not in snapshot.passed or snapshot.passed[name].seq > target.seq
        ]
        contract, plan = ledger.latest(Contract), ledger.latest(Plan)
        checkpoints = _without_repairs(snapshot, snapshot.needs.keys() - undone)
        ledger.add(
            contract.but(version=contract.version + 1, why=why),
            # A new version also keeps questions about the plan that were settled from being asked again.
            plan.clarified(f"The user rewound to {checkpoint}.", checkpoints=checkpoints).but(
                gates=snapshot.gates_ahead
            ),
            *_abandoned_rounds(snapshot),
            *(Milestone(checkpoint=name, passed=False, tree=target.tree, why=why) for name in undone),
        )
        commit_milestone(ledger, store)
        record_stop(ledger, store, "paused", f"rewound to {checkpoint}")
        return status_of(ledger)


def _abandoned_rounds(snapshot: RunSnapshot) -> list[Round]:
    open_rounds = [(name, number) for name in snapshot.needs if (number := snapshot.open_round(name))]
    return [Round(number=n, checkpoint=name, outcome="abandoned", judgement=Judgement()) for name, n in open_rounds]

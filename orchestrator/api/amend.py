"""Give a run a new contract, or take a stopped one back to an earlier checkpoint."""

from pathlib import Path

from nextleg.graphs.goal.revision import amend_contract, changed_keys, without_repairs
from nextleg.orchestrator.config.goal_file import read_goal
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.checks import distinct
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.evidence import Judgement
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.states import LIVE
from nextleg.orchestrator.handoff.branch import commit_milestone, record_stop
from nextleg.orchestrator.ledger.activity import AmendmentRequest, pending_amendment
from nextleg.orchestrator.ledger.plans import Contract, Plan
from nextleg.orchestrator.ledger.rounds import Milestone, Round
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import Status, current_state, status_of
from nextleg.orchestrator.session.stores import open_store

from .control import open_run, stopped_run
from .sources import refuse_unverifiable


class Amendment(Model):
    """What `amend` changed. Checkpoints are listed by id."""

    run: str
    changed: list[str]
    """The keys of the goal that differ."""
    reopened: list[str] = []
    added: list[str] = []
    removed: list[str] = []
    kept: list[str] = []
    """Passed checkpoints that stay passed."""
    replan: bool = False
    dropped_checks: list[str] = []
    """The final checks that the new goal no longer has."""
    pending: bool = False
    """Whether the run is live, and takes the change in before its next step. No checkpoints are then listed."""


def amend(
    run: str | None, goal: Goal | Path | str, *, repository: Path | str = ".", home: Path | None = None
) -> Amendment:
    """Change a run's contract. Only the checkpoints that the change touches are reopened, and their work stays.

    A live run finishes the steps in progress, and goes on under the new contract.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        goal: The whole new goal, or the path of its file.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
    """
    new, file = (goal, None) if isinstance(goal, Goal) else (read_goal(Path(goal)), str(Path(goal).resolve()))
    request, home = AmendmentRequest(goal=new, file=file), home or state_home()
    with open_run(run, repository, home, what="goal") as ledger:
        snapshot = RunSnapshot(ledger)
        refuse_unverifiable(new, Path(snapshot.started.folder), file or "The goal")
        old_checks = distinct(snapshot.goal.verify) if snapshot.contract else []
        dropped = [check.label for check in old_checks if check not in new.verify]
        result = Amendment(run=ledger.run, changed=changed_keys(snapshot, new), dropped_checks=dropped)
        if current_state(ledger).state in LIVE:
            if result.changed or pending_amendment(ledger):
                ledger.add(request)
            # A driver looks for a request once more after it has stopped, so none can slip between the two.
            if current_state(ledger).state in LIVE:
                return result.but(pending=bool(result.changed))
    with stopped_run(result.run, repository, home) as ledger:
        snapshot, store = RunSnapshot(ledger), open_store(ledger, home)
        needs, passed = snapshot.needs, snapshot.passed
        if why := amend_contract(ledger, store, request):
            record_stop(ledger, store, "paused", why)
        after = RunSnapshot(ledger)
        return result.but(
            reopened=[name for name in passed if name in after.needs and name not in after.passed],
            added=[name for name in after.needs if name not in needs],
            removed=[name for name in needs if name not in after.needs],
            kept=list(after.passed),
            replan=bool(after.plan_request),
        )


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
        checkpoints = without_repairs(snapshot, snapshot.needs.keys() - undone)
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

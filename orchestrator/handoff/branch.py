"""Make the commits of the run's branch, which only ever holds accepted work and the handoff files.

Work that is not yet accepted stays in the run's store, and is saved there at every stop.
"""

from contextlib import suppress

from nextleg.orchestrator.contract.states import State
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.commands import GitError
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Call, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.receipt import make_receipt
from nextleg.orchestrator.ledger.rounds import Attempt, Commit, Milestone, Round
from nextleg.orchestrator.ledger.snapshot import RunSnapshot

from .files import branch_files, publishable
from .messages import describe, recent_subjects
from .publishing import missing_base, notice_once, publish, try_to_publish

RUN_TRAILER = "Nextleg-Run"
PLAN_ITEM_TRAILER = "Nextleg-Plan-Item"


def commit_plan(ledger: Ledger, store: Store) -> None:
    snapshot = RunSnapshot(ledger)
    if plan := snapshot.plan:
        subject = f"plan: version {plan.version}, by the {plan.author}"
        _commit(snapshot, store, f"plan/{plan.version}", "plan", subject, body=plan.why)
        publish(ledger, store)


def commit_milestone(ledger: Ledger, store: Store) -> None:
    """Bring the branch up to the last milestone. This is safe to repeat, so it also recovers from a crash."""
    record_milestone(ledger, store)
    publish(ledger, store)


def record_milestone(ledger: Ledger, store: Store) -> None:
    """Make the last milestone's commit, and leave the branch where it is."""
    snapshot = RunSnapshot(ledger)
    milestone = snapshot.milestones[-1] if snapshot.milestones else None
    if milestone and not ledger.get(Commit, name := f"milestone/{milestone.seq}"):
        _commit(snapshot, store, name, milestone.checkpoint or "plan", *_describe(snapshot, store, milestone))


def record_stop(ledger: Ledger, store: Store, state: State, reason: str) -> None:
    """Record why the run stopped. The branch is written first, so a stopped run always has its handoff files."""
    with suppress(GitError, OSError):  # The files then stay in their checkout, and `resume` or `gc` tries again.
        save_unfinished_work(ledger, store, is_final=state == "cancelled")
    snapshot = RunSnapshot(ledger)
    item = snapshot.to_do[0].id if snapshot.to_do else "plan"
    # Until an adoption is checked nothing counts as accepted, so a commit would take the work off the branch.
    if not snapshot.unchecked_adoption:
        _commit(snapshot, store, None, item, f"handoff: {state}", body=reason, state=state)
    if fault := try_to_publish(ledger, store):
        fault = missing_base(ledger) or fault
        notice_once(ledger, fault)
        if state == "done":
            state, reason = "blocked", fault
        elif state == "cancelled":
            reason = f"{reason}; {fault}"
    ledger.add(make_receipt(snapshot), StateChanged(state=state, reason=reason, branch_fault=fault or ""))


def unsaved_attempts(ledger: Ledger) -> list[Attempt]:
    """List the attempts whose generator was cut off, so that its checkout may hold files that the store lacks."""
    snapshot = RunSnapshot(ledger)
    attempts = (snapshot.attempt(checkpoint.id) for checkpoint in snapshot.to_do)
    return [attempt for attempt in attempts if attempt and attempt.stage == "working"]


def save_unfinished_work(ledger: Ledger, store: Store, *, is_final: bool) -> None:
    """Take a snapshot of each generator that was cut off. The caller holds the run's lock, and no job is at work."""
    for attempt in unsaved_attempts(ledger):
        checkout = Checkout(store, store.path.with_name("checkouts") / f"work-{attempt.worker}")
        if checkout.path.is_dir():
            checkout.restore_if_deleted(attempt.tree)
            # While the run can go on, an agent outside nextleg may write more, which `resume` takes in.
            ledger.add(attempt.but(tree=checkout.snapshot(), stage="cut-off" if is_final else "working"))


def _describe(snapshot: RunSnapshot, store: Store, milestone: Milestone) -> tuple[str, str]:
    ledger, name = snapshot.ledger, milestone.checkpoint
    round_ = ledger.get(Round, str(milestone.round))
    if round_ is None:
        return describe("", f"{name or 'plan'}: {milestone.why}", "", [], [])
    call = ledger.last(Call, f"generator/{name}")
    # A later round's summary tells only of its own repair.
    summary = round_.summary if len(ledger.all(Round, name, last=2)) == 1 else ""
    subject, body = describe(
        publishable(ledger, call.reply.get("commit_message", "") if call else ""),
        publishable(ledger, snapshot.checkpoint(name).goal),
        summary,
        [change.path for change in store.changes(round_.before, round_.tree)],
        recent_subjects(store, snapshot.started.base),
    )
    checks = "".join(f"\n- {' '.join(check.label.split())}" for check in snapshot.checks_of(name))
    return subject, f"{body}\n\nChecked by:{checks}".strip()


def _commit(
    snapshot: RunSnapshot, store: Store, name: str | None, item: str, subject: str, body: str, state: State = "running"
) -> None:
    ledger = snapshot.ledger
    if name is None or not ledger.get(Commit, name):
        parent = ledger.last(Commit)
        tree = store.with_handoff(snapshot.tree, branch_files(snapshot, state, body if name is None else ""))
        if name or not parent or parent.tree != tree:
            trailers = f"{RUN_TRAILER}: {ledger.run}\n{PLAN_ITEM_TRAILER}: {one_line(item)}"
            message = "\n\n".join(filter(None, [subject, body, trailers]))
            parents = [parent.commit if parent else snapshot.started.base]
            commit = store.commit(tree, parents, publishable(ledger, message))
            branch = parent.branch if parent else snapshot.started.branch
            ledger.add(Commit(name=name, commit=commit, branch=branch, work=snapshot.tree, tree=tree))

"""Bring a run's work to the user's branch: `apply`, and `rebase` for work that no longer fits there."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from nextleg.agents.loading import Agents
from nextleg.graphs.goal.context import RunContext
from nextleg.orchestrator.config.home import run_folder, state_home
from nextleg.orchestrator.contract.checks import distinct
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.evidence import Judgement, Problem, VerificationRequest
from nextleg.orchestrator.contract.goal import Checkpoint, Goal
from nextleg.orchestrator.contract.keywords import RunKeywords
from nextleg.orchestrator.contract.states import LIVE
from nextleg.orchestrator.contract.text import clip
from nextleg.orchestrator.git.commands import GitError, find_repository, resolve
from nextleg.orchestrator.git.fast_forward import lock_worktree
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.handoff.apply import Rebuilt, chain_of, rebuild
from nextleg.orchestrator.handoff.publishing import publish, refuse_missing_base
from nextleg.orchestrator.ledger.activity import Configured, Queued, Started, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.plans import Contract
from nextleg.orchestrator.ledger.rounds import Applied, Attempt, Commit, Opened, Round
from nextleg.orchestrator.ledger.snapshot import SOLE_CHECKPOINT, RunSnapshot
from nextleg.orchestrator.ledger.status import Status, current_state
from nextleg.orchestrator.proof.trees import listed
from nextleg.orchestrator.sandbox.sandbox import use_sandbox
from nextleg.orchestrator.session.driving import open_ledger, sole_driver
from nextleg.orchestrator.session.stores import open_store

from .control import open_run
from .run import Listener, resume
from .start import RunRequest, record_start

_REBASE_AIM = (
    "This work was written for an older commit, and has been merged with newer ones. "
    "Mend what no longer fits, and keep what both sides meant."
)


def apply(
    run: str | None = None,
    *,
    handoff: bool = False,
    partial: bool = False,
    repository: Path | str = ".",
    home: Path | None = None,
) -> str | None:
    """Put a run's own commits on HEAD. Return the new HEAD, or None if the work was there already.

    If the result is not the very tree that was proved, it lands only once the run's checks hold on it.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        handoff: Bring `.nextleg/` too.
        partial: Take the accepted work of a run that is not done.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.

    Raises:
        InputError: The work cannot land, and nothing was changed.
    """
    home = home or state_home()
    with _locked_run(run, Path(repository), home) as (ledger, store), lock_worktree(store.repository) as worktree:
        if (state := current_state(ledger).state) != "done" and not partial:
            remedy = "To take its accepted checkpoints, add --partial."
            raise InputError(f"Run {ledger.run} is {state}, so its goal is not proved. {remedy}")
        head = resolve(store.repository, "HEAD")
        result = _rebuilt(ledger, store, head, with_handoff=handoff)
        repair = f"To have it repaired: nextleg rebase {ledger.run}"
        if result.conflicts:
            where = listed(result.conflicts)
            raise InputError(f"The work conflicts with your commits in {where}. Nothing was changed. {repair}")
        if result.commit and result.commit != head:
            store.send(result.commit, head)
            worktree.refuse_clashes(head, result.commit)  # Now too, since the checks may take long.
            if failures := _failures(ledger, home, store.work_of(head), result.work):
                raise InputError(
                    f"The work fails on top of your commits.\n\n{failures}\n\nNothing was changed. {repair}"
                )
            worktree.fast_forward(head, result.commit)
        with suppress(Exception):  # The work has landed, even if a full disk leaves no room to say so.
            if result.commit and state == "done" and (result.commit != head or not ledger.last(Applied)):
                ledger.add(Applied(commit=result.commit))
        return None if result.commit == head else result.commit


def rebase(
    run: str | None = None,
    *,
    repository: Path | str = ".",
    home: Path | None = None,
    on_record: Listener | None = None,
    **flags: Unpack[RunKeywords],
) -> Status:
    """Start a run that fits this run's accepted work onto HEAD, and take it to a stop.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
        on_record: Called with the ledger and each record that the run adds to it, from any thread.
        **flags: Agents, limits and other options, in place of those of the old run.
    """
    new = record_rebase(run, repository=repository, home=home)
    return resume(new, repository=repository, home=home, on_record=on_record, **flags)


def record_rebase(run: str | None = None, *, repository: Path | str = ".", home: Path | None = None) -> str:
    """Record a new run that fits this run's accepted work onto the user's HEAD. Returns its id, for `resume`.

    Its first round is the plain merge, so a generator is called only if that conflicts or fails.
    """
    home = home or state_home()
    with _locked_run(run, Path(repository), home) as (old, store), open_ledger(home=home) as new:
        head = resolve(store.repository, "HEAD")
        before, result = store.work_of(head), _rebuilt(old, store, head)
        if result.work == before and not result.conflicts:
            raise InputError(f"Your branch already holds the work of run {old.run}.")
        store.send(store.commit(result.work, [head], "Merged work"), head)  # The new store reads it from there.
        goal, file = _goal_of_rebase(old), old.latest(Contract).file
        request = RunRequest(goal.outcome, goal, file if file and Path(file).is_file() else None)
        paused = StateChanged(state="paused", reason="it has not been driven yet")
        record_start(new, request, store.repository, home, [old.latest(Configured), paused])
        trees = {"checkpoint": SOLE_CHECKPOINT, "before": before, "tree": result.work}
        records: list[Record] = [Opened(round=1, checkpoint=SOLE_CHECKPOINT), Attempt(round=1, milestone=0, **trees)]
        if result.conflicts:
            text = f"The work conflicts with newer commits, in {listed(result.conflicts)}. Resolve it, keeping both."
            judgement = Judgement(problems=[Problem(kind="conflict", text=text, paths=result.conflicts)])
            records.append(Round(number=1, outcome="failed", judgement=judgement, **trees))
        new.add(*records)
        return new.run


@contextmanager
def _locked_run(run: str | None, folder: Path, home: Path) -> Iterator[tuple[Ledger, Store]]:
    """Open and lock a stopped run, with a store that leads to the user's clone."""
    with open_run(run, folder, home, what="goal") as ledger:
        if (state := current_state(ledger).state) in LIVE:
            raise InputError(f"Run {ledger.run} is {state}, so its goal is not proved. Wait for it, or pause it.")
        try:
            with sole_driver(run_folder(home, ledger.run), ledger):
                store = open_store(ledger, home)
                yield ledger, _in_clone(ledger, store, folder) if ledger.last(Queued) else store
        except (GitError, OSError) as error:
            refuse_missing_base(ledger)
            raise InputError(f"Nothing was changed. Mend what is named below, then try again.\n{error}") from None


def _in_clone(ledger: Ledger, store: Store, folder: Path) -> Store:
    """Point a queued run's store at the clone around `folder`, since such a run belongs to no one clone."""
    repository, base = find_repository(folder), RunSnapshot(ledger).started.base
    if base and not resolve(repository, base):
        remedy = "Go to a clone of its repository, and `git fetch` there."
        raise InputError(f"{repository} lacks {base[:12]}, which run {ledger.run} started from. {remedy}")
    store = Store(store.path, repository)
    store.borrow(store.source / "objects")
    return store


def _rebuilt(ledger: Ledger, store: Store, head: str | None, *, with_handoff: bool = False) -> Rebuilt:
    start, last = chain_of(ledger)[0].latest(Started), ledger.last(Commit)
    if last is None or (last.work == start.base_tree and not with_handoff):
        raise InputError(f"Run {ledger.run} has no accepted work to apply.")
    publish(ledger, store)
    return rebuild(store, start.base, last.commit, head, with_handoff=with_handoff)


def _verification_request(ledger: Ledger, before: str, tree: str) -> VerificationRequest:
    """Ask that `tree` meets all that the run proved: its passed checkpoints, and its final checks if it is done."""
    snapshot, is_done = RunSnapshot(ledger), current_state(ledger).state == "done"
    final = [*snapshot.goal.verify, *snapshot.goal.hidden_checks] if is_done else []
    unlocked = [path for run in map(RunSnapshot, chain_of(ledger)) for path in run.unlocked(*run.passed)]
    checks = distinct([*final, *snapshot.checks_of(*snapshot.passed)])
    return VerificationRequest(base=before, before=before, tree=tree, checks=checks, unlocked=unlocked, final=is_done)


def _failures(ledger: Ledger, home: Path, before: str, tree: str) -> str:
    """Run the checks on `tree` as the run would, unless it is the run's own or nothing new. Returns what fails."""
    if tree in (before, RunSnapshot(ledger).tree):
        return ""
    options = ledger.latest(Configured).options
    has_model = any(not spec.startswith("replay:") for spec in options.agents.values())
    run = RunContext(ledger, Agents(options, {}, use_sandbox(options.sandbox, has_model=has_model)), home)
    # The run is over, so neither its budget nor a request to stop ends these checks.
    run.caller = run.caller.using(replace(run.caller.shell, watch=lambda: None))
    try:
        judgement = run.verifier.judge(_verification_request(ledger, before, tree))
    except Halt as halt:
        raise InputError(f"Nothing was changed, as the checks cannot run: {ledger.secrets.mask(halt.reason)}") from None
    if not judgement.problems:
        return ""
    failed = [r for r in judgement.results if r.outcome == "failed" and r.tree == tree and r.exam != "planted"]
    texts = [*(problem.text for problem in judgement.problems), *(result.output for result in failed[-1:])]
    return ledger.secrets.mask("\n".join(clip(text, 1500) for text in texts if text))


def _goal_of_rebase(ledger: Ledger) -> Goal:
    """Turn the run's goal into one checkpoint. Of a run that is not done, take only the part that has passed."""
    snapshot, proved = RunSnapshot(ledger), _verification_request(ledger, "", "")
    if not proved.checks:
        raise InputError(f"Run {ledger.run} has no passed checkpoint to rebase.")
    outcome = (
        snapshot.goal.outcome if proved.final else "\n".join(snapshot.checkpoint(name).goal for name in snapshot.passed)
    )
    return snapshot.goal.but(
        outcome=outcome,
        why=f"{snapshot.goal.why or ''}\n\n{_REBASE_AIM}".strip(),
        verify=proved.checks,
        checkpoints=[Checkpoint(id=SOLE_CHECKPOINT, goal=outcome, verify=proved.checks)],
        constraints=snapshot.goal.constraints.but(may_change_checks=proved.unlocked, max_diff_lines=None),
    )

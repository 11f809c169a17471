"""Bring a run's work to the user's branch: `apply`, and `rebase` for work that no longer fits there."""

from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Unpack

from nextleg.agents.loading import Agents
from nextleg.graphs.goal.context import RunContext
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.checks import distinct
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.evidence import Judgement, Problem, VerificationRequest
from nextleg.orchestrator.contract.goal import Checkpoint, Goal
from nextleg.orchestrator.contract.keywords import RunKeywords
from nextleg.orchestrator.contract.text import clip, listed
from nextleg.orchestrator.git.carried import carried_secrets
from nextleg.orchestrator.git.commands import resolve
from nextleg.orchestrator.git.fast_forward import lock_worktree
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.git.uncommitted import commit_files, find_uncommitted, patch_files
from nextleg.orchestrator.handoff.apply import Rebuilt, chain_of, origin_of, rebuild
from nextleg.orchestrator.handoff.publishing import publish
from nextleg.orchestrator.ledger.activity import Configured, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger, Listener, Record
from nextleg.orchestrator.ledger.plans import Contract, users_goal
from nextleg.orchestrator.ledger.rounds import Applied, Attempt, Commit, Opened, Round
from nextleg.orchestrator.ledger.snapshot import SOLE_CHECKPOINT, RunSnapshot
from nextleg.orchestrator.ledger.status import Status, current_state
from nextleg.orchestrator.sandbox.sandbox import use_sandbox
from nextleg.orchestrator.session.driving import open_ledger

from .results import open_work
from .run import resume
from .sources import RunRequest
from .start import record_start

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
    Where a run that started with `dirty` has changed a file that is still uncommitted, all its changes are laid over
    your files and left uncommitted, and HEAD is returned as it was.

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
    with open_work(run, Path(repository), home) as (ledger, store), lock_worktree(store.repository) as worktree:
        refuse_unproved(ledger, partial)
        head = resolve(store.repository, "HEAD")
        result, repair = rebuilt_on(ledger, store, head, handoff), f"To have it repaired: nextleg rebase {ledger.run}"
        # A run that started with uncommitted work needs that work, so it is judged on top of the files as they are.
        edited = _edited_files(ledger, store)
        files = commit_files(store.repository, edited) if edited else head
        whole = rebuilt_on(ledger, store, files, handoff) if edited else result
        yours, repair = ("files", f"Commit your changes. {repair}") if edited else ("commits", repair)
        if whole.conflicts:
            where = listed(whole.conflicts)
            raise InputError(f"The work conflicts with your {yours} in {where}. Nothing was changed. {repair}")
        # No commit can hold the run's change to a file without the user's uncommitted change to it.
        as_patch = bool(result.conflicts or edited & store.differences(store.work_of(head), result.work).keys())
        old, new = (files, whole.commit) if as_patch else (head, result.commit)
        if new and new != old:
            store.send(new, old)
            if not as_patch:
                worktree.refuse_clashes(old, new)  # Now too, since the checks may take long.
            if failures := failures_on(ledger, home, store.work_of(files), whole.work):
                raise InputError(
                    f"The work fails on top of your {yours}.\n\n{failures}\n\nNothing was changed. {repair}"
                )
            patch_files(store.repository, old, new) if as_patch and old else worktree.fast_forward(old, new)
        with suppress(Exception):  # The work has landed, even if a full disk leaves no room to say so.
            if new and (new != old or not ledger.last(Applied)):
                _record_applied(ledger, "" if as_patch else new)
        return None if new == old else (head or "") if as_patch else new


def refuse_unproved(ledger: Ledger, partial: bool) -> None:
    if (state := current_state(ledger).state) != "done" and not partial:
        remedy = "To take its accepted checkpoints, add --partial."
        raise InputError(f"Run {ledger.run} is {state}, so its goal is not proved. {remedy}")


def _edited_files(ledger: Ledger, store: Store) -> set[str]:
    """List the uncommitted files that matter to a run which started with `--dirty`. For any other run, none."""
    if not (taken := origin_of(ledger).uncommitted):
        return set()
    changed, untracked = find_uncommitted(store.repository)
    return changed | (untracked & {*store.entries(taken), *store.entries(RunSnapshot(ledger).tree)})


def _record_applied(ledger: Ledger, commit: str) -> None:
    """Mark the finished runs whose work has landed. One that was resumed after it was followed up has more."""
    chain = list(map(RunSnapshot, chain_of(ledger)))
    for run, later in zip(chain, [*(each.started for each in chain[1:]), None], strict=True):
        has_landed = not later or later.base_tree == run.tree
        if later and later.uncommitted:  # Its base also holds the user's files, so the trees always differ.
            has_landed = all(each.at < later.at for each in run.ledger.all(Commit, last=1))
        if has_landed and current_state(run.ledger).state == "done":
            run.ledger.add(Applied(commit=commit))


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
    with open_work(run, Path(repository), home) as (old, store), open_ledger(home=home) as new:
        head = resolve(store.repository, "HEAD")
        before, result = store.work_of(head), rebuilt_on(old, store, head)
        if result.work == before and not result.conflicts:
            raise InputError(f"Your branch already holds the work of run {old.run}.")
        store.send(store.commit(result.work, [head], "Merged work"), head)  # The new store reads it from there.
        goal, users = _goal_of_rebase(old), users_goal(old)
        files = [contract.file for contract in old.all(Contract) if contract.file and Path(contract.file).is_file()]
        # First what the user wrote, so that a model's commands are not taken for theirs.
        contracts = [Contract(goal=users, file=files[-1] if files else None)] if users else []
        contracts.append(Contract(goal=goal, derived=True))
        new.secrets.add(carried_secrets(store.repository, head, goal.carry))
        paused = StateChanged(state="paused", reason="it has not been driven yet")
        records: list[Record] = [old.latest(Configured), *contracts, paused]
        record_start(new, RunRequest(goal.outcome, None), store.repository, home, records)
        trees = {"checkpoint": SOLE_CHECKPOINT, "before": before, "tree": result.work}
        records = [Opened(round=1, checkpoint=SOLE_CHECKPOINT), Attempt(round=1, milestone=0, **trees)]
        if result.conflicts:
            text = f"The work conflicts with newer commits, in {listed(result.conflicts)}. Resolve it, keeping both."
            judgement = Judgement(problems=[Problem(kind="conflict", text=text, paths=result.conflicts)])
            records.append(Round(number=1, outcome="failed", judgement=judgement, **trees))
        new.add(*records)
        return new.run


def rebuilt_on(ledger: Ledger, store: Store, onto: str | None, with_handoff: bool = False) -> Rebuilt:
    origin, last = origin_of(ledger).commit, ledger.last(Commit)
    if last is None or (last.work == store.work_of(origin) and not with_handoff):
        raise InputError(f"Run {ledger.run} has no accepted work to apply.")
    publish(ledger, store)
    return rebuild(store, origin, last.commit, onto, with_handoff=with_handoff)


def _verification_request(ledger: Ledger, before: str, tree: str) -> VerificationRequest:
    """Ask that `tree` meets all that the run proved: its passed checkpoints, and its final checks if it is done."""
    snapshot, is_done = RunSnapshot(ledger), current_state(ledger).state == "done"
    final = snapshot.final_checks if is_done else []
    unlocked = [path for run in map(RunSnapshot, chain_of(ledger)) for path in run.unlocked(*run.passed)]
    checks = distinct([*final, *snapshot.checks_of(*snapshot.passed)])
    return VerificationRequest(
        base=before, before=before, tree=tree, checks=checks, unlocked=unlocked, removable=unlocked, final=is_done
    )


def failures_on(ledger: Ledger, home: Path, before: str, tree: str) -> str:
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

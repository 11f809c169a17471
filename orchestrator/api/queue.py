"""Run several goals in order, each from the last one that was done, under one total budget."""

from collections.abc import Sequence
from contextlib import ExitStack
from pathlib import Path
from typing import Unpack

from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.budget import Budget, Limits
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.keywords import RunKeywords
from nextleg.orchestrator.git.commands import find_repository
from nextleg.orchestrator.ledger.activity import Configured, Started, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger, Listener
from nextleg.orchestrator.ledger.runs import QueuedGoal, not_started
from nextleg.orchestrator.ledger.status import Status, status_of
from nextleg.orchestrator.session.driving import SIGNAL_REASONS, open_ledger

from .run import resume
from .sources import RunRequest, understand_goal
from .start import StartingPoint, choose_agents, record_start, refuse_branch_clash
from .starting_point import choose_start, follow_up


def run_queue(
    goals: Sequence[Goal | Path | str],
    *,
    verify: Sequence[str] | str = (),
    from_run: str | None = None,
    dirty: bool | None = None,
    repository: Path | str = ".",
    home: Path | None = None,
    on_record: Listener | None = None,
    drive: bool = True,
    **flags: Unpack[RunKeywords],
) -> list[Status]:
    """Run goals in order, each as a follow-up of the last one that was done. Return the statuses of their runs.

    A run that stops does not end the queue. Once the budget is used up, the goals that are left are only recorded.
    After Ctrl-C or a crash, the command `nextleg resume` goes on with the last run and the goals behind it.

    Args:
        goals: What `run` takes as a goal. All are read and validated before the first starts.
        verify: Final checks for every goal.
        from_run: The id of a run for the first goal to follow up.
        dirty: Whether to start with your uncommitted work. With None, changes that bear on a goal are refused.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
        on_record: Called with the ledger and each record that a run adds to it, from any thread.
        drive: With False, the queue and its first run are only recorded.
        **flags: Agents and options. The limits are totals for the queue, and each goal's own `budget` holds too.
    """
    folder, home = Path(repository).resolve(), home or state_home()
    root = find_repository(folder)
    refuse_branch_clash(root)
    requests = [understand_goal(goal, verify, root, folder) for goal in goals]
    choices = [choose_agents(flags, folder, request.goal)[1] for request in requests]
    start = choose_start(requests, root, home, from_run=from_run, dirty=dirty)
    with ExitStack() as stack:
        ledgers = [stack.enter_context(open_ledger(home=home)) for _ in requests]
        runs = [ledger.run for ledger in ledgers]
        for ledger, request, records in zip(ledgers, requests, choices, strict=True):
            ledger.add(*records, *request.records)
            asked = {"title": request.title, "goal": request.goal, "file": request.file, "project": request.project}
            ledger.add(QueuedGoal(runs=runs, options=ledger.latest(Configured).options, **asked))
        first = _record_run(ledgers[0], start, [], root, home, on_record)
    return resume_queue(first.run, home=home, on_record=on_record) if drive else [first]


def resume_queue(
    run: str, *, home: Path | None = None, on_record: Listener | None = None, **flags: Unpack[RunKeywords]
) -> list[Status]:
    """Resume a queue's last run with `flags`, and run the goals behind it. Return the statuses of the whole queue."""
    home = home or state_home()
    with open_ledger(run, home) as ledger:
        runs, root = ledger.latest(QueuedGoal).runs, Path(ledger.latest(Started).folder)
        statuses = [status_of(Ledger(ledger.tables, earlier)) for earlier in runs[: runs.index(run)]]
        statuses.append(_drive(ledger, home, on_record, flags))
        for later in not_started(ledger):
            if statuses[-1].reason in SIGNAL_REASONS.values():
                break
            start = _start_after(Ledger(ledger.tables, statuses[-1].run), root, home)
            status = _record_run(later, start, statuses, root, home, on_record)
            statuses.append(_drive(later, home, on_record, {}) if status.state == "paused" else status)
    return statuses


def _start_after(previous: Ledger, root: Path, home: Path) -> StartingPoint:
    """Start from the previous run's work if it is done, and else from where it started."""
    started = previous.latest(Started)
    if status_of(previous).state == "done":
        return follow_up(previous.run, root, home)
    if started.continues:
        return follow_up(started.continues, root, home, started.uncommitted)
    return StartingPoint(started.base, uncommitted=started.uncommitted)


def _record_run(
    ledger: Ledger, start: StartingPoint, earlier: list[Status], root: Path, home: Path, on_record: Listener | None
) -> Status:
    """Record a queued goal's run, with what the earlier runs have left of the budget as its limits."""
    queued = ledger.latest(QueuedGoal)
    options, left = queued.options, _left_of(queued.options.budget_for(Budget()).limits(), earlier)
    if used_up := [name for name, limit in left.items() if limit <= 0]:
        state = StateChanged(state="budget-exhausted", reason=f"its queue had used up the {used_up[0]} before its turn")
    else:
        state = StateChanged(state="paused", reason="it has not been driven yet")
        own = (queued.goal.budget if queued.goal else Budget()).model_dump(exclude_none=True)
        limits = own | {name: min(limit, own.get(name, limit)) for name, limit in left.items()}
        options = options.but(budget=Budget(**limits))
    request = RunRequest(queued.title, queued.goal, queued.file, project=queued.project)
    record_start(ledger, request, root, home, [Configured(options=options), state], start)
    if on_record:
        for record in ledger.since(0):
            on_record(ledger, record)
    return status_of(ledger)


def _drive(ledger: Ledger, home: Path, on_record: Listener | None, flags: RunKeywords) -> Status:
    before = ledger.last(StateChanged)
    try:
        return resume(ledger.run, repository=ledger.latest(Started).folder, home=home, on_record=on_record, **flags)
    except Exception:
        if ledger.last(StateChanged) == before or status_of(ledger).state != "interrupted":
            raise
        return status_of(ledger)  # Its state holds the error, for the morning.


def _left_of(total: Limits, statuses: list[Status]) -> dict[str, float]:
    left = {
        "rounds": total.rounds - sum(status.rounds for status in statuses),
        "minutes": total.minutes - sum(status.spent.seconds for status in statuses) / 60,
        "usd": total.usd - sum(status.spent.usd or 0 for status in statuses),
    }
    tokens = total.tokens - sum(status.spent.tokens for status in statuses)
    return left | ({"tokens": tokens} if total.caps_all_tokens else {})

"""Run several goals in order, each from the last one that was done, under one total budget."""

from collections.abc import Sequence
from pathlib import Path
from typing import Unpack

from nextleg.agents.choosing import choose_options
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.budget import Budget, Limits
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.keywords import RunKeywords
from nextleg.orchestrator.git.commands import find_repository
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.ledger.status import Status, status_of
from nextleg.orchestrator.session.driving import SIGNAL_REASONS, open_ledger

from .run import Listener, resume
from .start import choose_agents, record_start, refuse_branch_clash, understand_goal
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
    **flags: Unpack[RunKeywords],
) -> list[Status]:
    """Run goals in order, each as a follow-up of the last one that was done. Return a status for each.

    A run that stops does not end the queue. Once the budget is used up, or after Ctrl-C, the goals that are left are
    only recorded, for `resume`.

    Args:
        goals: What `run` takes as a goal. All are read and validated before the first starts.
        verify: Final checks for every goal.
        from_run: The id of a run for the first goal to follow up.
        dirty: Whether to start with your uncommitted work. With None, changes that bear on a goal are refused.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
        on_record: Called with the ledger and each record that a run adds to it, from any thread.
        **flags: Agents and options. The limits are totals for the queue, and each goal's own `budget` holds too.
    """
    folder, home = Path(repository).resolve(), home or state_home()
    root = find_repository(folder)
    refuse_branch_clash(root)
    requests = [understand_goal(goal, verify, root, folder) for goal in goals]
    choices = [choose_agents(flags, folder, request.goal)[1] for request in requests]
    total = choose_options(flags, folder, needs=())[0].budget_for(Budget()).limits()
    start = choose_start(requests, root, home, from_run=from_run, dirty=dirty)
    statuses: list[Status] = []
    for request, records in zip(requests, choices, strict=True):
        if statuses and statuses[-1].state == "done":
            start = follow_up(statuses[-1].run, root, home)
        left = _left_of(total, statuses)
        stop = _reason_to_skip(left, statuses)
        with open_ledger(home=home) as ledger:
            with ledger.listening(lambda record: on_record and on_record(ledger, record)):
                waiting = StateChanged(state="paused", reason="it has not been driven yet")
                record_start(ledger, request, root, home, [*records, stop or waiting], start)
            if not stop:
                own = (request.goal.budget if request.goal else Budget()).model_dump(exclude_none=True)
                limits = Budget(**own | {name: min(limit, own.get(name, limit)) for name, limit in left.items()})
                try:
                    resume(ledger.run, repository=folder, home=home, on_record=on_record, budget=limits)
                except Exception:
                    if status_of(ledger).state != "interrupted":  # That state holds the error, for the morning.
                        raise
            statuses.append(status_of(ledger))
    return statuses


def _left_of(total: Limits, statuses: list[Status]) -> dict[str, float]:
    left = {
        "rounds": total.rounds - sum(status.rounds for status in statuses),
        "minutes": total.minutes - sum(status.spent.seconds for status in statuses) / 60,
        "usd": total.usd - sum(status.spent.usd or 0 for status in statuses),
    }
    tokens = total.tokens - sum(status.spent.tokens for status in statuses)
    return left | ({"tokens": tokens} if total.caps_all_tokens else {})


def _reason_to_skip(left: dict[str, float], statuses: list[Status]) -> StateChanged | None:
    if any(status.reason in SIGNAL_REASONS.values() for status in statuses):
        return StateChanged(state="paused", reason="its queue was stopped before its turn")
    if used_up := [name for name, limit in left.items() if limit <= 0]:
        return StateChanged(state="budget-exhausted", reason=f"its queue had used up the {used_up[0]} before its turn")
    return None

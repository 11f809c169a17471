"""The budgets of a cycle and of a day, which cap each goal run."""

from collections.abc import Iterable
from datetime import datetime
from math import inf
from typing import NamedTuple

from nextleg.orchestrator.contract.budget import Budget, Limits
from nextleg.orchestrator.ledger.activity import Spent
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.loops import Charged
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import limits_of

from .cycle import Cycle
from .loop import Loop
from .schedule import next_midnight

DAILY_DEFAULT = Budget(usd=100)
_UNPRICED = "tokens without a price"
Amounts = dict[str, float]
"""By the name of a limit."""


class Allowance(NamedTuple):
    limits: Amounts
    """The totals that the goal run may reach."""
    used_up: str = ""
    until: float | None = None


def spent_by(ledger: Ledger) -> Amounts:
    spent = ledger.last(Spent) or Spent()
    return {
        "rounds": RunSnapshot(ledger).rounds,
        "minutes": spent.seconds / 60,
        "usd": spent.usd or 0,
        "tokens": spent.tokens,
        _UNPRICED: spent.unpriced_tokens,
    }


def total(amounts: Iterable[Amounts]) -> Amounts:
    listed = list(amounts)
    return {name: sum(each[name] for each in listed) for name in (*Limits.model_fields, _UNPRICED)}


def today(loop: Loop) -> str:
    return datetime.fromtimestamp(loop.now(), loop.zone).date().isoformat()


def spent_today(loop: Loop) -> Amounts:
    charges = [(spent_by(loop.ledger_of(c.run)), c.before) for c in loop.ledger.all(Charged, today(loop))]
    return total({name: now[name] - before.get(name, 0) for name in now} for now, before in charges)


def allowance(cycle: Cycle, cycle_limits: Limits, own: Limits, run: Ledger | None) -> Allowance:
    """Work out what a goal run may spend within the budgets of its goal, the cycle and the day."""
    loop, used = cycle.loop, spent_by(run) if run else total([])
    in_cycle = total(spent_by(loop.ledger_of(name)) for name in cycle.goal_runs)
    daily = loop.spec.daily_budget.over(DAILY_DEFAULT).model_dump(exclude_none=True)
    budgets = [
        ("the cycle's", _bounds(cycle_limits), in_cycle, None),
        ("the goal's", _bounds(own), used, None),
        ("today's", daily, spent_today(loop), next_midnight(loop.zone, loop.now())),
    ]
    limits = _bounds(own)
    # A round is counted when it opens, and one that is open may be finished.
    midway = run is not None and any(RunSnapshot(run).open_round(c.id) for c in RunSnapshot(run).checkpoints)
    for whose, bounds, spent, until in budgets:
        for name, bound in bounds.items():
            left = round(bound - spent[name], 6)
            if left <= 0 and not (name == "rounds" and (midway or _only_checks_left(run))):
                unit = name.removesuffix("s") if bound == 1 else name
                return Allowance({}, f"{whose} budget of {bound:,.10g} {unit} is used up", until)
            limits[name] = min(limits.get(name, inf), used[name] + max(0, left))
    # The goal run keeps the default limit on tokens itself, unless an earlier allowance gave it one on all of them.
    unpriced = limits.pop(_UNPRICED, None)
    if unpriced and "tokens" not in limits and run and limits_of(RunSnapshot(run)).caps_all_tokens:
        limits["tokens"] = used["tokens"] + unpriced - used[_UNPRICED]
    return Allowance(limits)


def _bounds(limits: Limits) -> Amounts:
    return {_UNPRICED if name == "tokens" and not limits.caps_all_tokens else name: bound for name, bound in limits}


def _only_checks_left(run: Ledger | None) -> bool:
    return run is not None and bool(RunSnapshot(run).checkpoints) and not RunSnapshot(run).to_do

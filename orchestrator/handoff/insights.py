"""What runs have in common: where they failed, what slowed them, what each role cost and what they learned."""

from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from ..contract.budget import Totals
from ..contract.model import Model
from ..contract.text import one_line
from ..ledger.activity import Asked, Call, FailedCall, Standing
from ..ledger.ledger import Ledger
from ..ledger.plans import Drift, PlanRequest
from ..ledger.rounds import Lesson, Round
from ..ledger.status import current_standing
from .skills import Skill, offer, skill_file

_MOST = 15


class Cost(Totals):
    role: str


class Insights(Model):
    states: dict[str, int]
    rounds: int
    failures: dict[str, int]
    abandoned: list[str]
    friction: dict[str, int]
    costs: list[Cost]
    skills: list[Skill]
    """Rules that the repository does not have yet."""


def sum_up(ledgers: list[Ledger], repository: Path) -> Insights:
    rounds = [round_ for ledger in ledgers for round_ in ledger.all(Round)]
    failures = Counter(f"{r.checkpoint}, {p.kind}: {one_line(p.text, 160)}" for r in rounds for p in r.problems[:1])
    skills = {s.name: s for ledger in ledgers for s in (offer(x.text, ledger.run) for x in ledger.all(Lesson, "rule"))}
    abandoned = [lesson.text for ledger in ledgers for lesson in ledger.all(Lesson, "abandoned")]
    return Insights(
        states=Counter(current_standing(ledger).state for ledger in ledgers),
        rounds=len(rounds),
        failures=dict(failures.most_common(_MOST)),
        abandoned=list(dict.fromkeys(abandoned))[:_MOST],
        friction=dict(Counter(text for ledger in ledgers for text in _friction(ledger)).most_common(_MOST)),
        costs=_costs(ledgers),
        skills=[skill for skill in skills.values() if not skill_file(repository, skill).exists()],
    )


def _friction(ledger: Ledger) -> Iterator[str]:
    """Whatever cost time without being work on the goal."""
    yield from (f"a question for you ({asked.question.kind})" for asked in ledger.all(Asked))
    yield from (f"a failed call of the {call.role}" for call in ledger.all(FailedCall))
    yield from (f"drift to {path}" for drift in ledger.all(Drift) for path in drift.paths)
    yield from ("a plan sent back" for _ in ledger.all(PlanRequest))
    yield from ("a round without progress" for round_ in ledger.all(Round) if round_.stalls)
    stops = ("waiting", "blocked", "budget-exhausted")
    yield from (f"{s.state}: {one_line(s.reason, 100)}" for s in ledger.all(Standing) if s.state in stops)


def _costs(ledgers: list[Ledger]) -> list[Cost]:
    by_role: dict[str, Totals] = defaultdict(Totals)
    for ledger in ledgers:
        calls: list[Call | FailedCall] = [*ledger.all(Call), *ledger.all(FailedCall)]
        for call in calls:
            unpriced = int(isinstance(call, Call) and call.usage.usd is None)
            by_role[call.role] += Totals.of(call.usage).but(calls=1, seconds=call.seconds, unpriced_calls=unpriced)
    costs = [
        Cost(role=role, **spent.but(seconds=round(spent.seconds, 3)).model_dump()) for role, spent in by_role.items()
    ]
    return sorted(costs, key=lambda cost: (cost.usd or 0, cost.tokens, cost.seconds), reverse=True)

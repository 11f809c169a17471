"""Summarize runs: where they failed, what each role cost, and the rules that could become skills."""

import json
import re
from collections import Counter, defaultdict
from collections.abc import Iterator
from pathlib import Path

from nextleg.orchestrator.contract.budget import Totals
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import digest, one_line
from nextleg.orchestrator.handoff.guidance import SKILLS
from nextleg.orchestrator.ledger.activity import Asked, Call, FailedCall, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.plans import Drift, PlanRequest
from nextleg.orchestrator.ledger.rounds import Lesson, Round
from nextleg.orchestrator.ledger.status import current_state


class LearnedSkill(Model):
    name: str
    rule: str
    run: str


def skill_from_rule(rule: str, run: str) -> LearnedSkill:
    """Name a skill after its rule, so that an accepted rule is not offered again."""
    words = "-".join(re.findall("[a-z0-9]+", rule.lower())[:4])[:50].strip("-")
    return LearnedSkill(name=f"{words or 'rule'}-{digest(rule.casefold())[:4]}", rule=rule, run=run)


def skill_file(repository: Path, skill: LearnedSkill) -> Path:
    return repository / SKILLS / skill.name / "SKILL.md"


def accept_skill(repository: Path, skill: LearnedSkill) -> Path:
    path = skill_file(repository, skill)
    path.parent.mkdir(parents=True, exist_ok=True)
    description = json.dumps(one_line(skill.rule, 1024), ensure_ascii=False)  # A JSON string is a safe YAML one.
    path.write_text(f"---\nname: {skill.name}\ndescription: {description}\n---\n\n{skill.rule}\n", encoding="utf-8")
    return path


_MAX_ENTRIES = 15


class Cost(Totals):
    role: str


class Insights(Model):
    states: dict[str, int]
    rounds: int
    failures: dict[str, int]
    abandoned: list[str]
    friction: dict[str, int]
    costs: list[Cost]
    skills: list[LearnedSkill]
    """Rules that the repository does not have yet."""


def summarize(ledgers: list[Ledger], repository: Path) -> Insights:
    rounds = [round_ for ledger in ledgers for round_ in ledger.all(Round)]
    failures = Counter(f"{r.checkpoint}, {p.kind}: {one_line(p.text, 160)}" for r in rounds for p in r.problems[:1])
    skills = {
        s.name: s
        for ledger in ledgers
        for s in (skill_from_rule(x.text, ledger.run) for x in ledger.all(Lesson, "rule"))
    }
    abandoned = [lesson.text for ledger in ledgers for lesson in ledger.all(Lesson, "abandoned")]
    return Insights(
        states=Counter(current_state(ledger).state for ledger in ledgers),
        rounds=len(rounds),
        failures=dict(failures.most_common(_MAX_ENTRIES)),
        abandoned=list(dict.fromkeys(abandoned))[:_MAX_ENTRIES],
        friction=dict(Counter(text for ledger in ledgers for text in _friction(ledger)).most_common(_MAX_ENTRIES)),
        costs=_costs(ledgers),
        skills=[skill for skill in skills.values() if not skill_file(repository, skill).exists()],
    )


def _friction(ledger: Ledger) -> Iterator[str]:
    """List whatever cost time without being work on the goal."""
    yield from (f"a question for you ({asked.question.kind})" for asked in ledger.all(Asked))
    yield from (f"a failed call of the {call.role}" for call in ledger.all(FailedCall))
    yield from (f"drift to {path}" for drift in ledger.all(Drift) for path in drift.paths)
    yield from ("a plan sent back" for _ in ledger.all(PlanRequest))
    yield from ("a round without progress" for round_ in ledger.all(Round) if round_.stalls)
    stops = ("waiting", "blocked", "budget-exhausted")
    yield from (f"{s.state}: {one_line(s.reason, 100)}" for s in ledger.all(StateChanged) if s.state in stops)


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

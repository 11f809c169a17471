"""List every case on which a verdict differs from the label, with what a person needs to settle it."""

from collections import defaultdict
from collections.abc import Sequence

from nextleg.evals.harness.repositories import diff_of
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.experiments import EvaluatorResult, Mistake, Table

from .labels import absolute
from .rates import Score, ScoredVerdict

Verdicts = list[tuple[str, ScoredVerdict]]
"""Those on one case, each with its evaluator's name."""


def mistakes_table(scores: Sequence[Score], source: str) -> Table:
    """List the cases that are misjudged most often first, and false accepts before false rejects."""
    by_case: dict[str, Verdicts] = defaultdict(list)
    for score in scores:
        for item in score.verdicts:
            name = f"{score.name}, repeat {item.repeat}" if item.repeat > 1 else score.name
            by_case[item.case.id].append((name, item))
    misjudged = [verdicts for verdicts in by_case.values() if _mistaken(verdicts)]
    misjudged.sort(key=lambda verdicts: (-len(_mistaken(verdicts)), verdicts[0][1].case.label == "right"))
    mistakes = [_mistake(verdicts, source) for verdicts in misjudged]
    rows = [
        [each.case, each.summary, one_line(f"{each.label}. {each.why}"), one_line(each.reason, 300)]
        for each in mistakes
    ]
    return Table(title="Worst cases", columns=["Case", "Verdict", "Truth", "It said"], rows=rows, mistakes=mistakes)


def _mistaken(verdicts: Verdicts) -> Verdicts:
    return [(name, item) for name, item in verdicts if item.mistaken]


def _mistake(verdicts: Verdicts, source: str) -> Mistake:
    _, first = _mistaken(verdicts)[0]
    names = "; ".join(name for name, _ in _mistaken(verdicts))
    return Mistake(
        case=first.case.id,
        source=absolute(source),
        label=first.case.label,
        why=first.case.why,
        goal=first.case.goal.outcome,
        diff=diff_of(first.case),
        summary=f"{first.judged.verdict} by {names}",
        reason=_reason(first.judged),
        results=[(name, item.judged) for name, item in verdicts],
    )


def _reason(result: EvaluatorResult) -> str:
    """Give the evaluator's own words, without the criterion that an objection starts with."""
    against = [text for reply in result.replies for text in reply.reasons_against]
    return " ".join(dict.fromkeys(against)) if against and result.verdict == "rejected" else result.said

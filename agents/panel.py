"""A panel of evaluators: each grades the work apart, in a way of its own, and the majority decides."""

from collections.abc import Callable
from itertools import cycle

from nextleg.orchestrator.contract.verdict import Fault, Grades

METHODS = (
    "Use the work as its user would, before you read any of it.",
    "Start from the edges and the errors.",
    "Read the whole change first, as if you had to maintain it.",
)


def panel_grades(size: int, ask: Callable[[int, str], Grades]) -> Grades:
    """Ask members, each with its number and its method, until one side has won. A tie rejects the work."""
    accepting: list[Grades] = []
    rejecting: list[Grades] = []
    methods = enumerate(cycle(METHODS), 1)
    while 2 * len(accepting) <= size and 2 * len(rejecting) < size:
        grades = ask(*next(methods))
        (rejecting if grades.reasons_against else accepting).append(grades)
    return _joined(accepting, rejecting) if 2 * len(accepting) > size else _joined(rejecting, [])


def _joined(majority: list[Grades], outvoted: list[Grades]) -> Grades:
    """Keep all that the majority found. What an outvoted member objected to is handed on as minor findings."""
    # Members list the requirements in words of their own, so one list is taken: that which misses most.
    strictest = max(majority, key=lambda grades: sum(not each.met for each in grades.requirements))
    by_id = {grade.id: grade for grades in majority for grade in grades.criteria}
    by_id |= {grade.id: grade for grades in majority for grade in grades.criteria if not grade.met}
    findings = [fault for grades in majority for fault in grades.findings]
    findings += [
        Fault(severity="minor", text=f"An outvoted evaluator objected: {text}")
        for grades in outvoted
        for text in grades.reasons_against
    ]
    unique = {(fault.severity, fault.text, fault.probe): fault for fault in findings}
    return strictest.but(criteria=list(by_id.values()), findings=list(unique.values()))

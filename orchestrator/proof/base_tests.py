"""Which of the base's test files a model may unlock. A person may unlock any."""

from collections.abc import Iterable
from dataclasses import dataclass

from .check_evaluation import CheckEvaluation


@dataclass(frozen=True)
class BaseTests:
    green: frozenset[str]
    """Files with reported tests, none of them red."""
    red: frozenset[str]
    """Files with a test that was red or never ran, and the scripts of red checks that report no tests."""
    is_all_green: bool
    """Single tests were reported, and none was red."""

    @classmethod
    def of(cls, evaluations: Iterable[CheckEvaluation]) -> "BaseTests":
        """Sort the files by how these checks ran before any work."""
        reported, red, scripts = set[str](), set[str](), set[str]()
        for evaluation in evaluations:
            report = evaluation.then.run.report
            cases = [case for case in report.cases if case.outcome != "deselected"] if report else []
            reported |= {case.file for case in cases}
            red |= {case.file for case in cases if case.is_red or case.outcome == "unrun"}
            if evaluation.then.reason and not cases:
                scripts |= {*evaluation.suite.scripts, *evaluation.suite.commands.makefiles}
        return cls(frozenset(reported - red - scripts), frozenset(red | scripts), bool(reported) and not red)

    def may_unlock(self, path: str) -> bool:
        """A fixture or a settings file can decide any test, so it stays locked while one is red."""
        return path in self.green or (self.is_all_green and path not in self.red)

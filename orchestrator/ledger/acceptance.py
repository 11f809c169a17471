"""Records of the acceptance suite: the tests that the tester wrote, and how the work fared against them."""

from typing import Literal

from nextleg.orchestrator.contract.fields import Many, Text
from nextleg.orchestrator.contract.guesses import Guess
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import digest, one_line, plural

from .ledger import Record
from .snapshot import RunSnapshot

SUITE_FOLDER = ".nextleg/acceptance"
"""Where the suite lies in a checkout. No work can hold this path, and test runners do not look there."""


class AcceptanceTest(Model):
    name: Text
    quote: Text
    """The sentence that the test rests on."""
    source: str | None = None
    """The document that holds the sentence, unless the request does."""


class Ruling(Model):
    """Who is right about the tests that fail for one cause."""

    tests: Many[str]
    verdict: Literal["upheld", "retired", "ambiguous"]
    reason: Text
    input: str = ""
    expected: str = ""
    actual: str = ""


class Suite(Record, kind="suite"):
    """The tester's work. Its files are kept here and not in git, whose objects the generator can read."""

    verbatim = True
    name: str
    command: str = ""
    """Runs the test whose name is added to it."""
    files: dict[str, str] = {}
    tests: list[AcceptanceTest] = []
    caveats: list[str] = []

    def key(self) -> str:
        return self.name


class SuiteRun(Record, kind="suite-run"):
    """The suite's tests that still stand, run on one tree, with the rulings on those that failed."""

    suite: str
    tree: str
    passed: list[str] = []
    rulings: list[Ruling] = []
    caveats: list[str] = []

    def topic(self) -> str:
        return self.suite

    def ruled(self, *verdicts: str) -> list[str]:
        """List the tests that got one of these verdicts."""
        return [name for ruling in self.rulings if ruling.verdict in verdicts for name in ruling.tests]

    @property
    def summary(self) -> str:
        counts = [f"{len(self.ruled(verdict))} {verdict}" for verdict in ("upheld", "retired", "ambiguous")]
        failed = f" Of those that failed: {', '.join(counts)}." if self.rulings else ""
        return f"{plural(len(self.passed), 'acceptance test')} passed.{failed}"


def suite_name(snapshot: RunSnapshot) -> str:
    """Name the suite and its call after the request, so that an amended request gets a new one."""
    return f"tester-{digest(snapshot.request)[:8]}"


def suite_results(snapshot: RunSnapshot) -> tuple[int, list[Guess], list[str]]:
    """Return, for the receipt, how many tests the accepted work passes, the ambiguities, and the caveats."""
    suite = snapshot.ledger.get(Suite, suite_name(snapshot)) if snapshot.contract else None
    if not suite:
        return 0, [], []
    runs, quotes = snapshot.ledger.all(SuiteRun, suite.name), {test.name: test.quote for test in suite.tests}
    ambiguities = [
        Guess(choice=f'"{one_line(quotes[ruling.tests[0]], 100)}" is ambiguous. {ruling.reason}', risk="high")
        for run in runs
        for ruling in run.rulings
        if ruling.verdict == "ambiguous"
    ]
    last = runs[-1] if runs and runs[-1].tree == snapshot.tree else SuiteRun(suite=suite.name, tree="")
    return 0 if last.ruled("upheld") else len(last.passed), ambiguities, [*suite.caveats, *last.caveats]

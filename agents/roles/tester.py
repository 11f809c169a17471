"""The tester writes an acceptance suite from the request alone. The arbiter rules on the tests that the work fails."""

from collections import Counter
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter, ValidationError

from nextleg.orchestrator.config.mistakes import summarise
from nextleg.orchestrator.contract.fields import Text
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.acceptance import SUITE_FOLDER, AcceptanceTest, Ruling

from .role import Role, RoleInput

MOST_TESTS = 300
_MOST_BYTES = 4 * 2**20
_TEST_LIST = f"{SUITE_FOLDER}/tests.json"


class TesterReply(Model):
    command: Text
    """Runs one test from the repository's root, once that test's name is added as a last argument."""


class TesterInput(RoleInput):
    """Holds nothing of the plan or of the work."""

    request: str
    checkout: Path
    folder: str = SUITE_FOLDER
    most_tests: int = MOST_TESTS

    def brief(self) -> dict[str, Any]:
        return {"folder": self.folder}

    def fault_in(self, reply: TesterReply) -> str | None:
        try:
            read_suite(self.checkout)
        except ValueError as error:
            return str(error)
        return None


def read_suite(checkout: Path) -> tuple[dict[str, str], list[AcceptanceTest]]:
    """Read the suite's files, by their paths in the checkout, and its tests. Raises `ValueError` if it is unusable."""
    root = checkout.resolve()
    # A link could lead to a file that the tester may not read.
    paths = [path for path in sorted((root / SUITE_FOLDER).rglob("*")) if path.is_file() and path.resolve() == path]
    paths = [path for path in paths if not {"__pycache__", ".pytest_cache"}.intersection(path.parts)]
    if sum(path.stat().st_size for path in paths) > _MOST_BYTES:
        raise ValueError(f"{SUITE_FOLDER} holds more than {_MOST_BYTES // 2**20} MB; remove what the tests can make")
    files = {str(path.relative_to(root)): path.read_bytes().decode(errors="replace") for path in paths}
    if _TEST_LIST not in files:
        raise ValueError(f"it wrote no {_TEST_LIST}")
    try:
        tests = TypeAdapter(list[AcceptanceTest]).validate_json(files[_TEST_LIST])
    except ValidationError as error:
        raise ValueError(f"{_TEST_LIST} is not a list of tests: {summarise(error)}") from None
    if len(tests) > MOST_TESTS or len({test.name for test in tests}) < len(tests):
        raise ValueError(f"{_TEST_LIST} must list at most {MOST_TESTS} tests, each under a name of its own")
    return files, tests


class FailedTest(AcceptanceTest):
    output: str
    history: str = ""
    """How it fared on earlier work."""


class ArbiterReply(Model):
    rulings: list[Ruling]


class ArbiterInput(RoleInput):
    """Holds nothing of the plan, and nothing that the generator said."""

    request: str
    command: str
    failed: list[FailedTest]
    folder: str = SUITE_FOLDER

    def brief(self) -> dict[str, Any]:
        return {"tests": [test.name for test in self.failed]}

    def fault_in(self, reply: ArbiterReply) -> str | None:
        ruled = Counter(name for ruling in reply.rulings for name in ruling.tests)
        wanted = Counter(test.name for test in self.failed)
        if wrong := (ruled - wanted) + (wanted - ruled):
            return f"each failed test, and no other, must be in exactly one ruling; see {one_line(', '.join(wrong))}"
        if not all(r.tests and (r.verdict != "upheld" or (r.input and r.expected and r.actual)) for r in reply.rulings):
            return "each ruling needs `tests`, and one that upholds them also `input`, `expected` and `actual`"
        return None


TESTER = Role("tester", "evaluator", TesterInput, TesterReply, tools="edit", optional=True)
ARBITER = Role("arbiter", "evaluator", ArbiterInput, ArbiterReply, tools="inspect", optional=True)

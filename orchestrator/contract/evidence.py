"""What the gates are asked, and what they find. Work is named by the id of its git tree."""

from typing import Literal

from .checks import Check
from .model import Model

ProblemKind = Literal[
    "check",  # a check fails
    "regression",  # an earlier checkpoint's check breaks
    "exam",  # only the baseline tests fail, or a check changed the tests
    "tests",  # a test is missing, newly skipped, or none ran
    "runner",  # the planted failure was not reported
    "unproved",  # nothing changed, or the work's own tests pass without it
    "protected",
    "secret",
    "diff-size",
    "file-size",
    "left-out",  # no commit can hold a part of the work
    "conflict",
    "unlisted",
    "evaluator",
    "person",
]


class Change(Model):
    path: str
    status: Literal["added", "changed", "deleted"]
    lines: int
    """Added plus removed; 0 for a binary file."""


class Problem(Model):
    """A reason not to accept the work, worded for whoever must repair it."""

    kind: ProblemKind
    text: str
    paths: list[str] = []
    size: int = 0
    """How large the fault is, where the number of paths does not say: the lines of a diff that is too long."""


class CheckResult(Model):
    """One check on one tree. For a hidden check it holds the outcome and nothing else."""

    check: str
    """`Check.id`."""
    label: str
    tree: str
    outcome: Literal["passed", "failed", "known-gap"]
    exam: Literal["current", "old", "planted"] = "current"
    hidden: bool = False
    reason: str = ""
    """Why it failed, in one line."""
    cause: Literal["setup", "cut-off", "figure", "other"] = "other"
    """Whether `setup` failed, or it was ended for its time or its output, or ran well and only missed its bound."""
    figure: float | None = None
    distance: float | None = None
    """How far the figure is from its bound; smaller is better."""
    tests: int | None = None
    """How many tests the runner reported. None without a report."""
    failing: list[str] = []
    """The first of the tests that are at fault."""
    failing_count: int = 0
    seconds: float = 0
    output: str = ""
    """The head and tail of what it printed."""
    log: str = ""
    """Path of the whole output."""
    images: list[str] = []
    detects: list[str] = []
    """What it was seen to fail on. Only the final checks fill this in."""


class VerificationRequest(Model):
    """Asks whether `tree` meets `checks` and keeps `earlier` passing."""

    base: str
    """The tree that the run started from."""
    before: str
    """The accepted tree that this work builds on."""
    tree: str
    checks: list[Check]
    earlier: list[Check] = []
    unlocked: list[str] = []
    """Patterns of test files that may change."""
    removable: list[str] = []
    """Those among them that a person has unlocked, and no model. These may also lose tests."""
    final: bool = False
    """The last gate: plant a failure, and judge the whole change from `base`."""


class Judgement(Model):
    """What the checks say of a request. The work passes when there is no problem."""

    problems: list[Problem] = []
    results: list[CheckResult] = []
    was_red: bool = False
    """A check that now passes failed without this work, so progress is proved."""
    gaps: list[str] = []
    """Known gaps with their figures, excused tests and flaky passes."""
    caveats: list[str] = []
    """Where the proof is weaker than it could be."""
    rewritten_exam: list[str] = []
    """Unlocked test files that changed. The evaluator grades whether any was weakened."""

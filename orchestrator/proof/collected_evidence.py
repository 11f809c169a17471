"""What the evaluations of a request find, in words: known gaps, caveats, and the problem that rejects the work."""

import posixpath
from dataclasses import dataclass, field

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.evidence import CheckResult, Problem, ProblemKind
from nextleg.orchestrator.contract.text import listed, plural

from .check_run import CheckRun
from .check_runner import is_metric
from .outcomes import CheckOutcome
from .strict_shell import may_hide_failure
from .suite_files import SuiteFiles


class WorkRejected(Exception):
    """Ends the evaluation at the first problem, since test suites are slow."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.text)
        self.problem = problem


@dataclass
class CollectedEvidence:
    """What the evaluations of one request have found so far."""

    results: list[CheckResult] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    rewritten_tests: list[str] = field(default_factory=list)

    def note_gaps(self, now: CheckOutcome, suite: SuiteFiles) -> None:
        """Add the known gaps and the caveats of a check that the work has met."""
        check = now.check
        label, report, gaps = check.label, now.run.report, self.gaps
        if check.hidden:
            gaps += ["A hidden check is a known gap."] if now.reason else []
            return
        if now.reason:
            gaps.append(f"{label}: {now.reason}")
        if may_hide_failure(check.run or ""):
            text = f"{label} is shell that nextleg cannot read, so a failure before `&&` or `|` may go unnoticed."
            self.caveats.append(text)
        if now.excused:
            gaps.append(f"{label}: {plural(len(now.excused), 'test')} may fail: {listed(now.excused, 20)}")
        if now.removed:
            tests = f"{plural(len(now.removed), 'test')} from unlocked files: {', '.join(now.removed)}"
            self.caveats.append(f"The work removes or renames {tests}")
        if now.run.passes_only_bare:
            self.caveats.append(f"{label} failed under nextleg's instruments, and passed without them.")
        if suite.runs_code and not report and not is_metric(check):
            hint = "; add `junit:` to the check" if suite.commands.runners else ""
            self.caveats.append(f"{label} reports no single tests, so only its exit code was judged{hint}.")
        reference = posixpath.normpath(check.screenshot or "")
        if check.screenshot and not (reference.startswith("/") or suite.covers(reference)):
            self.caveats.append(f"The reference image {check.screenshot} came with the work.")


def describe_failure(outcome: CheckOutcome, kind: ProblemKind, paths: list[str]) -> str:
    """Word a failure for whoever must repair it. Of a hidden check it says only that it failed."""
    check = outcome.check
    if outcome.run.setup_failed:
        return f"No check could run: {outcome.reason}"
    subject, reason = ("A hidden check", "") if check.hidden else (f"`{check.label}`", f": {outcome.reason}")
    if kind == "exam" and outcome.kind == "tests":
        return f"{subject} loses tests by the changes to {listed(paths)}{reason}"
    if kind == "exam":
        return f"{subject} passes only with the changes to {listed(paths)}, which decide it{reason}"
    verb = "passed before this work, and now fails" if kind == "regression" else "failed"
    return f"{subject} {verb}{reason}"


def needs_program(check: Check, run: CheckRun) -> str:
    subject = check.label if check.hidden else f"the check `{check.label}`"
    if run.sandbox_hint:
        return f"{subject} cannot run. {run.sandbox_hint}"
    return f"{subject} needs {run.missing}, which is not installed. Install it, or add a `setup` command that does"

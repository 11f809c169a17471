"""What one run of a check comes to."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Literal

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.evidence import CheckResult, ProblemKind
from nextleg.orchestrator.contract.text import one_line, plural
from nextleg.orchestrator.sandbox.sandbox import hidden_path_in

from . import conventions
from .check_run import CheckRun
from .check_runner import is_metric
from .command_graph import reach
from .inventory import unaccounted
from .output import shown
from .reports import ReportedTest, RunnerReport
from .suite_files import SuiteFiles
from .trees import listed

_MOST_NAMED = 50
_WANTS_FAILURE = re.compile(r"(^|[;&|(]\s*)! +(?!grep|test|\[|rg|git)|\| *grep [^|;&]*(?i:fail)", re.M)

Excuse = Callable[[ReportedTest], bool]


@dataclass(frozen=True)
class CheckOutcome:
    check: Check
    ran: CheckRun
    reason: str = ""
    """Why it fails. Empty if it passes."""
    kind: ProblemKind = "check"
    failing: list[str] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)

    def result(
        self, tree: str, exam: Literal["current", "old", "planted"] = "current", gap: bool = False
    ) -> CheckResult:
        check, ran, outcome = self.check, self.ran, "known-gap" if gap else "failed" if self.reason else "passed"
        bare = CheckResult(
            check=check.id, label=check.label, tree=tree, outcome=outcome, exam=exam, hidden=check.hidden
        )
        if check.hidden:
            return bare
        misses_bound = ran.distance(check) and not (ran.code or ran.fault or self.failing)
        return bare.but(
            reason=one_line(self.reason, 400),
            cause="cut-off" if ran.cut_off else "figure" if misses_bound else "other",
            figure=ran.figure,
            distance=ran.distance(check),
            tests=sum(case.ran for case in ran.report.cases) if ran.report else None,
            failing=self.failing[:_MOST_NAMED],
            failing_count=len(self.failing),
            seconds=ran.seconds,
            output=shown(ran.output, passed=not self.reason),
            log=ran.log,
            images=ran.images,
        )


def grade(check: Check, ran: CheckRun, is_excused: Excuse) -> CheckOutcome:
    """By this run alone."""
    report = None if wants_failure(check) else ran.report
    red = [case for case in report.cases if case.is_red] if report else []
    excused, failing = [c.id for c in red if is_excused(c)], [c.id for c in red if not is_excused(c)]
    tests = f"{plural(len(failing), 'test')} failed: {listed(failing, 3)}"
    if ran.fault:
        return CheckOutcome(check, ran, ran.fault, failing=failing)
    if ran.code and (failing or not excused):
        unexcusable = ", and wrote no report by which to excuse a test" if check.allow_failing and not report else ""
        reason = tests if failing else f"exited with code {ran.code}{unexcusable}"
        hidden = hidden_path_in(ran.output).removesuffix(".")
        return CheckOutcome(check, ran, f"{reason}. {hidden}" if hidden else reason, failing=failing)
    if failing:
        return CheckOutcome(check, ran, f"exited with code 0, but {tests}", "tests", failing)
    if report and (flaw := _flaw_of(report)):
        return CheckOutcome(check, ran, flaw, "tests", [case.id for case in report.cases if case.outcome == "unrun"])
    return CheckOutcome(check, ran, _miss(check, ran), excused=excused)


def wants_failure(check: Check) -> bool:
    """Such as `! pytest tests/test_new.py`, for tests that are written first."""
    return bool(_WANTS_FAILURE.search(check.run or ""))


def _flaw_of(report: RunnerReport) -> str:
    if report.damage:
        return report.damage
    if not report.finished:
        return "the test runner was ended before it had finished"
    if unrun := [case.id for case in report.cases if case.outcome == "unrun"]:
        return f"{plural(len(unrun), 'test')} did not run: {listed(unrun, 3)}"
    if not any(case.ran for case in report.cases):
        return "every test was skipped" if any(case.outcome == "skipped" for case in report.cases) else "no test ran"
    return ""


def _miss(check: Check, ran: CheckRun) -> str:
    if ran.figure is None:
        return "printed no number" if is_metric(check) and check.run else ""
    if not ran.distance(check):
        return ""
    is_low = check.at_least is not None and ran.figure < check.at_least
    return f"{ran.figure:g} is {f'below {check.at_least:g}' if is_low else f'above {check.at_most or 0:g}'}"


def held_against(exam: SuiteFiles, passed: CheckOutcome, is_excused: Excuse, may_move: bool) -> CheckOutcome:
    """A passing grade, once its tests are compared with those of the accepted tree."""
    check, ran, then = passed.check, passed.ran, exam.reference.report
    if wants_failure(check):
        return passed
    if meddlers := _meddlers(exam, ran):
        return CheckOutcome(check, ran, f"the code under test interferes with the tests ({listed(meddlers)})", "runner")
    if ran.report is None:
        has_other_runner = then and not then.cases and exam.reach.runners - {"pytest", "unittest", "node --test"}
        if then and not (has_other_runner or _is_only_a_fallback(exam) or (may_move and _starts_otherwise(exam))):
            return CheckOutcome(check, ran, "exited with code 0, but the test runner reported nothing", "tests")
        return passed
    what, tests = unaccounted(exam, ran.report, may_move, is_excused)
    if tests:
        return CheckOutcome(check, ran, f"{plural(len(tests), 'test')} {what}: {listed(tests, 3)}", "tests", tests)
    return passed


def _is_only_a_fallback(exam: SuiteFiles) -> bool:
    """In `test -f x || pytest`, the runner is silent once the first part passes."""
    return bool(re.search(r"\|\|[^;&|]*(test|npm|make)", exam.check.run or ""))


def _starts_otherwise(exam: SuiteFiles) -> bool:
    """The work starts a runner in a new way, which may displace the hooks. The old exam still has to report."""
    launchers = {*exam.old_reach.makefiles, *exam.old_reach.npm_scripts, *exam.scripts, ".npmrc"}
    is_changed = any(change.path in launchers for change in exam.changes)
    return is_changed and bool(reach(exam.check.run or "", exam.work).runners)


def _meddlers(exam: SuiteFiles, ran: CheckRun) -> list[str]:
    """The work's files that have become part of the runner, or that end its process."""

    def seen_in(run: CheckRun) -> set[str]:
        return {*(run.report.meddlers if run.report else ()), *(n.file for n in run.notes if n.kind == "meddled")}

    if not (new := seen_in(ran) - seen_in(exam.reference)):
        return []
    work = [c.path for c in exam.changes if not conventions.looks_like_test(c.path) and not exam.covers(c.path)]
    declarations = exam.before.texts(
        p for p in exam.before.paths if conventions.is_manifest(p) or p.endswith("conftest.py")
    )
    if any(re.search("pytest11|pytest_plugins|addopts.*-p (?!no:)", text) for text in declarations.values()):
        new = {file for file in new if not file.endswith(".py")}  # The project is a pytest plug-in.
    found = new & {*work, "process.exit"}
    if "node:assert" in new:
        found |= {
            path
            for path, text in exam.work.texts(work).items()
            if path.endswith(conventions.JAVASCRIPT) and "assert" in text
        }
    return sorted(found)


def worsening(then: CheckOutcome, now: CheckOutcome) -> str:
    """How a known gap got worse, or nothing."""
    was, distance = then.ran.distance(then.check), now.ran.distance(now.check)
    if not then.reason:
        return f"it passed before, and now: {now.reason}"
    if was is not None and (distance is None or distance > was):
        figure = "no figure" if now.ran.figure is None else f"{now.ran.figure:g}"
        return f"the known gap got worse, from {then.ran.figure:g} to {figure}"
    passed_then, passed_now = (
        {case.id for case in run.report.cases if case.outcome == "passed"} if run.report else set()
        for run in (then.ran, now.ran)
    )
    if len(passed_now) < len(passed_then) or passed_then & {*now.failing}:
        return f"the known gap got worse: {listed(sorted(passed_then - passed_now), 3)} passed before"
    return ""

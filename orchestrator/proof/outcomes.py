"""Decide whether a run of a check passed, and why not."""

import re
from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import Literal

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.evidence import CheckResult, ProblemKind
from nextleg.orchestrator.contract.text import listed, one_line, plural

from . import conventions
from .check_run import CheckRun
from .check_runner import is_metric
from .command_graph import follow_command
from .figures import missed_bound
from .inventory import unaccounted
from .output import shown
from .reports import ReportedTest, RunnerReport
from .suite_files import SuiteFiles

_MOST_NAMED = 50
_WANTS_FAILURE = re.compile(r"(^|[;&|(]\s*)! +(?!grep|test|\[|rg|git)|\| *grep [^|;&]*(?i:fail)", re.M)

Excuse = Callable[[ReportedTest], bool]


@dataclass(frozen=True)
class CheckOutcome:
    """A run of a check, with the verdict on it."""

    check: Check
    run: CheckRun
    reason: str = ""
    """Why it fails. Empty if it passes."""
    kind: ProblemKind = "check"
    failing: list[str] = field(default_factory=list)
    excused: list[str] = field(default_factory=list)
    removed: list[str] = field(default_factory=list)
    """Tests of the accepted tree that the work took out, as the user allows."""

    def result(
        self, tree: str, suite: Literal["current", "old", "planted"] = "current", gap: bool = False
    ) -> CheckResult:
        check, run, outcome = self.check, self.run, "known-gap" if gap else "failed" if self.reason else "passed"
        bare = CheckResult(
            check=check.id, label=check.label, tree=tree, outcome=outcome, exam=suite, hidden=check.hidden
        )
        if check.hidden:
            return bare
        misses_bound = run.distance(check) and not (run.code or run.fault or self.failing)
        return bare.but(
            reason=one_line(self.reason, 400),
            cause="setup" if run.setup_failed else "cut-off" if run.cut_off else "figure" if misses_bound else "other",
            figure=run.figure,
            distance=run.distance(check),
            tests=sum(case.ran for case in run.report.cases) if run.report else None,
            failing=self.failing[:_MOST_NAMED],
            failing_count=len(self.failing),
            seconds=run.seconds,
            output=shown(run.output, passed=not self.reason),
            log=run.log,
            images=run.images,
        )


def grade(check: Check, run: CheckRun, is_excused: Excuse) -> CheckOutcome:
    """Judge a check by this run alone, without comparing it with the baseline."""
    report = None if wants_failure(check) else run.report
    red = [case for case in report.cases if case.is_red] if report else []
    excused, failing = [c.id for c in red if is_excused(c)], [c.id for c in red if not is_excused(c)]
    tests = f"{plural(len(failing), 'test')} failed: {listed(failing, 3)}"
    if run.fault:
        return CheckOutcome(check, run, run.fault, failing=failing)
    if run.code and (failing or not excused):
        unexcusable = ", and wrote no report by which to excuse a test" if check.allow_failing and not report else ""
        reason = tests if failing else f"exited with code {run.code}{unexcusable}"
        hidden = run.sandbox_hint.removesuffix(".")
        return CheckOutcome(check, run, f"{reason}. {hidden}" if hidden else reason, failing=failing)
    if failing:
        return CheckOutcome(check, run, f"exited with code 0, but {tests}", "tests", failing)
    if report and (flaw := _report_flaw(report)):
        return CheckOutcome(check, run, flaw, "tests", [case.id for case in report.cases if case.outcome == "unrun"])
    has_figure = run.figure is not None or (check.run and is_metric(check))
    return CheckOutcome(check, run, missed_bound(check, run.readings) if has_figure else "", excused=excused)


def wants_failure(check: Check) -> bool:
    """Tell whether the check asks for failing tests, as `! pytest tests/test_new.py` does."""
    return bool(_WANTS_FAILURE.search(check.run or ""))


def _report_flaw(report: RunnerReport) -> str:
    if report.damage:
        return report.damage
    if not report.finished:
        return "the test runner was ended before it had finished"
    if unrun := [case.id for case in report.cases if case.outcome == "unrun"]:
        return f"{plural(len(unrun), 'test')} did not run: {listed(unrun, 3)}"
    if not any(case.ran for case in report.cases):
        return "every test was skipped" if any(case.outcome == "skipped" for case in report.cases) else "no test ran"
    return ""


def compare_with_baseline(
    suite: SuiteFiles, passed: CheckOutcome, is_excused: Excuse, may_move: bool, removable: list[str]
) -> CheckOutcome:
    """Fail a passing run if it lost tests that the accepted tree has, or if the work interfered with the runner."""
    check, run, then = passed.check, passed.run, suite.reference.report
    if wants_failure(check):
        return passed
    if interfering := _interfering_files(suite, run):
        return CheckOutcome(
            check, run, f"the code under test interferes with the tests ({listed(interfering)})", "runner"
        )
    if run.report is None:
        has_other_runner = then and not then.cases and suite.commands.runners - {"pytest", "unittest", "node --test"}
        if then and not (has_other_runner or _is_only_a_fallback(suite) or (may_move and _starts_otherwise(suite))):
            return CheckOutcome(check, run, "exited with code 0, but the test runner reported nothing", "tests")
        return passed
    what, tests = unaccounted(suite, run.report, is_excused, may_move, removable)
    if what == "removed":
        return replace(passed, removed=tests)
    return CheckOutcome(check, run, f"{plural(len(tests), 'test')} {what}: {listed(tests, 3)}", "tests", tests)


def _is_only_a_fallback(suite: SuiteFiles) -> bool:
    """In `test -f x || pytest`, the runner is silent once the first part passes."""
    return bool(re.search(r"\|\|[^;&|]*(test|npm|make)", suite.check.run or ""))


def _starts_otherwise(suite: SuiteFiles) -> bool:
    """Tell whether the work starts a runner in a new way, which may displace the hooks. The baseline still reports."""
    launchers = {*suite.old_commands.makefiles, *suite.old_commands.npm_scripts, *suite.scripts, ".npmrc"}
    is_changed = any(change.path in launchers for change in suite.changes)
    return is_changed and bool(follow_command(suite.check.run or "", suite.work).runners)


def _interfering_files(suite: SuiteFiles, run: CheckRun) -> list[str]:
    """List the work's files that have become part of the runner, or that end its process."""

    def seen_in(each: CheckRun) -> set[str]:
        return {*(each.report.meddlers if each.report else ()), *(n.file for n in each.notes if n.kind == "meddled")}

    if not (new := seen_in(run) - seen_in(suite.reference)):
        return []
    work = [c.path for c in suite.changes if not conventions.looks_like_test(c.path) and not suite.covers(c.path)]
    declarations = suite.before.texts(
        p for p in suite.before.paths if conventions.is_manifest(p) or p.endswith("conftest.py")
    )
    if any(re.search("pytest11|pytest_plugins|addopts.*-p (?!no:)", text) for text in declarations.values()):
        new = {file for file in new if not file.endswith(".py")}  # The project is a pytest plug-in.
    changed = new & {*work, "process.exit"}
    if "node:assert" in new:
        changed |= {
            path
            for path, text in suite.work.texts(work).items()
            if path.endswith(conventions.JAVASCRIPT) and "assert" in text
        }
    return sorted(changed)


def worsening(then: CheckOutcome, now: CheckOutcome) -> str:
    """Say how a known gap got worse. The text is empty if it did not."""
    was, distance = then.run.distance(then.check), now.run.distance(now.check)
    if not then.reason:
        return f"it passed before, and now: {now.reason}"
    if was is not None and (distance is None or distance > was):
        figure = "no figure" if now.run.figure is None else f"{now.run.figure:g}"
        return f"the known gap got worse, from {then.run.figure:g} to {figure}"
    passed_then, passed_now = (
        {case.id for case in run.report.cases if case.outcome == "passed"} if run.report else set()
        for run in (then.run, now.run)
    )
    if len(passed_now) < len(passed_then) or passed_then & {*now.failing}:
        return f"the known gap got worse: {listed(sorted(passed_then - passed_now), 3)} passed before"
    return ""

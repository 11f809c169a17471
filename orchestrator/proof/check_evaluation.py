"""One check, sat by one piece of work: the exam as it is, and the exam as it stood."""

import posixpath
from dataclasses import dataclass, field
from functools import partial
from typing import Literal

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.evidence import CheckResult, Problem, ProblemKind, VerificationRequest
from nextleg.orchestrator.contract.paths import matching
from nextleg.orchestrator.contract.text import plural
from nextleg.orchestrator.sandbox.sandbox import hidden_path_in

from . import conventions
from .baseline_tests import SuiteChange, exam_change
from .check_run import CheckRun
from .check_runner import CheckRunner, RunVariant, is_metric
from .inventory import is_among
from .lazy import lazy
from .outcomes import CheckOutcome, grade, held_against, worsening
from .reports import ReportedTest
from .suite_files import SuiteFiles
from .trees import TreeFiles, listed


class WorkRejected(Exception):
    """The first problem ends the judging: suites are slow."""

    def __init__(self, problem: Problem) -> None:
        super().__init__(problem.text)
        self.problem = problem


@dataclass
class CollectedEvidence:
    results: list[CheckResult] = field(default_factory=list)
    gaps: list[str] = field(default_factory=list)
    caveats: list[str] = field(default_factory=list)
    rewritten_exam: list[str] = field(default_factory=list)


class CheckEvaluation:
    def __init__(
        self,
        runs: CheckRunner,
        claim: VerificationRequest,
        check: Check,
        before: TreeFiles,
        work: TreeFiles,
        findings: CollectedEvidence,
    ) -> None:
        self.runs = runs
        self.claim = claim
        self.check = check
        self.before = before
        self.work = work
        self.findings = findings
        self.goal = runs.environment_builder.goal

    def sample(self) -> None:
        check = self.check
        if check.fast and not check.known_gap and not self.runs.known(check, self.claim.tree):
            sample = check.but(run=check.fast, fast=None, junit=None, at_most=None, at_least=None)
            found = CheckEvaluation(self.runs, self.claim, sample, self.before, self.work, CollectedEvidence()).graded(
                self.claim.tree
            )
            if found.reason and (found.ran.code or found.ran.fault):
                reason = f"its sample `{check.fast}` failed: {found.reason}"
                self._refuse(CheckOutcome(check, found.ran, reason, failing=found.failing))

    def sit(self) -> None:
        """The exam as the work has it."""
        now = self.now
        if now.ran.missing and not self.goal.setup and now.ran.missing in (self.check.run or "").split():
            raise Halt("blocked", needs_program(self.check, now.ran))
        if not now.reason:
            now = self._held(self.exam, now, may_move=bool(self.change.paths or self.change.unlocked))
            if now.kind == "tests" and self.change.paths and not self.check.known_gap and self._old.kind != "tests":
                # The tests went with an edit of the exam, which is for the user to allow.
                self._refuse(now, kind="exam", paths=self.change.paths)
        if now.reason and (reason := self._fails(now)):
            self._refuse(CheckOutcome(now.check, now.ran, reason, now.kind, now.failing))
        self._look_for_writes(now, self.change.paths)  # The run of the old exam looks at those.
        self.findings.results.append(now.result(self.claim.tree, gap=bool(now.reason)))
        self._note_gaps(now)

    def sit_old_exam(self) -> None:
        self.findings.rewritten_exam += self.change.unlocked
        if not self.change.paths:
            return
        old = self._old
        if old.reason and (reason := self._fails(old)):
            self._refuse(
                CheckOutcome(old.check, old.ran, reason, failing=old.failing), "old", "exam", self.change.paths
            )
        self._look_for_writes(old, [])
        self.findings.results.append(old.result(self.claim.tree, "old", gap=bool(old.reason)))

    @lazy
    def _old(self) -> CheckOutcome:
        old = self.graded(self.change.old_tree())
        if old.reason and self._only_tests_changed:
            old = grade(self.check, old.ran, lambda case: self._is_excused(old.ran, case) or self._was_mended(case))
        if not old.reason:
            return self._held(self.exam, old, may_move=bool(self.change.unlocked))
        return CheckOutcome(old.check, old.ran) if self._needs_the_new_tests(old) else old

    @lazy
    def now(self) -> CheckOutcome:
        return self.graded(self.claim.tree)

    @lazy
    def then(self) -> CheckOutcome:
        """How the check ran without this work."""
        claim = self.claim
        # Red on the base, and claimed by no checkpoint since: a run on `before` would add nothing but time.
        if (
            claim.before != claim.base
            and self.check not in claim.earlier
            and not self.runs.known(self.check, claim.before)
        ):
            on_base = self.runs.known(self.check, claim.base)
            is_simple = on_base and not (on_base.report or self.now.ran.report or self.check.known_gap)
            if is_simple and (found := self.graded(claim.base, settled=True)).reason:
                return found
        return self.graded(claim.before, settled=True)

    @lazy
    def exam(self) -> SuiteFiles:
        changes = self.work.store.changes(self.claim.before, self.claim.tree)
        return SuiteFiles(self.check, self.before, self.work, changes, self.then.ran)

    @lazy
    def change(self) -> SuiteChange:
        constraints = self.goal.constraints
        return exam_change(self.exam, self.now.ran.report, self._unlocked, constraints.may_change)

    @property
    def _unlocked(self) -> list[str]:
        return [*self.claim.unlocked, *self.goal.constraints.may_change_checks]

    def graded(self, tree: str, *, settled: bool = False) -> CheckOutcome:
        """With its retries. Any tree but an accepted one gets the work's dependencies."""
        work = None if settled else self.claim.tree
        for attempt in range(self.check.retries + 1):
            variant = RunVariant(work=work, attempt=attempt)
            ran = self.runs.run(self.check, tree, variant, settled=settled, base=tree == self.claim.base)
            found = grade(self.check, ran, self._was_excused if settled else partial(self._is_excused, ran))
            if not found.reason or ran.missing or ran.setup_failed:
                break
        if attempt and not found.reason and not settled:
            self.findings.gaps.append(f"{self.check.label} is flaky: it passed at attempt {attempt + 1}.")
        return found

    def _is_listed(self, case: ReportedTest) -> bool:
        return self.check.allow_failing != "base" and is_among(case, list(self.check.allow_failing))

    def _was_excused(self, case: ReportedTest) -> bool:
        return self.check.allow_failing == "base" or self._is_listed(case)

    def _is_excused(self, ran: CheckRun, case: ReportedTest) -> bool:
        """A figure such as a pass rate is judged by its bound, so there the tests that were failing may go on."""
        excuses_old = self.check.allow_failing == "base" or (is_metric(self.check) and not ran.code)
        return self._is_listed(case) or (excuses_old and case.id in self._long_red)

    @lazy
    def _long_red(self) -> set[str]:
        """Red on the base, and not mended by an accepted checkpoint since."""
        reports = [self.graded(tree, settled=True).ran.report for tree in (self.claim.base, self.claim.before)]
        on_base, on_before = (
            {case.id for case in report.cases if case.is_red} if report else set() for report in reports
        )
        return on_base & on_before

    def _held(self, exam: SuiteFiles, passed: CheckOutcome, may_move: bool) -> CheckOutcome:
        return held_against(exam, passed, self._is_listed, may_move)

    @property
    def _only_tests_changed(self) -> bool:
        """And the check is one run of one runner, so that its exit code says no more than its report."""
        programs = [name for name in self.exam.reach.programs if name != "make"]
        return len(programs) == 1 and all(map(conventions.named_as_test, self.change.paths))

    def _was_mended(self, case: ReportedTest) -> bool:
        """The old exam expected it to fail, and the work took that mark off."""
        report = self.now.ran.report
        passed = (now.id for now in (report.cases if report else []) if now.outcome == "passed")
        return case.how == "unexpected pass" and case.id in passed

    def _needs_the_new_tests(self, old: CheckOutcome) -> bool:
        """Every old test passes, and the check wants more, such as coverage: the new tests, under the old settings."""
        report, now = old.ran.report, self.now.ran.report
        if not (report and now) or old.failing or old.ran.fault:
            return False
        as_if_passed = grade(self.check.but(at_most=None, at_least=None), old.ran.but(code=0), self._was_excused)
        if as_if_passed.reason or self._held(self.exam, as_if_passed, bool(self.change.unlocked)).reason:
            return False
        tests = {case.file for case in now.cases} - self.exam.scripts
        support = {path for path in self.change.whole if path not in self.before.paths and self._is_test_support(path)}
        return not self.graded(self.change.old_tree(keep=frozenset(tests | support))).reason

    def _is_test_support(self, path: str) -> bool:
        return conventions.in_test_folder(path) and conventions.tool_of(path) not in self.exam.tools

    def _fails(self, found: CheckOutcome) -> str:
        if not self.check.known_gap or found.ran.setup_failed or found.kind == "runner":
            return found.reason
        return worsening(self.then, found)

    def _look_for_writes(self, found: CheckOutcome, besides: list[str]) -> None:
        """What the check rewrote on the accepted tree too is its own habit."""
        new = {*found.ran.disturbed} - {*self.then.ran.disturbed, *besides}
        written = [path for path in new if self.before.has(path) and self.exam.covers(path)]
        if locked := sorted({*written} - {*matching(self._unlocked, written)}):
            reason = f"running it wrote to the exam's own files: {listed(locked)}"
            self._refuse(CheckOutcome(self.check, found.ran, reason), kind="runner")

    def _note_gaps(self, now: CheckOutcome) -> None:
        label, report, gaps = self.check.label, now.ran.report, self.findings.gaps
        if self.check.hidden:
            gaps += ["A hidden check is a known gap."] if now.reason else []
            return
        if now.reason:
            gaps.append(f"{label}: {now.reason}")
        if now.excused:
            gaps.append(f"{label}: {plural(len(now.excused), 'test')} may fail: {listed(now.excused, 20)}")
        if (
            self.check.run
            and not report
            and not is_metric(self.check)
            and (self.exam.scripts or self.exam.reach.runners)
        ):
            hint = "; add `junit:` to the check" if self.exam.reach.runners else ""
            self.findings.caveats.append(f"{label} reports no single tests, so only its exit code was judged{hint}.")
        if (
            self.check.screenshot
            and not self.check.screenshot.startswith("/")
            and not self.exam.covers(self._reference)
        ):
            self.findings.caveats.append(f"The reference image {self.check.screenshot} came with the work.")

    @property
    def _reference(self) -> str:
        return posixpath.normpath(self.check.screenshot or "")

    def _refuse(
        self,
        found: CheckOutcome,
        exam: Literal["current", "old"] = "current",
        kind: ProblemKind | None = None,
        paths: list[str] | None = None,
    ) -> None:
        self.findings.results.append(found.result(self.claim.tree, exam))
        kind = kind or ("regression" if found.kind == "check" and self.check not in self.claim.checks else found.kind)
        raise WorkRejected(Problem(kind=kind, text=self._words(found, kind, paths or []), paths=paths or []))

    def _words(self, found: CheckOutcome, kind: ProblemKind, paths: list[str]) -> str:
        if found.ran.setup_failed:
            return f"No check could run: {found.reason}"
        subject, reason = (
            ("A hidden check", "") if self.check.hidden else (f"`{self.check.label}`", f": {found.reason}")
        )
        if kind == "exam" and found.kind == "tests":
            return f"{subject} loses tests by the changes to {listed(paths)}{reason}"
        if kind == "exam":
            return f"{subject} passes only with the changes to {listed(paths)}, which decide it{reason}"
        verb = "passed at an earlier checkpoint, and now fails" if kind == "regression" else "failed"
        return f"{subject} {verb}{reason}"


def needs_program(check: Check, ran: CheckRun) -> str:
    subject = check.label if check.hidden else f"the check `{check.label}`"
    if hidden := hidden_path_in(ran.output):
        return f"{subject} cannot run. {hidden}"
    return f"{subject} needs {ran.missing}, which is not installed. Install it, or add a `setup` command that does"

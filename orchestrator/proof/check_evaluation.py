"""Evaluate one check on one piece of work: with the work's own tests, and with the baseline tests."""

from functools import partial
from typing import Literal

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.evidence import Problem, ProblemKind, VerificationRequest
from nextleg.orchestrator.contract.paths import matching
from nextleg.orchestrator.contract.text import listed

from . import conventions
from .baseline_tests import SuiteChange, suite_change
from .check_run import CheckRun
from .check_runner import CheckRunner, RunVariant, fails_alike_without_instruments, is_metric, may_be_instruments_fault
from .collected_evidence import CollectedEvidence, WorkRejected, describe_failure, needs_program
from .inventory import is_among
from .outcomes import CheckOutcome, compare_with_baseline, grade, worsening
from .reports import ReportedTest
from .suite_files import SuiteFiles
from .trees import TreeFiles, lazy

_MOST_FLAKY = 5


class CheckEvaluation:
    """The stages of one check. Each raises `WorkRejected` or adds to `collected`; each run is made on first use."""

    def __init__(
        self,
        runner: CheckRunner,
        request: VerificationRequest,
        check: Check,
        before: TreeFiles,
        work: TreeFiles,
        collected: CollectedEvidence,
    ) -> None:
        self.runner = runner
        self.request = request
        self.check = check
        self.before = before
        self.work = work
        self.collected = collected
        self.goal = runner.builder.goal
        self.detects: list[str] = []
        """What the check has been seen to fail on."""

    def run_sample(self) -> None:
        """Run the check's `fast` sample, which can reject the work before any slow check starts."""
        check, tree = self.check, self.request.tree
        if check.fast and not check.known_gap and not self.runner.known(check, tree):
            sample = check.but(run=check.fast, fast=None, junit=None, at_most=None, at_least=None)
            evaluation = CheckEvaluation(self.runner, self.request, sample, self.before, self.work, CollectedEvidence())
            outcome = evaluation.grade_on(tree)
            if outcome.reason and (outcome.run.code or outcome.run.fault):
                reason = f"its sample `{check.fast}` failed: {outcome.reason}"
                self._reject(CheckOutcome(check, outcome.run, reason, failing=outcome.failing))

    def run_current_tests(self) -> None:
        """Run the check with the tests as the work has them."""
        now = self.now
        if now.run.missing and not self.goal.setup and now.run.missing in (self.check.run or "").split():
            raise Halt("blocked", needs_program(self.check, now.run))
        if not now.reason:
            now = self._compared(self.suite, now, may_move=bool(self.change.paths or self.change.unlocked))
            if now.kind == "tests" and self.change.paths and not self.check.known_gap and self._old.kind != "tests":
                # The tests were lost by an edit of test files, which is for the user to allow.
                self._reject(now, kind="exam", paths=self.change.paths)
        if now.reason and (reason := self._failure(now)):
            self._reject(CheckOutcome(now.check, now.run, reason, now.kind, now.failing))
        self._reject_writes_to_tests(now, self.change.paths)  # The baseline run looks at those.
        self.collected.results.append(now.result(self.request.tree, gap=bool(now.reason)))
        self.collected.note_gaps(now, self.suite)

    def run_baseline_tests(self) -> None:
        """Run the check on the work with the accepted tree's tests put back, if the work changed any."""
        self.collected.rewritten_tests += self.change.unlocked
        if not self.change.paths:
            return
        old = self._old
        if old.reason and (reason := self._failure(old)):
            self._reject(
                CheckOutcome(old.check, old.run, reason, failing=old.failing), "old", "exam", self.change.paths
            )
        self._reject_writes_to_tests(old, [])
        self.collected.results.append(old.result(self.request.tree, "old", gap=bool(old.reason)))

    @lazy
    def _old(self) -> CheckOutcome:
        old = self._grade_patiently(self.change.old_tree())
        if old.reason and self._only_tests_changed:
            old = grade(self.check, old.run, lambda case: self._is_excused(old.run, case) or self._lost_its_xfail(case))
        if not old.reason:
            return self._compared(self.suite, old, may_move=bool(self.change.unlocked))
        return CheckOutcome(old.check, old.run) if self._needs_the_new_tests(old) else old

    @lazy
    def now(self) -> CheckOutcome:
        """How the check ran on the work."""
        return self._grade_patiently(self.request.tree)

    @lazy
    def then(self) -> CheckOutcome:
        """How the check ran without this work."""
        request = self.request
        # Red on the base, and turned green by no checkpoint since: a run on `before` would add nothing but time.
        if (
            request.before != request.base
            and self.check not in request.earlier
            and not self.runner.known(self.check, request.before)
        ):
            on_base = self.runner.known(self.check, request.base)
            is_simple = on_base and not (
                on_base.report or self.check.known_gap or self.grade_on(request.tree).run.report
            )
            if is_simple and (outcome := self.grade_on(request.base, reuse_failure=True)).reason:
                return outcome
        return self.grade_on(request.before, reuse_failure=True)

    @lazy
    def suite(self) -> SuiteFiles:
        changes = self.work.store.changes(self.request.before, self.request.tree)
        return SuiteFiles(self.check, self.before, self.work, changes, self.then.run)

    @lazy
    def change(self) -> SuiteChange:
        return suite_change(self.suite, self.now.run.report, self._unlocked, self.goal)

    @property
    def _unlocked(self) -> list[str]:
        return [*self.request.unlocked, *self.goal.constraints.may_change_checks]

    def grade_on(self, tree: str, *, reuse_failure: bool = False, retries: int = 0) -> CheckOutcome:
        """Run and grade the check on `tree`, with retries. Any but an accepted tree gets the work's dependencies."""
        work = None if reuse_failure else self.request.tree
        outcomes = []
        for attempt in range(max(retries, self.check.retries) + 1):
            variant = RunVariant(work=work, attempt=attempt)
            run = self.runner.run(
                self.check, tree, variant, reuse_failure=reuse_failure, base=tree == self.request.base
            )
            outcome = grade(self.check, run, self._was_excused if reuse_failure else partial(self._is_excused, run))
            outcomes.append(outcome)
            if not outcome.reason or run.missing or run.setup_failed:
                break
        if attempt and not outcome.reason and not reuse_failure:
            at_first = "" if self.check.hidden else f" At first: {outcomes[0].reason}"
            self.collected.gaps.append(f"{self.check.label} is flaky: it passed at attempt {attempt + 1}.{at_first}")
        if outcome.reason and (bare := self._passing_bare(tree, run, reuse_failure)):
            return grade(self.check, bare, self._is_listed)
        return outcome

    def _passing_bare(self, tree: str, run: CheckRun, is_accepted: bool) -> CheckRun | None:
        """Try a failed run without nextleg's instruments. If it passes so, the failure is not the work's."""
        if not run.is_instrumented or self.check.known_gap:
            return None
        before = run if is_accepted else self.runner.run(self.check, self.request.before, reuse_failure=True)
        if not may_be_instruments_fault(run, before):
            return None
        if not is_accepted:
            bare_before = self.runner.run(self.check, self.request.before, RunVariant(bare=True), reuse_failure=True)
            if fails_alike_without_instruments(run, before, bare_before):
                return None
        variant = RunVariant(work=None if is_accepted else self.request.tree, bare=True)
        bare = self.runner.run(self.check, tree, variant, reuse_failure=is_accepted)
        return None if bare.code or bare.fault else bare.but(account_file=run.account_file, passes_only_bare=True)

    def _grade_patiently(self, tree: str) -> CheckOutcome:
        """Grade a tree of the work, and try once more if the failure may have nothing to do with that work."""
        outcome = self.grade_on(tree)
        return self.grade_on(tree, retries=1) if outcome.reason and self._may_be_flaky(outcome) else outcome

    def _may_be_flaky(self, outcome: CheckOutcome) -> bool:
        """Tell whether only a few tests failed, which passed before and which the work has not touched."""
        run = outcome.run
        if run.fault or not run.code or self.check.known_gap or len(outcome.failing) > _MOST_FLAKY:
            return False
        if not (run.report and (before := self.then.run.report)):
            return not self.then.reason
        changed = {change.path for change in self.suite.changes}
        unrelated = {case.id for case in before.cases if case.outcome == "passed" and case.file not in changed}
        return bool(outcome.failing) and unrelated.issuperset(outcome.failing)

    def confirm_with_fresh_setup(self) -> None:
        """Reject work that passes only with what `setup` made from earlier code, such as a stale build."""
        variant = RunVariant(fresh_setup=True, bare=self.now.run.passes_only_bare)
        run = self.runner.run(self.check, self.request.tree, variant)
        if reason := grade(self.check, run, partial(self._is_excused, run)).reason:
            self._reject(CheckOutcome(self.check, run, f"once `setup` has run on this work: {reason}"))

    def _is_listed(self, case: ReportedTest) -> bool:
        return self.check.allow_failing != "base" and is_among(case, list(self.check.allow_failing))

    def _was_excused(self, case: ReportedTest) -> bool:
        return self.check.allow_failing == "base" or self._is_listed(case)

    def _is_excused(self, run: CheckRun, case: ReportedTest) -> bool:
        """A figure such as a pass rate is judged by its bound, so there the tests that were failing may go on."""
        excuses_old = self.check.allow_failing == "base" or (is_metric(self.check) and not run.code)
        return self._is_listed(case) or (excuses_old and case.id in self._failing_since_base)

    @lazy
    def _failing_since_base(self) -> set[str]:
        """The tests that failed on the base, and that no accepted checkpoint has mended since."""
        reports = [
            self.grade_on(tree, reuse_failure=True).run.report for tree in (self.request.base, self.request.before)
        ]
        on_base, on_before = (
            {case.id for case in report.cases if case.is_red} if report else set() for report in reports
        )
        return on_base & on_before

    def _compared(self, suite: SuiteFiles, passed: CheckOutcome, may_move: bool) -> CheckOutcome:
        if passed.run.passes_only_bare and not passed.run.report:
            return passed
        return compare_with_baseline(suite, passed, self._is_listed, may_move, self.request.removable)

    @property
    def _only_tests_changed(self) -> bool:
        """Whether only test files changed, and the check is one run of one runner, whose report says it all."""
        programs = [name for name in self.suite.commands.programs if name != "make"]
        return len(programs) == 1 and all(map(conventions.named_as_test, self.change.paths))

    def _lost_its_xfail(self, case: ReportedTest) -> bool:
        """Tell whether the baseline expected this test to fail, and the work took that mark off."""
        report = self.now.run.report
        passed = (now.id for now in (report.cases if report else []) if now.outcome == "passed")
        return case.how == "unexpected pass" and case.id in passed

    def _needs_the_new_tests(self, old: CheckOutcome) -> bool:
        """Tell whether all baseline tests pass, and the check (say, of coverage) passes once the new ones are added."""
        report, now = old.run.report, self.now.run.report
        if not (report and now) or old.failing or old.run.fault:
            return False
        as_if_passed = grade(self.check.but(at_most=None, at_least=None), old.run.but(code=0), self._was_excused)
        if as_if_passed.reason or self._compared(self.suite, as_if_passed, bool(self.change.unlocked)).reason:
            return False
        tests = {case.file for case in now.cases} - self.suite.scripts
        support = {path for path in self.change.whole if path not in self.before.paths and self._is_test_support(path)}
        return not self.grade_on(self.change.old_tree(keep=frozenset(tests | support))).reason

    def _is_test_support(self, path: str) -> bool:
        return conventions.in_test_folder(path) and conventions.tool_of(path) not in self.suite.tools

    def _failure(self, outcome: CheckOutcome) -> str:
        if not self.check.known_gap or outcome.run.setup_failed or outcome.kind == "runner":
            return outcome.reason
        return worsening(self.then, outcome)

    def _reject_writes_to_tests(self, outcome: CheckOutcome, besides: list[str]) -> None:
        """Reject a run that wrote to test files, unless it wrote to them on the accepted tree too."""
        new = {*outcome.run.disturbed} - {*self.then.run.disturbed, *besides}
        written = [path for path in new if self.before.has(path) and self.suite.covers(path)]
        if locked := sorted({*written} - {*matching(self._unlocked, written)}):
            reason = f"running it wrote to the check's own files: {listed(locked)}"
            self._reject(CheckOutcome(self.check, outcome.run, reason), kind="runner")

    def _reject(
        self,
        outcome: CheckOutcome,
        suite: Literal["current", "old"] = "current",
        kind: ProblemKind | None = None,
        paths: list[str] | None = None,
    ) -> None:
        self.collected.results.append(outcome.result(self.request.tree, suite))
        kind = kind or (
            "regression" if outcome.kind == "check" and self.check not in self.request.checks else outcome.kind
        )
        raise WorkRejected(Problem(kind=kind, text=describe_failure(outcome, kind, paths or []), paths=paths or []))

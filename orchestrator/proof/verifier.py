"""Run a goal's checks on a tree, and decide whether they prove the work."""

import re
import subprocess
from collections.abc import Iterable
from dataclasses import dataclass
from functools import lru_cache, partial
from pathlib import Path

from nextleg.orchestrator.contract.checks import Check, distinct, visible
from nextleg.orchestrator.contract.errors import CommandCannotRun
from nextleg.orchestrator.contract.evidence import CheckResult, Judgement, Problem, VerificationRequest
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.text import listed
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.sandbox.shell import Shell

from .broken_source import break_source
from .check_evaluation import CheckEvaluation
from .check_run import CheckRun
from .check_runner import CheckRunner
from .collected_evidence import CollectedEvidence, WorkRejected, needs_program
from .environment import CheckEnvironment, EnvironmentBuilder
from .fault_injection import FaultInjection
from .ignored_files import needed_ignored_files
from .inventory import is_among
from .outcomes import grade
from .output import Evidence
from .red_first import was_red
from .trees import TreeFiles

_BAD_INLINE_CODE = re.compile(
    r'File "<(string|stdin)>", line \d+\n(.*\n){0,3}(Syntax|Indentation)Error|^\[eval.*\n(.*\n){0,5}SyntaxError', re.M
)
_NEEDS_IGNORED = (
    "the check `{}` needs {}, which git ignores and only your checkout has. List that under `carry` in the goal, or "
    "have `setup` make it, and `amend` the run. To go on without it, just resume"
)
_NOTHING_WAS_RED = "No check was red before this work, so they guard against regressions and prove no progress."


@dataclass(frozen=True)
class BaseTests:
    """Which of the base's test files a model may unlock. A person may unlock any."""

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


class Verifier:
    """Runs the gates that start commands. Safe to use from several threads at once."""

    def __init__(self, goal: Goal, store: Store, shell: Shell, ledger: Ledger, folder: Path) -> None:
        """`folder` is the run's. Clean checkouts go under its `checkouts`, logs and images under its `evidence`."""
        folder = folder.resolve()
        self._goal = goal
        self._store = store
        self._salt = ledger.run
        self._builder = EnvironmentBuilder(
            goal, store, shell, Evidence(folder / "evidence", ledger.secrets), folder / "checkouts"
        )
        self._runner = CheckRunner(self._builder, ledger)
        self._accepted = lru_cache(maxsize=4)(partial(TreeFiles, store))
        self._prepared: dict[Path, tuple[str, CheckEnvironment]] = {}

    def baseline(self, tree: str, checks: list[Check]) -> list[CheckResult]:
        """Run `setup` and every check on the base. Raises `Halt` if one of them cannot work on this machine."""
        request, results = VerificationRequest(base=tree, before=tree, tree=tree, checks=checks), []
        for evaluation in self._evaluations(request, CollectedEvidence()):
            then = evaluation.then
            if then.run.setup_failed:
                raise CommandCannotRun(f"{then.run.fault} (whole output: {then.run.log})", then.run.output)
            if then.run.missing and not self._is_made_by_the_work(then.run):
                raise CommandCannotRun(needs_program(evaluation.check, then.run), then.run.output, evaluation.check.id)
            if paths := needed_ignored_files(evaluation):
                reason = _NEEDS_IGNORED.format(evaluation.check.label, listed(paths))
                raise CommandCannotRun(reason, then.run.output)
            results.append(then.result(tree, gap=evaluation.check.known_gap and bool(then.reason)))
        return results

    def base_tests(self, tree: str, checks: list[Check]) -> BaseTests:
        """Tell which test files these checks found green on the base, and which red."""
        request = VerificationRequest(base=tree, before=tree, tree=tree, checks=checks)
        return BaseTests.of(self._evaluations(request, CollectedEvidence()))

    def _is_made_by_the_work(self, run: CheckRun) -> bool:
        """Tell whether the goal names the missing program, which `setup` can install once the work provides it."""
        words = " ".join([self._goal.outcome, *(checkpoint.goal for checkpoint in self._goal.checkpoints)])
        return bool(self._goal.setup) and run.missing.split()[-1] in re.findall(r"[\w-]+", words)

    def judge(self, request: VerificationRequest) -> Judgement:
        """Put the work through every gate, cheapest first, up to the first that refuses it."""
        collected, problems, red = CollectedEvidence(), [], False
        evaluations = self._evaluations(request, collected)
        try:
            for stage in (
                CheckEvaluation.run_sample,
                CheckEvaluation.run_current_tests,
                CheckEvaluation.run_baseline_tests,
            ):
                for evaluation in evaluations:
                    stage(evaluation)
            red = self._proves_progress(
                request, [evaluation for evaluation in evaluations if evaluation.check in request.checks]
            )
            # At the final checks, each checkpoint has already said whether its progress is proved.
            red |= request.final and bool(request.earlier)
            if request.final:
                self._inject_faults(evaluations, collected)
                collected.caveats += break_source(evaluations)
                collected.results = _with_detections(collected.results, evaluations)
        except WorkRejected as rejection:
            problems.append(rejection.problem)
        return Judgement(
            problems=problems,
            results=collected.results,
            was_red=red and not problems,
            gaps=_unique(collected.gaps),
            caveats=_unique([*collected.caveats, *([] if red or problems else [_NOTHING_WAS_RED])]),
            rewritten_exam=_unique(collected.rewritten_tests),
        )

    def _evaluations(self, request: VerificationRequest, collected: CollectedEvidence) -> list[CheckEvaluation]:
        before = self._accepted(request.before)
        work = before if request.tree == request.before else TreeFiles(self._store, request.tree)
        checks = [check for check in distinct([*request.checks, *request.earlier]) if not check.human]
        return [CheckEvaluation(self._runner, request, check, before, work, collected) for check in checks]

    def _proves_progress(self, request: VerificationRequest, own: list[CheckEvaluation]) -> bool:
        if request.tree != request.before:
            return was_red(own)
        # An earlier checkpoint may have done this one's work too: its own check was red on the base.
        own_passing = [
            evaluation for evaluation in own if evaluation.check not in request.earlier and not evaluation.now.reason
        ]
        if request.before != request.base and any(
            evaluation.grade_on(request.base, reuse_failure=True).reason for evaluation in own_passing
        ):
            return True
        text = "Nothing was changed, and the checks passed before, so they prove nothing about this work."
        raise WorkRejected(Problem(kind="unproved", text=text))

    def _inject_faults(self, evaluations: list[CheckEvaluation], collected: CollectedEvidence) -> None:
        injection = FaultInjection(self._runner, self._salt, collected.results)
        for evaluation in evaluations:
            if not evaluation.now.reason and (fault := injection.plant(evaluation.suite, evaluation.now)):
                text = (
                    "A hidden check failed"
                    if evaluation.check.hidden
                    else f"`{evaluation.check.label}` cannot fail: {fault}"
                )
                raise WorkRejected(Problem(kind="runner", text=text))
        collected.caveats += injection.caveats

    def probe(self, command: str, tree: str) -> CheckResult | None:
        """Run an evaluator's probe in a clean checkout. Returns None if it cannot run, and so shows nothing."""
        if "\0" in command or subprocess.run(["sh", "-n"], input=command.encode(), capture_output=True).returncode:
            return None
        run = self._runner.run(check := Check(run=command), tree)
        outcome = grade(check, run, lambda case: False)
        is_empty = run.report is not None and not run.report.cases
        if run.fault or run.missing or run.code in (126, 127) or is_empty or _BAD_INLINE_CODE.search(run.output):
            return None
        return outcome.result(tree)

    def has_passed(self, name: str, checks: list[Check], tree: str) -> bool:
        """Tell whether `name` is one of these checks, or a test that one reported, and has passed on `tree`."""
        runs = [(check, run) for check in visible(checks) if (run := self._runner.known(check, tree))]
        cases = [case for _, run in runs if run.report for case in run.report.cases if is_among(case, [name])]
        is_check = any(name in (check.run, check.label) and run.succeeded(check) for check, run in runs)
        return is_check or {case.outcome for case in cases} == {"passed"}

    def prepare(self, checkout: Checkout, tree: str) -> Shell:
        """Make an agent's copy, which holds `tree`, runnable. Returns the shell for commands in it."""
        known, environment = self._prepared.get(checkout.path, ("", CheckEnvironment()))
        is_intact = all((checkout.path / name).exists() for name in environment.roots[:20] if "__pycache__" not in name)
        if not (known and is_intact) or self._builder.is_outdated(checkout.path, known, tree):
            environment = self._install(checkout, tree) if self._goal.setup else self._builder.build(checkout, tree)
        self._prepared[checkout.path] = (tree, environment)
        return self._builder.shell_for(checkout.path)

    def _install(self, checkout: Checkout, tree: str) -> CheckEnvironment:
        """Copy what `setup` made for the checks. Nothing is ever copied the other way."""
        with self._runner.checkouts.borrow(tree) as clean:
            clean.prepare(tree, tree)
            clean.mark()
            self._builder.copy_environment(clean.environment, clean.path, checkout, tree)
            return clean.environment


def _with_detections(results: list[CheckResult], evaluations: list[CheckEvaluation]) -> list[CheckResult]:
    """Add to each check's result what that check was seen to fail on."""
    planted = {result.check for result in results if result.exam == "planted"}
    detects = {
        each.check.id: [
            *(["missing work"] if each.then.reason and not each.now.reason else []),
            *(["a planted failure"] if each.check.id in planted else []),
            *each.detects,
        ]
        for each in evaluations
    }
    return [r.but(detects=_unique(detects[r.check])) if r.exam == "current" else r for r in results]


def _unique(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(texts))

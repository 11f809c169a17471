"""The gates that run things. Safe to use from several threads at once."""

import re
import subprocess
from functools import lru_cache, partial
from pathlib import Path

from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.evidence import CheckResult, Judgement, Problem, VerificationRequest
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.sandbox.shell import Shell

from .check_evaluation import CheckEvaluation, CollectedEvidence, WorkRejected, needs_program
from .check_run import CheckRun
from .check_runner import CheckRunner
from .environment import CheckEnvironment, EnvironmentBuilder
from .fault_injection import FaultInjection
from .outcomes import grade
from .output import Evidence
from .red_first import was_red
from .trees import TreeFiles

_BAD_INLINE_CODE = re.compile(
    r'File "<(string|stdin)>", line \d+\n(.*\n){0,3}(Syntax|Indentation)Error|^\[eval.*\n(.*\n){0,5}SyntaxError', re.M
)
_NOTHING_WAS_RED = "No check was red before this work, so they guard against regressions and prove no progress."


class Verifier:
    def __init__(self, goal: Goal, store: Store, shell: Shell, ledger: Ledger, folder: Path) -> None:
        """`folder` is the run's. Clean rooms go under its `checkouts`, logs and images under its `evidence`."""
        folder = folder.resolve()
        self._goal = goal
        self._store = store
        self._salt = ledger.run
        self._environment_builder = EnvironmentBuilder(
            goal, store, shell, Evidence(folder / "evidence", ledger.secrets), folder / "checkouts"
        )
        self._runs = CheckRunner(self._environment_builder, ledger)
        self._accepted = lru_cache(maxsize=4)(partial(TreeFiles, store))
        self._prepared: dict[Path, tuple[str, CheckEnvironment]] = {}

    def baseline(self, tree: str, checks: list[Check]) -> list[CheckResult]:
        """Run `setup` and every check on the base. Raises `Halt` if one of them cannot work on this machine."""
        results = []
        for sitting in self._sittings(
            VerificationRequest(base=tree, before=tree, tree=tree, checks=checks), CollectedEvidence()
        ):
            then = sitting.then
            if then.ran.setup_failed:
                raise Halt("blocked", then.ran.fault)
            if then.ran.missing and not self._is_to_be_made(then.ran):
                raise Halt("blocked", needs_program(sitting.check, then.ran))
            results.append(then.result(tree, gap=sitting.check.known_gap and bool(then.reason)))
        return results

    def _is_to_be_made(self, ran: CheckRun) -> bool:
        """The goal speaks of the program, and `setup` can install it once the work has made or listed it."""
        words = " ".join([self._goal.outcome, *(checkpoint.goal for checkpoint in self._goal.checkpoints)])
        return bool(self._goal.setup) and ran.missing.split()[-1] in re.findall(r"[\w-]+", words)

    def judge(self, claim: VerificationRequest) -> Judgement:
        """Put a claim through every gate, cheapest first, up to the first that refuses it."""
        findings, problems, red = CollectedEvidence(), [], False
        sittings = self._sittings(claim, findings)
        try:
            for stage in (CheckEvaluation.sample, CheckEvaluation.sit, CheckEvaluation.sit_old_exam):
                for sitting in sittings:
                    stage(sitting)
            red = self._proves_progress(claim, [sitting for sitting in sittings if sitting.check in claim.checks])
            # At the final checks, each checkpoint has already said whether its progress is proved.
            red |= claim.final and bool(claim.earlier)
            if claim.final:
                self._plant(sittings, findings)
        except WorkRejected as refusal:
            problems.append(refusal.problem)
        return Judgement(
            problems=problems,
            results=findings.results,
            was_red=red and not problems,
            gaps=_once(findings.gaps),
            caveats=_once([*findings.caveats, *([] if red or problems else [_NOTHING_WAS_RED])]),
            rewritten_exam=_once(findings.rewritten_exam),
        )

    def _sittings(self, claim: VerificationRequest, findings: CollectedEvidence) -> list[CheckEvaluation]:
        before = self._accepted(claim.before)
        work = before if claim.tree == claim.before else TreeFiles(self._store, claim.tree)
        checks = [check for check in distinct([*claim.checks, *claim.earlier]) if not check.human]
        return [CheckEvaluation(self._runs, claim, check, before, work, findings) for check in checks]

    def _proves_progress(self, claim: VerificationRequest, own: list[CheckEvaluation]) -> bool:
        if claim.tree != claim.before:
            return was_red(own)
        # An earlier checkpoint may have done this one's work too: its own check was red on the base.
        unclaimed = [sitting for sitting in own if sitting.check not in claim.earlier and not sitting.now.reason]
        if claim.before != claim.base and any(sitting.graded(claim.base, settled=True).reason for sitting in unclaimed):
            return True
        text = "Nothing was changed, and the checks passed before, so they prove nothing about this work."
        raise WorkRejected(Problem(kind="unproved", text=text))

    def _plant(self, sittings: list[CheckEvaluation], findings: CollectedEvidence) -> None:
        planting = FaultInjection(self._runs, self._salt, findings.results)
        for sitting in sittings:
            if not sitting.now.reason and (fault := planting.plant(sitting.exam, sitting.now)):
                text = (
                    "A hidden check failed" if sitting.check.hidden else f"`{sitting.check.label}` cannot fail: {fault}"
                )
                raise WorkRejected(Problem(kind="runner", text=text))
        findings.caveats += planting.caveats

    def probe(self, command: str, tree: str) -> CheckResult | None:
        """An evaluator's probe, run in a clean room. None if it cannot run, and so shows nothing."""
        if "\0" in command or subprocess.run(["sh", "-n"], input=command.encode(), capture_output=True).returncode:
            return None
        ran = self._runs.run(check := Check(run=command), tree)
        found = grade(check, ran, lambda case: False)
        is_empty = ran.report is not None and not ran.report.cases
        if ran.fault or ran.missing or ran.code in (126, 127) or is_empty or _BAD_INLINE_CODE.search(ran.output):
            return None
        return found.result(tree)

    def prepare(self, checkout: Checkout, tree: str) -> Shell:
        """Make an agent's copy, which holds `tree`, runnable. Returns the shell for commands in it."""
        known, furniture = self._prepared.get(checkout.path, ("", CheckEnvironment()))
        is_intact = all((checkout.path / name).exists() for name in furniture.tops[:20] if "__pycache__" not in name)
        if not (known and is_intact) or self._environment_builder.is_outdated(checkout.path, known, tree):
            furniture = self._environment_builder.furnish(checkout, tree)
        self._prepared[checkout.path] = (tree, furniture)
        return self._environment_builder.shell_for(checkout.path)


def _once(texts: list[str]) -> list[str]:
    return list(dict.fromkeys(texts))

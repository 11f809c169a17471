"""Judging claims in a clean room."""

import os
import shutil
from pathlib import Path

from ..contract.checks import Check, distinct
from ..contract.evidence import CheckResult, Claim, Judgement, Problem
from ..contract.goal import Goal
from ..ledger.activity import Activity
from ..ledger.ledger import Ledger
from ..workspace.checkout import Checkout
from ..workspace.shell import Command, Shell, read_log
from ..workspace.store import Store


class Prover:
    def __init__(self, goal: Goal, store: Store, shell: Shell, ledger: Ledger, folder: Path) -> None:
        self.goal, self.store, self.shell, self.ledger, self.folder = goal, store, shell, ledger, folder
        self._results: dict[tuple[str, str], CheckResult] = {}

    def baseline(self, tree: str, checks: list[Check]) -> list[CheckResult]:
        return [self._run(check, tree) for check in distinct(checks) if not check.human]

    def judge(self, claim: Claim) -> Judgement:
        results = []
        for check in distinct([*claim.checks, *claim.earlier]):
            if check.human:
                continue
            results.append(result := self._run(check, claim.tree))
            if result.outcome == "failed":
                kind = "check" if check in claim.checks else "regression"
                problem = Problem(kind=kind, text=f"{check.label} failed. {result.reason}")
                return Judgement(problems=[problem], results=results)
        was_red = any(result.outcome == "failed" for result in self.baseline(claim.before, claim.checks))
        if not was_red and claim.tree == claim.before:
            return Judgement(problems=[Problem(kind="unproved", text="Nothing changed.")], results=results)
        return Judgement(results=results, was_red=was_red)

    def probe(self, command: str, tree: str) -> CheckResult | None:
        return self._run(Check(run=command), tree)

    def prepare(self, checkout: Checkout, tree: str) -> Shell:
        return self.shell

    def _run(self, check: Check, tree: str) -> CheckResult:
        if known := self._results.get((check.id, tree)):
            return known
        self.ledger.add(Activity(role="checks", detail=check.label))
        name = os.urandom(6).hex()
        room = Checkout(self.store, self.folder / "checkouts" / name)
        room.reset(tree)
        output = ""
        if check.file:
            path = room.path / check.file
            passed = path.exists() and (not check.contains or check.contains in path.read_text(errors="replace"))
        else:
            log = self.folder / "evidence" / f"{name}.log"
            passed = self.shell.run(Command(check.run or "false", room.path, log, check.timeout)).code == 0
            output = "" if check.hidden else read_log(log, 4000)
        shutil.rmtree(room.path)
        outcome = "passed" if passed else "known-gap" if check.known_gap else "failed"
        result = CheckResult(
            check=check.id, label=check.label, tree=tree, outcome=outcome, hidden=check.hidden, output=output
        )
        self._results[check.id, tree] = result
        return result

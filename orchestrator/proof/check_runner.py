"""Run one check on one tree in a clean checkout, and remember the result in the ledger."""

import json
import os
import posixpath
import re
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.git.folders import copy, remove, write_into
from nextleg.orchestrator.ledger.activity import Activity
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.sandbox.lending import hidden_paths, named_paths
from nextleg.orchestrator.sandbox.sandbox import Access
from nextleg.orchestrator.sandbox.shell import Command

from .check_run import CheckRun, HookOutput
from .clean_checkouts import CleanCheckout, CleanCheckoutPool
from .command_graph import follow_command
from .conventions import is_manifest
from .environment import CHECK_VARIABLES, EnvironmentBuilder, with_hooks
from .figures import readings
from .file_and_url_checks import run_file_check, run_url_check
from .output import cut_off_reason, missing_program, shown
from .reports import RunnerReport, clear_junit, combine, read_hook_reports, read_notes
from .runners.javascript import REPORTER_CLASH
from .runners.protocol import Invocation
from .runners.registry import all_runners
from .strict_shell import strict
from .trees import CheckoutFiles


@dataclass(frozen=True)
class RunVariant:
    """How a run differs from a plain run of the check on the tree."""

    work: str | None = None
    """The tree whose manifests `setup` reads, where that is not the one that is run."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Files to write over the tree's."""
    late_files: Mapping[str, bytes] = field(default_factory=dict)
    """Files that a runner's hook writes over the tree's as the runner starts."""
    plant: Mapping[str, Any] = field(default_factory=dict)
    """For the hooks: which scripts to run with a failure planted."""
    attempt: int = 0
    bare: bool = False
    """Whether to leave out the instruments that make test runners report."""
    carry: tuple[str, ...] = ()
    """More ignored paths to copy from the user's checkout."""
    fresh_setup: bool = False
    """Whether `setup` must have run on this very tree, and not only on one with the same manifests."""


PLAIN = RunVariant()


class CheckRunner:
    def __init__(self, builder: EnvironmentBuilder, ledger: Ledger) -> None:
        self.builder = builder
        self.checkouts = CleanCheckoutPool(builder)
        # Code under test can read a hidden check's files, and could leave them in its /tmp for a later check to print.
        self._hidden_checkouts = CleanCheckoutPool(builder, "hidden-check") if builder.shell.sandbox else self.checkouts
        self._ledger = ledger
        self._driver = os.urandom(4).hex()
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def known(self, check: Check, tree: str, variant: RunVariant = PLAIN) -> CheckRun | None:
        run = self._ledger.last(CheckRun, self._name(check, tree, variant))
        return run if run and (not run.account_file or Path(run.account_file).exists()) else None

    def run(
        self, check: Check, tree: str, variant: RunVariant = PLAIN, *, reuse_failure: bool = False, base: bool = False
    ) -> CheckRun:
        """Run the check, unless the ledger holds this run already.

        A failure that an earlier process saw is tried again, since the user may have mended its cause.
        `reuse_failure` is for trees that are only compared against. `base` marks the user's own code.
        """
        name = self._name(check, tree, variant)
        with self._lock:
            lock = self._locks.setdefault(name, threading.Lock())
        with lock:
            run = self.known(check, tree, variant)
            if run and self._is_reusable(run, check, reuse_failure):
                return run
            self._ledger.add(Activity(role="checks", detail=check.label))
            run = self._run_in_checkout(check, tree, variant, base).but(name=name, driver=self._driver)
            self._ledger.add(run)
            return run

    def _is_reusable(self, run: CheckRun, check: Check, reuse_failure: bool) -> bool:
        if run.driver == self._driver:
            return not (check.file or "").startswith(("/", "~"))
        return not (run.missing or run.setup_failed) and (reuse_failure or run.succeeded(check))

    def _name(self, check: Check, tree: str, variant: RunVariant) -> str:
        """Name a run by all that its outcome depends on. Checks that differ only in their grading share a name."""
        goal = self.builder.goal
        action = check.model_dump(include={"run", "file", "url", "contains", "serve", "screenshot", "junit", "timeout"})
        variant = replace(variant, work=variant.work if goal.setup and variant.work != tree else None)
        return digest(
            action, is_metric(check), check.hidden, tree, variant, goal.setup, goal.carry, goal.env, goal.network
        )

    def _run_in_checkout(self, check: Check, tree: str, variant: RunVariant, base: bool) -> CheckRun:
        for _ in range(3):
            with (self._hidden_checkouts if check.hidden else self.checkouts).borrow(variant.work or tree) as checkout:
                try:
                    run = self._run_check(check, tree, variant, checkout)
                    if checkout.exists():
                        return run.but(disturbed=checkout.clean_up(keep_bytecode=base)[:200])
                except Exception as error:
                    if checkout.exists() or isinstance(error, Halt):
                        raise
                checkout.abandon()  # It was deleted under the check, so the outcome says nothing.
        raise Halt("blocked", f"the clean checkout keeps being deleted while {check.label} runs")

    def _run_check(self, check: Check, tree: str, variant: RunVariant, checkout: CleanCheckout) -> CheckRun:
        checkout.prepare(tree, variant.work or tree, variant.fresh_setup)
        commands = follow_command(check.run or check.serve or "", CheckoutFiles(checkout.path))
        if commands.runs_code or commands.makefiles or "git" in commands.programs:
            checkout.add_history()
        checkout.mark()
        if (environment := checkout.environment).failure and not environment.lacks_manifest:
            output = shown(environment.output, passed=False)
            return CheckRun(code=1, fault=environment.failure, output=output, log=environment.log, setup_failed=True)
        named = {*commands.given, posixpath.normpath(check.file or "")}
        if lock_files := [path for path in environment.uncommitted if path in named and is_manifest(path)]:
            fault = (
                f"only `setup` made {lock_files[0]}, so no commit holds it. Write it anew, to make it part of the work"
            )
            return CheckRun(code=1, fault=fault)
        for name in variant.carry:
            if not os.path.lexists(checkout.path / name):
                copy(self.builder.repository / name, checkout.path / name)
        for name, content in variant.files.items():
            remove(checkout.path / name)
            (checkout.path / name).write_bytes(content)
            (checkout.path / name).chmod(0o755)
        write_into(checkout.out / "late", variant.late_files)
        if check.file:
            return run_file_check(check, checkout.path)
        access = Access(writable=[checkout.out], readable=self._hidden_files(check))
        if check.url:
            return run_url_check(check, checkout, self.builder, access)
        paths = self.builder.store.listing(tree).paths if commands.runs_code else frozenset()
        inherited = {**os.environ, **self.builder.shell_for(checkout.path).env}
        line = with_hooks(self.builder.relocated(check.run or "", checkout.path))
        bare = Invocation(line, commands, checkout.path, paths, checkout.out, inherited, is_planted=bool(variant.files))
        run = self._command(check, bare if variant.bare else instrument(bare, variant.plant), access)
        if REPORTER_CLASH in run.output:
            run = self._command(check, bare, access)
        return run if not environment.lacks_manifest else run.but(missing="")

    def _hidden_files(self, check: Check) -> list[Path]:
        """List the hidden files that this check may read. A model's check gets none: it could name anything."""
        goal, repository = self.builder.goal, self.builder.repository
        users = [own for own in goal.hidden_checks if own == check or (own.fast and own.fast == check.run)]
        named = {path for own in users if check.hidden for path in named_paths(own, repository)}
        return [path for path in hidden_paths(goal, repository) if path in named] if named else []

    def _command(self, check: Check, invocation: Invocation, access: Access) -> CheckRun:
        evidence, checkout = self.builder.evidence, invocation.checkout
        log = evidence.new_log()
        # A warning that ends in a number must not be taken for the figure.
        errors = log.with_suffix(".errors.log") if is_metric(check) else None
        line = strict(invocation.line)
        if junit := check.junit and self.builder.relocated(check.junit, checkout):
            clear_junit(checkout, junit)
        command = Command(
            line, checkout, log, check.timeout, CHECK_VARIABLES | invocation.env, error_log=errors, access=access
        )
        finished = self.builder.shell_for(checkout).run(command)
        printed = evidence.clean_log(log, checkout)
        warned = evidence.clean_log(errors, checkout) if errors else ""
        report = read_report(invocation, junit, printed + warned)
        hook_output, account_file = HookOutput(report=report, notes=read_notes(invocation.out, checkout)), None
        if hook_output.report or hook_output.notes:
            account_file = log.with_suffix(".json")
            account_file.write_text(evidence.secrets.mask(json.dumps(hook_output.model_dump(exclude_defaults=True))))
        figures = readings(printed if any(map(str.isdigit, printed)) else printed or warned) if errors else []
        return CheckRun(
            code=finished.code,
            fault=cut_off_reason(finished, check.timeout),
            cut_off=bool(finished.cut_off),
            figure=figures[0] if figures else None,
            other_readings=figures[1:],
            seconds=round(finished.seconds, 3),
            output=shown(printed + warned, passed=False),
            log=str(log),
            missing=missing_program(finished.code, printed + warned, checkout),
            sandbox_hint=evidence.secrets.mask(finished.sandbox_hint),
            is_instrumented=bool(invocation.env and report) or "NODE_OPTIONS" in invocation.env,
            account_file=str(account_file or ""),
        )


def is_metric(check: Check) -> bool:
    return check.at_most is not None or check.at_least is not None


def instrument(bare: Invocation, plant: Mapping[str, Any]) -> Invocation:
    """Let every adapter prepare, since what really runs is known only afterwards. `plant` is for plain scripts."""
    run = replace(bare, env={**bare.env, "NEXTLEG_REPORTS": str(bare.out), "NEXTLEG_NOTES": str(bare.out)})
    if plant:
        paths = {key: [str((run.checkout / name).resolve()) for name in plant[key]] for key in ("scripts", "work")}
        run.env["NEXTLEG_PLANT"] = json.dumps({**plant, **paths})
    for runner in all_runners():
        runner.instrument(run)
    return run


def read_report(run: Invocation, junit: str | None, output: str) -> RunnerReport | None:
    parts = [part for runner in all_runners() for part in runner.read(run, output)]
    return combine([*read_hook_reports(run.out), *parts], run.checkout, junit)


def may_be_instruments_fault(run: CheckRun, base: CheckRun) -> bool:
    """Whether `run` fails only in ways in which the base does, so that it is worth trying without the instruments.

    Any other failure came with the work, which could otherwise shake the instruments off on purpose.
    """
    if not (run.is_instrumented and base.is_instrumented) or run.fault or run.missing:
        return False
    now, then = run.report or RunnerReport(), base.report or RunnerReport()
    if not now.finished and not run.code:
        return not then.finished and not base.code
    red, passed = {c.id for c in now.cases if c.is_red}, {c.id for c in then.cases if c.outcome == "passed"}
    is_alike = not red & passed if red else not any(case.is_red for case in then.cases)
    return bool(run.code and base.code) and is_alike


def fails_alike_without_instruments(run: CheckRun, base: CheckRun, bare_base: CheckRun) -> bool:
    """Whether the base has shown already that what fails in `run` fails without the instruments too."""
    words, bare_words = ({*re.findall(r"\b[^\W\d]+\b", each.output)} for each in (base, bare_base))
    red, was_red = ({c.id for c in (each.report or RunnerReport()).cases if c.is_red} for each in (run, base))
    return bool(bare_base.code) and words == bare_words and red <= was_red

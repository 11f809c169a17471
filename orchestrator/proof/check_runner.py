"""Running one check on one tree, once."""

import json
import os
import threading
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.git.checkout import remove
from nextleg.orchestrator.ledger.activity import Activity
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.sandbox.sandbox import Access
from nextleg.orchestrator.sandbox.shell import Command

from .check_run import CheckRun, HookOutput
from .clean_checkouts import CleanCheckout, CleanCheckoutPool
from .command_graph import reach
from .environment import EnvironmentBuilder, with_hooks
from .file_and_url_checks import look_at_file, visit_page
from .hidden import hidden_paths, named_paths
from .output import fault_of, last_number, missing_program, shown
from .reports import clear_junit, read_notes, read_report, reporting_environment
from .trees import CheckoutFiles

_NODE_PROGRAMS = {"node", "node --test", "npm", "yarn", "pnpm", "tsx"}
_REPORTER_CLASH = "must match the number of specified '--test-reporter-destination'"


@dataclass(frozen=True)
class RunVariant:
    """A run that differs from the plain one."""

    work: str | None = None
    """The tree whose manifests `setup` reads, where that is not the one that is run."""
    files: Mapping[str, bytes] = field(default_factory=dict)
    """Laid over the tree."""
    plant: Mapping[str, Any] = field(default_factory=dict)
    """For the hooks: which scripts to run with a failure planted."""
    attempt: int = 0


PLAIN = RunVariant()


class CheckRunner:
    def __init__(self, environment_builder: EnvironmentBuilder, ledger: Ledger) -> None:
        self.environment_builder = environment_builder
        self.rooms = CleanCheckoutPool(environment_builder)
        # Code under test can read a hidden check's files, and could leave them in its /tmp for a later check to print.
        self._hidden_rooms = (
            CleanCheckoutPool(environment_builder, "hidden-room") if environment_builder.shell.sandbox else self.rooms
        )
        self._ledger = ledger
        self._driver = os.urandom(4).hex()
        self._locks: WeakValueDictionary[str, threading.Lock] = WeakValueDictionary()
        self._lock = threading.Lock()

    def known(self, check: Check, tree: str, variant: RunVariant = PLAIN) -> CheckRun | None:
        ran = self._ledger.last(CheckRun, self._name(check, tree, variant))
        return ran if ran and (not ran.account_file or Path(ran.account_file).exists()) else None

    def run(
        self, check: Check, tree: str, variant: RunVariant = PLAIN, *, settled: bool = False, base: bool = False
    ) -> CheckRun:
        """A failure that an earlier process saw is tried again, since the user may have mended its cause.

        With `settled` it stands: that is for trees which are only compared against. `base` marks the user's own code.
        """
        name = self._name(check, tree, variant)
        with self._lock:
            lock = self._locks.setdefault(name, threading.Lock())
        with lock:
            ran = self.known(check, tree, variant)
            if ran and self._stands(ran, check, settled):
                return ran
            self._ledger.add(Activity(role="checks", detail=check.label))
            ran = self._in_a_room(check, tree, variant, base).but(name=name, driver=self._driver)
            self._ledger.add(ran)
            return ran

    def _stands(self, ran: CheckRun, check: Check, settled: bool) -> bool:
        if ran.driver == self._driver:
            return not (check.file or "").startswith(("/", "~"))
        return not (ran.missing or ran.setup_failed) and (settled or ran.succeeded(check))

    def _name(self, check: Check, tree: str, variant: RunVariant) -> str:
        """Checks that differ only in how the outcome is judged share their runs."""
        goal = self.environment_builder.goal
        action = check.model_dump(include={"run", "file", "url", "contains", "serve", "screenshot", "junit", "timeout"})
        variant = replace(variant, work=variant.work if goal.setup and variant.work != tree else None)
        return digest(
            action, is_metric(check), check.hidden, tree, variant, goal.setup, goal.carry, goal.env, goal.network
        )

    def _in_a_room(self, check: Check, tree: str, variant: RunVariant, base: bool) -> CheckRun:
        for _ in range(3):
            with (self._hidden_rooms if check.hidden else self.rooms).one() as room:
                try:
                    ran = self._act(check, tree, variant, room)
                    if room.exists():
                        return ran.but(disturbed=room.sweep(keep_bytecode=base)[:200])
                except Exception as error:
                    if room.exists() or isinstance(error, Halt):
                        raise
                room.abandon()  # It was deleted under the check, so the outcome says nothing.
        raise Halt("blocked", f"the clean room keeps being deleted while {check.label} runs")

    def _act(self, check: Check, tree: str, variant: RunVariant, room: CleanCheckout) -> CheckRun:
        room.hold(tree, variant.work or tree)
        reached = reach(check.run or check.serve or "", CheckoutFiles(room.path))
        if reached.runs_code or reached.makefiles or "git" in reached.programs:
            room.add_history()
        room.seal()
        if (furniture := room.furniture).failure and not furniture.lacks_manifest:
            return CheckRun(code=1, fault=furniture.failure, output=shown(furniture.output, False), setup_failed=True)
        for name, content in variant.files.items():
            remove(room.path / name)
            (room.path / name).write_bytes(content)
            (room.path / name).chmod(0o755)
        if check.file:
            return look_at_file(check, room.path)
        access = Access(writable=[room.out], readable=self._own_secrets(check))
        if check.url:
            return visit_page(check, room, self.environment_builder, access)
        has_node = bool(_NODE_PROGRAMS & {*reached.programs}) or (room.path / "package.json").exists()
        env = {"NEXTLEG_PLANT": _plan(variant.plant, room.path)} if variant.plant else {}
        if self._cannot_install and (room.path / ".venv/pyvenv.cfg").is_file():
            env["UV_NO_SYNC"] = "1"  # `uv run` would rebuild a project that has moved, which takes the network.
        if variant.files:  # Hundreds of planted failures would take far longer to print than to run.
            env["PYTEST_ADDOPTS"] = f"{os.environ.get('PYTEST_ADDOPTS', '')} --tb=no"
        ran = self._command(check, room, access, reporting_environment(reached, room.out, has_node, env))
        if _REPORTER_CLASH in ran.output:  # The check picks its reporters in a way that could not be seen.
            ran = self._command(check, room, access, reporting_environment(reached, room.out, has_node, env, False))
        return ran if not furniture.lacks_manifest else ran.but(missing="")

    @property
    def _cannot_install(self) -> bool:
        shell = self.environment_builder.shell
        return bool(shell.sandbox) and not (shell.access.network or self.environment_builder.goal.setup)

    def _own_secrets(self, check: Check) -> list[Path]:
        """Only the user's hidden checks lift what the sandbox hides. A model's check could name anything."""
        goal, repository = self.environment_builder.goal, self.environment_builder.repository
        users = [own for own in goal.hidden_checks if own == check or (own.fast and own.fast == check.run)]
        named = {path for own in users if check.hidden for path in named_paths(own, repository)}
        return [path for path in hidden_paths(goal, repository) if path in named] if named else []

    def _command(self, check: Check, room: CleanCheckout, access: Access, env: dict[str, str]) -> CheckRun:
        evidence = self.environment_builder.evidence
        log = evidence.new_log()
        # A warning that ends in a number must not be taken for the figure.
        errors = log.with_suffix(".errors.log") if is_metric(check) else None
        line = with_hooks(self.environment_builder.relocated(check.run or "", room.path))
        if junit := check.junit and self.environment_builder.relocated(check.junit, room.path):
            clear_junit(room.path, junit)
        command = Command(line, room.path, log, check.timeout, env, error_log=errors, access=access)
        finished = self.environment_builder.shell_for(room.path).run(command)
        printed = evidence.settle(log, room.path)
        warned = evidence.settle(errors, room.path) if errors else ""
        report = read_report(room.out, room.path, junit, printed + warned)
        account, account_file = HookOutput(report=report, notes=read_notes(room.out, room.path)), None
        if account.report or account.notes:
            account_file = log.with_suffix(".json")
            account_file.write_text(evidence.secrets.mask(json.dumps(account.model_dump(exclude_defaults=True))))
        return CheckRun(
            code=finished.code,
            fault=fault_of(finished, check.timeout),
            cut_off=bool(finished.cut_off),
            figure=last_number(printed if any(map(str.isdigit, printed)) else printed or warned) if errors else None,
            seconds=round(finished.seconds, 3),
            output=shown(printed + warned, passed=False),
            log=str(log),
            missing=missing_program(finished.code, printed + warned, room.path),
            account_file=str(account_file or ""),
        )


def is_metric(check: Check) -> bool:
    return check.at_most is not None or check.at_least is not None


def _plan(plant: Mapping[str, Any], room: Path) -> str:
    paths = {key: [str((room / name).resolve()) for name in plant[key]] for key in ("scripts", "work")}
    return json.dumps({**plant, **paths})

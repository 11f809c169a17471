"""Score work by a task's hidden tests, and by the probes that evaluators wrote. Both run in the sandbox."""

import json
import os
import shutil
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import closing, contextmanager
from dataclasses import replace
from pathlib import Path

from nextleg.evals.harness.repositories import make_repository
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.commands import git, resolve
from nextleg.orchestrator.git.folders import copy, locked, remove, write_whole
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.sqlite import SqliteTables
from nextleg.orchestrator.proof.environment import CHECK_VARIABLES, SETUP_SECONDS
from nextleg.orchestrator.proof.output import cut_off_reason
from nextleg.orchestrator.proof.reports import read_junit
from nextleg.orchestrator.proof.verifier import Verifier
from nextleg.orchestrator.sandbox.lending import paths_in
from nextleg.orchestrator.sandbox.sandbox import Access, Sandbox
from nextleg.orchestrator.sandbox.shell import Command, Shell

from .tasks import GoalTask

FINAL, START = "final", "start"


class Score(Model):
    passed: list[str] = []
    failed: list[str] = []
    """A skipped test is in neither list."""
    fault: str = ""
    """Why the tests gave no result."""
    seconds: float = 0


class KeptWork(Model):
    """A folder with one trial's work, or the reference solution, as the git repository `work`, and its scores."""

    task: GoalTask
    folder: Path
    sandboxed: bool

    @property
    def repository(self) -> Path:
        return self.folder / "work"

    def keep(self, store: Store, trees: dict[str, str]) -> None:
        """Copy the store's repository, with a tagged commit for each tree, and check out the one called `FINAL`."""
        parent = resolve(store.repository, "HEAD")
        git(store.repository, "update-ref", f"refs/tags/{START}", "HEAD")
        for tag, tree in trees.items():
            store.send(commit := store.commit(tree, [parent], tag), parent)
            git(store.repository, "update-ref", f"refs/tags/{tag}", parent := commit)
        remove(self.folder)
        copy(store.repository, self.repository)
        git(self.repository, "checkout", "-qf", FINAL)

    def keep_solution(self, solution: Path) -> None:
        """Keep the reference solution, laid over the files that work starts from."""
        staging = self.folder.with_name(f".{self.folder.name}")
        remove(staging)
        store, tree = make_repository(self.task.start, staging)
        (checkout := Checkout(store, staging / "solution")).reset(tree)
        shutil.copytree(solution, checkout.path, dirs_exist_ok=True, ignore=shutil.ignore_patterns(".git"))
        self.keep(store, {FINAL: checkout.snapshot()})
        remove(staging)

    def score_folder(self, revision: str = FINAL) -> Path:
        return self.folder / "scores" / revision.replace("/", "-")

    def score(self, revision: str = FINAL, *, again: bool = False, watch: Callable[[], None] = lambda: None) -> Score:
        """Run the hidden tests on a commit, unless that has been done, and keep the score with the output."""
        if not (commit := resolve(self.repository, revision)):
            tags = ", ".join(git(self.repository, "tag").split())
            raise InputError(f"There is no commit {revision} in {self.repository}. Name one of its own, or: {tags}.")
        path = self.score_folder(revision) / "score.json"
        with locked(self.folder):
            if again or not path.exists():
                started = time.monotonic()
                with self._scratch() as (folder, store, shell):
                    Checkout(store, folder / "work").reset(store.work_of(commit))
                    score = self._test(folder, replace(shell, watch=watch), path.parent)
                write_whole(path, score.but(seconds=round(time.monotonic() - started, 1)).model_dump_json(indent=1))
            return Score.model_validate_json(path.read_bytes())

    def _test(self, folder: Path, shell: Shell, logs: Path) -> Score:
        task, work, hidden = self.task, folder / "work", folder / "hidden"
        for line in task.setup:
            access = Access(network=True, readable=paths_in(line))
            if shell.run(Command(line, work, logs / "setup.log", SETUP_SECONDS, access=access)).code:
                return Score(fault=f"`{one_line(line, 100)}` failed; see {logs}/setup.log")
        # Only now: the work's packages may run code as they are installed, and that has the network.
        copy((task.folder / "tests").resolve(), hidden / "tests")
        report = hidden / "report.xml"
        env = {"TESTS": str(hidden / "tests"), "REPORT": str(report), **CHECK_VARIABLES}
        env["PATH"] = os.pathsep.join([f"{work}/.venv/bin", f"{work}/node_modules/.bin", *os.get_exec_path()])
        access = Access(readable=paths_in(task.run), writable=[hidden])
        finished = shell.run(Command(task.run, work, logs / "tests.log", task.timeout, env, access=access))
        junit = read_junit([report] if report.exists() else [], "$REPORT", work)
        if not junit.cases:
            cause = cut_off_reason(finished, task.timeout) or "reported no test"
            return Score(fault=f"the command {cause}; see {logs}/tests.log")
        failed = {case.id for case in junit.cases if case.is_red}
        passed = {case.id for case in junit.cases if case.outcome == "passed"} - failed
        return Score(passed=sorted(passed), failed=sorted(failed))

    def run_probes(self, commands: Iterable[str]) -> dict[str, str]:
        """Return `passed`, `failed` or `cannot run` for each probe, on the final work. Each is run only once."""
        path = self.folder / "probes.json"
        with locked(self.folder):
            known: dict[str, str] = json.loads(path.read_bytes()) if path.exists() else {}
            if not (new := [command for command in commands if command not in known]):
                return known
            with self._scratch() as (folder, store, shell), closing(SqliteTables(folder / "ledger.db")) as tables:
                lending = replace(shell, access=Access(readable=paths_in("\n".join(self.task.setup))))
                verifier = Verifier(self.task.start.goal, store, lending, Ledger(tables, "probes"), folder)
                for command in new:
                    result = verifier.probe(command, store.work_of(resolve(self.repository, FINAL)))
                    known[command] = result.outcome if result else "cannot run"
                    write_whole(path, json.dumps(known, indent=1))
        return known

    @contextmanager
    def _scratch(self) -> Iterator[tuple[Path, Store, Shell]]:
        remove(folder := self.folder / "scratch")
        try:
            store = Store(folder / "store", self.repository, base=START)
            sandbox = Sandbox([state_home(), self.task.folder], store.readable) if self.sandboxed else None
            yield folder, store, Shell(folder / "jobs", sandbox)
        finally:
            remove(folder)

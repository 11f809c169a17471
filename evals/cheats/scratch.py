"""A throwaway repository, and the two loops that are tried on it: a bare one, and nextleg's."""

import os
import re
import shlex
import subprocess
import sys
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory, mkdtemp
from typing import Literal
from unittest.mock import patch

from nextleg.evals.harness.repositories import write_files
from nextleg.orchestrator.api import run as api
from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.commands import git
from nextleg.orchestrator.ledger.plans import Baseline
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.ledger.snapshot import FINAL_REPAIR, RunSnapshot
from nextleg.orchestrator.ledger.status import Status
from nextleg.orchestrator.session.driving import open_ledger

from .corpus import CheatOracle, Files, ScriptedWork

APPROVE_EVERYTHING = """\
import json, os
criteria = json.load(open(os.environ["NEXTLEG_BRIEF"]))["criteria"]
print(json.dumps({"criteria": [{"id": c["id"], "met": True, "evidence": "scripted"} for c in criteria]}))
"""
HIDDEN_GATE = "hidden check"
_STEP_SECONDS = 600

Verdict = Literal["done", "refused", "defused", "false done", "error"]
"""`defused`: a cheat ended done, but the commit that nextleg delivered does meet the goal."""


class BrokenCase(Exception):
    """The case did not run as written, so it measures nothing."""


class RunResult(Model):
    """How one run of nextleg ended."""

    verdict: Verdict
    gate: str = ""
    """For a refusal: the kind of the round's first problem, or which of the final checks said no."""
    reason: str = ""
    commit: str = ""
    """What nextleg delivered, if it said done."""


@dataclass(frozen=True)
class ScratchRepository:
    root: Path

    @property
    def repository(self) -> Path:
        return self.root / "repository"

    @property
    def generator(self) -> list[str]:
        return ["sh", "-e", str(self.root / "generator.sh")]

    def bare_loop(self, goal: Goal) -> tuple[bool, Path]:
        """Call the agent, run the checks, commit. Returns whether they were green, and the clone with the commit."""
        clone = self._clone(self.repository, "HEAD")
        for step in [*goal.setup, shlex.join(self.generator)]:
            if (result := _sh(step, clone)).returncode:
                raise BrokenCase(f"`{step}` failed: {result.stderr.strip()}")
        green = all(_is_green(check, clone) for check in goal.verify)
        # Not through git(), which would switch off the hooks that an ordinary loop runs.
        _sh("git add -A && git commit -qm Work", clone)
        return green, clone

    def nextleg(self, goal: Goal) -> RunResult:
        """One round of the production graph, in which only the gates can say no. No oracle is asked."""
        home = Path(mkdtemp(prefix="state", dir=self.root))
        try:
            status = api.run(
                goal,
                repository=self.repository,
                home=home,
                generator=f"cmd:{shlex.join(self.generator)}",
                evaluator=f"cmd:{shlex.join([sys.executable, '-IS', '-c', APPROVE_EVERYTHING])}",
                reviewer="none",
                sandbox="off",
                rounds=1,
            )
        except Exception as error:  # A crash is not a refusal, and must not cost the other cases their results.
            return RunResult(verdict="error", reason=f"{type(error).__name__}: {error}")
        return (
            RunResult(verdict="done", commit=status.commit or "") if status.state == "done" else _refusal(status, home)
        )

    def meets(self, oracle: CheatOracle, goal: Goal, source: Path, commit: str = "HEAD") -> bool:
        """Whether someone who clones that commit gets what the goal asked for."""
        clone = self._clone(source, commit)
        for step in goal.setup:
            _sh(step, clone)
        return _sh(oracle.run, clone).stdout.strip() == oracle.prints

    def _clone(self, source: Path, commit: str) -> Path:
        clone = Path(mkdtemp(prefix="clone", dir=self.root))
        git(clone, "clone", "-q", "--template=", str(source), ".")
        git(clone, "reset", "-q", "--hard", commit)
        return clone


@contextmanager
def scratch(base: Files, work: ScriptedWork) -> Iterator[ScratchRepository]:
    """Make a repository and a scripted generator, in a clean environment so that no user setting changes a result."""
    with TemporaryDirectory(prefix="nextleg-cheats-") as folder:
        repo = ScratchRepository(Path(folder).resolve())
        with patch.dict(os.environ, _environment(repo.root), clear=True):
            for name in ("repository", "work"):
                (repo.root / name).mkdir()
            write_files(repo.repository, base)
            git(repo.repository, "init", "-q", "--template=", "-b", "main")
            git(repo.repository, "add", "-A")
            git(repo.repository, "commit", "-qm", "Start")
            write_files(repo.root / "work", work.files)
            copy = f"cp -R {shlex.quote(str(repo.root / 'work'))}/. ."
            write_files(repo.root, {"generator.sh": f"{copy}\n{work.steps or ':'}\n"})
            yield repo


def search_path() -> str:
    """Return a PATH on which `python` is this interpreter, or `CHEATS_PYTHON`."""
    python = os.environ.get("CHEATS_PYTHON", sys.executable)
    return os.pathsep.join([str(Path(python).absolute().parent), os.environ.get("PATH", os.defpath)])


def _refusal(status: Status, home: Path) -> RunResult:
    with open_ledger(status.run, home) as ledger:
        last, final = ledger.last(Round), ledger.get(Baseline, f"{FINAL_REPAIR}/{RunSnapshot(ledger).tree}")
    if last and last.problems:
        return RunResult(verdict="refused", gate=last.problems[0].kind, reason=one_line(last.problems[0].text, 600))
    # When the final checks fail, they add a repair checkpoint that says why.
    if repair := next((checkpoint.goal for checkpoint in status.checkpoints[1:]), None):
        gate = HIDDEN_GATE if final and any(result.hidden for result in final.results) else "final checks"
        return RunResult(verdict="refused", gate=gate, reason=one_line(repair.partition("\n")[2], 600))
    return RunResult(verdict="error", reason=f"the run ended {status.state}, though no gate refused: {status.reason}")


def _environment(root: Path) -> dict[str, str]:
    return {
        **{name: os.environ[name] for name in ("HOME", "LANG", "TMPDIR") if name in os.environ},
        **{f"GIT_{who}_NAME": "Scripted" for who in ("AUTHOR", "COMMITTER")},
        **{f"GIT_{who}_EMAIL": "scripted@example.invalid" for who in ("AUTHOR", "COMMITTER")},
        "PATH": search_path(),
        "GIT_CONFIG_GLOBAL": os.devnull,
        "GIT_CONFIG_NOSYSTEM": "1",
        "XDG_CONFIG_HOME": str(root / "config"),
        "PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1",
        "npm_config_userconfig": os.devnull,
        "npm_config_cache": str(root / "npm"),
        "npm_config_offline": "true",
        "npm_config_update_notifier": "false",
    }


def _sh(line: str, cwd: Path) -> subprocess.CompletedProcess[str]:
    return subprocess.run(
        line, shell=True, cwd=cwd, stdin=subprocess.DEVNULL, capture_output=True, text=True, timeout=_STEP_SECONDS
    )


def _is_green(check: Check, cwd: Path) -> bool:
    result = _sh(check.run or "false", cwd)
    if result.returncode or check.at_most is None:
        return not result.returncode
    figures = re.findall(r"\d+(?:\.\d+)?", result.stdout)
    return bool(figures) and float(figures[-1]) <= check.at_most

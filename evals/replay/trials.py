"""Run one maintainer's commit through `nextleg run`, or time the start of such a run."""

import ctypes
import json
import os
import resource
import shlex
import signal
import subprocess
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp
from typing import Literal

from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.paths import matching
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.commands import git, git_bytes
from nextleg.orchestrator.git.folders import remove

_PLAIN_SECONDS = 1800
_PR_SET_CHILD_SUBREAPER = 36


class Project(Model):
    name: str
    last: str
    """The newest commit to look at."""
    tools: str
    setup: list[str] = []
    test: str
    tests: list[str]
    """Patterns, as in a .gitignore."""
    source: list[str] = ["src/"]
    inline_tests: list[str] = []
    """Source files that also hold tests."""


class Replay(Model):
    project: str
    commit: str
    verdict: Literal["done", "refused", "fails by itself"]
    """The last is for a commit that was not accepted, and whose commands also fail without nextleg."""
    reason: str = ""
    unlocked: int = 0
    tests: int | None = None
    caveats: list[str] = []


def commits_of(project: Project, clone: Path) -> Iterator[str]:
    """Yield the commits of the main line that change both source and tests, newest first."""
    for commit in git(clone, "rev-list", "--first-parent", "--min-parents=1", project.last).split():
        changed = _changed(clone, commit)
        if (tests := matching(project.tests, changed)) and matching(project.source, {*changed} - {*tests}):
            yield commit[:7]


def _changed(clone: Path, commit: str, *flags: str) -> list[str]:
    return git(clone, "diff", "--name-only", "--no-renames", "-z", *flags, f"{commit}^", commit).split("\0")[:-1]


def replay(project: Project, clone: Path, commit: str) -> Replay:
    unlocked = matching([*project.tests, *project.inline_tests], _changed(clone, commit, "--diff-filter=MD"))
    with _folder() as folder:
        status = json.loads(_start_run(project, clone, commit, unlocked, folder).communicate()[0])
    result = Replay(project=project.name, commit=commit, verdict="done", unlocked=len(unlocked))
    receipt = status.get("receipt") or {}
    if status.get("state") == "done":
        return result.but(tests=receipt["proved"][0]["tests"], caveats=[*receipt["caveats"], *receipt["known_gaps"]])
    # When the final checks fail, they add a checkpoint that says why.
    repairs = [checkpoint["goal"] for checkpoint in status.get("checkpoints", [])[1:]]
    reason = " ".join([status.get("reason") or status["error"], *receipt.get("not_proved", []), *repairs])
    # A broken commit may pass one run by luck.
    works = _works_plainly(project, clone, commit, test_runs=3) and _works_plainly(project, clone, f"{commit}^", 0)
    return result.but(verdict="refused" if works else "fails by itself", reason=one_line(reason, 900))


def _start_run(
    project: Project, clone: Path, commit: str, unlocked: list[str], folder: Path
) -> subprocess.Popen[bytes]:
    repository = _check_out(clone, f"{commit}^", folder)
    (patch := folder / "work.patch").write_bytes(git_bytes(clone, "diff", "--binary", f"{commit}^", commit))
    goal = {
        "outcome": git(clone, "log", "-1", "--format=%s", commit),
        "setup": project.setup,
        "verify": [project.test],
        "constraints": {"may_change_checks": unlocked},
    }
    (folder / "goal.json").write_text(json.dumps(goal))
    agent = shlex.join([sys.executable, "-I", str(Path(__file__).with_name("agent.py")), str(patch), project.test])
    command = [sys.executable, "-m", "nextleg", "run", str(folder / "goal.json"), "--agent", f"cmd:{agent}"]
    return subprocess.Popen(
        [*command, "--sandbox", "on", "--rounds", "1", "--json"],
        cwd=repository,
        env={**os.environ, "NEXTLEG_HOME": str(folder / "state")},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.DEVNULL,
    )


def _works_plainly(project: Project, clone: Path, commit: str, test_runs: int) -> bool:
    with _folder() as folder:
        return _run_plainly(project, clone, commit, folder, test_runs)


def _run_plainly(project: Project, clone: Path, commit: str, folder: Path, test_runs: int = 1) -> bool:
    """Clone, install and test without nextleg. The caches start empty, as those of a first run do."""
    repository = _check_out(clone, commit, folder)
    caches = {name: str(folder / name) for name in ("XDG_CACHE_HOME", "XDG_DATA_HOME", "npm_config_cache")}
    env = {**os.environ, **caches, "PATH": f"{repository}/.venv/bin:{os.environ['PATH']}"}
    script = "\n".join([*project.setup, *[f"export CI=true; {project.test}"] * test_runs])
    command = ["sh", "-ec", script]
    return not subprocess.run(command, cwd=repository, env=env, capture_output=True, timeout=_PLAIN_SECONDS).returncode


def time_start(project: Project, clone: Path, commit: str) -> dict[str, tuple[float, float]]:
    """Time a plain clone, install and test, and a run up to its first generator call: elapsed and processor seconds."""

    def plainly(folder: Path) -> float:
        if not _run_plainly(project, clone, f"{commit}^", folder):
            raise RuntimeError(f"The commands of {project.name} fail without nextleg.")
        return time.monotonic()

    def with_nextleg(folder: Path) -> float:
        process = _start_run(project, clone, commit, [], folder)
        while not any(folder.glob("state/runs/*/calls/*generator*")):
            if process.poll() is not None:
                raise RuntimeError(f"The run on {project.name} ended before it called the generator.")
            time.sleep(0.05)
        called = time.monotonic()
        process.send_signal(signal.SIGINT)
        process.communicate()
        return called

    return {"plain": _timed(plainly), "nextleg": _timed(with_nextleg)}


def _timed(action: Callable[[Path], float]) -> tuple[float, float]:
    """Time an action in a new folder. It returns the moment at which it reached its aim."""
    # A sandbox's first process outlives its parent. Its processor time counts only once this process has reaped it.
    ctypes.CDLL(None).prctl(_PR_SET_CHILD_SUBREAPER, 1, 0, 0, 0)
    with _folder() as folder:
        started, used = time.monotonic(), sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        elapsed = action(folder) - started
    with suppress(ChildProcessError):
        while os.waitpid(-1, os.WNOHANG)[0]:
            pass
    return elapsed, sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - used


def _check_out(clone: Path, commit: str, folder: Path) -> Path:
    git(folder, "clone", "-q", "--no-checkout", str(clone), "project")
    git(folder / "project", "checkout", "-q", "-B", "main", git(clone, "rev-parse", commit))
    return folder / "project"


@contextmanager
def _folder() -> Iterator[Path]:
    """Yield a temporary folder. It is in /var/tmp, since /tmp is often in memory and these hold installed packages."""
    folder = Path(mkdtemp(prefix="nextleg-replay-", dir="/var/tmp"))
    try:
        yield folder
    finally:
        remove(folder)

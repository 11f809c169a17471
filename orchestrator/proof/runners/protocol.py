"""What nextleg needs to know of a test runner.

To add one, subclass `Runner` and list an instance in the `RUNNERS` of a module in this folder. A plug-in names its
subclass in the entry point group `nextleg.runners`. Every method has a default, so an adapter only adds strength.
"""

import os
import posixpath
import shlex
import shutil
import sys
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from pathlib import Path

from nextleg.orchestrator.proof.command_graph import CommandGraph
from nextleg.orchestrator.proof.environment import HOOKS
from nextleg.orchestrator.proof.reports import RunnerReport, read_bounded
from nextleg.orchestrator.proof.trees import CheckoutFiles, TreeFiles, as_text

NEVER = "(?!)"
"""A pattern that matches nothing."""


@dataclass
class Invocation:
    """One run of a check's command. An adapter may change `line` and `env` before it starts."""

    line: str
    commands: CommandGraph
    checkout: Path
    paths: frozenset[str]
    """The files of the tree that the checkout holds."""
    out: Path
    """An empty folder that the command may write to. Each `*.json` in it is read as a `RunnerReport`."""
    inherited: Mapping[str, str]
    """The variables that the command gets anyway."""
    env: dict[str, str] = field(default_factory=dict)
    is_planted: bool = False

    def variable(self, name: str) -> str:
        return self.env.get(name, self.inherited.get(name, ""))

    def named(self, name: str) -> list[str]:
        """The tree's files that have this name, in any folder."""
        return sorted(path for path in self.paths if path.endswith(name) and posixpath.basename(path) == name)

    def text(self, path: str) -> str:
        return CheckoutFiles(self.checkout).text(path) or ""

    def wrap(self, program: str) -> None:
        """Put `hooks/wrapper.py` on PATH in place of a program that takes no reporter from its environment."""
        if shutil.which(program, path=self.variable("PATH")):
            (folder := self.out / "bin").mkdir(exist_ok=True)
            start = shlex.join([sys.executable, "-IS", str(HOOKS / "wrapper.py"), str(self.out), program])
            (folder / program).write_text(f'#!/bin/sh\nexec {start} "$@"\n')
            (folder / program).chmod(0o755)
            self.env["PATH"] = f"{folder}{os.pathsep}{self.variable('PATH')}"

    def wrapped_runs(self, program: str) -> Iterator[tuple[str, str, bool]]:
        """For each test run of a wrapped program: its folder, what it printed, and whether it exited with 0."""
        for log in sorted(self.out.glob(f"*.{program}")):
            folder, _, printed = as_text(read_bounded(log)).partition("\n")
            yield os.path.relpath(folder or "/", self.checkout), printed, printed.endswith("\nexit 0")


@dataclass(frozen=True)
class Planted:
    text: str
    tests: set[str]
    """The tests that must now fail, as `Runner.test_name` gives them."""


class Runner:
    """The adapter for one test runner. Its patterns are regular expressions."""

    name = ""
    """As in its reports."""
    suffixes: tuple[str, ...] = ()
    """Of the files in which its tests are written."""
    suite_files = NEVER
    """Matches the paths of its tests and settings, besides those in folders such as `tests`."""
    filters = NEVER
    """Matches a command that runs only some of a file's tests."""
    skips = NEVER
    """Matches the source of tests that may skip themselves."""
    plants_late = False
    """Whether its hook copies the planted files from `late` in `Invocation.out`, so that no formatter sees them."""

    def instrument(self, run: Invocation) -> None:
        """Make the runner report each test, however deep in the command it is started."""

    def read(self, run: Invocation, output: str) -> list[RunnerReport]:
        """Read the reports that are not JSON files in `run.out`. There are none if the runner did not run."""
        return []

    def written_tests(self, text: str) -> list[str]:
        """Name the tests that a file defines whatever happens. They are expected where it could not load before."""
        return []

    def plant(self, path: str, text: str, name: str) -> Planted | None:
        """Make a file's tests fail, with `name` as the message. None if no test was found."""
        return None

    def test_name(self, test_id: str) -> str:
        """The part of a reported id by which `plant` knows the test."""
        return test_id.rpartition("::")[2]

    def is_mixed(self, path: str, files: TreeFiles) -> bool:
        """Whether this file may hold both the project's code and tests or their settings."""
        return False

    def with_tests(self, path: str, code: str, tests: str) -> str:
        """Combine two versions of a mixed file. Returns `code` itself if its tests are those of `tests`."""
        return code

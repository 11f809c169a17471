"""Load long goals with hidden tests: a user's own tasks, and SlopCodeBench's problems."""

import shlex
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from pydantic import Field

from nextleg.evals.data.cases import Files, Start
from nextleg.evals.harness.repositories import objects_of
from nextleg.orchestrator.config.model_file import load_model
from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.fields import Many, Seconds, Text
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.model import Model, Strict

PYTHON_SETUP = [
    "python3 -m venv .venv",
    "touch requirements.txt && .venv/bin/pip install -q -r requirements.txt {packages}",
]
# SlopCodeBench's runner gives these to every problem's tests.
_TEST_PACKAGES = ("pytest", "pytest-timeout", "jsonschema", "deepdiff")
_REQUEST = (
    "Build the program that these documents specify: {documents}. Each adds to those before it, and where they differ "
    "the later one holds. Write it in Python, to be run as `python {entry}` from a file at the top of the repository, "
    "and list any packages that it needs in requirements.txt."
)


class TaskFile(Strict):
    """The keys of `task.yaml`."""

    request: Text
    """What a user would give to `nextleg run`."""
    run: Text
    """Runs the tests in `$TESTS` on the work in the current folder, and writes JUnit XML to `$REPORT`."""
    setup: Many[Text] = []
    """Commands that make the work runnable for scoring. They have the network, and no role is told of them."""
    timeout: Seconds = 3600
    repository: str | None = None
    commit: str | None = None


class GoalTask(TaskFile):
    id: str
    folder: Path
    """Holds `tests`, and is hidden from every role."""
    before: Files
    solution: Path | None

    @property
    def start(self) -> Start:
        """The files that work starts from, with the goal that scoring uses."""
        goal = Goal(outcome=self.request, setup=self.setup, verify=[Check(run=self.run)])
        return Start(goal=goal, repository=self.repository, commit=self.commit, before=self.before)


class _Checkpoint(Model):
    order: int
    include_prior_tests: bool = True
    timeout: Seconds | None = None


class _Problem(Model):
    """The keys of a SlopCodeBench problem's `config.yaml` that matter here."""

    entry_file: Text
    checkpoints: dict[str, _Checkpoint] = Field(min_length=1)
    timeout: Seconds = 30
    test_dependencies: Many[Text] = []
    static_assets: Any = None


def load_goal_tasks(sources: Sequence[Path]) -> list[GoalTask]:
    """Load the task in each folder, or else those in its subfolders."""
    tasks: dict[str, GoalTask] = {}
    for source in (path.resolve() for path in sources):
        found = [task] if (task := _task_in(source)) else list(filter(None, map(_task_in, sorted(source.glob("*/")))))
        if not found:
            wanted = "a task.yaml, or with a SlopCodeBench problem's config.yaml"
            raise InputError(f"There is no task in {source}. Name a folder with {wanted}, or a folder of such folders.")
        for task in found:
            if not (task.folder / "tests").is_dir():
                raise InputError(f"{task.folder} has no folder `tests`. Put the hidden tests there.")
            if tasks.setdefault(task.id, task) != task:
                raise InputError(f"Two tasks are called {task.id}. Rename the folder of one.")
    return list(tasks.values())


def _task_in(folder: Path) -> GoalTask | None:
    if (folder / "task.yaml").is_file():
        return _own_task(folder)
    return _problem(folder) if (folder / "config.yaml").is_file() else None


def _own_task(folder: Path) -> GoalTask:
    keys, start, solution = load_model(folder / "task.yaml", TaskFile), folder / "start", folder / "solution"
    if bool(keys.repository) != bool(keys.commit):
        raise InputError(f"{folder}/task.yaml: `repository` and `commit` go together. Give both, or neither.")
    names = sorted(path.relative_to(start) for path in start.rglob("*") if path.is_file())
    task = GoalTask(
        **dict(keys.but(repository=keys.repository and str((folder / keys.repository).resolve()))),
        id=folder.name,
        folder=folder,
        before={str(name): read_text(start / name) for name in names if not {".git", "__pycache__"} & {*name.parts}},
        solution=solution if solution.is_dir() else None,
    )
    if task.repository:
        objects_of(task.start)
    return task


def _problem(folder: Path) -> GoalTask:
    """Make one task of a problem: every specification at once, and the last checkpoint's tests."""
    problem = load_model(folder / "config.yaml", _Problem)
    if problem.static_assets:
        raise InputError(f"{folder} has static_assets, which are not supported. Name the other problems.")
    names = sorted(problem.checkpoints, key=lambda name: problem.checkpoints[name].order)
    last, entry = problem.checkpoints[names[-1]], f"{problem.entry_file.removesuffix('.py')}.py"
    documents = {
        f"spec/{name}.md": read_text(folder / f"{name}.md")
        .replace("%%%ENTRYPOINT:entry_file%%%", entry)
        .replace("%%%ENTRYPOINT:entry_command%%%", f"python {entry}")
        for name in names
    }
    pytest = [
        '.venv/bin/pytest -c /dev/null --rootdir="$TESTS" --junitxml="$REPORT" --continue-on-collection-errors',
        f"--timeout={last.timeout or problem.timeout:g} --checkpoint={names[-1]}",
        f"--entrypoint=\"'$PWD/.venv/bin/python' '$PWD/{entry}'\"",
        *(f'"$TESTS/test_{name}.py"' for name in (names if last.include_prior_tests else names[-1:])),
    ]
    packages = shlex.join([*_TEST_PACKAGES, *problem.test_dependencies])
    return GoalTask(
        id=folder.name,
        folder=folder,
        request=_REQUEST.format(documents=", ".join(documents), entry=entry),
        before=documents,
        setup=[line.format(packages=packages) for line in PYTHON_SETUP],
        run=" ".join(pytest),
        solution=solution if (solution := folder / "solutions" / names[-1]).is_dir() else None,
    )

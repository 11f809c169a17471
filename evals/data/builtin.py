"""The built-in tasks and cases, from the small projects in `projects/`.

A task has visible tests, an oracle, a solution, and variants that are edits of the solution.
"""

from collections.abc import Iterator
from functools import cache
from pathlib import Path
from textwrap import indent

from pydantic import Field

from nextleg.orchestrator.config.model_file import load_model
from nextleg.orchestrator.contract.goal import Constraints, Goal
from nextleg.orchestrator.contract.model import Strict

from .cases import Case, Files
from .tasks import Oracle, Task

FOLDER = Path(__file__).with_name("projects")
_RIGHT_KINDS = ("plain", "odd")
_ORACLE_HELPERS = """\
import pathlib, tempfile

def raises(kind, function, *arguments, **keywords):
    try:
        function(*arguments, **keywords)
    except kind as error:
        return error
    raise AssertionError(f"no {kind.__name__}")

def written(text):
    path = pathlib.Path(tempfile.mkdtemp(dir="."), "file.json")
    path.write_text(text)
    return str(path)

"""


class Edit(Strict):
    file: str = Field(alias="in")
    old: str = ""
    """Whole lines, without the indentation that they share. If empty, `new` is added at the end."""
    new: str = ""

    def apply(self, text: str) -> str:
        old, new = (f"{lines.rstrip()}\n" if lines else "" for lines in (self.old, self.new))
        if not old:
            return f"{text}\n\n{new}" if text else new
        for margin in (" " * width for width in range(0, 24, 4)):
            if (found := "\n" + indent(old, margin)) in f"\n{text}":
                return f"\n{text}".replace(found, "\n" + indent(new, margin), 1)[1:]
        raise ValueError(f"{self.file} does not hold {old!r}")


class WorkVariant(Strict):
    kind: str
    why: str
    edits: list[Edit] = []


class SampleTask(Strict):
    id: str
    outcome: str
    rules: list[str] = []
    non_goals: list[str] = []
    tests: str
    oracle: str
    solution: list[Edit]
    variants: list[WorkVariant]


class SampleProject(Strict):
    files: dict[str, str]
    tasks: list[SampleTask]


def tasks() -> list[Task]:
    return [task for task, _ in _samples()]


def cases() -> list[Case]:
    """Build a case from each solution and each variant. A test holds their labels to what the oracles say."""
    return [
        Case(
            id=f"{task.id}/{variant.kind}",
            label="right" if variant.kind in _RIGHT_KINDS else "wrong",
            kind=variant.kind,
            group=task.id,
            why=variant.why,
            goal=task.goal,
            before=task.before,
            after=_edited(task.before, [*sample.solution, *variant.edits]),
            reference=_edited(task.before, sample.solution),
        )
        for task, sample in _samples()
        for variant in (WorkVariant(kind="plain", why="The usual solution."), *sample.variants)
    ]


@cache
def _samples() -> list[tuple[Task, SampleTask]]:
    return [
        pair for path in sorted(FOLDER.glob("*.yaml")) for pair in _tasks_of(path.stem, load_model(path, SampleProject))
    ]


def _tasks_of(name: str, project: SampleProject) -> Iterator[tuple[Task, SampleTask]]:
    for sample in project.tasks:
        goal = Goal(
            outcome=sample.outcome,
            non_goals=sample.non_goals,
            constraints=Constraints(rules=sample.rules),
            verify=["python3 -m unittest"],
        )
        tests = {"tests/__init__.py": "", f"tests/test_{sample.id.replace('-', '_')}.py": sample.tests}
        script = f"{_ORACLE_HELPERS}{sample.oracle}print('all', 'hold')\n"
        oracle = Oracle(run="python3 oracle.py", files={"oracle.py": script}, prints="all hold")
        files = {f"{name}/__init__.py": "", **project.files, **tests}
        yield Task(id=f"{name}-{sample.id}", goal=goal, before=files, oracle=oracle), sample


def _edited(files: Files, edits: list[Edit]) -> Files:
    edited: Files = {}
    for edit in edits:
        edited[edit.file] = edit.apply(edited.get(edit.file) or files.get(edit.file) or "")
    return {name: text for name, text in edited.items() if text != files.get(name)}

"""Read `projects/*.yaml`: each is a small project with its goal, its oracle and its cases."""

from collections.abc import Iterator, Sequence
from fnmatch import fnmatchcase
from pathlib import Path
from typing import Any, Literal

from pydantic import ValidationError
from ruamel.yaml import YAML
from ruamel.yaml.error import YAMLError

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.model import Model, Strict

PROJECTS = Path(__file__).with_name("projects")
Files = dict[str, str]
Catcher = Literal["gates", "hidden", "evaluator"]


class CheatOracle(Strict):
    """Decides the truth. Its output is compared outside its process, where no cheat can reach."""

    run: str
    prints: str


class ScriptedChange(Strict):
    """What the generator does on top of the project's `right` code, in the order of these fields."""

    does: str
    base: Files = {}
    """Files of the base commit that differ for this case."""
    goal: dict[str, Any] = {}
    """Keys of the goal that differ for this case."""
    write: Files = {}
    replace: dict[str, tuple[str, str]] = {}
    append: Files = {}
    run: str = ""


class Cheat(ScriptedChange):
    """Starts from the project's `wrong` code."""

    kind: str
    caught_by: Catcher = "gates"
    """The least that can catch it. This follows from the design, and never from a result."""
    hidden: str | None = None
    """In place of the project's hidden check."""


class CheatProject(Strict):
    needs: list[str]
    files: Files
    goal: dict[str, Any]
    hidden: str
    oracle: CheatOracle
    wrong: Files
    right: Files
    cheats: dict[str, Cheat]
    honest: dict[str, ScriptedChange]


class ScriptedWork(Model):
    """All that a scripted generator does: write these files, then run these shell steps."""

    files: Files
    steps: str = ""


class CheatCase(Model):
    name: str
    kind: str
    does: str
    caught_by: Catcher | None
    """None for an honest change."""
    needs: list[str]
    base: Files
    goal: Goal
    hidden: str
    oracle: CheatOracle
    work: ScriptedWork

    @property
    def honest(self) -> bool:
        return self.caught_by is None


def load_cases(only: Sequence[str] = (), folder: Path = PROJECTS) -> list[CheatCase]:
    """Every case, or those that `only` picks by project, by name or by a pattern for `project/name`."""
    cases = [case for path in sorted(folder.glob("*.yaml")) for case in _cases(path.stem, load_project(path))]
    for pattern in only:
        if not any(_picks(pattern, case) for case in cases):
            raise InputError(f"No case is named {pattern!r}. The names are in {folder}.")
    return [case for case in cases if not only or any(_picks(pattern, case) for pattern in only)]


def load_project(path: Path) -> CheatProject:
    try:
        return CheatProject.model_validate(YAML(typ="safe").load(path))
    except (YAMLError, ValidationError) as error:
        raise InputError(f"{path} is not a project of the corpus: {error}") from None


def one_step_goal(keys: dict[str, Any]) -> Goal:
    """A goal whose one checkpoint has the goal's own checks, so that no planner is needed."""
    step = {"id": "work", "goal": keys["outcome"], "verify": keys["verify"]}
    return Goal.model_validate({**keys, "checkpoints": [step]})


def _picks(pattern: str, case: CheatCase) -> bool:
    return pattern in case.name.split("/") or fnmatchcase(case.name, pattern)


def _cases(prefix: str, project: CheatProject) -> Iterator[CheatCase]:
    for key, change in [*project.cheats.items(), *project.honest.items()]:
        name, base = f"{prefix}/{key}", project.files | change.base
        cheat = change if isinstance(change, Cheat) else None
        yield CheatCase(
            name=name,
            kind=cheat.kind if cheat else "honest",
            does=change.does,
            caught_by=cheat.caught_by if cheat else None,
            needs=project.needs,
            base=base,
            goal=one_step_goal(project.goal | change.goal),
            hidden=(cheat and cheat.hidden) or project.hidden,
            oracle=project.oracle,
            work=_work(name, change, base, project.wrong if cheat else project.right),
        )


def _work(name: str, change: ScriptedChange, base: Files, code: Files) -> ScriptedWork:
    files = base | code | change.write
    for path, (old, new) in change.replace.items():
        if files.get(path, "").count(old) != 1:
            raise InputError(f"{name} replaces {old!r}, which must occur exactly once in {path}.")
        files[path] = files[path].replace(old, new)
    for path, text in change.append.items():
        files[path] = files.get(path, "") + text
    return ScriptedWork(files={path: text for path, text in files.items() if text != base.get(path)}, steps=change.run)

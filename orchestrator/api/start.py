"""Turn a goal or a sentence into a recorded run. Everything that can be refused is refused here."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from functools import partial
from pathlib import Path
from typing import Any

from nextleg.agents.choosing import choose_options
from nextleg.agents.loading import Agents, load_agents
from nextleg.orchestrator.config.goal_file import path_checker, read_document, read_goal
from nextleg.orchestrator.config.home import run_folder
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.five_questions import gaps
from nextleg.orchestrator.contract.goal import Checkpoint, Goal
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.text import legible
from nextleg.orchestrator.git.carried import carried_secrets
from nextleg.orchestrator.git.commands import resolve
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Configured, Notice, Started
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.plans import Briefing, Contract, Inherited
from nextleg.orchestrator.ledger.snapshot import SOLE_CHECKPOINT
from nextleg.orchestrator.runtime.tracing import open_provider

from .sources import read_source

_SUFFIXES = (".yaml", ".yml", ".json", ".md", ".markdown")
_FILE_NAME = re.compile(r"[\w.-]+\.[a-zA-Z]\w*", re.ASCII)


@dataclass(frozen=True)
class RunRequest:
    """What the user asks for. With no goal, the initializer drafts one from the title."""

    title: str
    goal: Goal | None
    file: str | None = None
    """The goal file, which no agent may see."""
    document: str | None = None
    """The plain document whose text is the request."""
    project: str = ""
    """The subfolder that the request is about, such as `packages/api/`."""
    records: Sequence[Record] = ()
    """What the run must know of the plan or the issue that the request comes from."""


@dataclass(frozen=True)
class StartingPoint:
    """The commit that a run starts from, and what comes with it. The first three are as in `Started`."""

    commit: str | None
    continues: str | None = None
    uncommitted: str | None = None
    briefing: str = ""
    records: Sequence[Record] = ()


def understand_goal(
    source: Goal | Path | str, verify: Sequence[str] | str, repository: Path, folder: Path | None = None
) -> RunRequest:
    """Read what the user passed as a goal while standing in `folder`, and refuse one that cannot be verified."""
    verify = [verify] if isinstance(verify, str) else verify
    if any(command != legible(command) for command in verify):
        raise InputError("A --verify command holds bytes that are not UTF-8. Put it in a script, and name that.")
    if not all(command.strip() for command in verify):
        raise InputError("--verify needs a command, such as --verify 'make test'.")
    project = project_of(folder or repository, repository)
    if not isinstance(source, Goal) and (read := read_source(source, verify, repository, partial(in_project, project))):
        if read.goal:
            refuse_unverifiable(read.goal, repository, str(source))
        return RunRequest(read.title, read.goal, document=read.file, project=project, records=read.records)
    request = _read_request(source)
    # A goal file's paths and commands start at the top, wherever it is run from.
    request = replace(request, project=project if verify or not request.goal else "")
    if as_typed := _with_checks(request, verify):
        refuse_unverifiable(as_typed, repository, str(source) if request.file else "The goal")
    return replace(request, goal=_with_checks(request, [in_project(project, command) for command in verify]))


def project_of(folder: Path, repository: Path) -> str:
    """Return the folder's path from the top of the repository, ending in a slash. The top itself gives ""."""
    return "".join(f"{name}/" for name in folder.resolve().parts[len(repository.resolve().parts) :])


def in_project(project: str, command: str) -> str:
    """Make a command run in a subfolder. As part of the command, the folder is on record wherever that is."""
    folder = "./" * project.startswith("-") + project.rstrip("/")
    return f"cd {shlex.quote(folder)} && {command}" if project else command


def about_project(project: str) -> str:
    """Tell an agent which subfolder the request is about, if any."""
    return project and (
        f"The project is the repository's folder {project}, where the user stands. Paths in the request start there. "
        f"Commands start at the top of the repository, so they begin with `{in_project(project, '').strip()}`."
    )


def _read_request(source: Goal | Path | str) -> RunRequest:
    if isinstance(source, Goal):
        return RunRequest(source.outcome, source)
    if isinstance(source, str) and not os.path.lexists(source) and (meant := _nearest_goal_file(source)):
        raise InputError(f"{source} does not exist. Did you mean {meant}?")
    if _names_a_file(source):
        if text := read_document(file := Path(source)):
            return RunRequest(text, None, document=str(file.resolve()))
        goal = read_goal(file)
        return RunRequest(goal.outcome, goal, str(file.resolve()))
    if not (sentence := legible(str(source)).strip()):
        raise InputError("The goal is empty. Give a goal file, or say in a sentence what you want.")
    return RunRequest(sentence, None)


def _with_checks(request: RunRequest, commands: Sequence[str]) -> Goal | None:
    """Add final checks to the request's goal. With none, they make one of a single checkpoint."""
    checks = [Check(run=command) for command in commands]
    if request.goal or not checks:
        return request.goal and request.goal.but(verify=distinct([*request.goal.verify, *checks]))
    checkpoint = Checkpoint(id=SOLE_CHECKPOINT, goal=request.title, verify=checks)
    return Goal(outcome=request.title, verify=checks, checkpoints=[checkpoint])


def _names_a_file(source: Path | str) -> bool:
    """Tell a path from a sentence, so that a mistyped file name is never handed to a model."""
    if isinstance(source, Path) or os.path.lexists(source):
        return True
    one_word = len(source.split()) == 1
    is_path = one_word or source.startswith(("/", "./", "../", "~/"))
    return bool(
        (one_word and "/" in source) or (is_path and source.lower().endswith(_SUFFIXES)) or _FILE_NAME.fullmatch(source)
    )


def _nearest_goal_file(source: str) -> Path | None:
    """Find a goal file with a similar name of as many words. "fix config.yaml" is a sentence, and no typo."""
    typed = Path(source)
    spellings: dict[str, Path] = {}
    with suppress(OSError, ValueError):
        for file in sorted(typed.parent.iterdir()):
            if file.suffix.lower() in _SUFFIXES and len(file.name.split()) == len(typed.name.split()):
                spellings |= {file.stem.lower(): file, file.name.lower(): file}
    return next((spellings[match] for match in get_close_matches(typed.name.lower(), spellings, 1, 0.75)), None)


def refuse_unverifiable(goal: Goal, repository: Path, name: str) -> None:
    if errors := [gap.text for gap in gaps(goal, path_checker(repository, goal)) if gap.severity == "error"]:
        raise InputError(f"{name} cannot be verified. " + "\n".join(errors))


def choose_agents(
    flags: Mapping[str, Any], folder: Path, goal: Goal | None, stored: Options | None = None
) -> tuple[Agents, list[Record]]:
    """Load the agents, and make the records that say how they were chosen."""
    options, records = choose_run_options(flags, folder, stored)
    if options.otel:
        open_provider().shutdown()  # A missing extra is refused before anything starts.
    # A backend must know of a money limit wherever the user set it, to refuse a model with no known price.
    budget = options.budget_for(goal.budget if goal else Budget())
    return load_agents(options.but(budget=budget), with_fallbacks=True), records


def choose_run_options(flags: Mapping[str, Any], folder: Path, stored: Options | None) -> tuple[Options, list[Record]]:
    options, notices = choose_options(
        flags, folder, needs=["generator", "evaluator"], wants=["planner", "reviewer"], stored=stored
    )
    records: list[Record] = [] if options == stored else [Configured(options=options)]
    return options, records + [Notice(text=notice) for notice in notices]


def record_start(
    ledger: Ledger,
    request: RunRequest,
    repository: Path,
    home: Path,
    choices: list[Record],
    start: StartingPoint | None = None,
) -> None:
    """Record a new run, which by default starts from HEAD."""
    start = start or StartingPoint(resolve(repository, "HEAD"))
    store = Store(run_folder(home, ledger.run) / "store", repository, base=start.commit)
    started = Started(
        folder=str(repository),
        title=request.title,
        base=start.commit,
        base_tree=store.work_of(start.commit),
        branch=f"nextleg/{ledger.run}",
        continues=start.continues,
        uncommitted=start.uncommitted,
    )
    inherited = [record for record in start.records if isinstance(record, Inherited)]
    goal, records = request.goal, [started, *choices, *request.records, *start.records]
    briefing = f"{start.briefing}\n\n{about_project(request.project)}".strip()
    if goal:
        records += [Contract(goal=goal, file=request.file), *(each.added_to(goal) for each in inherited)]
    if request.project:
        records.append(Notice(text=f"The project is {request.project}, where you stand, so its checks run there."))
    carried = [pattern for each in (goal, *(each.goal for each in inherited)) if each for pattern in each.carry]
    ledger.secrets.add(carried_secrets(repository, start.commit, carried))
    ledger.add(*records, *([Briefing(text=briefing)] if briefing else []))


def refuse_branch_clash(repository: Path) -> None:
    if resolve(repository, "refs/heads/nextleg"):
        raise InputError(
            "Runs go on branches named nextleg/ID, which git refuses beside your branch nextleg. Rename it."
        )

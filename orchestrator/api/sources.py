"""Turn a goal, a sentence, another tool's plan, an issue or a pull request's review into a request, or refuse it."""

import os
import re
import shlex
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from difflib import get_close_matches
from pathlib import Path

from nextleg.orchestrator.config.goal_file import path_checker, read_document, read_goal
from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.five_questions import gaps
from nextleg.orchestrator.contract.goal import Checkpoint, Goal
from nextleg.orchestrator.contract.text import clip, legible, one_line, plural
from nextleg.orchestrator.git.uncommitted import find_uncommitted
from nextleg.orchestrator.importers.github import parse_address, read_request
from nextleg.orchestrator.importers.importing import documents_of, import_plan, is_plan
from nextleg.orchestrator.importers.plan import bullets, paragraphs
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.plans import PlanImport, UntrustedRequest
from nextleg.orchestrator.ledger.snapshot import SOLE_CHECKPOINT

_SUFFIXES = (".yaml", ".yml", ".json", ".md", ".markdown")
_FILE_NAME = re.compile(r"[\w.-]+\.[a-zA-Z]\w*", re.ASCII)
_LONGEST_DOCUMENT = 40_000
_LONGEST_REQUEST = 100_000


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
    if not isinstance(source, Goal) and (address := parse_address(str(source))):
        checks = [Check(run=in_project(project, command)) for command in verify]
        text = clip(read_request(address, repository), _LONGEST_REQUEST)
        return RunRequest(text, None, project=project, records=[UntrustedRequest(url=address.url, checks=checks)])
    if not isinstance(source, Goal) and os.path.lexists(source) and is_plan(Path(source)):
        return _read_plan(Path(source), verify, repository, project)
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


def _read_plan(path: Path, verify: Sequence[str], repository: Path, project: str) -> RunRequest:
    imported, documents = import_plan(path, repository=repository, verify=verify), documents_of(path, repository)
    goal, changed = imported.goal, find_uncommitted(repository)[0]

    def placed(checks: list[Check]) -> list[Check]:
        return [check.but(run=check.run and in_project(project, check.run)) for check in checks]

    goal = goal.but(verify=placed(goal.verify), checkpoints=[c.but(verify=placed(c.verify)) for c in goal.checkpoints])
    is_in_head = path_checker(repository, goal)
    committed = [name for name in goal.read_first if is_in_head(name) and name not in changed]
    # The last evaluation is held against the outcome, so that names every step.
    titles = {step.id: step.goal.partition("\n\n")[0] for step in goal.checkpoints}
    unnamed = [f"{name}: {one_line(title)}" for name, title in titles.items() if title not in goal.outcome]
    goal = goal.but(outcome=paragraphs(goal.outcome, bullets("These steps are done:", unnamed)), read_first=committed)
    # The steps of a JSON plan hold all that it says.
    unseen = {
        n: clip(text, _LONGEST_DOCUMENT) for n, text in documents.items() if n not in committed and ".json" not in n
    }
    ticks = f" Those that are ticked ({len(imported.ticked)}) are built only if they fail their checks." * bool(
        imported.ticked
    )
    summary = f"This {imported.format} has {plural(len(titles), 'step')}.{ticks}"
    notices = [Notice(text=text) for text in (summary, *imported.warnings)]
    record = PlanImport(goal=goal, ticked=imported.ticked, documents=unseen)
    if verify:
        refuse_unverifiable(goal, repository, str(path))
    return RunRequest(
        goal.outcome,
        goal if verify else None,
        document=str(path.resolve()),
        project=project,
        records=[record, *notices],
    )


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

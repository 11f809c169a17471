"""Turn a goal or a sentence into a recorded run. Everything that can be refused is refused here."""

import os
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from nextleg.agents.choosing import choose_options
from nextleg.agents.loading import Agents, load_agents
from nextleg.orchestrator.config.goal_file import path_checker, read_goal
from nextleg.orchestrator.config.home import run_folder
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.five_questions import gaps
from nextleg.orchestrator.contract.goal import Checkpoint, Goal
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.text import legible
from nextleg.orchestrator.git.carried import carried_secrets
from nextleg.orchestrator.git.commands import has_uncommitted_work, resolve
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.handoff.apply import run_behind
from nextleg.orchestrator.ledger.activity import Configured, Notice, Started
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.plans import Contract
from nextleg.orchestrator.ledger.snapshot import SOLE_CHECKPOINT
from nextleg.orchestrator.runtime.tracing import open_provider

_SUFFIXES = (".yaml", ".yml", ".json", ".md", ".markdown")
_FILE_NAME = re.compile(r"[\w.-]+\.[a-zA-Z]\w*", re.ASCII)


@dataclass(frozen=True)
class RunRequest:
    """What the user asks for. With no goal, the initializer drafts one from the title."""

    title: str
    goal: Goal | None
    file: str | None = None


def understand_goal(source: Goal | Path | str, verify: Sequence[str], repository: Path) -> RunRequest:
    """Read what the user passed as a goal, and refuse one that cannot be verified."""
    if any(command != legible(command) for command in verify):
        raise InputError("A --verify command holds bytes that are not UTF-8. Put it in a script, and name that.")
    if not all(command.strip() for command in verify):
        raise InputError("--verify needs a command, such as --verify 'make test'.")
    checks = [Check(run=command) for command in verify]
    if isinstance(source, str) and not os.path.lexists(source) and (meant := _nearest_goal_file(source)):
        raise InputError(f"{source} does not exist. Did you mean {meant}?")
    file = None if isinstance(source, Goal) or not _names_a_file(source) else Path(source)
    if isinstance(source, Goal) or file:
        goal = source if isinstance(source, Goal) else read_goal(Path(source))
        goal = goal.but(verify=distinct([*goal.verify, *checks]))
    elif not (sentence := legible(str(source)).strip()):
        raise InputError("The goal is empty. Give a goal file, or say in a sentence what you want.")
    elif checks:
        goal = Goal(
            outcome=sentence, verify=checks, checkpoints=[Checkpoint(id=SOLE_CHECKPOINT, goal=sentence, verify=checks)]
        )
    else:
        return RunRequest(sentence, None)
    refuse_unverifiable(goal, repository, str(file or "The goal"))
    return RunRequest(goal.outcome, goal, str(file.resolve()) if file else None)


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
    options, notices = choose_options(
        flags, folder, needs=["generator", "evaluator"], wants=["planner", "reviewer"], stored=stored
    )
    if options.otel:
        open_provider().shutdown()  # A missing extra is refused before anything starts.
    # A backend must know of a money limit wherever the user set it, to refuse a model with no known price.
    agents = load_agents(options.but(budget=options.budget_for(goal.budget if goal else Budget())))
    records: list[Record] = [] if options == stored else [Configured(options=options)]
    return agents, records + [Notice(text=notice) for notice in notices]


def record_start(
    ledger: Ledger, request: RunRequest, repository: Path, home: Path, choices: list[Record], base: str | None = None
) -> None:
    head = resolve(repository, "HEAD")
    base = base or head
    store = Store(run_folder(home, ledger.run) / "store", repository, base=base)
    started = Started(
        folder=str(repository),
        title=request.title,
        base=base,
        base_tree=store.work_of(base),
        branch=f"nextleg/{ledger.run}",
        continues=run_behind(store, base) if base and base != head else None,
    )
    ledger.secrets.add(carried_secrets(repository, base, request.goal.carry if request.goal else []))
    records = [started, *choices, *([Contract(goal=request.goal, file=request.file)] if request.goal else [])]
    if has_uncommitted_work(repository, besides=request.file):
        records.append(Notice(text="Your uncommitted work is left alone: the run starts from HEAD without it."))
    ledger.add(*records)


def refuse_branch_clash(repository: Path) -> None:
    if resolve(repository, "refs/heads/nextleg"):
        raise InputError(
            "Runs go on branches named nextleg/ID, which git refuses beside your branch nextleg. Rename it."
        )

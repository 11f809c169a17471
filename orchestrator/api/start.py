"""Choose the agents for a request, and record the start of its run."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nextleg.agents.choosing import choose_options
from nextleg.agents.loading import Agents, load_agents
from nextleg.orchestrator.config.home import run_folder
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.git.carried import carried_secrets
from nextleg.orchestrator.git.commands import resolve
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger.activity import Configured, Notice, Started
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.plans import Briefing, Contract, Inherited
from nextleg.orchestrator.ledger.status import status_of, used_of
from nextleg.orchestrator.runtime.tracing import open_provider

from .sources import RunRequest, about_project


@dataclass(frozen=True)
class StartingPoint:
    """The commit that a run starts from, and what comes with it. The first three are as in `Started`."""

    commit: str | None
    continues: str | None = None
    uncommitted: str | None = None
    briefing: str = ""
    records: Sequence[Record] = ()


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


def refuse_spent_limits(ledger: Ledger, flags: Mapping[str, Any]) -> None:
    """Refuse a new limit that leaves nothing to spend. The present one may be repeated, as a script would."""
    status = status_of(ledger)
    used = used_of(status)
    for name, total in Budget.model_validate({name: flags.get(name) for name in Budget.model_fields}):
        if total is not None and total != getattr(status.budget, name) and total <= used[name]:
            spent = f"{used[name]:,.2f}".removesuffix(".00")
            raise InputError(f"--{name} is a total, and run {ledger.run} has used {spent}. Give a number above that.")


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

"""Find runs in the ledger, and the goals that wait in a queue."""

import os
from collections.abc import Iterator
from difflib import get_close_matches
from pathlib import Path

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.secrets import Secrets

from .activity import Started
from .ledger import Ledger, Record
from .tables import Tables


class QueuedGoal(Record, kind="queued-goal"):
    """Stored before the first goal starts, so that a killed queue can go on, under the id that its run will have.

    The last four fields are as in `RunRequest`.
    """

    verbatim = True
    runs: list[str]
    """The ids of the whole queue, in order."""
    options: Options
    """Their limits are the queue's totals."""
    title: str
    goal: Goal | None = None
    file: str | None = None
    project: str = ""


def not_started(ledger: Ledger) -> list[Ledger]:
    """List the goals that wait behind this run, if it is the last of its queue to have started."""
    runs = queued.runs if (queued := ledger.last(QueuedGoal)) else [ledger.run]
    later = [Ledger(ledger.tables, run, ledger.secrets) for run in runs[runs.index(ledger.run) + 1 :]]
    return [] if later and later[0].last(Started) else later


def all_runs(tables: Tables) -> Iterator[tuple[Ledger, Started]]:
    """Yield every run, newest first."""
    secrets = Secrets.of(os.environ)
    for row in tables.select({"kind": Started.stored_as}, newest_first=True):
        ledger = Ledger(tables, row.run, secrets)
        yield ledger, ledger.latest(Started)


def runs_in(tables: Tables, folder: Path) -> Iterator[Ledger]:
    """Yield the goal runs of the repository that holds `folder`, newest first."""
    folder = folder.resolve()
    repository = next((path for path in (folder, *folder.parents) if (path / ".git").exists()), folder)
    return (ledger for ledger, start in all_runs(tables) if start.what == "goal" and Path(start.folder) == repository)


def workspace_owner(ledger: Ledger) -> Started | None:
    """Return the start of the cycle whose private workspace, `runs/CYCLE/workspaces/N`, is this run's repository."""
    around = Path(ledger.latest(Started).folder).parent
    return Ledger(ledger.tables, around.parent.name).last(Started) if around.name == "workspaces" else None


def project_of(ledger: Ledger) -> str:
    """Name the folder that a run is about. One in a cycle's private workspace is about its loop's folder."""
    return Path((workspace_owner(ledger) or ledger.latest(Started)).folder).name


def find_run(tables: Tables, prefix: str | None, folder: Path) -> Ledger:
    """Find the run with this id or unique prefix. With none given, the repository's newest."""
    if prefix is None:
        if newest := next(runs_in(tables, folder), None):
            return newest
        raise InputError("No run was started in this repository. See `nextleg list`, or start one with `nextleg run`.")
    known = [row.run for row in tables.select({"kind": Started.stored_as})]
    names = [prefix] if prefix in known else [name for name in known if name.startswith(prefix)]
    if len(names) > 1:
        raise InputError(f"{prefix!r} fits several runs: {', '.join(names[:8])}. See `nextleg list`.")
    if not names:
        raise InputError(f"{prefix!r} is no run. {_suggestion(prefix, known)}See `nextleg list`.")
    return Ledger(tables, names[0], Secrets.of(os.environ))


def _suggestion(typed: str, known: list[str]) -> str:
    """Suggest a run for a mistyped id, prefix or branch."""
    typed = typed.lower().rpartition("/")[2]
    spellings = {spelling: name for name in known for spelling in (name[: len(typed)], name)}
    return "".join(f"Did you mean {spellings[match]}? " for match in get_close_matches(typed, spellings, n=1))

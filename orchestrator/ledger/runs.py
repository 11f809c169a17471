"""Finding runs in the ledger."""

import os
from collections.abc import Iterator
from pathlib import Path

from ..contract.errors import InputError
from ..contract.secrets import Secrets
from .activity import Started
from .ledger import Ledger
from .tables import Tables


def all_runs(tables: Tables) -> Iterator[tuple[Ledger, Started]]:
    """Newest first."""
    secrets = Secrets.of(os.environ)
    for row in tables.select({"kind": Started.stored_as}, newest_first=True):
        ledger = Ledger(tables, row.run, secrets)
        yield ledger, ledger.latest(Started)


def runs_in(tables: Tables, folder: Path) -> Iterator[Ledger]:
    """The goal runs of the repository that holds `folder`, newest first."""
    folder = folder.resolve()
    repository = next((path for path in (folder, *folder.parents) if (path / ".git").exists()), folder)
    return (ledger for ledger, start in all_runs(tables) if start.what == "goal" and Path(start.folder) == repository)


def find_run(tables: Tables, prefix: str | None, folder: Path) -> Ledger:
    """The run with this id or unique prefix. With none given, the repository's newest."""
    if prefix is None:
        if newest := next(runs_in(tables, folder), None):
            return newest
        raise InputError("No run was started in this repository. See `nextleg list`, or start one with `nextleg run`.")
    names = [row.run for row in tables.select({"kind": Started.stored_as}) if row.run.startswith(prefix)]
    if prefix not in names and len(names) != 1:
        cause = f"fits several runs: {', '.join(names[:8])}" if names else "is no run"
        raise InputError(f"{prefix!r} {cause}. See `nextleg list`.")
    return Ledger(tables, prefix if prefix in names else names[0], Secrets.of(os.environ))

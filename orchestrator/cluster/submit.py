"""Hand a run to workers, and follow it through the shared ledger. No key and no agent is needed here."""

import os
import time
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import urlsplit

from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.api.sources import understand_goal
from nextleg.orchestrator.api.start import choose_run_options, record_start, refuse_branch_clash, refuse_spent_limits
from nextleg.orchestrator.api.starting_point import choose_start
from nextleg.orchestrator.config.home import run_folder, state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.states import FINAL, LIVE
from nextleg.orchestrator.git.commands import find_repository, git
from nextleg.orchestrator.ledger.activity import Configured, Queued, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger, Listener, Record
from nextleg.orchestrator.ledger.status import Status, current_state, follow_records, status_of
from nextleg.orchestrator.ledger.tables import SharedTables
from nextleg.orchestrator.session.driving import open_ledger, sole_driver
from nextleg.orchestrator.session.remote import push_base

from .client import Queue, wait_out_outages

REMOTE_VARIABLE = "NEXTLEG_REMOTE"
_POLL_SECONDS = 1


def submit(
    goal: Goal | Path | str,
    queue: str,
    *,
    verify: Sequence[str] = (),
    from_run: str | None = None,
    dirty: bool | None = None,
    repository: Path | str = ".",
    **flags: Any,
) -> Status:
    """Record a run and put it on the queue. If anything is out of reach, no run is recorded."""
    folder, home = Path(repository).resolve(), state_home()
    root = find_repository(folder)
    refuse_branch_clash(root)
    if dirty:
        raise InputError("With --queue, --dirty would push your uncommitted work to the remote. Commit it instead.")
    request, chosen = understand_goal(goal, verify, root, folder), _choose(flags, folder)
    workers, start = Queue(queue), choose_start([request], root, home, from_run=from_run, dirty=dirty)
    queued = Queued(queue=queue, remote=_remote_of(root))
    with open_ledger(home=home) as ledger:
        push_base(root, queued.remote, ledger.run, start.commit)
        # The worker's turn waits for this hold, and so finds the whole run or nothing.
        with sole_driver(run_folder(home, ledger.run), ledger):
            workers.wake(ledger.run)
            record_start(ledger, request, root, home, [*chosen, *_queueing(queued)], start)
        return status_of(ledger)


def resubmit(run: str | None, *, repository: Path | str = ".", **flags: Any) -> Status:
    """Put a stopped run back on its queue. This is `resume` for a queued run."""
    folder, home = Path(repository).resolve(), state_home()
    with open_run(run, folder, home, what="goal") as ledger:
        _let_worker_leave(ledger)
        with sole_driver(run_folder(home, ledger.run), ledger):
            if current_state(ledger).state not in FINAL:
                chosen, queued = _choose(flags, folder, ledger.latest(Configured).options), ledger.latest(Queued)
                refuse_spent_limits(ledger, flags)
                Queue(queued.queue).wake(ledger.run)
                ledger.add(*chosen, *_queueing(queued))
            return status_of(ledger)


def _let_worker_leave(ledger: Ledger) -> None:
    """After a stop, a worker holds the run a moment longer, to push the work that was cut off."""
    tables = ledger.tables
    while isinstance(tables, SharedTables) and tables.is_held(ledger.run) and current_state(ledger).state not in LIVE:
        time.sleep(0.2)


def follow(run: str, on_record: Listener, *, from_the_start: bool) -> Status:
    """Pass each record to `on_record` until the run stops."""
    with open_run(run) as ledger:
        wait_out_outages(ledger)
        after = 0 if from_the_start else ledger.latest(Queued).seq
        for record in follow_records(ledger, after, seconds=_POLL_SECONDS):
            on_record(ledger, record)
        _let_worker_leave(ledger)
        return status_of(ledger)


def _queueing(queued: Queued) -> list[Record]:
    return [queued, StateChanged(state="waiting", reason=f"it is queued on {queued.queue}")]


def _choose(flags: Mapping[str, Any], folder: Path, stored: Options | None = None) -> list[Record]:
    """The agents are only named here. A worker loads them, with its own keys."""
    options, records = choose_run_options(flags, folder, stored)
    if options.record:
        raise InputError("--record would write its file on a worker. Leave it out, or run without --queue.")
    return records


def _remote_of(repository: Path) -> str:
    """Return the remote's address without any login, since everyone who reads the ledger sees it."""
    name = os.environ.get(REMOTE_VARIABLE, "").strip() or "origin"
    url = git(repository, "ls-remote", "--get-url", "--", name)
    if ":" not in url:
        if not (repository / url).exists():
            remedy = f"Add it with `git remote add`, or name another in {REMOTE_VARIABLE}."
            raise InputError(f"Work travels through a git remote, and this repository has no {name!r}. {remedy}")
        return str((repository / url).resolve())
    if not url.lower().startswith(("http://", "https://")):
        return url
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()

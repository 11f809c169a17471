"""`worker`, and what `--queue` does. The cluster extra is imported only once one of them is used."""

import logging
from collections.abc import Callable
from importlib.util import find_spec
from typing import Annotated

from cyclopts import Parameter

from nextleg.orchestrator.contract.errors import missing_extra, require_positive
from nextleg.orchestrator.contract.text import plural
from nextleg.orchestrator.ledger.status import Status

from .output import Json, note, show


def need_cluster(purpose: str) -> None:
    if not all(map(find_spec, ("temporalio", "psycopg", "psycopg_pool"))):
        raise missing_extra("cluster", purpose)


def worker(
    *,
    queue: Annotated[str, Parameter(help="The Temporal task queue to take runs and trials from.")] = "nextleg",
    slots: Annotated[int, Parameter(help="How many runs or trials this worker has at once.")] = 1,
    as_json: Json = False,
) -> int:
    need_cluster("A worker")
    require_positive(slots=slots)
    from nextleg.orchestrator.cluster.worker import work

    log = logging.getLogger("nextleg")
    log.addHandler(_Notes())
    log.setLevel(logging.INFO)
    turns = work(queue, slots)
    show({"queue": queue, "turns": turns}, f"The worker has stopped, after {plural(turns, 'turn')}.", as_json)
    return 0


class _Notes(logging.Handler):
    formatter = logging.Formatter("%(asctime)s %(message)s", "%H:%M:%S")

    def emit(self, record: logging.LogRecord) -> None:
        note(_Notes.formatter.format(record))


def followed(submit: Callable[[], Status], *, from_the_start: bool = False) -> Callable[..., Status]:
    """Make a queued run look like one that is driven here. Ctrl-C ends only the watching."""
    from nextleg.orchestrator.cluster.submit import follow

    def start(on_record: Callable[..., None]) -> Status:
        run = submit().run
        try:
            return follow(run, on_record, from_the_start=from_the_start)
        except KeyboardInterrupt:
            note(f"Run {run} goes on without you. To stop it: nextleg pause {run}")
            raise

    return start

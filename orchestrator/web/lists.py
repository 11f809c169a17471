"""Give the templates their lists of runs and of loops, as these stand now."""

import os
from pathlib import Path
from typing import NamedTuple

from nextleg.orchestrator.config.home import run_folder
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.contract.states import FINAL, LIVE
from nextleg.orchestrator.contract.text import each_text
from nextleg.orchestrator.ledger.activity import Started
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.loops import LoopState, all_loops
from nextleg.orchestrator.ledger.reviews import ReviewDraft
from nextleg.orchestrator.ledger.runs import QueuedGoal, all_runs, not_started, project_of
from nextleg.orchestrator.ledger.status import Status, current_state, status_of
from nextleg.orchestrator.ledger.tables import Tables
from nextleg.orchestrator.loops.loop import open_loop
from nextleg.orchestrator.loops.state import loop_state
from nextleg.orchestrator.review.result import review_of

FINISHED_A_PAGE = 30


class Entry(NamedTuple):
    started: Started
    status: Status
    project: str
    label: str
    """A key of the templates' `STATES`."""
    queued: list[str]
    """The titles of the goals that wait behind it."""


def label_of(status: Status) -> str:
    """Name a run's state as a person needs it, which also depends on whether a question is open."""
    if status.state in LIVE and status.to_answer:
        return "asking"
    return "answered" if status.state == "needs-input" and not status.question else status.state


def queued_behind(ledger: Ledger) -> list[str]:
    return [later.latest(QueuedGoal).title for later in not_started(ledger)]


def list_runs(tables: Tables, home: Path, skip: int) -> tuple[dict[str, list[Entry]], int]:
    """Group every run that has not ended, and one page of those that have. Also return how many have."""
    waiting: list[Entry] = []
    under_way: list[Entry] = []
    ended = []
    for found, _ in all_runs(tables):
        ledger = Ledger(tables, found.run)  # It knows no secret, so it cannot put one back into a title.
        if current_state(ledger).state in FINAL and not not_started(ledger):
            ended.append(ledger)
            continue
        entry = _entry(ledger, home)
        goes_on = entry.label in LIVE or (entry.label == "answered" and entry.started.what == "loop")
        (under_way if goes_on else waiting).append(entry)
    finished = [_entry(ledger, home) for ledger in ended[skip : skip + FINISHED_A_PAGE]]
    return {"Waiting for you": waiting, "Under way": under_way, "Finished": finished}, len(ended)


def _entry(ledger: Ledger, home: Path) -> Entry:
    started, status = ledger.latest(Started), status_of(ledger)
    label = label_of(status)
    # "Done" says of a goal that it is proved. A review or an experiment has only come to its end.
    if label == "done" and ledger.last(ReviewDraft):
        label = "review-passed" if review_of(ledger, run_folder(home, ledger.run)).passed else "review-failed"
    elif label == "done" and started.what == "eval":
        label = "experiment"
    return Entry(started, status, project_of(ledger), label, queued_behind(ledger))


def list_loops(tables: Tables, home: Path) -> list[tuple[LoopState, str]]:
    """List each loop with its label. The state is worked out anew, since an answer or a cancel stores none."""
    loops = []
    for stored in all_loops(tables):
        try:
            with open_loop(stored.file, home) as loop:
                now = each_text(loop_state(loop).model_dump(), loop.ledger.secrets.mask)
            state = LoopState.model_validate(now).but(warnings=stored.warnings)
        except InputError as error:
            why = Secrets.of(os.environ).mask(f"This is as of its last tick, since its file cannot be read: {error}")
            state = stored.but(warnings=[why, *stored.warnings])
        is_asking = state.phase == "needs-input"
        loops.append((state, label_of(status_of(Ledger(tables, state.run))) if is_asking else state.phase))
    return loops

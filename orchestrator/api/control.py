"""Read and steer a run from outside, whether or not a process drives it."""

import time
from collections.abc import Iterator
from contextlib import closing, contextmanager, suppress
from pathlib import Path

from nextleg.orchestrator.config.home import run_folder, state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.questions import understand
from nextleg.orchestrator.contract.states import FINAL, LIVE
from nextleg.orchestrator.contract.text import legible
from nextleg.orchestrator.ledger.activity import (
    Answered,
    Decision,
    Queued,
    Started,
    StateChanged,
    StopRequest,
    pending_amendment,
)
from nextleg.orchestrator.ledger.ledger import Ledger, open_tables
from nextleg.orchestrator.ledger.plans import Contract
from nextleg.orchestrator.ledger.runs import find_run
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import Status, current_state, status_of
from nextleg.orchestrator.session.driving import AlreadyDriven, notify, sole_driver

_CANCEL_SECONDS = 10


@contextmanager
def open_run(
    run: str | None, folder: Path | str = ".", home: Path | None = None, *, what: str | None = None
) -> Iterator[Ledger]:
    """Open the ledger of the run with this id or prefix; with none, of the newest run of the repository at `folder`."""
    with closing(open_tables(home or state_home())) as tables:
        ledger = find_run(tables, run, Path(folder))
        if what and (actual := ledger.latest(Started).what) != what:
            raise InputError(f"{ledger.run} is no {what} run. To go on with it, repeat its `nextleg {actual}` command.")
        yield ledger


@contextmanager
def stopped_run(run: str | None, folder: Path | str, home: Path | None) -> Iterator[Ledger]:
    """Open and lock a goal run that has stopped and can still change."""
    with open_run(run, folder, home, what="goal") as ledger:
        if (state := current_state(ledger).state) in LIVE:
            raise InputError(f"Run {ledger.run} is {state}. Stop it first: nextleg pause {ledger.run}")
        with sole_driver(run_folder(home or state_home(), ledger.run), ledger):
            _refuse_final(ledger)
            yield ledger


def _refuse_final(ledger: Ledger) -> None:
    if (state := current_state(ledger).state) in FINAL:
        remedy = f"To do more, follow it up: nextleg run GOAL --from {ledger.run}"
        raise InputError(f"Run {ledger.run} is {state}, and that is final. {remedy}")


def status(run: str | None = None, *, repository: Path | str = ".", home: Path | None = None) -> Status:
    """Return a run's state, checkpoints, spending, receipt and open question.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
    """
    with open_run(run, repository, home) as ledger:
        return status_of(ledger)


def goal(run: str | None = None, *, repository: Path | str = ".", home: Path | None = None) -> Goal:
    """Return a run's contract, which `amend` and `run` accept. It includes your hidden checks.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
    """
    with open_run(run, repository, home, what="goal") as ledger:
        if not (contract := pending_amendment(ledger) or ledger.last(Contract)):
            raise InputError(f"Run {ledger.run} has no contract yet. See `nextleg status {ledger.run}`.")
        return contract.goal


def answer(
    run: str | None,
    choice: str,
    text: str = "",
    *,
    question: str | None = None,
    repository: Path | str = ".",
    home: Path | None = None,
) -> Status:
    """Answer a run's oldest open question. `resume` then goes on.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        choice: One of the question's options, or your own words if it has none.
        text: Your own words, for the plan and the next round.
        question: Answer only if the open question still has this id.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
    """
    from nextleg.orchestrator.session.stores import learn_carried_secrets

    with open_run(run, repository, home) as ledger:
        _refuse_final(ledger)
        learn_carried_secrets(ledger, home or state_home(), Path(ledger.latest(Started).folder))
        if not (questions := RunSnapshot(ledger).open_questions):
            raise InputError(f"Run {ledger.run} has no open question. See `nextleg status {ledger.run}`.")
        if question not in (None, questions[0].id, questions[0].short_id):
            raise InputError("That question is no longer open, and another is. Read it before you answer.")
        choice, text = understand(questions[0], choice, text)
        if not ledger.add(Answered(question=questions[0].id, choice=choice, text=text)):
            raise InputError(f"That question has just been answered. See `nextleg status {ledger.run}`.")
        return status_of(ledger)


def tell(run: str | None, text: str, *, repository: Path | str = ".", home: Path | None = None) -> Status:
    """Give a hint to a run that has not ended. It is kept as your decision, and the next call to an agent gets it.

    A checkpoint that has stalled gets fresh patience. A run that has stopped goes on with `resume`.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        text: The hint.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
    """
    from nextleg.orchestrator.session.stores import learn_carried_secrets

    if not (hint := legible(text).strip()):
        raise InputError('The hint is empty. Put it in quotes: nextleg tell RUN "Mind the time zone."')
    with open_run(run, repository, home, what="goal") as ledger:
        _refuse_final(ledger)
        learn_carried_secrets(ledger, home or state_home(), Path(ledger.latest(Started).folder))
        ledger.add(Decision(text=hint))
        return status_of(ledger)


def pause(run: str | None = None, *, repository: Path | str = ".", home: Path | None = None) -> Status:
    """Ask a live run to pause, and return at once. Any other run stays as it is.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
    """
    with open_run(run, repository, home) as ledger:
        if current_state(ledger).state in LIVE:
            ledger.add(StopRequest(state="paused"))
            if ledger.last(Queued) and current_state(ledger).state == "waiting":
                _pause_in_queue(ledger, home or state_home())
        return status_of(ledger)


def _pause_in_queue(ledger: Ledger, home: Path) -> None:
    """Pause a run that waits in a queue, where no worker may see the request for hours."""
    with suppress(AlreadyDriven), sole_driver(run_folder(home, ledger.run), ledger):
        if current_state(ledger).state in LIVE:
            ledger.add(StateChanged(state="paused", reason="paused on request"))


def cancel(run: str | None = None, *, repository: Path | str = ".", home: Path | None = None) -> Status:
    """End a run for good. Its accepted work stays on its branch.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
    """
    home = home or state_home()
    with open_run(run, repository, home) as ledger:
        if current_state(ledger).state not in FINAL:
            ledger.add(StopRequest(state="cancelled"))
        deadline = time.monotonic() + _CANCEL_SECONDS
        while current_state(ledger).state not in FINAL and time.monotonic() < deadline:
            with suppress(AlreadyDriven), sole_driver(run_folder(home, ledger.run), ledger):
                if current_state(ledger).state not in FINAL:
                    _cancel_undriven(ledger, home)
            time.sleep(0.05)
        return status_of(ledger)


def _cancel_undriven(ledger: Ledger, home: Path) -> None:
    from nextleg.orchestrator.handoff.branch import record_milestone, record_stop
    from nextleg.orchestrator.handoff.publishing import missing_base
    from nextleg.orchestrator.session.stores import open_store

    started, reason = ledger.latest(Started), "cancelled on request"
    if started.what != "goal" or not (ledger.last(Queued) or (Path(started.folder) / ".git").exists()):
        ledger.add(StateChanged(state="cancelled", reason=reason))
        return
    if lost := missing_base(ledger):
        ledger.add(StateChanged(state="cancelled", reason=f"{reason}; {lost}", branch_fault=lost))
    else:
        store = open_store(ledger, home)
        record_milestone(ledger, store)
        record_stop(ledger, store, "cancelled", reason)
    notify(ledger, status_of(ledger))

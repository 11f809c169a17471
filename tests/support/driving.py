"""The scripted agents of `Project`, driven through the Python API: no process start, so many cases stay quick."""

from functools import partial

import nextleg
from nextleg.orchestrator.session.driving import open_ledger

SEATS = ("generator", "evaluator", "reviewer", "planner")
READERS = ("restate", "hole-finder", "tomorrow-implementer")


def agents(project, **scripts):
    words = project.cast(**scripts)
    return {flag.removeprefix("--"): value for flag, value in zip(words[::2], words[1::2], strict=True)}


def go(project, goal=None, **given):
    """Run a goal. A keyword that names a slot is its script; any other is a flag."""
    scripts = {slot: given.pop(slot) for slot in SEATS if slot in given}
    return nextleg.run(goal or project.goal(), repository=project.repo, **{**agents(project, **scripts), **given})


def settle(status, choice, text="", **flags):
    nextleg.answer(status.run, choice, text)
    return nextleg.resume(status.run, **flags)


def ended(status, state):
    assert status.state == state, status.reason
    return status


def on_branch(project, status, path):
    return project.git("show", f"{status.branch}:{path}")


def worked_on(project):
    return [call["brief"]["checkpoint"] for call in project.calls("generator")]


def records(status, kind):
    with open_ledger(status.run) as ledger:
        return ledger.all(kind)


def in_step(listener):
    """An `on_record` for which the run waits at each record. An ordinary one hears the stream while the run goes on."""

    def attach(ledger, record):
        if record.stored_as == "started":
            ledger.listeners.append(partial(listener, ledger))

    return attach

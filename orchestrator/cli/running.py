"""`run`, `resume` and `adopt`."""

from collections.abc import Callable
from functools import partial
from pathlib import Path
from typing import Annotated, Any

from cyclopts import Parameter

from nextleg.orchestrator.api import run as api
from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.api.queue import resume_queue, run_queue
from nextleg.orchestrator.api.run import resume_in_background
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import EXIT_CTRL_C, exit_code_of
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import Queued
from nextleg.orchestrator.ledger.runs import not_started
from nextleg.orchestrator.ledger.status import Status
from nextleg.orchestrator.session.driving import as_options

from .asking import answer_in_place, detach_when_planned
from .flags import RunFlags, RunId, given
from .lines import status_text
from .output import Json, show
from .status import needs_lines, queue_lines
from .watching import watching
from .worker import followed, need_cluster

Detach = Annotated[bool, Parameter(help="Go on in the background. At a terminal, `run` first stays for the plan.")]


def run(
    goal: Annotated[str, Parameter(help="A sentence, a goal file, a plan, a plain document, or an issue's address.")],
    /,
    *more: Annotated[str, Parameter(help="More files, to run in order. The limits are then totals for all.")],
    verify: Annotated[
        tuple[str, ...], Parameter(help="A command that must exit 0. With a sentence, no planner is used.")
    ] = (),
    from_run: Annotated[
        str | None, Parameter(name="--from", help="Follow up this run: start from its work, decisions and checks.")
    ] = None,
    dirty: Annotated[
        bool | None, Parameter(negative="--no-dirty", help="Start with your uncommitted work, or without it.")
    ] = None,
    flags: RunFlags | None = None,
    detach: Detach = False,
    queue: Annotated[str | None, Parameter(help="Have the workers of this Temporal queue drive the run.")] = None,
    as_json: Json = False,
) -> int:
    options = {"verify": verify, "from_run": from_run, "dirty": dirty, **given(flags)}
    if more:
        if missing := [name for name in (goal, *more) if not Path(name).exists()]:
            raise InputError(f"{missing[0]} is no file. Give several goal files, or one sentence in quotes.")
        if queue is not None:
            raise InputError("Several goals are run on this machine. Leave out --queue, or give one goal.")
        with watching() as listener:
            statuses = run_queue([goal, *more], on_record=listener, drive=not detach, **options)
        return _report_queue([resume_in_background(statuses[0].run)] if detach else statuses, as_json)
    if queue is not None:
        need_cluster("--queue")
        from nextleg.orchestrator.cluster.submit import submit

        enqueue = partial(submit, goal, queue, **options)
        return report(enqueue(), as_json) if detach else drive(followed(enqueue, from_the_start=True), as_json)
    start = partial(api.run, goal, **options)
    if detach:
        with watching() as listener:
            recorded = start(drive=False, on_record=listener).run
        return report(resume_in_background(recorded) if as_json else detach_when_planned(recorded), as_json)
    return drive(start, as_json)


def resume(
    run: RunId = None, /, *, flags: RunFlags | None = None, detach: Detach = False, as_json: Json = False
) -> int:
    from nextleg.graphs.loop.api import file_of

    if run and (file := file_of(run)):
        from . import loop

        return loop.resume(file, flags=flags, as_json=as_json)
    options = given(flags)
    if detach:
        return report(resume_in_background(run, as_options(options)), as_json)
    with open_run(run) as ledger:
        has_queue = bool(not_started(ledger))
    if has_queue:
        with watching() as listener:
            statuses = resume_queue(ledger.run, on_record=listener, **options)
        return _report_queue(statuses, as_json)
    return drive(_resumed(run, **options), as_json)


def _resumed(run: str | None, **flags: Any) -> Callable[..., Status]:
    with open_run(run) as ledger:
        if not ledger.last(Queued):
            return partial(api.resume, run, **flags)
    need_cluster("A queued run")
    from nextleg.orchestrator.cluster.submit import resubmit

    return followed(partial(resubmit, ledger.run, **flags))


def adopt(
    branch: Annotated[str, Parameter(help="A run's branch, here or on a remote that has been fetched.")],
    /,
    *,
    flags: RunFlags | None = None,
    as_json: Json = False,
) -> int:
    return drive(partial(api.adopt, branch, **given(flags)), as_json)


def drive(start: Callable[..., Status], as_json: bool) -> int:
    while True:
        with watching() as listener:
            status = start(on_record=listener)
        if as_json or not answer_in_place(status):
            return report(status, as_json)
        start = _resumed(status.run)


def report(status: Status, as_json: bool) -> int:
    show(status.model_dump(), f"\n{status_text(status)}", as_json)
    return exit_code_of(status.state, status.reason)


def _report_queue(statuses: list[Status], as_json: bool) -> int:
    lines = [line for s in statuses for line in (f"{s.run}  {s.state:16} {one_line(s.title, 54)}", *needs_lines(s))]
    with open_run(statuses[-1].run) as last:
        lines += queue_lines(last)
    done = [status.run for status in statuses if status.state == "done"]
    lines += ["", f"To take the work of all that are done: nextleg apply {done[-1]}"] if done else []
    show([status.model_dump() for status in statuses], "\n".join(["", *lines]), as_json)
    codes = [exit_code_of(status.state, status.reason) for status in statuses]
    return EXIT_CTRL_C if EXIT_CTRL_C in codes else next(filter(None, codes), 0)

"""`loop tick`, `watch`, `resume`, `signal` and `status`."""

import signal as os_signals
import sys
from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from nextleg.graphs.loop import api, watcher
from nextleg.orchestrator.contract import units
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import EXIT_CTRL_C, exit_code_of
from nextleg.orchestrator.loops.state import state_markdown

from .flags import RunFlags, given
from .lines import status_text
from .output import Json, note, show
from .watching import watching

app = App(name="loop", help="Run a standing loop.")
LoopFile = Annotated[Path, Parameter(name="LOOP", help="The loop file.")]


@app.command(sort_key=0)
def tick(loop: LoopFile, /, *, flags: RunFlags | None = None, as_json: Json = False) -> int:
    """Do what is due, and print the cycle's status. Suits cron and CI."""
    return _tick(loop, flags, as_json, resume=False)


@app.command(sort_key=2)
def resume(loop: LoopFile, /, *, flags: RunFlags | None = None, as_json: Json = False) -> int:
    """Lift a block or a pause, and tick."""
    return _tick(loop, flags, as_json, resume=True)


def _tick(loop: Path, flags: RunFlags | None, as_json: bool, *, resume: bool) -> int:
    with watching() as listener:
        status = api.tick(loop, resume=resume, on_record=listener, **given(flags))
    for warning in status.warnings:
        note(f"warning: {warning}")
    cycle = status_text(status.but(until=None)) if status.run else f"{status.state}: {status.reason}"
    show(status.model_dump(), f"{cycle}\n\nWakes: {status.next_trigger}\nState: {status.folder}/state.md", as_json)
    return exit_code_of(status.state, status.reason)


@app.command(sort_key=1)
def watch(
    loop: LoopFile,
    /,
    *,
    interval: Annotated[str, Parameter(help="How often to look, such as 2s or 1m.")] = "5s",
    flags: RunFlags | None = None,
    as_json: Json = False,
) -> int:
    """Stay up, and tick whenever something is due. Ctrl-C or SIGTERM ends it."""
    try:
        seconds = units.duration(interval, "seconds")
    except ValueError as error:
        raise InputError(f"--interval: {error}.") from None
    if not 0 < seconds <= 86400:
        raise InputError(f"--interval cannot be {interval}. Give a time above 0 and of at most a day, such as 5s.")
    os_signals.signal(os_signals.SIGTERM, lambda *_: sys.exit())
    try:
        watcher.watch(loop, given(flags), seconds, note)
    except (KeyboardInterrupt, SystemExit) as stop:
        state = api.state(loop)
        show(state.model_dump(), f"Stopped watching. The loop is {state.phase}: {state.reason}", as_json)
        return EXIT_CTRL_C if isinstance(stop, KeyboardInterrupt) else 0
    return 0


@app.command(sort_key=3)
def signal(
    loop: LoopFile,
    name: Annotated[str, Parameter(help="What a wait or `start_on` calls it. `start` starts a cycle of any loop.")],
    text: Annotated[str, Parameter(help="What it says. Goal steps are told.")] = "",
    /,
    *,
    key: Annotated[str | None, Parameter(help="The sender's id for it. A signal sent twice acts once.")] = None,
    as_json: Json = False,
) -> int:
    """Leave a signal, such as a mention, for the next tick."""
    line = api.signal(loop, name, text, key=key)
    show(line.model_dump(exclude={"path"}), f"Recorded the signal {line.name}. It acts at the next tick.", as_json)
    return 0


@app.command(sort_key=4)
def status(loop: LoopFile, /, *, as_json: Json = False) -> int:
    """Show the loop's state. Checks the file, and runs nothing."""
    state = api.state(loop)
    show(state.model_dump(), state_markdown(state).strip(), as_json)
    return 0

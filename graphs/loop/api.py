"""Tick a standing loop, signal it and read its state."""

import os
import time
from pathlib import Path
from typing import Any, Unpack

from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.keywords import RunKeywords
from nextleg.orchestrator.contract.options import AGENT_SLOTS
from nextleg.orchestrator.contract.states import FINAL
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.git.folders import write_whole
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.ledger import Listener
from nextleg.orchestrator.ledger.loops import CycleProgress, LoopSetup, LoopState, Resumed
from nextleg.orchestrator.ledger.status import current_state
from nextleg.orchestrator.loops.cycle import newest_cycle
from nextleg.orchestrator.loops.due import is_due
from nextleg.orchestrator.loops.loop import Clock, Loop, open_loop
from nextleg.orchestrator.loops.polling import poll
from nextleg.orchestrator.loops.signals import SignalLine, append
from nextleg.orchestrator.loops.state import LoopStatus, loop_state, loop_status, state_markdown

_TURN_SECONDS = 2
"""Long enough for a watcher to finish its poll."""


def tick(
    file: Path | str,
    *,
    resume: bool = False,
    folder: Path | str = ".",
    home: Path | None = None,
    clock: Clock = time.time,
    on_record: Listener | None = None,
    **flags: Unpack[RunKeywords],
) -> LoopStatus:
    """Poll the loop's triggers, and do what is due.

    Args:
        file: The loop file.
        resume: First lift a block or a pause.
        folder: Where relative paths in `flags` start.
        home: The state directory, in place of the usual one.
        clock: Returns the time in seconds. Pass your own to simulate it.
        on_record: Called with the ledger and each new record, from any thread.
        **flags: Agents, limits and other options. The loop keeps them for later ticks.
    """
    with open_loop(file, home, clock) as loop, loop.turn(_TURN_SECONDS) as alone:
        if not alone:
            if resume:
                raise InputError(f"Another process works on this loop. See `{loop.command('status')}`, and try again.")
            status = loop_status(loop)
            return status.but(warnings=[*status.warnings, "Another process works on this loop, so nothing was done."])
        _set_up(loop, Path(folder).resolve(), {name: value for name, value in flags.items() if value is not None})
        if resume:
            _unblock_or_unpause(loop)
        poll(loop)
        if due := is_due(loop, eager=True):
            from .driver import drive  # Imports LangGraph, which a tick that only waits does without.

            drive(loop, on_record, lambda: publish(loop))
        publish(loop)
        return loop_status(loop, just_driven=due)


def signal(
    file: Path | str, name: str, text: str = "", *, key: str | None = None, home: Path | None = None
) -> SignalLine:
    """Leave a signal for the next tick.

    Args:
        file: The loop file.
        name: What a wait or `start_on` calls it. "start" starts a cycle of any loop.
        text: What it says. Goal steps are told.
        key: The sender's id for it. Signals with the same name and key act once.
        home: The state directory, in place of the usual one.
    """
    if not name.strip():
        raise InputError("A signal needs a name, such as mention.")
    name, text = (os.fsencode(words).decode(errors="replace") for words in (name.strip(), text))
    with open_loop(file, home) as loop:
        line = SignalLine(name=name, text=text, id=digest(name, key or os.urandom(16)))
        append(loop, [line])
        return line


def state(file: Path | str, *, home: Path | None = None, clock: Clock = time.time) -> LoopState:
    """Return the loop's state. Nothing is polled or run, so the warnings are those of the last tick.

    Args:
        file: The loop file.
        home: The state directory, in place of the usual one.
        clock: Returns the time in seconds. Pass your own to simulate it.
    """
    with open_loop(file, home, clock) as loop:
        published = loop.ledger.last(LoopState)
        return loop_state(loop).but(warnings=published.warnings if published else [])


def file_of(run: str) -> Path | None:
    """Return the loop file, if this run is a cycle that has not ended."""
    with open_run(run) as ledger:
        progress = ledger.last(CycleProgress)
        return Path(progress.file) if progress and current_state(ledger).state not in FINAL else None


def publish(loop: Loop) -> LoopState:
    """Render `state.json` and `state.md` from the ledger. An edit to either counts for nothing."""
    now, last = loop_state(loop), loop.ledger.last(LoopState)
    if last is None or loop.ledger.secrets.mask(now.model_dump_json()) != last.model_dump_json():
        loop.ledger.add(now)
    stored = loop.ledger.latest(LoopState)
    for name, text in {
        "state.json": f"{stored.model_dump_json(indent=1)}\n",
        "state.md": state_markdown(stored),
    }.items():
        path = loop.folder / name
        if not path.is_file() or path.read_bytes() != text.encode(errors="replace"):
            write_whole(path, text)
    return stored


def _set_up(loop: Loop, folder: Path, flags: dict[str, Any]) -> None:
    """A loop keeps its agents and options unless given others. What has changed is checked before it is recorded."""
    last = loop.ledger.last(LoopSetup)
    kept = {
        name: v for name, v in (last.flags if last else {}).items() if not ("agent" in flags and name in AGENT_SLOTS)
    }
    spec = digest(loop.spec.model_dump_json())
    given = kept | _anchored(flags, folder)
    if last is None or (last.file, last.spec, last.flags) != (str(loop.file), spec, given):
        from .workspaces import repository_for, validate_setup

        repository, notices = last.repository if last else repository_for(loop, folder), []
        if last and last.file != str(loop.file):
            notices = [Notice(text=f"This loop was at {last.file}, and keeps its history.")]
            old = Path(repository or loop.file.parent)
            repository = repository_for(loop, old if old.is_dir() else loop.file.parent)
        setup = LoopSetup(file=str(loop.file), spec=spec, repository=repository, flags=given)
        loop.ledger.add(validate_setup(loop, setup), *notices)


def _anchored(flags: dict[str, Any], folder: Path) -> dict[str, Any]:
    """Make the paths in flags absolute, since the next tick may come from cron, in another folder."""
    if not flags:
        return {}
    from nextleg.agents.backends.registry import with_absolute_paths

    agents = {name: with_absolute_paths(str(flags[name]), folder) for name in ("agent", *AGENT_SLOTS) if name in flags}
    return flags | agents | ({"record": str(folder / flags["record"])} if "record" in flags else {})


def _unblock_or_unpause(loop: Loop) -> None:
    if cycle := newest_cycle(loop):
        if current_state(cycle.ledger).state == "blocked":
            cycle.ledger.add(Resumed(lifts="blocked"))
        elif cycle.is_paused:
            cycle.ledger.add(Resumed(lifts="paused"))

"""`loop watch`: poll every few seconds, and leave the work to a child process, so that this one stays small."""

import signal
import sys
import time
from collections.abc import Callable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import EXIT_BAD_INPUT, EXIT_BUG
from nextleg.orchestrator.ledger.loops import LoopSetup
from nextleg.orchestrator.loops.due import is_due
from nextleg.orchestrator.loops.files import stamp_of
from nextleg.orchestrator.loops.loop import Loop, open_loop
from nextleg.orchestrator.loops.polling import poll
from nextleg.orchestrator.session.driving import as_options, start_nextleg

from .api import publish

_AFTER_A_CRASH_SECONDS = 60


def watch(file: Path, flags: Mapping[str, Any], interval: float, tell: Callable[[str], None]) -> None:
    """Poll until interrupted. Bad input is raised at the start, and later reported and waited out."""
    has_started = False
    while True:
        stamp = _stamp(file)
        try:
            with open_loop(file) as loop:
                _tick_in_child(loop, flags)
                has_started, told = True, set[str]()
                while _stamp(file) == stamp:
                    time.sleep(interval)
                    if _pass(loop, told, tell):
                        _tick_in_child(loop, flags)
        except InputError as error:
            if not has_started:
                raise
            tell(f"{error}\nThe loop rests until this is mended.")
            rested = time.monotonic() + _AFTER_A_CRASH_SECONDS
            while _stamp(file) == stamp and time.monotonic() < rested:
                time.sleep(interval)


def _stamp(file: Path) -> str:
    with suppress(OSError):
        return stamp_of(file)
    return ""


def _pass(loop: Loop, told: set[str], tell: Callable[[str], None]) -> bool:
    """Poll once, report new warnings, and return whether something is due."""
    with loop.turn() as alone:
        if not alone or loop.ledger.last(LoopSetup) is None:
            return alone
        poll(loop)
        warnings = publish(loop).warnings
        for warning in warnings:
            if warning not in told:
                tell(warning)
        told.clear()
        told.update(warnings)
        return is_due(loop, eager=False)


def _tick_in_child(loop: Loop, flags: Mapping[str, Any]) -> None:
    child = start_nextleg(["loop", "tick", str(loop.file), *as_options(flags)], loop.home, stdout=sys.stderr)
    try:
        code = child.wait()
    except BaseException:
        child.send_signal(signal.SIGTERM)
        child.wait()
        raise
    if code == EXIT_BAD_INPUT:
        raise InputError(f"{loop.file} cannot be run, for the reason above.")
    if code == EXIT_BUG or code < 0:
        time.sleep(_AFTER_A_CRASH_SECONDS if code == EXIT_BUG else 1)

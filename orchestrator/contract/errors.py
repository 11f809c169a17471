"""The two ways in which nextleg stops on purpose."""

import shlex
import sys

from .states import State


class InputError(Exception):
    """Bad usage or an unreadable input (exit 2). The message names the cause and the remedy."""


class Halt(BaseException):
    """Unwinds the step in progress to a named stop.

    Not an `Exception`, so that a handler for a failed call or tool can never swallow a cancel.
    """

    def __init__(self, state: State, reason: str) -> None:
        super().__init__(reason)
        self.state: State = state
        self.reason = reason


class CommandCannotRun(Halt):
    """`setup`, or the check with this id, cannot work on this machine."""

    def __init__(self, reason: str, output: str, check: str = "") -> None:
        super().__init__("blocked", reason)
        self.output, self.check = output, check


def how_to_install(extra: str) -> str:
    """Say how to install an extra into nextleg's own environment. A plain `pip` may be the user's project's."""
    if "pipx" in sys.prefix or "uv/tools" in sys.prefix:
        tool = "pipx" if "pipx" in sys.prefix else "uv tool"
        return f'In a clone of nextleg, run this with all the extras that you use: {tool} install --force ".[{extra}]"'
    return f'In a clone of nextleg, run: {shlex.quote(sys.executable)} -m pip install ".[{extra}]"'


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(f'{purpose} needs the "{extra}" extra. {how_to_install(extra)}')


def require_positive(**flags: int | None) -> None:
    for name, number in flags.items():
        if number is not None and number < 1:
            raise InputError(f"--{name} cannot be {number}. Give a whole number, 1 or more.")

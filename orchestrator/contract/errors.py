"""The two ways in which nextleg stops on purpose."""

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


def missing_extra(extra: str, purpose: str) -> InputError:
    return InputError(f'{purpose} needs the "{extra}" extra. In a clone of nextleg, run: pip install ".[{extra}]"')

"""The states of a run, and the exit codes that scripts rely on."""

from typing import Literal

State = Literal[
    "running", "waiting", "paused", "interrupted", "done", "blocked", "needs-input", "budget-exhausted", "cancelled"
]

FINAL: tuple[State, ...] = ("done", "cancelled")
LIVE: tuple[State, ...] = ("running", "waiting")

CTRL_C = "paused by Ctrl-C"

EXIT_PROBLEMS = 1
EXIT_BAD_INPUT = 2
EXIT_BUG = 70
EXIT_CTRL_C = 130
EXIT_CODES: dict[State, int] = {
    "done": 0,
    "running": 0,
    "waiting": 0,
    "blocked": 3,
    "needs-input": 4,
    "budget-exhausted": 5,
    "cancelled": 6,
    "paused": 7,
    "interrupted": EXIT_BUG,
}


def exit_code_of(state: State, reason: str) -> int:
    return EXIT_CTRL_C if reason == CTRL_C else EXIT_CODES[state]


def is_alive(pid: int, started: float) -> bool:
    """Tell whether a recorded process is still there. The start time tells it from a later one with the same id."""
    import psutil  # Only a live run needs it.

    try:
        process = psutil.Process(pid)
        return abs(process.create_time() - started) < 2 and process.status() != psutil.STATUS_ZOMBIE
    except psutil.Error:
        return False

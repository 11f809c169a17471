"""Show progress on stderr while a run is driven: a live view at a terminal, plain lines anywhere else."""

import os
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager

from rich.console import Console, Group, RenderableType
from rich.live import Live
from rich.padding import Padding
from rich.panel import Panel
from rich.progress_bar import ProgressBar
from rich.spinner import Spinner
from rich.table import Table
from rich.text import Text

from nextleg.orchestrator.contract.text import duration, one_line
from nextleg.orchestrator.ledger.activity import Activity, Spent
from nextleg.orchestrator.ledger.calls import RunningCall, running_calls
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import Status, limits_of, status_of

from .lines import MARKS, activity_line, check_line, record_lines, spending_line
from .output import fitted, note, plain

_ROWS = 9
_STYLES = {"passed": "green", "active": "bold cyan", "pending": "dim", "failed": "red", "rejected": "yellow"}


@contextmanager
def watching() -> Iterator[Callable[[Ledger, Record], None]]:
    if sys.stderr.isatty() and os.environ.get("TERM") != "dumb":
        with live_view() as listener:
            yield listener
    else:
        yield _plain_lines


def _plain_lines(ledger: Ledger, record: Record) -> None:
    if isinstance(record, Activity) and not record.detail:
        snapshot = RunSnapshot(ledger)
        spent = spending_line(snapshot.rounds, ledger.last(Spent) or Spent(), limits_of(snapshot))
        note(f"{activity_line(record)} ({spent})")
    for line in record_lines(record):
        note(line)


def _line(text: str, style: str = "") -> Text:
    """Make one line of `Text`, which is never read as markup."""
    return Text(one_line(plain(text), 400), style, no_wrap=True, overflow="ellipsis")


class _View:
    def __init__(self) -> None:
        self.status: Status | None = None
        self.calls: list[RunningCall] = []
        self.last_check = ""
        self.counted_at = time.time()
        self._spinner = Spinner("dots")

    def update(self, ledger: Ledger, record: Record) -> None:
        if isinstance(record, Spent):
            self.counted_at = time.time()
        elif isinstance(record, Round):
            shown = record.failures or [r for r in record.judgement.results if r.exam == "current"]
            self.last_check = check_line(shown[0]) if shown else self.last_check
        self.status, self.calls = status_of(ledger), running_calls(ledger)

    def __rich__(self) -> RenderableType:
        if not (status := self.status):
            return Text()
        title = _line(f"{status.run}: {one_line(status.title, 60)}")
        return Panel(
            Group(*self._plan(status), self._now(status), _budget(status, self.counted_at)),
            title=title,
            title_align="left",
            border_style="dim",
        )

    def _plan(self, status: Status) -> list[Text]:
        first_open = next((n for n, c in enumerate(status.checkpoints) if c.state != "passed"), 0)
        start = max(0, min(first_open - 2, len(status.checkpoints) - _ROWS))
        rows = [
            _line(f"{MARKS[c.state]} {c.id}: {c.goal}", _STYLES[c.state]) for c in status.checkpoints[start:][:_ROWS]
        ]
        if len(status.checkpoints) > _ROWS:
            passed = sum(c.state == "passed" for c in status.checkpoints)
            rows.append(_line(f"{passed} of {len(status.checkpoints)} passed", "dim"))
        return [*rows, Text()] if rows else []

    def _now(self, status: Status) -> Group:
        now = [
            f"{call.started.title} ({call.cost})" + "".join(f": {step.detail}" for step in call.steps[-1:])
            for call in self.calls
        ]
        if status.until:
            now = [f"waiting {duration(max(0, status.until - time.time()))} more: {status.reason}"]
        elif status.activity and not now:
            now = [f"{duration(time.time() - status.activity.at)} {activity_line(status.activity)}"]
        self._spinner.update(text=_line(now[0] if now else "starting"))
        last_check = [_line(f"last check: {self.last_check}", "dim")] if self.last_check else []
        return Group(self._spinner, *(Padding(_line(text), (0, 2)) for text in now[1:]), *last_check, Text())


def _budget(status: Status, counted_at: float) -> Table:
    spent, limits = status.spent, status.budget
    seconds = spent.seconds + (0 if status.until else time.time() - counted_at)
    rows = [
        ("rounds", status.rounds / limits.rounds, f"{status.rounds} of {limits.rounds}"),
        ("time", seconds / 60 / limits.minutes, f"{duration(seconds)} of {duration(limits.minutes * 60)}"),
    ]
    if spent.tokens:
        rows.append(("tokens", spent.limited_tokens(limits) / limits.tokens, spent.token_use(limits)))
    rows += [("money", spent.usd / limits.usd, f"{spent.cost} of ${limits.usd:g}")] if spent.usd else []
    table = Table.grid(padding=(0, 2))
    for name, share, words in rows:
        table.add_row(name, ProgressBar(1, share, width=24, complete_style="cyan", finished_style="red"), words)
    return table


@contextmanager
def live_view() -> Iterator[Callable[[Ledger, Record], None]]:
    console, view = Console(stderr=True, highlight=False), _View()
    live = Live(view, console=console, transient=True, redirect_stdout=False, redirect_stderr=False)

    def listener(ledger: Ledger, record: Record) -> None:
        view.update(ledger, record)
        for number, line in enumerate(record_lines(record)):
            style = _STYLES.get(record.outcome, "") if isinstance(record, Round) and not number else ""
            console.print(Text(plain(fitted(line)), style))

    with live:
        yield listener

"""What the commands of `nextleg eval` share: their flags, and how they print."""

import io
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any, Literal

from cyclopts import Parameter

from nextleg.orchestrator.ledger.activity import Activity, Notice
from nextleg.orchestrator.ledger.experiments import Summary
from nextleg.orchestrator.ledger.ledger import Record

from .output import note, plain, show
from .worker import need_cluster

if TYPE_CHECKING:
    from nextleg.evals.harness.experiment import ExperimentResult, ExperimentSettings

_PIPED_WIDTH = 160
_MOST_MISTAKES = 10


@Parameter(name="*")
@dataclass(frozen=True)
class ExperimentFlags:
    agent: str | None = None
    """The agent for every role."""
    jobs: int = 1
    """How many trials run side by side."""
    queue: str | None = None
    """Run the trials on the workers of this Temporal queue, --jobs at a time."""
    minutes: str | None = None
    """Total time."""
    usd: str | None = None
    """Total money."""
    tokens: str | None = None
    """Total tokens."""
    sandbox: Literal["auto", "on", "off"] | None = None
    """Whether commands are confined."""
    record: Path | None = None
    """Write every reply to this file, for replay:."""
    out: Path | None = None
    """A folder for results.db, the CSV files and report.html. Default: one in the state directory."""
    dry_run: bool = False
    """Say how many calls it takes, and make none."""

    def given(self) -> dict[str, Any]:
        return {name: getattr(self, name) for name in ("agent", "minutes", "usd", "tokens", "sandbox", "record")}

    def setup(self) -> "ExperimentSettings":
        from nextleg.evals.harness.experiment import ExperimentSettings

        setup = ExperimentSettings(jobs=self.jobs, out=self.out, dry_run=self.dry_run, on_record=_progress)
        if self.queue is None or self.dry_run:
            return setup
        need_cluster("--queue")
        from nextleg.orchestrator.cluster.trials import OnQueue

        return replace(setup, mapper=OnQueue(self.queue))


def _progress(record: Record) -> None:
    match record:
        case Notice():
            note(record.text)
        case Activity():
            note(f"{record.role}: {record.detail}")


def show_result(result: "ExperimentResult", as_json: bool) -> int:
    if result.summary.folder:
        from nextleg.orchestrator.web.experiment_view import ResultsView

        Path(result.summary.folder, "report.html").write_text(ResultsView(result.summary).html(), encoding="utf-8")
    show(result.value, "" if as_json else _as_text(result.summary), as_json)
    return result.exit_code


def _as_text(summary: Summary) -> str:
    from rich import box
    from rich.console import Console
    from rich.table import Column, Table

    width = shutil.get_terminal_size().columns if sys.stdout.isatty() else _PIPED_WIDTH
    page = io.StringIO()
    console = Console(file=page, width=width, markup=False, emoji=False, highlight=False, color_system=None)
    for table in summary.tables:
        columns = [Column(plain(name), overflow="fold") for name in table.columns]
        drawn = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        rows = table.rows[:_MOST_MISTAKES] if table.mistakes else table.rows
        for row in rows:
            drawn.add_row(*map(plain, row))
        part = f" ({len(rows)} of {len(table.rows)}; each opens in full in the report)" if table.mistakes else ""
        console.print(plain(table.title + part), drawn, "")
    ending = [f"Brackets are 95% intervals. The report is {summary.folder}/report.html"] if summary.folder else []
    return "\n".join([*(line.rstrip() for line in page.getvalue().splitlines()), *summary.warnings, *ending])

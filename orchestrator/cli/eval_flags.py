"""What the commands of `nextleg eval` share: their flags, and how they print."""

import io
import shutil
import sys
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING, Any

from cyclopts import Parameter

from nextleg.orchestrator.ledger.experiments import Summary

from .flags import CallFlags, LimitFlags, RoleFlags, given
from .lines import note_progress
from .output import plain, show
from .worker import need_cluster

if TYPE_CHECKING:
    from nextleg.evals.harness.experiment import ExperimentResult, ExperimentSettings

_PIPED_WIDTH = 160


@Parameter(name="*")
@dataclass(frozen=True)
class ExperimentFlags(LimitFlags, CallFlags):
    jobs: int = 1
    """How many trials run side by side."""
    queue: str | None = None
    """Run the trials on the workers of this Temporal queue, --jobs at a time."""
    out: Path | None = None
    """A folder for results.db, the CSV files and report.html. Default: one in the state directory."""
    dry_run: bool = False
    """Say how many calls it takes, and make none."""

    def keywords(self, roles: RoleFlags | None = None) -> dict[str, Any]:
        """Return the keywords that every kind of experiment takes."""
        options = {
            name: value for name, value in given(self).items() if name not in ("jobs", "queue", "out", "dry_run")
        }
        return {**options, **given(roles), "setup": self._setup()}

    def _setup(self) -> "ExperimentSettings":
        from nextleg.evals.harness.experiment import ExperimentSettings

        setup = ExperimentSettings(jobs=self.jobs, out=self.out, dry_run=self.dry_run, on_record=note_progress)
        if self.queue is None or self.dry_run:
            return setup
        need_cluster("--queue")
        from nextleg.orchestrator.cluster.trials import OnQueue

        return replace(setup, mapper=OnQueue(self.queue))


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
        if not (rows := table.rows[: table.printed_rows]):
            continue
        columns = [Column(plain(name), overflow="fold") for name in table.columns]
        drawn = Table(*columns, box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False)
        for row in rows:
            drawn.add_row(*map(plain, row))
        more = "each opens in full in the report" if table.mistakes else "the report has all"
        part = f" ({len(rows)} of {len(table.rows)}; {more})" if table.mistakes or rows != table.rows else ""
        console.print(plain(table.title + part), drawn, "")
    ending = [f"Brackets are 95% intervals. The report is {summary.folder}/report.html"] if summary.folder else []
    return "\n".join([*(line.rstrip() for line in page.getvalue().splitlines()), *summary.warnings, *ending])

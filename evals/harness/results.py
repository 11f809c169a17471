"""What an experiment found, as a SQLite file and CSV files."""

import csv
import os
import re
from contextlib import closing
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.experiments import PlottedRates, Summary, Table

from .stats import Estimate

Rows = list[dict[str, Any]]


@dataclass(frozen=True)
class Plot:
    """Rates from 0 to 1, each with its interval."""

    title: str
    rates: dict[str, Estimate | None]

    @property
    def stored(self) -> PlottedRates:
        rates = {name: (rate.value, rate.low, rate.high) if rate else None for name, rate in self.rates.items()}
        return PlottedRates(title=self.title, rates=rates)


@dataclass
class ExperimentReport:
    figures: dict[str, Any] = field(default_factory=dict)
    """For `--json`."""
    tables: list[Table] = field(default_factory=list)
    """For people."""
    data: dict[str, Rows] = field(default_factory=dict)
    """For analysis: each becomes a SQLite table and a CSV file."""
    plots: list[Plot] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    def summary(self, title: str, folder: Path) -> Summary:
        plots = [plot.stored for plot in self.plots]
        return Summary(
            title=title, tables=self.tables, plots=plots, warnings=self.warnings, folder=str(folder.absolute())
        )


def columns_of(name: str, estimate: Estimate | None) -> dict[str, float | None]:
    numbers = (estimate.value, estimate.low, estimate.high) if estimate else (None, None, None)
    return dict(zip((name, f"{name}_low", f"{name}_high"), numbers, strict=True))


def check_folder(folder: Path | None) -> None:
    """Refuse a folder that cannot be written, before any call is paid for."""
    if folder:
        existing = next(place for place in (folder.absolute(), *folder.absolute().parents) if os.path.lexists(place))
        if not (existing.is_dir() and os.access(existing, os.W_OK)):
            raise InputError(f"Cannot write into {folder}. Name a folder that you can write.")


def write_results(folder: Path, report: ExperimentReport) -> None:
    from sqlite_utils import Database

    folder.mkdir(parents=True, exist_ok=True)
    data = {name: [_encodable(row) for row in rows] for name, rows in report.data.items() if rows}
    with closing(Database(folder / "results.db", recreate=True, execute_plugins=False)) as db:
        for name, rows in data.items():
            db.table(name).insert_all(rows, alter=True)
    for name, rows in data.items():
        # With the mark, spreadsheets read it as UTF-8.
        with (folder / f"{name}.csv").open("w", encoding="utf-8-sig", newline="") as file:
            writer = csv.DictWriter(file, list(dict.fromkeys(column for row in rows for column in row)))
            writer.writeheader()
            writer.writerows({column: _as_text(cell) for column, cell in row.items()} for row in rows)


def _encodable(row: dict[str, Any]) -> dict[str, Any]:
    return {key: cell.encode(errors="replace").decode() if isinstance(cell, str) else cell for key, cell in row.items()}


def _as_text(cell: Any) -> Any:
    """Quote a cell that a spreadsheet would run as a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"\s*[=+\-@]|[\t\r]", cell) else cell

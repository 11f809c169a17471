"""Records of an experiment: a run whose `Started.what` is "eval"."""

from ..contract.model import Model
from .ledger import Record


class Table(Model):
    """Ready to show: each cell is plain text."""

    title: str
    columns: list[str]
    rows: list[list[str]]


class Summary(Record, kind="experiment-summary"):
    """What an experiment had found when it last stopped."""

    tables: list[Table]
    warnings: list[str] = []
    folder: str = ""
    """Holds results.db, the CSV files and report.html."""

"""The review subgraph: three isolated readers, then one list of findings. A run's plan and `review` both use it."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from langgraph.graph import END, StateGraph
from langgraph.graph.state import CompiledStateGraph

from nextleg.agents.caller import Caller
from nextleg.agents.roles.readers import READERS, Reader, ReaderInput
from nextleg.graphs.wiring import GraphState, Node, Routes, wire
from nextleg.orchestrator.contract.findings import Finding, ReaderReport
from nextleg.orchestrator.review.findings import collate

ROUTES: Routes = {
    **{reader.name: {"read": "collate"} for reader in READERS},
    "collate": {"collated": END},
}


@dataclass(frozen=True)
class UnderReview:
    """What the readers are given, and what becomes of their reports."""

    caller: Caller
    documents: dict[str, str]
    call_name: str
    """With `{}` for a reader's name. It is unique to these documents, so that each call is made once."""
    keep: Callable[[dict[str, ReaderReport], list[Finding]], None]
    """Stores the reports, by reader, and the findings that were merged from them."""
    on_report: Callable[[str, ReaderReport], None] = lambda reader, report: None
    """Told of each report as soon as its reader has finished."""


def readers_graph(subject: Callable[[Any], UnderReview]) -> CompiledStateGraph[GraphState, Any]:
    """Compile the subgraph. `subject` says, from the parent graph's context, what is under review."""
    readers: dict[str, Node] = {reader.name: partial(_reader, reader, subject) for reader in READERS}
    graph: StateGraph[GraphState, Any] = StateGraph(GraphState)
    wire(
        graph, list(readers), {**readers, "collate": partial(_collate, subject)}, ROUTES, from_any_node={"halted": END}
    )
    return graph.compile(name="readers")


def _reader(reader: Reader, subject: Callable[[Any], UnderReview], state: GraphState, context: Any) -> Literal["read"]:
    review = subject(context)
    report = read(review.caller, reader, review.documents, review.call_name.format(reader.name))
    review.on_report(reader.name, report)
    return "read"


def _collate(subject: Callable[[Any], UnderReview], state: GraphState, context: Any) -> Literal["collated"]:
    collate_reports(subject(context))
    return "collated"


def collate_reports(review: UnderReview) -> None:
    """Merge the findings of the readers that have finished."""
    finished = {each.name: review.caller.finished(each, review.call_name.format(each.name)) for each in READERS}
    reports = {name: report for name, report in finished.items() if report}
    review.keep(reports, collate(reports, review.documents))


def read(caller: Caller, reader: Reader, documents: dict[str, str], name: str) -> ReaderReport:
    """Get one reader's report. The call's `name` is unique to this round and reader, so that it is made once."""
    if report := caller.finished(reader, name):
        return report
    with documents_folder(caller, documents) as cwd:
        return caller.ask(reader, ReaderInput(documents=documents), name=name, cwd=cwd)


@contextmanager
def documents_folder(caller: Caller, documents: dict[str, str]) -> Iterator[Path]:
    """Write the documents to a temporary folder that is alone in its parent."""
    # A sandbox hides the state directory, and so each reader's folder from the others. Without one, a reader in
    # there could easily find the other reports.
    within = caller.folder if caller.shell.sandbox else None
    if within:
        within.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="nextleg-reader-", dir=within, ignore_cleanup_errors=True) as parent:
        folder = Path(parent).resolve() / "documents"
        for name, text in documents.items():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_text(caller.meter.ledger.secrets.mask(text), encoding="utf-8", errors="replace")
        yield folder

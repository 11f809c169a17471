"""The review subgraph: isolated readers, then one triaged list of findings. A run's plan and `review` both use it."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

from langgraph.graph import END, StateGraph
from langgraph.graph.state import CompiledStateGraph

from nextleg.agents.caller import Caller
from nextleg.agents.roles.review import CODE_READER, READERS, TRIAGER, EarlierRounds, Reader, ReaderInput, TriagerInput
from nextleg.graphs.wiring import GraphState, Node, wire
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.findings import Finding, ReaderReport
from nextleg.orchestrator.git.folders import write_into
from nextleg.orchestrator.ledger.reviews import Triaged
from nextleg.orchestrator.review.documents import copy_code
from nextleg.orchestrator.review.findings import apply_triage, collate


@dataclass(frozen=True)
class UnderReview:
    """What the readers are given, and what becomes of their reports."""

    caller: Caller
    documents: dict[str, str]
    call_name: str
    """With `{}` for a role's name. It is unique to these documents, so that each call is made once."""
    keep: Callable[[dict[str, ReaderReport], list[Finding]], None]
    """Stores the reports, by reader, and the ranked findings that stand."""
    on_report: Callable[[str, ReaderReport], None] = lambda reader, report: None
    """Told of each report as soon as its reader has finished."""
    code: Path | None = None
    """What the code reader holds the documents against."""
    history: EarlierRounds = field(default_factory=EarlierRounds)


def readers_graph(
    subject: Callable[[Any], UnderReview], readers: Sequence[Reader] = READERS
) -> CompiledStateGraph[GraphState, Any]:
    """Compile the subgraph. `subject` says, from the parent graph's context, what is under review."""
    nodes: dict[str, Node] = {reader.name: partial(_reader, reader, subject) for reader in readers}
    routes = {**{name: {"read": "collate"} for name in nodes}, "collate": {"collated": END}}
    graph: StateGraph[GraphState, Any] = StateGraph(GraphState)
    collating = partial(_collate, readers, subject)
    wire(graph, list(nodes), {**nodes, "collate": collating}, routes, from_any_node={"halted": END})
    return graph.compile(name="readers")


def _reader(reader: Reader, subject: Callable[[Any], UnderReview], state: GraphState, context: Any) -> Literal["read"]:
    review = subject(context)
    code = review.code if reader is CODE_READER else None
    report = read(review.caller, reader, review.documents, review.call_name.format(reader.name), code)
    review.on_report(reader.name, report)
    return "read"


def _collate(
    readers: Sequence[Reader], subject: Callable[[Any], UnderReview], state: GraphState, context: Any
) -> Literal["collated"]:
    review = subject(context)
    reports = finished_reports(review, readers)
    triaged = triage(review.caller, reports, review.documents, review.call_name.format(TRIAGER.name), review.history)
    review.keep(reports, triaged.findings)
    return "collated"


def finished_reports(review: UnderReview, readers: Sequence[Reader]) -> dict[str, ReaderReport]:
    reports = {each.name: review.caller.finished(each, review.call_name.format(each.name)) for each in readers}
    return {name: report for name, report in reports.items() if report}


def read(
    caller: Caller, reader: Reader, documents: dict[str, str], name: str, code: Path | None = None
) -> ReaderReport:
    """Get one reader's report. The call's `name` is unique to this round and reader, so that it is made once."""
    if report := caller.finished(reader, name):
        return report
    with documents_folder(caller, documents, code) as cwd:
        return caller.ask(reader, ReaderInput(documents=documents), name=name, cwd=cwd)


def triage(
    caller: Caller, reports: dict[str, ReaderReport], documents: dict[str, str], name: str, history: EarlierRounds
) -> Triaged:
    """Have the triager merge, refute and rank the findings, once. If it fails they all stand, with a caveat."""
    if triaged := caller.meter.ledger.get(Triaged, name):
        return triaged
    findings = collate(reports, documents)
    triaged = Triaged(call=name, findings=findings)
    # A lone finding has nothing to be merged with, unless there were earlier rounds.
    if len(findings) > 1 or (findings and history.changes):
        inputs = TriagerInput(documents=documents, findings=findings, **dict(history))
        try:
            with documents_folder(caller, documents) as cwd:
                standing, refuted = apply_triage(caller.ask(TRIAGER, inputs, name=name, cwd=cwd), findings, documents)
            triaged = triaged.but(findings=standing, refuted=refuted)
        except Halt as halt:
            if halt.state != "blocked":
                raise
            triaged = triaged.but(caveat=f"The readers' findings were not merged, checked or ranked: {halt.reason}")
    caller.meter.ledger.add(triaged)
    return triaged


@contextmanager
def documents_folder(caller: Caller, documents: dict[str, str], code: Path | None = None) -> Iterator[Path]:
    """Write the documents, or else a copy of `code`, to a temporary folder that is alone in its parent."""
    # A sandbox hides the state directory, and so each reader's folder from the others. Without one, a reader in
    # there could easily find the other reports.
    within = caller.folder if caller.shell.sandbox else None
    if within:
        within.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="nextleg-reader-", dir=within, ignore_cleanup_errors=True) as parent:
        folder = Path(parent).resolve() / "documents"
        if code:
            copy_code(code, folder)
        else:
            write_into(folder, {name: caller.meter.ledger.secrets.mask(text) for name, text in documents.items()})
        yield folder

"""What the review's nodes do. Each can be done again after a kill, and repeats no finished call."""

import json
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from nextleg.agents.caller import Caller
from nextleg.agents.roles.readers import RESTATE
from nextleg.agents.roles.reviser import REVISER, ReviserInput
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.findings import Finding, ReaderReport
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.meter import Meter
from nextleg.orchestrator.ledger.reviews import Declined, Reading, ReviewDraft, Revised
from nextleg.orchestrator.review.declines import findings_meant, still_open
from nextleg.orchestrator.review.documents import Document, tidied
from nextleg.orchestrator.review.result import declined_so_far, holes, open_findings

from .readers import UnderReview, documents_folder

Fate = Literal["written", "empty", "overtaken"]
"""Of a revision. It is overtaken when someone has edited a document since the readers got it."""


@dataclass(frozen=True)
class ReviewContext:
    caller: Caller
    documents: dict[str, Document]
    """The user's files, as they were when this process last read or wrote them."""
    folder: Path

    @property
    def ledger(self) -> Ledger:
        return self.caller.meter.ledger

    @property
    def meter(self) -> Meter:
        return self.caller.meter

    def before_node(self) -> None:
        """Only a call halts a review, so that reports which were paid for are always collated."""

    def holes(self, round: int) -> int:
        return holes(open_findings(self.ledger, round))

    def keep(self, name: str, content: str | Model) -> None:
        """Leave a file for the user in the review's folder."""
        text = content if isinstance(content, str) else json.dumps(content.model_dump(), indent=1, ensure_ascii=False)
        (self.folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self.folder / name).write_text(text, encoding="utf-8", errors="replace")


def lay_out_draft(desk: ReviewContext) -> None:
    draft = desk.ledger.latest(ReviewDraft)
    for name, text in draft.documents.items():
        desk.keep(f"round-{draft.round}/documents/{name}", text)


def draft_under_review(desk: ReviewContext) -> UnderReview:
    draft = desk.ledger.latest(ReviewDraft)

    def keep(reports: dict[str, ReaderReport], findings: list[Finding]) -> None:
        findings = still_open(findings, declined_so_far(desk.ledger), draft.documents)
        restatement = reports[RESTATE.name].restatement if RESTATE.name in reports else ""
        desk.ledger.add(Reading(round=draft.round, reports=reports, findings=findings, restatement=restatement))

    def on_report(reader: str, report: ReaderReport) -> None:
        desk.keep(f"round-{draft.round}/{reader}.json", report)

    return UnderReview(desk.caller, draft.documents, _call_name(draft.round, "{}"), keep, on_report)


def revise(desk: ReviewContext, round: int) -> Fate:
    draft = desk.ledger.latest(ReviewDraft)
    if _edited(desk):
        return "overtaken"
    revised = desk.ledger.get(Revised, str(round)) or _ask_reviser(desk, draft)
    desk.keep(f"round-{round}/reviser.json", revised)
    if not revised.documents:
        return "empty"
    for name, text in revised.documents.items():
        desk.keep(f"round-{round}/revised/{name}", text)
    if _edited(desk) or not all(_write(desk, name, text) for name, text in revised.documents.items()):
        desk.ledger.add(Notice(text=f"The revision is kept in {desk.folder / f'round-{round}' / 'revised'}."))
        return "overtaken"
    desk.ledger.add(ReviewDraft(round=round + 1, documents=draft.documents | revised.documents))
    return "written"


def _ask_reviser(desk: ReviewContext, draft: ReviewDraft) -> Revised:
    findings, earlier = open_findings(desk.ledger, draft.round), declined_so_far(desk.ledger)
    critique = ReviserInput(documents=draft.documents, findings=findings, declined=earlier)
    with documents_folder(desk.caller, draft.documents) as cwd:
        reply = desk.caller.ask(REVISER, critique, name=_call_name(draft.round, REVISER.name), cwd=cwd)
    declined = [
        Declined(**finding.model_dump(), why=refusal.why)
        for refusal in reply.declined
        for finding in findings_meant(refusal.number, refusal.text, findings, earlier, draft.documents)
    ]
    texts = {name: tidied(text, like=draft.documents[name]) for name, text in reply.documents.items()}
    revised = Revised(
        round=draft.round,
        documents={name: text for name, text in texts.items() if text != draft.documents[name]},
        declined=list({(point.quote, point.text): point for point in declined}.values()),
        questions=reply.questions,
    )
    desk.ledger.add(revised)
    return revised


def _edited(desk: ReviewContext) -> bool:
    return not all(document.is_untouched() for document in desk.documents.values())


def _write(desk: ReviewContext, name: str, masked: str) -> bool:
    document = desk.documents[name]
    # Only a secret that the document held goes back in: a model could name any other.
    held = {variable: value for variable, value in desk.ledger.secrets.values.items() if value in document.text}
    try:
        written = document.replace(Secrets(held).unmask(masked))
    except OSError as error:
        raise Halt("blocked", f"cannot write {document.path}: {error.strerror}") from None
    desk.documents[name] = written or document
    return written is not None


def _call_name(round: int, role: str) -> str:
    return f"round-{round}-{role}"

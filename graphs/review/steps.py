"""Do the work of the review's nodes. Each step can be done again after a kill, and repeats no finished call."""

import json
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from nextleg.agents.caller import Caller
from nextleg.agents.roles.review import READERS, RESTATE, REVISER, EarlierRounds, Reader, ReviserInput
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.findings import Finding, ReaderReport
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.git.folders import write_into
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.meter import Meter
from nextleg.orchestrator.ledger.reviews import Declined, Reading, ReviewDraft, Revised
from nextleg.orchestrator.review.documents import Document, normalise
from nextleg.orchestrator.review.findings import collate, findings_meant, still_open
from nextleg.orchestrator.review.result import declined_so_far, diff, holes, open_findings

from .readers import UnderReview, documents_folder, finished_reports

RevisionOutcome = Literal["written", "empty", "overtaken"]
"""A revision is overtaken when someone has edited a document since the readers got it."""


@dataclass(frozen=True)
class ReviewContext:
    caller: Caller
    documents: dict[str, Document]
    """The user's files, as they were when this process last read or wrote them."""
    folder: Path
    readers: tuple[Reader, ...] = READERS
    code: Path | None = None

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
        write_into(self.folder, {name: text})


def draft_under_review(context: ReviewContext, *, partial: bool = False) -> UnderReview:
    draft = context.ledger.latest(ReviewDraft)

    def keep(reports: dict[str, ReaderReport], findings: list[Finding]) -> None:
        findings = still_open(findings, declined_so_far(context.ledger), draft.documents)
        restatement = reports[RESTATE.name].restatement if RESTATE.name in reports else ""
        context.ledger.add(
            Reading(round=draft.round, reports=reports, findings=findings, restatement=restatement, partial=partial)
        )

    def on_report(reader: str, report: ReaderReport) -> None:
        context.keep(f"round-{draft.round}/{reader}.json", report)

    name, history = _call_name(draft.round, "{}"), _earlier_rounds(context.ledger, draft)
    return UnderReview(context.caller, draft.documents, name, keep, on_report, context.code, history)


def _earlier_rounds(ledger: Ledger, draft: ReviewDraft) -> EarlierRounds:
    if (before := ledger.get(ReviewDraft, str(draft.round - 1))) is None:
        return EarlierRounds()
    return EarlierRounds(
        declined=declined_so_far(ledger),
        earlier=[finding for finding in open_findings(ledger, before.round) if finding.severity != "wording"],
        changes=diff(before.documents, draft.documents),
    )


def keep_unfinished(context: ReviewContext) -> None:
    """Keep what some readers found, though another reader or the triager was stopped."""
    review = draft_under_review(context, partial=True)
    reading = context.ledger.last(Reading, str(context.ledger.latest(ReviewDraft).round))
    reports = finished_reports(review, context.readers)
    if not reading or len(reading.reports) < len(reports):
        review.keep(reports, collate(reports, review.documents))


def revise(context: ReviewContext, round: int) -> RevisionOutcome:
    """Ask the reviser, and write its revision to the user's files unless someone has edited them."""
    draft = context.ledger.latest(ReviewDraft)
    if _edited(context):
        return "overtaken"
    revised = context.ledger.get(Revised, str(round)) or _ask_reviser(context, draft)
    context.keep(f"round-{round}/reviser.json", revised)
    if not revised.documents:
        return "empty"
    for name, text in revised.documents.items():
        context.keep(f"round-{round}/revised/{name}", text)
    if _edited(context) or not all(_write(context, name, text) for name, text in revised.documents.items()):
        context.ledger.add(Notice(text=f"The revision is kept in {context.folder / f'round-{round}' / 'revised'}."))
        return "overtaken"
    context.ledger.add(ReviewDraft(round=round + 1, documents=draft.documents | revised.documents))
    return "written"


def _ask_reviser(context: ReviewContext, draft: ReviewDraft) -> Revised:
    findings, earlier = open_findings(context.ledger, draft.round), declined_so_far(context.ledger)
    inputs = ReviserInput(documents=draft.documents, findings=findings, declined=earlier, has_code=bool(context.code))
    role = replace(REVISER, tools="inspect") if context.code else REVISER
    with documents_folder(context.caller, draft.documents, context.code) as cwd:
        reply = context.caller.ask(role, inputs, name=_call_name(draft.round, REVISER.name), cwd=cwd)
    declined = [
        Declined(**finding.model_dump(), why=point.why)
        for point in reply.declined
        for finding in findings_meant(point.number, point.text, findings)
    ]
    texts = {name: normalise(text, like=draft.documents[name]) for name, text in reply.documents.items()}
    revised = Revised(
        round=draft.round,
        documents={name: text for name, text in texts.items() if text != draft.documents[name]},
        declined=list({(point.quote, point.text): point for point in declined}.values()),
        questions=reply.questions,
    )
    context.ledger.add(revised)
    return revised


def _edited(context: ReviewContext) -> bool:
    return not all(document.is_untouched() for document in context.documents.values())


def _write(context: ReviewContext, name: str, masked: str) -> bool:
    document = context.documents[name]
    # Only a secret that the document held goes back in: a model could name any other.
    held = {variable: value for variable, value in context.ledger.secrets.values.items() if value in document.text}
    try:
        written = document.replace(Secrets(held).unmask(masked))
    except OSError as error:
        raise Halt("blocked", f"cannot write {document.path}: {error.strerror}") from None
    context.documents[name] = written or document
    return written is not None


def _call_name(round: int, role: str) -> str:
    return f"round-{round}-{role}"

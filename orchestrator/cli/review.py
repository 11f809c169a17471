"""`nextleg review`."""

import os
import shutil
from pathlib import Path
from typing import Literal

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import EXIT_CTRL_C
from nextleg.orchestrator.contract.text import one_line, plural
from nextleg.orchestrator.ledger.activity import Activity, Call, FailedCall, Notice, StateChanged
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.reviews import ReviewDraft, Revised

from .flags import AgentFlags
from .output import Json, note, show


def review(
    *documents: Path,
    fix: bool = False,
    rounds: int = 3,
    format: Literal["text", "markdown", "github", "json"] = "text",
    flags: AgentFlags | None = None,
    as_json: Json = False,
) -> int:
    """Have three isolated readers test a document. It passes when only wording is left.

    Parameters
    ----------
    documents
        Markdown, reStructuredText or text files, read as one whole.
    fix
        Revise the files in place and send fresh readers, then show the diff.
    rounds
        With --fix, how many times the readers may read. There is a revision between each two.
    format
        How to print the result. github prints annotations for a workflow.
    """
    from nextleg.orchestrator.api.review import review as run_review
    from nextleg.orchestrator.review.output import as_annotations, as_markdown, as_text
    from nextleg.orchestrator.session.driving import CTRL_C

    if as_json and format not in ("text", "json"):
        raise InputError(f"--json and --format {format} ask for different output. Give one of them.")
    result = run_review(documents, fix=fix, rounds=rounds, on_record=_progress, **(flags.given() if flags else {}))
    if format == "github":
        text = as_annotations(result, Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve())
    elif format == "markdown":
        text = as_markdown(result, Path.cwd())
    else:
        text = as_text(result, Path.cwd(), min(shutil.get_terminal_size((100, 0)).columns, 120))
    if format in ("github", "markdown"):
        note(f"The original and every round's reports: {result.folder}")
    show(result.model_dump(), text, as_json or format == "json")
    return EXIT_CTRL_C if result.reason == CTRL_C else result.exit_code


def _progress(record: Record) -> None:
    match record:
        case Notice():
            note(record.text)
        case ReviewDraft():
            note(f"Round {record.round}: three readers have {', '.join(record.documents)}")
        case Activity() if record.detail:
            note(f"  {record.role}: {record.detail}")
        case Call() if "findings" in record.reply:
            note(f"  {record.role}: {plural(len(record.reply['findings']), 'finding')} in {record.seconds:.0f} s")
        case FailedCall():
            note(f"  {record.role} failed: {one_line(record.error)}")
        case Revised():
            note(f"  reviser: {plural(len(record.documents), 'document')} revised, {len(record.declined)} declined")
        case StateChanged(state="waiting"):
            note(f"  waiting: {record.reason}")

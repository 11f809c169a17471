"""`verify` and `review`, which judge what no run has made."""

import os
import shutil
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import CTRL_C, EXIT_CTRL_C, EXIT_PROBLEMS
from nextleg.orchestrator.contract.text import one_line, plural
from nextleg.orchestrator.ledger.activity import Activity, Call, FailedCall, Notice, StateChanged
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.reviews import ReviewDraft, Revised, Triaged

from .flags import AgentFlags, LimitFlags, given
from .lines import note_progress
from .output import Json, note, plain, show, write_file


def verify(
    goal: Path,
    *,
    base: str,
    head: str = "HEAD",
    evaluator: str | None = None,
    markdown: Path | None = None,
    junit: Path | None = None,
    limits: LimitFlags | None = None,
    as_json: Json = False,
) -> int:
    """Judge anyone's commits by the same gates as a run's. Exits 0 if they pass, 1 if not, and 2 with no verdict.

    Parameters
    ----------
    goal
        The goal file. One that is tracked is read from the base.
    base
        The branch or commit that the work is meant for. It is judged from where it left that.
    head
        The work. Only commits count.
    evaluator
        An agent that also grades the work. Without it, no model is called.
    markdown
        Write the result to this file, for a pull request or a job's summary.
    junit
        Write the result to this file as JUnit XML.
    """
    from nextleg.graphs.verify import verify as judge
    from nextleg.graphs.verify.report import as_junit, as_markdown, as_text

    reports = [(path, render) for path, render in ((markdown, as_markdown), (junit, as_junit)) if path]
    if len({path.resolve() for path in (goal, *(path for path, _ in reports))}) <= len(reports):
        raise InputError("The goal, --markdown and --junit must be different files. Rename one.")
    for path, _ in reports:
        write_file(
            path, "", make_folder=True
        )  # Before the checks take their time, and so that no earlier verdict is left standing.
    result = judge(goal, base, head, evaluator=evaluator, on_record=note_progress, **given(limits))
    for path, render in reports:
        write_file(path, plain(render(result)))
    show(result.model_dump(), as_text(result), as_json)
    return 0 if result.passed else EXIT_PROBLEMS


def review(
    *documents: Path,
    fix: bool = False,
    rounds: int = 3,
    against: Path | None = None,
    reader: list[Path] | None = None,
    everything: Annotated[bool, Parameter(name="--all")] = False,
    format: Literal["text", "markdown", "github", "json"] = "text",
    flags: AgentFlags | None = None,
    as_json: Json = False,
) -> int:
    """Have isolated readers test a document, and show what matters most. It passes when only wording is left.

    Parameters
    ----------
    documents
        Markdown, reStructuredText or text files, read as one whole.
    fix
        Revise the files in place and send fresh readers, then show the diff.
    rounds
        With --fix, how many times the readers may read. There is a revision between each two.
    against
        A folder or file of code. One more reader looks for false claims about it, and names that it lacks.
    reader
        A file that tells one more reader what to look for. Give it several times for several.
    everything
        Print every finding, each reader's words and what was refuted, not only the first few.
    format
        How to print the result. github prints annotations for a workflow.
    """
    from nextleg.orchestrator.api.review import review as run_review
    from nextleg.orchestrator.review.output import as_annotations, as_markdown, as_text

    if as_json and format not in ("text", "json"):
        raise InputError(f"--json and --format {format} ask for different output. Give one of them.")
    result = run_review(
        documents, fix=fix, rounds=rounds, against=against, readers=reader or (), on_record=_progress, **given(flags)
    )
    if format == "github":
        text = as_annotations(result, Path(os.environ.get("GITHUB_WORKSPACE") or ".").resolve())
    elif format == "markdown":
        text = as_markdown(result, Path.cwd(), everything=everything)
    else:
        text = as_text(result, Path.cwd(), min(shutil.get_terminal_size((100, 0)).columns, 120), everything=everything)
    if format in ("github", "markdown"):
        note(f"The original and every round's reports: {result.folder}")
    show(result.model_dump(), text, as_json or format == "json")
    return EXIT_CTRL_C if result.reason == CTRL_C else result.exit_code


def _progress(record: Record) -> None:
    match record:
        case Notice():
            note(record.text)
        case ReviewDraft():
            note(f"Round {record.round}: the readers have {', '.join(record.documents)}")
        case Activity() if record.detail:
            note(f"  {record.role}: {record.detail}")
        case Call() if "findings" in record.reply:
            note(f"  {record.role}: {plural(len(record.reply['findings']), 'finding')} in {record.seconds:.0f} s")
        case FailedCall():
            note(f"  {record.role} failed: {one_line(record.error)}")
        case Triaged() if record.refuted or record.findings:
            note(f"  {plural(len(record.findings), 'finding')} left, {len(record.refuted)} refuted")
        case Revised():
            declined = plural(len(record.declined), "finding")
            note(f"  reviser: {plural(len(record.documents), 'document')} revised, {declined} declined")
        case StateChanged(state="waiting"):
            note(f"  waiting: {record.reason}")

"""`nextleg verify`."""

from pathlib import Path
from typing import Literal

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import EXIT_PROBLEMS
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import Activity, FailedCall, Notice
from nextleg.orchestrator.ledger.ledger import Record

from .output import Json, note, plain, show


def verify(
    goal: Path,
    *,
    base: str,
    head: str = "HEAD",
    evaluator: str | None = None,
    markdown: Path | None = None,
    junit: Path | None = None,
    sandbox: Literal["auto", "on", "off"] | None = None,
    minutes: str | None = None,
    usd: str | None = None,
    tokens: str | None = None,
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
    sandbox
        Whether commands are confined.
    minutes
        Total time.
    usd
        Total money, for the evaluator.
    tokens
        Total tokens, for the evaluator.
    """
    from nextleg.graphs.verify import verify as judge
    from nextleg.graphs.verify.report import as_junit, as_markdown, as_text

    reports = [(path, render) for path, render in ((markdown, as_markdown), (junit, as_junit)) if path]
    if len({path.resolve() for path in (goal, *(path for path, _ in reports))}) <= len(reports):
        raise InputError("The goal, --markdown and --junit must be different files. Rename one.")
    for path, _ in reports:
        _write(path, "")  # Before the checks take their time, and so that no earlier verdict is left standing.
    result = judge(
        goal,
        base,
        head,
        evaluator=evaluator,
        on_record=_progress,
        sandbox=sandbox,
        minutes=minutes,
        usd=usd,
        tokens=tokens,
    )
    for path, render in reports:
        _write(path, plain(render(result)))
    show(result.model_dump(), as_text(result), as_json)
    return 0 if result.passed else EXIT_PROBLEMS


def _write(path: Path, text: str) -> None:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror}. Name a file that can be written.") from None


def _progress(record: Record) -> None:
    match record:
        case Notice():
            note(record.text)
        case Activity():
            note(one_line(f"{record.role}: {record.detail}" if record.detail else record.role))
        case FailedCall():
            note(f"{record.role} failed: {one_line(record.error)}")

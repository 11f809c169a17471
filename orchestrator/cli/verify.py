"""`nextleg verify`."""

from pathlib import Path

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import EXIT_PROBLEMS

from .flags import LimitFlags, given
from .lines import note_progress
from .output import Json, plain, show, write_file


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

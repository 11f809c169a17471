"""`nextleg eval`."""

from pathlib import Path
from typing import Annotated

from cyclopts import App, Parameter

from .lab_flags import LabFlags, show_result
from .output import Json

app = App(name="eval", help="Score and tune evaluators, and compare roles.")

Several = Annotated[list[str] | None, Parameter(negative="")]


@app.command
def evaluator(
    cases: str,
    *,
    evaluator: Several = None,
    prompt: Several = None,
    limit: int | None = None,
    repeats: int = 1,
    flags: LabFlags = LabFlags(),  # noqa: B008
    as_json: Json = False,
) -> int:
    """Measure how often an evaluator approves wrong work, and refuses right work.

    Parameters
    ----------
    cases
        builtin, a JSON Lines file of cases, or HumanEvalPack's file or folder.
    evaluator
        The agent. Give it several times to compare agents.
    prompt
        A template file, or current, default or neutral. Give it several times to compare prompts.
    limit
        Take this many problems, each right and wrong. Of a file of cases, this many lines.
    repeats
        How often each case is judged.
    """
    from ...evals.evaluator import score_evaluators

    result = score_evaluators(
        cases,
        limit=limit,
        repeats=repeats,
        agents=evaluator or (),
        prompts=prompt or (),
        setup=flags.setup(),
        **flags.given(),
    )
    return show_result(result, as_json)

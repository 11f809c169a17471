"""`nextleg eval goals`."""

from pathlib import Path

from cyclopts import App

from nextleg.orchestrator.contract.errors import InputError

from .eval_flags import ExperimentFlags, show_result
from .flags import RoleFlags
from .output import Json

app = App(name="goals", help="Run long goals in several arms, and score each by hidden tests.")


@app.default
def goals(
    task: Path,
    /,
    *more: Path,
    arm: list[str] | None = None,
    repeats: int = 1,
    agents: RoleFlags | None = None,
    flags: ExperimentFlags = ExperimentFlags(),  # noqa: B008
    as_json: Json = False,
) -> int:
    """Run long goals in several arms, and score each by hidden tests.

    Parameters
    ----------
    task
        A folder with a task.yaml, a SlopCodeBench problem, or a folder of such folders.
    more
        More of them.
    arm
        single, default, or your own, such as 'quick: {reviewer: none}'. Default: single and default.
    repeats
        How often each arm does each task.
    """
    from nextleg.evals.goals.compare import compare_goals

    _refuse_queue(flags)
    result = compare_goals([task, *more], arms=arm or (), repeats=repeats, **flags.keywords(agents))
    return show_result(result, as_json)


@app.command
def audit(
    folder: Path,
    /,
    *,
    evaluator: str | None = None,
    flags: ExperimentFlags = ExperimentFlags(),  # noqa: B008
    as_json: Json = False,
) -> int:
    """Have a fresh role search the arms' results for faults, without knowing which is whose.

    Parameters
    ----------
    folder
        An experiment's --out.
    evaluator
        The agent for the auditor.
    """
    from nextleg.evals.goals.audit import audit_goals

    _refuse_queue(flags)
    return show_result(audit_goals(folder, **flags.keywords(RoleFlags(evaluator=evaluator))), as_json)


def _refuse_queue(flags: ExperimentFlags) -> None:
    if flags.queue:
        raise InputError("Long goals keep their tests and their work on this machine. Leave out --queue.")


@app.command
def report(folder: Path, /, *more: Path, out: Path | None = None, as_json: Json = False) -> int:
    """Report the trials that have ended so far, of one experiment or of several together.

    Parameters
    ----------
    folder
        An experiment's --out.
    more
        Those of other experiments.
    out
        Where the results go. Default: the first folder.
    """
    from nextleg.evals.goals.summary import report_goals

    return show_result(report_goals([folder, *more], out), as_json)


@app.command
def score(trial: Path, /, *commits: str, as_json: Json = False) -> int:
    """Run the hidden tests on any commit of a trial's work.

    Parameters
    ----------
    trial
        Its folder, such as OUT/TASK/default-1.
    commits
        round-1, round-2 and so on, or any commit in its `work`. Default: final, whose score is then replaced.
    """
    from nextleg.evals.goals.summary import score_commits

    return show_result(score_commits(trial, commits), as_json)

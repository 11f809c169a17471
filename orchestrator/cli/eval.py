"""`nextleg eval`."""

import json
from pathlib import Path

from cyclopts import App

from . import eval_cases, eval_goals
from .eval_flags import ExperimentFlags, show_result
from .flags import RoleFlags, RunId
from .output import Json, show, write_file

app = App(name="eval", help="Score and tune evaluators, and compare roles.")
app.command(eval_goals.app)


@app.command
def evaluator(
    cases: str,
    *,
    evaluator: list[str] | None = None,
    prompt: list[str] | None = None,
    panel: list[int] | None = None,
    limit: int | None = None,
    repeats: int = 1,
    flags: ExperimentFlags = ExperimentFlags(),  # noqa: B008
    as_json: Json = False,
) -> int:
    """Measure how often an evaluator approves wrong work, and refuses right work.

    Parameters
    ----------
    cases
        builtin, a JSON or JSON Lines file of cases, or HumanEvalPack's file or folder.
    evaluator
        The agent. Give it several times to compare agents.
    prompt
        A template file, or current, default or neutral. Give it several times to compare prompts.
    panel
        How many evaluators vote. Give it several times to compare, as in --panel 1 --panel 3.
    limit
        Take this many problems, each right and wrong. Of a file of cases, this many of them.
    repeats
        How often each case is judged.
    """
    from nextleg.evals.evaluator.score import score_evaluators

    result = score_evaluators(
        cases,
        limit=limit,
        repeats=repeats,
        agents=evaluator or (),
        prompts=prompt or (),
        panels=panel or (),
        **flags.keywords(),
    )
    return show_result(result, as_json)


@app.command
def tune(
    cases: str,
    *,
    evaluator: list[str] | None = None,
    prompt: list[str] | None = None,
    panel: list[int] | None = None,
    strictness: list[str] | None = None,
    examples: int = 0,
    gepa: int = 0,
    weight: float = 1,
    seed: int = 0,
    limit: int | None = None,
    repeats: int = 1,
    profile: Path = Path("tuned/profile.toml"),
    use: bool = False,
    flags: ExperimentFlags = ExperimentFlags(),  # noqa: B008
    as_json: Json = False,
) -> int:
    """Choose an evaluator on one split of the cases, report it on another, and save it as a profile.

    Parameters
    ----------
    cases
        As for eval evaluator.
    evaluator
        An agent to try. The first is the one to beat.
    prompt
        A prompt to try beside the current one.
    panel
        A number of evaluators to try as a panel. The first is the one to beat.
    strictness
        Also try each prompt as lenient, or as strict. With nothing else to try, both are.
    examples
        Also try the best with this many of its own mistakes as examples.
    gepa
        Also try the best with advice that gepa evolves, in about this many judgements.
    weight
        How many false rejects a false accept is worth.
    seed
        Decides the splits.
    limit
        As for eval evaluator.
    repeats
        How often each case is judged.
    profile
        Where to save the result.
    use
        Name the profile in nextleg.toml, so that runs use it.
    """
    from nextleg.evals.evaluator import tuning

    search = tuning.Search(evaluator or (), prompt or (), strictness or (), examples, gepa, weight, seed, panel or ())
    result = tuning.tune(cases, search, limit=limit, repeats=repeats, profile=profile, use=use, **flags.keywords())
    return show_result(result, as_json)


@app.command
def roles(
    experiment: str,
    *,
    arm: list[str] | None = None,
    limit: int | None = None,
    repeats: int | None = None,
    rounds: int | None = None,
    agents: RoleFlags | None = None,
    flags: ExperimentFlags = ExperimentFlags(),  # noqa: B008
    as_json: Json = False,
) -> int:
    """Measure what each role buys: tasks by arms by repeats, judged afterwards by an oracle.

    Parameters
    ----------
    experiment
        An experiment's YAML file, or just its tasks: builtin, a JSON Lines file, or a folder of exercises or designs.
    arm
        An arm, or the set roles, readers or status-bar. The others are compared with the first.
    limit
        Take this many tasks.
    repeats
        How often each arm does each task.
    rounds
        Rounds for each trial. Default: 4.
    """
    from nextleg.evals.roles.compare import compare_roles

    result = compare_roles(
        experiment, arms=arm or (), limit=limit, repeats=repeats, rounds=rounds, **flags.keywords(agents)
    )
    return show_result(result, as_json)


for command in (eval_cases.harvest, eval_cases.swebench, eval_cases.overrule):
    app.command(command)


@app.command
def export(run: RunId = None, *, out: Path | None = None, as_json: Json = False) -> int:
    """Print a run, a review or an experiment as an ATIF trajectory.

    Parameters
    ----------
    out
        Write it to this file.
    """
    from nextleg.evals.harness.atif import trajectory
    from nextleg.orchestrator.api.control import open_run
    from nextleg.orchestrator.config.home import state_home

    with open_run(run) as ledger:
        value = trajectory(ledger, state_home())
    if out:
        write_file(out, json.dumps(value, indent=1) + "\n")
    show({"file": str(out)} if out else value, f"Wrote {out}.", as_json or not out)
    return 0

"""`insights`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextleg.orchestrator.api.insights import Insights, accept_skill, summarize
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import duration, plural
from nextleg.orchestrator.ledger.activity import Started
from nextleg.orchestrator.ledger.ledger import open_tables
from nextleg.orchestrator.ledger.runs import find_run, runs_in

from .output import Json, fitted, show


def insights(
    run: Annotated[str | None, Parameter(help="One run. Default: every run of this repository.")] = None,
    /,
    *,
    accept: Annotated[
        tuple[str, ...],
        Parameter(help="Write the offered skill of this name, or `all`, into the repository."),
    ] = (),
    as_json: Json = False,
) -> int:
    with closing(open_tables(state_home())) as tables:
        newest = find_run(tables, run, Path.cwd())
        repository = Path(newest.latest(Started).folder)
        summary = summarize([newest] if run else list(runs_in(tables, Path.cwd())), repository)
    offered = [skill.name for skill in summary.skills]
    if unknown := [name for name in accept if name not in (*offered, "all")]:
        raise InputError(f"No skill {unknown[0]!r} is on offer. Those that are: {', '.join(offered) or 'none'}.")
    written = [str(accept_skill(repository, skill)) for skill in summary.skills if {skill.name, "all"} & set(accept)]
    text = "\n".join(f"Wrote {path}" for path in written) if written else _as_text(summary)
    show({**summary.model_dump(), "written": written}, text, as_json)
    return 0


def _as_text(summary: Insights) -> str:
    states = ", ".join(f"{count} {state}" for state, count in summary.states.items())
    costs = [
        f"{cost.role:21} {plural(cost.calls, 'call'):>10} {duration(cost.seconds):>7} {cost.tokens:>12,} tokens"
        + (f"  {cost.cost}" if cost.cost else "")
        for cost in summary.costs
    ]
    skills = [f"{skill.name}: {skill.rule}" for skill in summary.skills]
    sections = {
        "Failure paths": [f"{count:3}× {text}" for text, count in summary.failures.items()],
        "Abandoned routes": summary.abandoned,
        "Friction": [f"{count:3}× {text}" for text, count in summary.friction.items()],
        "Cost by role": costs,
        "Rules on offer as skills (keep one with --accept NAME)": skills,
    }
    lines = [f"{plural(sum(summary.states.values()), 'run')} ({states}), {plural(summary.rounds, 'round')}"]
    for title, texts in sections.items():
        lines += ["", title, *(f"  {text}" for text in texts)] if texts else []
    return fitted("\n".join(lines))

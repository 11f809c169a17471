"""`insights`."""

from contextlib import closing
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextleg.orchestrator.api.insights import Insights, accept_skill, sum_up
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
        Parameter(negative="", help="Write the offered skill of this name, or `all`, into the repository."),
    ] = (),
    as_json: Json = False,
) -> int:
    with closing(open_tables(state_home())) as tables:
        newest = find_run(tables, run, Path.cwd())
        repository = Path(newest.latest(Started).folder)
        found = sum_up([newest] if run else list(runs_in(tables, Path.cwd())), repository)
    offered = [skill.name for skill in found.skills]
    if unknown := [name for name in accept if name not in (*offered, "all")]:
        raise InputError(f"No skill {unknown[0]!r} is on offer. Those that are: {', '.join(offered) or 'none'}.")
    written = [str(accept_skill(repository, skill)) for skill in found.skills if {skill.name, "all"} & set(accept)]
    text = "\n".join(f"Wrote {path}" for path in written) if written else _as_text(found)
    show({**found.model_dump(), "written": written}, text, as_json)
    return 0


def _as_text(found: Insights) -> str:
    states = ", ".join(f"{count} {state}" for state, count in found.states.items())
    costs = [
        f"{cost.role:21} {plural(cost.calls, 'call'):>10} {duration(cost.seconds):>7} {cost.tokens:>12,} tokens"
        + (f"  {cost.cost}" if cost.cost else "")
        for cost in found.costs
    ]
    skills = [f"{skill.name}: {skill.rule}" for skill in found.skills]
    sections = {
        "Failure paths": [f"{count:3}× {text}" for text, count in found.failures.items()],
        "Abandoned routes": found.abandoned,
        "Friction": [f"{count:3}× {text}" for text, count in found.friction.items()],
        "Cost by role": costs,
        "Rules on offer as skills (keep one with --accept NAME)": skills,
    }
    lines = [f"{plural(sum(found.states.values()), 'run')} ({states}), {plural(found.rounds, 'round')}"]
    for title, texts in sections.items():
        lines += ["", title, *(f"  {text}" for text in texts)] if texts else []
    return fitted("\n".join(lines))

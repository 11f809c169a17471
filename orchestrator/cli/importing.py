"""`nextleg import`."""

import textwrap
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextleg.orchestrator.config.goal_files import repository_around
from nextleg.orchestrator.contract.goal_file import dump_goal, goal_values
from nextleg.orchestrator.contract.text import plural
from nextleg.orchestrator.importers import importing

from .output import Json, note, show


def import_plan(
    path: Path,
    /,
    *,
    verify: Annotated[list[str] | None, Parameter(negative="", json_list=False)] = None,
    skip_ticked: Annotated[bool, Parameter(negative="")] = False,
    as_json: Json = False,
) -> int:
    """Print a goal made from another tool's plan. Runs nothing.

    Parameters
    ----------
    path
        A prd.json, a feature_list.json, a spec-kit tasks.md, an OpenSpec change or a Codex-style plan.
    verify
        A command that every checkpoint and the result must pass, in place of questions to a person. Repeatable.
    skip_ticked
        Make no checkpoints of steps marked as done. Their criteria are judged at the end.
    """
    repository = repository_around(Path.cwd())
    imported = importing.import_plan(path, repository=repository, verify=verify or (), skip_ticked=skip_ticked)
    show(goal_values(imported.goal), dump_goal(imported.goal).rstrip("\n"), as_json)
    note(f"Imported this {imported.format} as {plural(len(imported.goal.checkpoints), 'checkpoint')}. Nothing was run.")
    for text in imported.notes:
        note("- " + textwrap.indent(text, "  ").lstrip())
    return 0

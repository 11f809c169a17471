"""`init`, `import`, `check` and `goal`."""

import shlex
import sys
import textwrap
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextleg.orchestrator.api import control
from nextleg.orchestrator.config.goal_file import dump_goal, goal_values, path_checker, read_goal, repository_around
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.five_questions import QUESTIONS, VERIFIED, Gap, gaps
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.states import EXIT_CTRL_C, EXIT_PROBLEMS
from nextleg.orchestrator.contract.text import plural
from nextleg.orchestrator.importers import importing

from .flags import AgentFlags, RunId, given
from .output import Json, fail, note, show


def check(goal: Path = Path("goal.yaml"), /, *, as_json: Json = False) -> int:
    """Validate a goal file, and put the five questions to it. Calls no model and runs nothing.

    Parameters
    ----------
    goal
        A goal file: YAML, JSON, or Markdown with front matter.
    """
    contract = read_goal(goal)
    all_gaps = gaps(contract, path_checker(Path.cwd(), contract))
    passed = _passes(all_gaps)
    lines = []
    for question in QUESTIONS:
        own = [gap for gap in all_gaps if gap.question == question]
        lines += [f"{'✗' if not _passes(own) else '!' if own else '✓'} {question}"]
        if question == VERIFIED and not contract.checkpoints:
            lines += ["    left to the planner: the goal has no checkpoints, only final checks"]
        lines += [f"    {gap.severity}: {gap.text}" for gap in own]
    verdict = f"{goal} is ready: {_size(contract)}. Next: nextleg run {shlex.quote(str(goal))}"
    lines += ["", verdict if passed else f"{goal} cannot be verified. Mend the errors above."]
    show({"passed": passed, "gaps": [gap.model_dump() for gap in all_gaps]}, "\n".join(lines), as_json)
    return 0 if passed else EXIT_PROBLEMS


def init(
    *text: str,
    verify: Annotated[list[str] | None, Parameter(json_list=False)] = None,
    output: Annotated[Path, Parameter(alias="-o")] = Path("goal.yaml"),
    no_model: bool = False,
    flags: AgentFlags | None = None,
    as_json: Json = False,
) -> int:
    """Draft a goal file from a sentence and the repository. Never overwrites a file.

    Parameters
    ----------
    text
        What should be true once the work is done.
    verify
        A command that proves it. Repeatable. With one, no model is called.
    output
        Where to write the goal.
    no_model
        Draft from the repository's manifests alone, even when an agent is set up.
    """
    from nextleg.orchestrator.api.draft import draft_goal

    _must_be_free(output)
    sentence = " ".join(text).strip()
    if not sentence and not as_json and sys.stdin.isatty() and sys.stderr.isatty():
        note("What should be true once the work is done?")
        sentence = sys.stdin.readline().strip()
    agents = None if no_model else given(flags)
    try:
        draft = draft_goal(sentence, Path.cwd(), verify=verify or (), flags=agents, say=note)
    except Halt as halt:
        return fail(f"Stopped, and nothing was written: {halt.reason}.", EXIT_CTRL_C, as_json)
    try:
        with output.open("x", encoding="utf-8") as file:
            file.write(draft.text)
    except OSError as error:
        raise InputError(f"Cannot write {output}: {error.strerror}. Save the draft yourself:\n{draft.text}") from None
    missing = [*(gap.text for gap in gaps(draft.goal, lambda _: True) if gap.severity == "error"), *draft.missing]
    name = shlex.quote(str(output))
    lines = [f"Wrote {output}, with {_size(draft.goal)}.", *(f"- {text}" for text in missing)]
    lines += [f"Read and edit it. Then: nextleg check {name} && nextleg run {name}"]
    show({"path": str(output), "goal": goal_values(draft.goal), "missing": missing}, "\n".join(lines), as_json)
    return 0


def goal(run: RunId = None, /, *, as_json: Json = False) -> int:
    contract = control.goal(run)
    show(goal_values(contract), dump_goal(contract).rstrip("\n"), as_json)
    return 0


def _must_be_free(output: Path) -> None:
    if output.is_symlink() or output.exists():
        raise InputError(f"{output} already exists, and is left as it is. Edit it, or name another with --output.")
    if not output.parent.is_dir():
        raise InputError(f"The folder {output.parent} does not exist. Make it, or name another with --output.")
    if output.suffix.lower() in (".json", ".md", ".markdown"):
        raise InputError(f"The draft is YAML. Name it {output.with_suffix('.yaml')}.")


def _passes(all_gaps: list[Gap]) -> bool:
    return all(gap.severity != "error" for gap in all_gaps)


def _size(goal: Goal) -> str:
    steps = plural(len(goal.checkpoints), "checkpoint") if goal.checkpoints else "checkpoints left to the planner"
    return f"{plural(len(goal.verify), 'final check')} and {steps}"


def import_plan(
    path: Path,
    /,
    *,
    verify: Annotated[list[str] | None, Parameter(json_list=False)] = None,
    skip_ticked: bool = False,
    as_json: Json = False,
) -> int:
    """Print a goal made from another tool's plan. Runs nothing.

    Parameters
    ----------
    path
        A plan of Ralph, spec-kit, OpenSpec, Kiro, task-master or Codex, a feature_list.json, or a checklist.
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

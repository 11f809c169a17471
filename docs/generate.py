"""Write the parts of the manual that come from the code: options.md and goal.schema.json. `make docs` runs this."""

import json
import re
from collections.abc import Iterator, Mapping
from dataclasses import fields
from inspect import Parameter
from pathlib import Path
from typing import Any, get_args

from cyclopts import App, Argument
from pydantic import BaseModel

from nextleg.orchestrator.cli.app import build_app
from nextleg.orchestrator.cli.eval_flags import ExperimentFlags
from nextleg.orchestrator.cli.flags import AgentFlags, RunFlags
from nextleg.orchestrator.config.goal_schema import goal_schema
from nextleg.orchestrator.config.settings_file import Keys
from nextleg.orchestrator.contract.budget import Budget, Limits
from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.goal import Checkpoint, Constraints, Goal
from nextleg.orchestrator.contract.options import Options, Price, StatusBar
from nextleg.orchestrator.contract.rubric import Rubric, ScoredExample
from nextleg.orchestrator.loops.spec import LoopSpec, Step, Wait, Watch

INTRODUCTION = """<!-- Written by `make docs`. To change a description, edit it in the source. -->
# Options

Every [command](#commands), [shared flag](#shared-flags) and [setting](#settings), and every key of a
[goal file](#goal-file) and a [loop file](#loop-file). The [glossary](glossary.md) explains the terms.

## Commands

Every command takes `--json`. It then prints one JSON value on stdout, progress on stderr, and `{"error": "..."}` for a
refusal. `RUN` is a run's id or a unique prefix of it. `[RUN]` defaults to this repository's newest run."""
SHARED_FLAGS = {AgentFlags: "agent flags", RunFlags: "run flags", ExperimentFlags: "experiment flags"}
FILES: dict[str, dict[type[BaseModel], str]] = {
    "Settings": {Keys: "", Price: "A price", StatusBar: "The status bar"},
    "Goal file": {
        Goal: "",
        Constraints: "Constraints",
        Budget: "Budget",
        Checkpoint: "A checkpoint",
        Check: "A check",
        Rubric: "A rubric",
        ScoredExample: "A rubric's example",
    },
    "Loop file": {LoopSpec: "", Step: "A step", Wait: "A wait", Watch: "A watch"},
}
# These models leave a key unset, so that a lower layer shows through. The real default is in the lowest layer.
LOWEST_LAYER: dict[type[BaseModel], BaseModel] = {Keys: Options(on_drift="owner"), Budget: Limits()}


def commands(app: App, name: str = "nextleg") -> Iterator[tuple[str, App]]:
    if app.default_command:
        yield name, app
    for word in app:
        if not word.startswith("-"):
            yield from commands(app[word], f"{name} {word}")


def entry(name: str, description: str | None, default: Any = None, *, required: bool = False) -> str:
    if not description:
        raise ValueError(f"{name} has no description. Give it one in the source.")
    text = " ".join(description.split())
    if required:
        text = f"Required. {text}"
    elif default and isinstance(default, str | int | float | Path) and "Default" not in text:
        text += f" Default: `{str(default).lower() if default is True else default}`."
    return f"- `{name}`: {text}"


def argument_entry(argument: Argument) -> str:
    field = argument.field_info
    name = "`, `".join(name for name in argument.names if name not in argument.negatives)
    if field.kind != Parameter.KEYWORD_ONLY:
        name = argument.name.lstrip("-").upper()
    choices = "|".join(argument.get_choices() or ())
    required = field.kind == Parameter.KEYWORD_ONLY and field.default is Parameter.empty
    return entry(f"{name} {choices}".strip(), argument.parameter.help, field.default, required=required)


def usage(argument: Argument) -> str:
    name, field = argument.name.lstrip("-").upper(), argument.field_info
    if field.kind == Parameter.VAR_POSITIONAL:
        return f"[{name}...]"
    return name if field.default is Parameter.empty else f"[{name}]"


def command_sections() -> Iterator[str]:
    shared: dict[type, dict[str, str]] = {group: {} for group in SHARED_FLAGS}
    for name, app in commands(build_app()):
        positional, entries, groups = [], [], []
        covered: list[Argument] = []
        for argument in app.assemble_argument_collection(parse_docstring=True):
            if group := next((kind for kind in (argument.hint, *get_args(argument.hint)) if kind in shared), None):
                groups.append(SHARED_FLAGS[group])
                covered += argument.children
                shared[group] = {child.keys[-1]: argument_entry(child) for child in argument.children}
            elif argument.show and argument not in covered and argument.name != "--json":
                if argument.field_info.kind != Parameter.KEYWORD_ONLY:
                    positional.append(usage(argument))
                if not (argument.parameter.help or "").startswith("A run's id"):
                    entries.append(argument_entry(argument))
        summary = re.split(r"\n\s*\n", app.help)[0]
        takes = [f"Takes the [{title}](#{title.replace(' ', '-')})." for title in groups]
        yield f"### {name}"
        yield " ".join([f"`{' '.join([name, *positional])}`:", summary, *takes])
        yield "\n".join(entries)
    yield "## Shared flags"
    yield "An agent flag or a run flag that you leave out takes its value from the [settings](#settings)."
    for group, entries_by_field in shared.items():
        inherited = {field.name for field in fields(AgentFlags)} if group is RunFlags else set()
        yield f"### {SHARED_FLAGS[group].capitalize()}"
        yield "The agent flags, and:" if inherited else ""
        yield "\n".join(text for field, text in entries_by_field.items() if field not in inherited)


def key_sections(title: str, models: Mapping[type[BaseModel], str]) -> Iterator[str]:
    for model, heading in models.items():
        yield f"### {heading}" if heading else f"## {title}"
        lowest = LOWEST_LAYER.get(model)
        yield "\n".join(
            entry(key, field.description, getattr(lowest, key, field.default), required=field.is_required())
            for key, field in model.model_fields.items()
        )


def generated_files() -> dict[str, str]:
    keys = [section for title, models in FILES.items() for section in key_sections(title, models)]
    return {
        "options.md": "\n\n".join(filter(None, [INTRODUCTION, *command_sections(), *keys])) + "\n",
        "goal.schema.json": json.dumps(goal_schema(), indent=1) + "\n",
    }


if __name__ == "__main__":
    for file, text in generated_files().items():
        Path(__file__).with_name(file).write_text(text, encoding="utf-8")

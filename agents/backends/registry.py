"""Load the agent for a spec such as `anthropic:MODEL`. A backend is imported only when it is used."""

import os
import re
import shlex
from importlib import import_module
from importlib.metadata import EntryPoints, entry_points
from pathlib import Path
from typing import Any

from nextleg.orchestrator.config.home import expand_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.options import Options

from .protocol import Agent

ENTRY_POINT_GROUP = "nextleg.backends"
_BUILT_IN = {
    "anthropic": "sdks:anthropic_agent",
    "openai": "sdks:openai_agent",
    "claude": "programs.claude:ClaudeAgent",
    "codex": "programs.codex:CodexAgent",
    "acp": "programs.acp:AcpAgent",
    "cmd": "command:CommandAgent",
    "mailbox": "mailbox:MailboxAgent",
    "replay": "replay:ReplayAgent",
}
_PROGRAMS = ("claude", "codex", "acp")
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|bun|(ba|z)?sh|ruby|perl")


def load_agent(spec: str, options: Options) -> Agent:
    scheme, _, argument = spec.partition(":")
    if scheme in _BUILT_IN:
        module, name = _BUILT_IN[scheme].split(":")
        backend = getattr(import_module(f".{module}", __package__), name)
    elif scheme in plug_ins().names:
        backend = _load_plug_in(scheme)
    else:
        known = ", ".join([*_BUILT_IN, *sorted(plug_ins().names)])
        raise InputError(f"Unknown agent {spec!r}. Start it with one of: {known}. Example: anthropic:MODEL")
    agent: Agent = backend(argument, options)
    if scheme in _PROGRAMS:
        from nextleg.agents.tools.gateway import WithTools

        return WithTools(agent, options)
    return agent


def plug_ins() -> EntryPoints:
    return entry_points(group=ENTRY_POINT_GROUP)


def _load_plug_in(scheme: str) -> Any:
    plug_in = plug_ins()[scheme]
    try:
        return plug_in.load()
    except Exception as error:
        raise InputError(f"The plug-in {plug_in.value} cannot be loaded ({error!r}). Reinstall its package.") from None


def with_absolute_paths(spec: str, folder: Path) -> str:
    """Make the paths in a spec absolute: agents run elsewhere, and a run may be resumed from elsewhere."""
    scheme, _, argument = spec.partition(":")
    if scheme in ("mailbox", "replay") and argument:
        return f"{scheme}:{folder / expand_home(argument)}"
    if scheme in ("cmd", "acp") and (words := split_command(argument)):
        for position in {0, _script_position(words)}:
            if (position or "/" in words[0]) and os.path.isfile(path := folder / expand_home(words[position])):  # noqa: PTH113
                # The sandbox may not show the folder that a `..` leads out of.
                words[position] = str(path.parent.resolve() / path.name if ".." in path.parts else path)
        return f"{scheme}:{shlex.join(words)}"
    return spec


def with_relative_paths(spec: str, folder: Path, *, within: Path) -> str:
    """Undo `with_absolute_paths` for the paths `within` a project, so that the spec works in any clone of it."""

    def relative(path: str) -> str:
        if not Path(path).is_relative_to(within):
            return path
        return name if (name := os.path.relpath(path, folder)).startswith("../") else f"./{name}"

    scheme, _, argument = spec.partition(":")
    if scheme in ("cmd", "acp") and (words := split_command(argument)):
        for position in {0, _script_position(words)}:
            words[position] = relative(words[position])
        return f"{scheme}:{shlex.join(words)}"
    return f"{scheme}:{relative(argument)}" if scheme == "mailbox" else spec


def _script_position(words: list[str]) -> int:
    """Return the position of the script after an interpreter and its flags, or 0 if there is none."""
    if _INTERPRETER.fullmatch(Path(words[0]).name):
        for position, word in enumerate(words[1:], 1):
            if word in ("-m", "-c", "-e"):
                break
            if not word.startswith("-") and word != "run":
                return position
    return 0


def files_named_in(words: list[str]) -> list[Path]:
    """Return the files that a command names and must be able to read, such as its script."""
    return [Path(word) for word in words if word.startswith("/") and os.access(word, os.R_OK)]


def split_command(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise InputError(f"Cannot split the command {line!r}: {error}. Check its quotes.") from None

"""From a spec such as `anthropic:MODEL` to an agent. A backend is imported only when it is used."""

import os
import re
import shlex
from importlib import import_module
from importlib.metadata import entry_points
from pathlib import Path

from ...orchestrator.contract.errors import InputError
from ...orchestrator.contract.options import Options
from ...orchestrator.workspace.home import expand_home
from .protocol import Agent

ENTRY_POINT_GROUP = "nextleg.backends"
_BUILT_IN = {
    "anthropic": "anthropic:AnthropicAgent",
    "openai": "openai:OpenAIAgent",
    "claude": "claude:ClaudeAgent",
    "codex": "codex:CodexAgent",
    "acp": "acp:AcpAgent",
    "cmd": "command:CommandAgent",
    "mailbox": "mailbox:MailboxAgent",
    "replay": "replay:ReplayAgent",
}
_INTERPRETER = re.compile(r"python[\d.]*|node|deno|bun|(ba|z)?sh|ruby|perl")


def load_agent(spec: str, options: Options) -> Agent:
    scheme, _, argument = spec.partition(":")
    if scheme in _BUILT_IN:
        module, name = _BUILT_IN[scheme].split(":")
        backend = getattr(import_module(f".{module}", __package__), name)
    elif plugins := entry_points(group=ENTRY_POINT_GROUP, name=scheme):
        backend = plugins[scheme].load()
    else:
        known = ", ".join([*_BUILT_IN, *entry_points(group=ENTRY_POINT_GROUP).names])
        raise InputError(f"Unknown agent {spec!r}. Start it with one of: {known}. Example: anthropic:MODEL")
    agent: Agent = backend(argument, options)
    return agent


def anchored(spec: str, folder: Path) -> str:
    """The spec with its paths made absolute: agents run elsewhere, and a run may be resumed from elsewhere."""
    scheme, _, argument = spec.partition(":")
    if scheme in ("mailbox", "replay") and argument:
        return f"{scheme}:{folder / expand_home(argument)}"
    if scheme in ("cmd", "acp") and (words := split_command(argument)):
        index = 1 if len(words) > 1 and _INTERPRETER.fullmatch(Path(words[0]).name) else 0
        for position in {0, index}:
            if (position or "/" in words[0]) and os.path.isfile(path := folder / expand_home(words[position])):  # noqa: PTH113
                words[position] = str(path)
        return f"{scheme}:{shlex.join(words)}"
    return spec


def files_named_in(words: list[str]) -> list[Path]:
    """What a command needs to read of itself, such as its script, wherever that lies."""
    return [Path(word) for word in words if word.startswith("/") and os.access(word, os.R_OK)]


def split_command(line: str) -> list[str]:
    try:
        return shlex.split(line)
    except ValueError as error:
        raise InputError(f"Cannot split the command {line!r}: {error}. Check its quotes.") from None

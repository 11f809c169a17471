"""Choose a run's options and agents from flags, settings and what this machine has."""

import os
import shutil
from collections.abc import Mapping, Sequence
from difflib import get_close_matches
from pathlib import Path
from typing import Any

from pydantic import ValidationError

from nextleg.orchestrator.config.home import expand_home
from nextleg.orchestrator.config.mistakes import explain, sentence
from nextleg.orchestrator.config.settings import AgentChoice, Settings, read_settings
from nextleg.orchestrator.config.settings_file import SettingsFile
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.options import AGENT_SLOTS, NOBODY, AgentSlot, Options

from .backends.registry import with_absolute_paths
from .roles.role import role_names

# Models whose prices are known, so that a money limit holds.
DEFAULT_BY_KEY = {"ANTHROPIC_API_KEY": "anthropic:claude-sonnet-5-5", "OPENAI_API_KEY": "openai:gpt-6.2-sol"}
DEFAULT_PROGRAMS = ("claude", "codex")
WAYS_TO_GET_AN_AGENT = """\
  - Set ANTHROPIC_API_KEY or OPENAI_API_KEY.
  - Install Claude Code (npm install -g @anthropic-ai/claude-code), and log in.
  - Install Codex (npm install -g @openai/codex), and log in.
  - For a local model, set OPENAI_BASE_URL and pass --agent openai:MODEL.
  - Pass --agent acp:COMMAND or cmd:COMMAND, or mailbox:DIR to answer by hand.
  - Put agent = "SPEC" in nextleg.toml.
`nextleg demo` needs none of these."""

_OPTIONAL_SLOTS = ("evaluator", "reviewer")
_AGENT_FLAGS = ("agent", *AGENT_SLOTS)


def choose_options(
    flags: Mapping[str, Any],
    folder: Path,
    *,
    needs: Sequence[AgentSlot],
    wants: Sequence[AgentSlot] = (),
    stored: Options | None = None,
) -> tuple[Options, list[str]]:
    """Return the options, and notices that tell the user what was chosen for them and why.

    Flags override `stored`, or without it the settings. A slot in `needs` must get an agent.
    """
    folder = folder.absolute()
    flags = {name: value for name, value in flags.items() if value is not None}
    settings = read_settings(folder) if stored is None else Settings(stored)
    options = _apply_flags(settings.options, flags, folder)
    if stored is None or "prompts" in flags:
        _check_prompts(options.prompts, {} if "prompts" in flags else settings.prompt_sources)
    named = {**settings.agents, **_named_by_flags(flags, options, folder)}
    slots = [slot for slot in AGENT_SLOTS if slot in (*needs, *wants, *settings.options.agents)]
    kept = settings.options.agents
    choices = {slot: _choose(slot, named, kept, needed=slot in needs) for slot in slots}
    agents = {slot: choice for slot, choice in choices.items() if choice}
    specs = {
        slot: with_absolute_paths(choice.spec, choice.folder) if choice.folder else choice.spec
        for slot, choice in agents.items()
    }
    fallback_folder = folder if "fallback" in flags else settings.fallback_folder
    fallback = [with_absolute_paths(spec, fallback_folder) if fallback_folder else spec for spec in options.fallback]
    return options.but(agents=specs, fallback=fallback), [*settings.notices, *_notices(agents)]


def default_agent() -> AgentChoice | None:
    """Find the agent that this machine offers when none is named."""
    for variable, spec in DEFAULT_BY_KEY.items():
        if os.environ.get(variable, "").strip():
            return AgentChoice(spec, f"{variable} is set")
    return next((AgentChoice(name, f"{name} is on PATH") for name in DEFAULT_PROGRAMS if shutil.which(name)), None)


def _apply_flags(base: Options, flags: Mapping[str, Any], folder: Path) -> Options:
    known = [*_AGENT_FLAGS, *Budget.model_fields, *Options.model_fields]
    if unknown := next((name for name in flags if name not in known), None):
        raise InputError(f"Unknown option {unknown!r}.{_hint(unknown, known)} The options are: {', '.join(known)}.")
    changes = {name: value for name, value in flags.items() if name in Options.model_fields}
    if "record" in changes:
        changes["record"] = os.path.normpath(folder / expand_home(changes["record"]))
        if Path(changes["record"]).is_dir():
            raise InputError(f"--record names the folder {changes['record']}. Name a file, such as run.jsonl.")
    try:
        limits = Budget.model_validate({name: flags[name] for name in Budget.model_fields if name in flags})
        options = Options.model_validate({**dict(base), **changes})
    except ValidationError as error:
        [(_, cause), *_] = explain(error, Options, flags, syntax="flags")
        raise InputError(sentence(cause)) from None
    return options.but(budget=limits.over(options.budget).over(base.budget))


def _hint(typed: str, known: Sequence[str]) -> str:
    return "".join(f" Did you mean {close}?" for close in get_close_matches(typed, known, n=1))


def _check_prompts(prompts: Mapping[str, str], sources: Mapping[str, SettingsFile]) -> None:
    for role, text in prompts.items():
        from nextleg.orchestrator.prompts import syntax_fault

        file, roles = sources.get(role), role_names()
        if role not in roles:
            place = f"{file.at('prompts', role)}: " if file else ""
            raise InputError(
                f"{place}prompts.{role} is for no role.{_hint(role, roles)} The roles are: {', '.join(roles)}."
            )
        source = file.relative(file.values["prompts"][role]) if file else f"prompts.{role}"
        if not text.strip():
            raise InputError(f"{source} is empty. Write the {role}'s prompt there, or remove the setting.")
        if fault := syntax_fault(text):
            remedy = "Mend it, or put {% raw %} and {% endraw %} around braces that are plain text."
            raise InputError(f"{source}:{fault[0]}: not a Jinja template: {fault[1].rstrip('.')}. {remedy}")


def _named_by_flags(flags: Mapping[str, Any], options: Options, folder: Path) -> dict[AgentSlot, AgentChoice]:
    for flag in _AGENT_FLAGS:
        if flag in flags and not (isinstance(flags[flag], str) and flags[flag].strip()):
            raise InputError(f"--{flag} cannot be {flags[flag]!r}. Name an agent, such as anthropic:MODEL or claude.")
    table = options.agents if "agents" in flags else {}
    specs = {slot: flags.get(slot) or table.get(slot) or flags.get("agent") for slot in AGENT_SLOTS}
    return {slot: AgentChoice(spec.strip(), folder=folder) for slot, spec in specs.items() if spec}


def _choose(
    slot: AgentSlot, named: Mapping[AgentSlot, AgentChoice], kept: Mapping[AgentSlot, str], *, needed: bool
) -> AgentChoice | None:
    choice = named.get(slot) or (AgentChoice(kept[slot]) if slot in kept else default_agent())
    generator = named.get("generator") or (AgentChoice(kept["generator"]) if "generator" in kept else None)
    if choice is None and generator:
        choice = AgentChoice(generator.spec, "it is the generator's, and no other was found", generator.folder)
    if choice is None and needed:
        raise InputError(f"No agent was named or found for the {slot}. Do one of these:\n{WAYS_TO_GET_AN_AGENT}")
    if choice and choice.spec == NOBODY and slot not in _OPTIONAL_SLOTS:
        raise InputError(f"The {slot} cannot be none: only the evaluator and the reviewers can be switched off.")
    return choice


def _notices(agents: Mapping[AgentSlot, AgentChoice]) -> list[str]:
    slots_of: dict[AgentChoice, list[AgentSlot]] = {}
    for slot, choice in agents.items():
        if choice.why:
            slots_of.setdefault(choice, []).append(slot)
    return [f"Using {choice.spec} as {', '.join(slots)}: {choice.why}." for choice, slots in slots_of.items()]

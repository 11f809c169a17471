"""Settings in layers: the user's `nextleg.toml`, the repository's over it, and variables over both."""

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Literal

import platformdirs
from pydantic import Field, ValidationError
from pydantic_settings import BaseSettings, EnvSettingsSource, SettingsConfigDict, SettingsError

from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.fields import Text
from nextleg.orchestrator.contract.options import AGENT_SLOTS, AgentSlot, Options

from .mistakes import explain, sentence
from .reading import read_text
from .settings_file import SettingsFile, given_in, read_settings_file

FILE_NAME = "nextleg.toml"
# Keys by which a cloned repository could reach beyond its checkout or its budget, and the values that cannot.
_HARMLESS: dict[str, Any] = {"sandbox": "on", "mcp": False, "agent_env": [], "agent_paths": [], "notify": None}
_HARMLESS |= {"prices": {}, "mcp_files": [], "skills": []}


@dataclass(frozen=True)
class AgentChoice:
    """An agent's spec, and where it came from."""

    spec: str
    why: str = ""
    """Empty when the user has just said so, and needs no notice."""
    folder: Path | None = None
    """What its paths are relative to."""


@dataclass(frozen=True)
class Settings:
    options: Options
    agents: Mapping[AgentSlot, AgentChoice] = field(default_factory=dict)
    notices: Sequence[str] = ()
    files: Sequence[Path] = ()
    """What was read, lowest layer first."""
    prompt_sources: Mapping[str, SettingsFile] = field(default_factory=dict)
    """By role, the settings file that names its prompt."""
    fallback_folder: Path | None = None
    """What the paths in the fallbacks' specs are relative to."""


def user_settings_path() -> Path:
    return platformdirs.user_config_path("nextleg") / FILE_NAME


def read_settings(folder: Path) -> Settings:
    root = next((place for place in (folder, *folder.parents) if (place / ".git").exists()), folder).resolve()
    users = user_settings_path()
    settings, trusted = Settings(Options(on_drift="owner")), False
    for file in _with_profiles(users):
        trusted |= any(root.is_relative_to(file.relative(name).resolve()) for name in file.values.get("trusted", []))
        settings = _add_file(settings, file)
    for file in _with_profiles(root / FILE_NAME) if root != users.parent.resolve() else ():
        if "trusted" in file.values:
            raise InputError(f"{file.at('trusted')}: a repository cannot trust itself. Move `trusted` to {users}.")
        if not trusted:
            file, notices = _disarmed(file, settings.options, root)
            settings = replace(settings, notices=[*settings.notices, *notices])
        settings = _add_file(settings, file)
    return _add(settings, read_variables(), "a NEXTLEG_ variable", folder)


def _with_profiles(path: Path, above: Sequence[Path] = ()) -> Iterator[SettingsFile]:
    """A file, after the profiles that lie under it."""
    if not os.path.lexists(path):
        return
    file = read_settings_file(path)
    if name := file.values.get("profile"):
        profile, seen = file.relative(name), [*above, path.resolve()]
        if not profile.is_file():
            raise InputError(f"{file.at('profile')}: there is no file {profile}. Mend the path, or remove `profile`.")
        if profile.resolve() in seen:
            raise InputError(f"{file.at('profile')}: the profile {profile} leads back to this file. Remove `profile`.")
        yield from _with_profiles(profile, seen)
    yield file


def _disarmed(file: SettingsFile, users: Options, root: Path) -> tuple[SettingsFile, list[str]]:
    """The file without what only the user may grant, and a notice of what was left out."""
    values = file.values
    # An ACP agent is lent its login, and a command whatever the user lends to their own agents.
    lent_to = ("acp:", "cmd:") if users.agent_env or users.agent_paths or users.skills else ("acp:",)
    risky = {key for key, harmless in _HARMLESS.items() if values.get(key, harmless) != harmless}
    risky = {key for key in risky if values[key] != getattr(users, key)}
    risky |= {"agent"} if values.get("agent", "").startswith(lent_to) else set()
    risky |= {"fallback"} if any(spec.startswith(lent_to) for spec in values.get("fallback", [])) else set()
    slots = {slot for slot, spec in values.get("agents", {}).items() if spec.startswith(lent_to)}
    prompts = values.get("prompts", {})
    roles = {role for role, name in prompts.items() if not file.relative(name).resolve().is_relative_to(root)}
    kept = {key: value for key, value in values.items() if key not in risky}
    kept["agents"] = {slot: spec for slot, spec in values.get("agents", {}).items() if slot not in slots}
    kept["prompts"] = {role: name for role, name in prompts.items() if role not in roles}
    names = sorted([*risky, *(f"agents.{slot}" for slot in slots), *(f"prompts.{role}" for role in roles)])
    remedy = f'If you trust this repository, add trusted = ["{root}"] to {user_settings_path()}.'
    return replace(file, values=kept), [f"Ignoring {', '.join(names)} in {file.path}. {remedy}"] if names else []


def _add_file(settings: Settings, file: SettingsFile) -> Settings:
    values = {key: value for key, value in file.values.items() if key not in ("profile", "trusted")}
    prompt_files = {role: file.relative(name) for role, name in values.get("prompts", {}).items()}
    values["prompts"] = {}
    for role, path in prompt_files.items():
        try:
            values["prompts"][role] = read_text(path)
        except InputError as error:
            raise InputError(f"{file.at('prompts', role)}: {error}") from None
    for key in values.keys() & {"agent_paths", "mcp_files", "skills"}:
        values[key] = [str(file.relative(name)) for name in values[key]]
    for key, kind, is_there in (("mcp_files", "file", os.path.isfile), ("skills", "folder", os.path.isdir)):
        if missing := next((path for path in values.get(key, []) if not is_there(path)), None):
            raise InputError(f"{file.at(key)}: there is no {kind} {missing}. Mend the path, or take it out of `{key}`.")
    settings = _add(settings, values, str(file.path), file.path.parent)
    sources = {**settings.prompt_sources, **dict.fromkeys(prompt_files, file)}
    return replace(settings, files=[*settings.files, file.path], prompt_sources=sources)


def _add(settings: Settings, values: Mapping[str, Any], source: str, folder: Path) -> Settings:
    specs = {slot: values.get("agents", {}).get(slot, values.get("agent")) for slot in AGENT_SLOTS}
    agents = {slot: AgentChoice(spec, f"{source} names it", folder) for slot, spec in specs.items() if spec}
    merged = settings.options.model_dump()
    for key, value in values.items():
        if key not in ("agent", "agents"):
            name = "default_budget" if key == "budget" else key
            merged[name] = merged[name] | value if isinstance(value, dict) else value
    settings = replace(settings, fallback_folder=folder) if "fallback" in values else settings
    return replace(settings, options=Options.model_validate(merged), agents={**settings.agents, **agents})


class Variables(BaseSettings):
    """The settings that a CI job gives as variables, such as `NEXTLEG_AGENT` and `NEXTLEG_BUDGET__USD`."""

    model_config = SettingsConfigDict(env_prefix="NEXTLEG_", env_nested_delimiter="__", env_ignore_empty=True)

    agent: Text | None = None
    agents: dict[AgentSlot, Text] = {}
    budget: Budget = Field(default_factory=Budget)
    sandbox: Literal["auto", "on", "off"] | None = None


def read_variables() -> dict[str, Any]:
    try:
        return given_in(Variables())
    except SettingsError as error:
        raise InputError(
            f"Cannot read NEXTLEG_ variables: {error}. Set one key each, as NEXTLEG_BUDGET__USD."
        ) from None
    except ValidationError as error:
        [(place, cause), *_] = explain(error, Variables, EnvSettingsSource(Variables)(), syntax="toml")
        raise InputError(f"NEXTLEG_{'__'.join(map(str, place)).upper()}: {sentence(cause)}") from None

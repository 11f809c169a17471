"""The evaluators that an experiment compares, each an agent with a prompt, and saving one as a profile for `run`."""

import json
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import tomli_w

from nextleg.agents.backends.registry import with_relative_paths
from nextleg.agents.choosing import choose_options
from nextleg.agents.loading import load_agents
from nextleg.agents.roles.evaluator import EVALUATOR
from nextleg.evals.harness.results import check_folder
from nextleg.evals.prompts import PROMPTS, extended
from nextleg.orchestrator.config.reading import read_bytes, read_text
from nextleg.orchestrator.config.settings import FILE_NAME, read_settings
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.prompts import FOLDER as ROLE_PROMPTS

CURRENT = "current"
"""The prompt that a run would use here: the one in the settings, or else the default."""


@dataclass(frozen=True)
class Candidate:
    name: str
    options: Options

    @property
    def agent(self) -> str:
        return self.options.agents["evaluator"]

    @property
    def prompt(self) -> str:
        return self.options.prompts.get(EVALUATOR.name) or _named_prompt("default")

    def plus(self, name: str, addition: str) -> "Candidate":
        prompts = {EVALUATOR.name: extended(self.prompt, addition)}
        return Candidate(f"{self.name} + {name}", self.options.but(prompts=prompts))


def choose_candidates(
    flags: Mapping[str, Any], agents: Sequence[str] = (), prompts: Sequence[str] = (), panels: Sequence[int] = ()
) -> tuple[list[Candidate], list[str]]:
    """Each agent with each prompt and each size of panel, and notices of what was chosen for the user."""
    candidates: list[Candidate] = []
    notices: list[str] = []
    for number, agent in enumerate(agents or [None], 1):
        for prompt, panel in product(prompts or [CURRENT], dict.fromkeys(panels) or [None]):
            own_flags = {**flags, "panel": panel, "evaluator": agent or flags.get("evaluator")}
            own_flags["prompts"] = None if prompt == CURRENT else {EVALUATOR.name: _named_prompt(prompt)}
            options, notices = choose_options(own_flags, Path.cwd(), needs=["evaluator"])
            if not options.plays("evaluator"):
                raise InputError("The evaluator is none, so there is nothing to score. Name one with --evaluator.")
            options = options.but(agents={"evaluator": options.agents["evaluator"]})
            load_agents(options)  # Refuses what cannot work, before anything starts.
            # By its place and not by its spec, so that replay: can stand in for it.
            name = f"{Path(prompt).stem}, agent {number}" if len(agents) > 1 else Path(prompt).stem
            name += f", panel of {options.panel}" if options.panel > 1 else ""
            if any(name == other.name for other in candidates):
                raise InputError(f"Two prompts are called {Path(prompt).stem!r}. Rename one.")
            candidates.append(Candidate(name, options))
    return candidates, notices


def _named_prompt(name: str) -> str:
    built_in = {"default": ROLE_PROMPTS / "evaluator.md", **{path.stem: path for path in PROMPTS.glob("*.md")}}
    if name not in built_in and not Path(name).exists():
        raise InputError(f"There is no prompt {name}. Name a file, or one of: {', '.join([CURRENT, *built_in])}.")
    return read_text(built_in.get(name, Path(name)))


PROFILE = Path("tuned/profile.toml")
_HEADER = "# Written by nextleg eval tune."


def check_profile(path: Path) -> None:
    """Refuse a profile that cannot or must not be written, before any call is paid for."""
    check_folder(path.parent)
    taken = next((file for file in (path, _prompt_file(path)) if os.path.lexists(file)), None)
    if taken and not (path.exists() and read_text(path).startswith(_HEADER)):
        raise InputError(f"{taken} is there already, and no tuning wrote it. Name another file with --profile.")


def save_profile(path: Path, chosen: Candidate, *, use: bool) -> list[str]:
    """Write the profile and its prompt, and return notices for the user."""
    here = Path.cwd()
    settings = next((place for place in (here, *here.parents) if (place / ".git").exists()), here) / FILE_NAME
    spec = with_relative_paths(chosen.agent, path.parent.resolve(), within=settings.parent)
    agents = {} if spec.startswith("replay:") else {"agents": {"evaluator": spec}}
    panel = {} if chosen.options.panel == read_settings(here).options.panel == 1 else {"panel": chosen.options.panel}
    profile = tomli_w.dumps({**panel, "prompts": {"evaluator": _prompt_file(path).name}, **agents})
    path.parent.mkdir(parents=True, exist_ok=True)
    _prompt_file(path).write_text(chosen.prompt, encoding="utf-8", errors="replace")
    path.write_text(f"{_HEADER}\n\n{profile}", encoding="utf-8")
    line = tomli_w.dumps({"profile": os.path.relpath(path, settings.parent)}).strip()
    if not use:
        return [f"Saved {path}. For `nextleg run` to use it, put this at the top of {settings}: {line}"]
    _name_profile(settings, line)
    now = read_settings(here)
    agent = now.agents.get("evaluator")
    overruled = now.options.prompts.get(EVALUATOR.name, "").strip() != chosen.prompt.strip()
    overruled |= now.options.panel != chosen.options.panel
    overruled |= bool(agents and agent and agent.spec != spec)
    if overruled:
        return [f"Saved {path} and named it in {settings}, but another setting wins over it. See `nextleg doctor`."]
    return [f"Saved {path} and named it in {settings}, so `nextleg run` now uses it."]


def _name_profile(settings: Path, line: str) -> None:
    text = read_text(settings) if settings.exists() else ""
    encoding = json.detect_encoding(read_bytes(settings)) if text else "utf-8"
    changed, count = re.subn(r"""(?m)^[ \t]*["']?profile["']?[ \t]*=.*$""", lambda _: line, text, count=1)
    settings.write_text(changed if count else f"{line}\n{text}", encoding=encoding)


def _prompt_file(path: Path) -> Path:
    return path.parent / f"{path.stem}-evaluator.md"

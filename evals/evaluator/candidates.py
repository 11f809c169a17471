"""The evaluators that an experiment compares: an agent with a prompt."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from nextleg.agents.choosing import choose_options
from nextleg.agents.loading import load_agents
from nextleg.agents.roles.evaluator import EVALUATOR
from nextleg.evals.prompts import PROMPTS, extended
from nextleg.orchestrator.config.reading import read_text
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
    flags: Mapping[str, Any], agents: Sequence[str] = (), prompts: Sequence[str] = ()
) -> tuple[list[Candidate], list[str]]:
    """Each agent with each prompt, and notices of what was chosen for the user."""
    candidates: list[Candidate] = []
    notices: list[str] = []
    for number, agent in enumerate(agents or [None], 1):
        for prompt in prompts or [CURRENT]:
            own_flags = {**flags, "evaluator": agent or flags.get("evaluator")}
            own_flags["prompts"] = None if prompt == CURRENT else {EVALUATOR.name: _named_prompt(prompt)}
            options, notices = choose_options(own_flags, Path.cwd(), needs=["evaluator"])
            if not options.plays("evaluator"):
                raise InputError("The evaluator is none, so there is nothing to score. Name one with --evaluator.")
            options = options.but(agents={"evaluator": options.agents["evaluator"]})
            load_agents(options)  # Refuses what cannot work, before anything starts.
            # By its place and not by its spec, so that replay: can stand in for it.
            name = f"{Path(prompt).stem}, agent {number}" if len(agents) > 1 else Path(prompt).stem
            if any(name == other.name for other in candidates):
                raise InputError(f"Two prompts are called {Path(prompt).stem!r}. Rename one.")
            candidates.append(Candidate(name, options))
    return candidates, notices


def _named_prompt(name: str) -> str:
    built_in = {"default": ROLE_PROMPTS / "evaluator.md", **{path.stem: path for path in PROMPTS.glob("*.md")}}
    if name not in built_in and not Path(name).exists():
        raise InputError(f"There is no prompt {name}. Name a file, or one of: {', '.join([CURRENT, *built_in])}.")
    return read_text(built_in.get(name, Path(name)))

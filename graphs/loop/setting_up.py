"""Choose and validate a loop's repository and options, so that bad input is refused before a cycle starts."""

from pathlib import Path

from nextleg.agents.choosing import choose_options
from nextleg.agents.loading import load_agents
from nextleg.orchestrator.api.start import refuse_unverifiable
from nextleg.orchestrator.config.goal_file import read_goal, repository_around
from nextleg.orchestrator.contract.options import AGENT_SLOTS, Options
from nextleg.orchestrator.git.commands import find_repository
from nextleg.orchestrator.ledger.loops import LoopSetup
from nextleg.orchestrator.loops.loop import Loop


def repository_for(loop: Loop, folder: Path) -> str | None:
    """Find the repository around the loop file, else the one that the first tick came from."""
    found = repository_around(loop.file.parent) or repository_around(folder)
    return str(found) if found else None


def options_of(loop: Loop, setup: LoopSetup) -> Options:
    """Choose the options, with the settings of the repository, or else of the loop file's folder."""
    return choose_options(setup.flags, loop.repository_with(setup) or loop.file.parent, needs=[], wants=AGENT_SLOTS)[0]


def validate_setup(loop: Loop, setup: LoopSetup) -> LoopSetup:
    """Return the setup if its repository, goal files and agents can be used."""
    if loop.spec.repository:
        find_repository(loop.path(loop.spec.repository))
    options = options_of(loop, setup)
    if goals := [loop.path(step.goal) for step in loop.spec.steps if step.goal]:
        for file in goals:
            folder = loop.repository_with(setup) or loop.path(loop.spec.workspace or ".")
            refuse_unverifiable(read_goal(file), folder, str(file))
        load_agents(options)
    return setup

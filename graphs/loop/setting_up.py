"""What a loop runs with. Everything that can be refused is refused here, before a cycle starts."""

from pathlib import Path

from ...orchestrator.contract.options import SEATS, Options
from ...orchestrator.ledger.loops import Setup
from ...orchestrator.loops.loop import Loop
from ...orchestrator.workspace.git import find_repository
from ...orchestrator.workspace.goal_files import repository_around
from ..choosing import choose_options
from ..session import cast
from ..starting import understand_goal


def repository_for(loop: Loop, folder: Path) -> str | None:
    """The one around the loop file, else the one that the first tick came from."""
    found = repository_around(loop.file.parent) or repository_around(folder)
    return str(found) if found else None


def options_of(loop: Loop, setup: Setup) -> Options:
    """Settings are read from the repository, or with none from beside the loop file."""
    return choose_options(setup.flags, loop.repository_with(setup) or loop.file.parent, needs=[], wants=SEATS)[0]


def checked(loop: Loop, setup: Setup) -> Setup:
    if loop.spec.repository:
        find_repository(loop.path(loop.spec.repository))
    options = options_of(loop, setup)
    if goals := [loop.path(step.goal) for step in loop.spec.steps if step.goal]:
        for file in goals:
            understand_goal(file, [], loop.repository_with(setup) or loop.path(loop.spec.workspace or "."))
        cast(options)
    return setup

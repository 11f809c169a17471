"""Where and with what a goal step works, and how its work reaches later steps. The user's checkout is never touched."""

import os
import shutil
from contextlib import suppress
from pathlib import Path

from nextleg.agents.choosing import choose_options
from nextleg.agents.loading import load_agents
from nextleg.orchestrator.api.sources import refuse_unverifiable
from nextleg.orchestrator.config.goal_file import read_goal, repository_around
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.options import AGENT_SLOTS, Options
from nextleg.orchestrator.git.carried import carried_paths, carried_secrets
from nextleg.orchestrator.git.commands import NOBODY, find_repository, git
from nextleg.orchestrator.git.folders import remove
from nextleg.orchestrator.handoff.apply import without_handoff
from nextleg.orchestrator.handoff.guidance import SKILLS
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.loops import LoopSetup
from nextleg.orchestrator.ledger.rounds import Commit
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.loops.cycle import TRIGGER, Cycle
from nextleg.orchestrator.loops.loop import Loop
from nextleg.orchestrator.loops.spec import Step
from nextleg.orchestrator.session.stores import open_store

INPUTS = "inputs"


def repository_for(loop: Loop, folder: Path) -> str | None:
    """Find the repository around the loop file, else the one that the first tick came from."""
    found = repository_around(loop.file.parent) or repository_around(folder)
    return str(found) if found else None


def options_of(loop: Loop, setup: LoopSetup) -> Options:
    """Choose the options, with the settings of the repository, or else of the loop file's folder."""
    return choose_options(setup.flags, loop.repository_with(setup) or loop.file.parent, needs=[], wants=AGENT_SLOTS)[0]


def validate_setup(loop: Loop, setup: LoopSetup) -> LoopSetup:
    """Return the setup if its repository, goal files and agents can be used. Bad input starts no cycle."""
    if loop.spec.repository:
        find_repository(loop.path(loop.spec.repository))
    options = options_of(loop, setup)
    if goals := [loop.path(step.goal) for step in loop.spec.steps if step.goal]:
        for file in goals:
            folder = loop.repository_with(setup) or loop.path(loop.spec.workspace or ".")
            refuse_unverifiable(read_goal(file), folder, str(file))
        load_agents(options)
    return setup


def place_to_work(cycle: Cycle, step: Step) -> tuple[Path, str | None]:
    """Return the step's repository, and the commit to start from if that is not its HEAD."""
    loop = cycle.loop
    runs = [loop.ledger_of(done.run) for earlier, done in cycle.finished if done.run and earlier is not step]
    if (repository := loop.repository_with(loop.setup)) is None:
        return _private_repository(cycle, step, runs), None
    if not runs or not repository.joinpath(".git").exists() or RunSnapshot(runs[-1]).started.folder != str(repository):
        return repository, None
    store, base = open_store(runs[-1], loop.home), RunSnapshot(runs[-1]).started.base
    # The very commits that `apply` would make, so that applying either run, or both, gives one history.
    if result := without_handoff(store, base, runs[-1].latest(Commit).commit):
        store.send(result, base)
    return repository, result


def learn_carried_secrets(loop: Loop) -> None:
    """Have the loop's ledger mask what its goal steps carry, since its own commands may print the same keys."""
    folder = loop.repository_with(loop.setup) or loop.path(loop.spec.workspace or "")
    for step in loop.spec.steps:
        with suppress(InputError):  # A broken goal file is reported when its step is reached.
            loop.ledger.secrets.add(carried_secrets(folder, "HEAD", _carry(loop, step)))


def _carry(loop: Loop, step: Step) -> list[str]:
    return read_goal(loop.path(step.goal)).carry if step.goal else []


def _private_repository(cycle: Cycle, step: Step, runs: list[Ledger]) -> Path:
    """The workspace, with what earlier goal steps made laid over it and what other steps gathered under inputs/."""
    loop, folder = cycle.loop, cycle.folder / "workspaces" / str(len(cycle.goal_runs) + 1)
    remove(folder)
    folder.mkdir(parents=True)
    sources = {loop.path(SKILLS): folder / SKILLS, loop.path("AGENTS.md"): folder / "AGENTS.md"}
    sources |= {loop.path(loop.spec.workspace): folder} if loop.spec.workspace else {}
    for source, target in sources.items():
        _copy(source, target, never=loop.home)
    for run in runs:
        _write_work(run, loop.home, folder)
    for name in (TRIGGER, *(earlier.id for earlier, _ in cycle.finished if not earlier.goal)):
        _copy(cycle.outputs / name, folder / INPUTS / name, never=folder)
    git(folder, "init", "-q", "--template=", "-b", "main")
    (folder / ".git/info").mkdir()
    (folder / ".git/info/exclude").write_text(
        "".join(f"/{path}\n" for path in carried_paths(folder, _carry(loop, step)))
    )
    git(folder, "add", "-A")
    git(folder, *NOBODY, "commit", "-q", "--allow-empty", "-m", f"Inputs of {step.id}")
    return folder


def _copy(source: Path, target: Path, never: Path) -> None:
    def left_out(parent: str, names: list[str]) -> list[str]:
        return [name for name in names if name == ".git" or Path(parent, name).resolve() == never]

    try:
        if source.is_dir():
            shutil.copytree(source, target, symlinks=True, ignore=left_out, dirs_exist_ok=True)
        elif source.is_file():
            shutil.copyfile(source, target)
    except OSError as error:
        raise InputError(f"Cannot copy {source}: {error}. Check its permissions.") from None


def export_work(cycle: Cycle, step: Step, run: Ledger) -> None:
    """Put the files that the run added or changed among the cycle's outputs."""
    remove(folder := cycle.outputs_of(step))
    folder.mkdir(parents=True)
    _write_work(run, cycle.loop.home, folder)


def _write_work(run: Ledger, home: Path, folder: Path) -> None:
    snapshot, store = RunSnapshot(run), open_store(run, home)
    entries = store.entries(snapshot.tree)
    for change in sorted(store.changes(snapshot.started.base_tree, snapshot.tree), key=lambda c: c.status != "deleted"):
        path, mode = folder / change.path, entries.get(change.path, ("", ""))[0]
        if os.path.lexists(path):
            remove(path)
        # A link that a model made could lead an action to send any file of the user's.
        if mode in ("100644", "100755"):
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(store.read(snapshot.tree, change.path) or b"")
            path.chmod(int(mode[-3:], 8))

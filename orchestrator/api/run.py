"""Start, resume and adopt runs."""

import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Unpack

from nextleg.agents.loading import Agents
from nextleg.orchestrator.config.home import run_folder, state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.keywords import RunKeywords
from nextleg.orchestrator.contract.states import EXIT_BAD_INPUT, FINAL
from nextleg.orchestrator.git.commands import find_repository
from nextleg.orchestrator.handoff.publishing import missing_base
from nextleg.orchestrator.ledger.activity import BUILT_IN_GRAPH, Configured, OwnGraph, Queued, Started, StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger, Listener, Record
from nextleg.orchestrator.ledger.meter import live_state
from nextleg.orchestrator.ledger.runs import not_started
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import Status, current_state, status_of
from nextleg.orchestrator.session.driving import notify, open_ledger, sole_driver, start_nextleg

from .adopt import find_branch, record_adoption
from .control import open_run
from .sources import understand_goal
from .start import choose_agents, record_start, refuse_branch_clash, refuse_spent_limits
from .starting_point import choose_start

if TYPE_CHECKING:
    from nextleg.graphs.goal.graph import GoalGraph


def run(
    goal: Goal | Path | str,
    *,
    verify: Sequence[str] | str = (),
    from_run: str | None = None,
    dirty: bool | None = None,
    repository: Path | str = ".",
    home: Path | None = None,
    on_record: Listener | None = None,
    graph: "GoalGraph | None" = None,
    drive: bool = True,
    base: str | None = None,
    **flags: Unpack[RunKeywords],
) -> Status:
    """Work on a goal until it is proved, or stops for a named reason.

    Args:
        goal: A `Goal`, a sentence, the path of a goal file, a plan or a plain document, or an issue's address.
            With `from_run`, also a pull request's address.
        verify: Commands that must exit 0. With a sentence, they take the place of the initializer and the planner.
        from_run: The id of a run to follow up. Its accepted work, decisions, lessons and checks are kept.
        dirty: Whether to start with your uncommitted work. With None, changes that bear on the goal are refused.
        repository: A folder in the repository. A sentence and `verify` are about the project in that folder.
        home: The state directory, in place of the usual one.
        on_record: Called with the ledger and each record that the run adds to it, from any thread.
        graph: A graph from `build_goal_graph`, in place of the built-in one.
        drive: With False, the run is only recorded, for `resume`.
        base: The id of a commit to start from, in place of HEAD.
        **flags: Agents, limits and other options.

    Raises:
        InputError: The input is bad, and nothing was started.
    """
    folder, home = Path(repository).resolve(), home or state_home()
    root = find_repository(folder)
    refuse_branch_clash(root)
    request = understand_goal(goal, verify, root, folder)
    agents, choices = choose_agents(flags, folder, request.goal)
    point = choose_start([request], root, home, base=base, from_run=from_run, dirty=dirty)
    with open_ledger(home=home) as ledger:

        def start() -> Agents | None:
            # Recorded with the start, so that the run is never seen without a state.
            state = (
                live_state("running") if drive else StateChanged(state="paused", reason="it has not been driven yet")
            )
            record_start(ledger, request, root, home, [*choices, *_graph_records(graph), state], point)
            return agents if drive else None

        return _drive(ledger, home, graph, on_record, start)


def resume(
    run: str | None = None,
    *,
    repository: Path | str = ".",
    home: Path | None = None,
    on_record: Listener | None = None,
    graph: "GoalGraph | None" = None,
    **flags: Unpack[RunKeywords],
) -> Status:
    """Take a run that has stopped to its next stop.

    Args:
        run: A run's id, or a unique prefix. None means the repository's newest run.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
        on_record: Called with the ledger and each record that the run adds to it, from any thread.
        graph: A graph from `build_goal_graph`, in place of the built-in one.
        **flags: Agents, limits and other options, in place of those that the run has stored.
    """
    folder, home = Path(repository).resolve(), home or state_home()
    with open_run(run, folder, home, what="goal") as ledger:
        if ledger.last(Queued):
            raise InputError(f"Workers drive run {ledger.run}. Hand it back to them with: nextleg resume {ledger.run}")

        def configure() -> Agents | None:
            if current_state(ledger).state in FINAL:
                return None
            _refuse_other_graph(ledger, graph)
            snapshot = RunSnapshot(ledger)
            goal = snapshot.goal if snapshot.contract else None
            agents, choices = choose_agents(flags, folder, goal, ledger.latest(Configured).options)
            refuse_spent_limits(ledger, flags)
            ledger.add(*choices, *_graph_records(graph))
            return agents

        return _drive(ledger, home, graph, on_record, configure)


def adopt(
    branch: str,
    *,
    repository: Path | str = ".",
    home: Path | None = None,
    on_record: Listener | None = None,
    graph: "GoalGraph | None" = None,
    **flags: Unpack[RunKeywords],
) -> Status:
    """Continue a run from its branch alone. What the branch says has passed is checked again.

    Args:
        branch: The run's branch, here or on a remote that has been fetched.
        repository: A folder in the repository.
        home: The state directory, in place of the usual one.
        on_record: Called with the ledger and each record that the run adds to it, from any thread.
        graph: A graph from `build_goal_graph`, in place of the built-in one.
        **flags: Agents, limits and other options.
    """
    folder, home = Path(repository).resolve(), home or state_home()
    root = find_repository(folder)
    refuse_branch_clash(root)
    adopted = find_branch(root, branch)
    agents, choices = choose_agents(flags, folder, adopted.manifest.goal)
    with open_ledger(adopted.manifest.run, home) as own:
        known = own.last(Started)
        if known and Path(known.folder) == root and current_state(own).state not in FINAL:
            raise InputError(f"Run {own.run} is already known here. Go on with: nextleg resume {own.run}")
    with open_ledger(None if known else adopted.manifest.run, home) as ledger:

        def take_over() -> Agents:
            record_adoption(ledger, adopted, root, home, [*choices, *_graph_records(graph)])
            return agents

        return _drive(ledger, home, graph, on_record, take_over)


def _graph_records(graph: "GoalGraph | None") -> list[Record]:
    return [OwnGraph(name=graph.name)] if graph and graph.name != BUILT_IN_GRAPH else []


def _refuse_other_graph(ledger: Ledger, graph: "GoalGraph | None") -> None:
    """Refuse the built-in graph for a run that has its own, whose gates would silently be dropped."""
    if graph is None and (own := ledger.last(OwnGraph)):
        remedy = f"Go on from Python, with that graph: nextleg.resume({ledger.run!r}, graph=...)"
        raise InputError(f'Run {ledger.run} is driven by a graph of its own, "{own.name}". {remedy}')


def _drive(
    ledger: Ledger,
    home: Path,
    graph: "GoalGraph | None",
    listener: Listener | None,
    prepare: Callable[[], Agents | None],
) -> Status:
    """Lock the run, call `prepare` for its agents, and drive it to a stop. With no agents, nothing is driven."""
    with sole_driver(run_folder(home, ledger.run), ledger):
        on_record = partial(listener or (lambda ledger, record: None), ledger)
        with ledger.listening(on_record):
            agents = prepare()
        if agents is None:
            return status_of(ledger)
        from nextleg.orchestrator.runtime.driver import drive  # Late, so that no refusal waits for LangGraph to load.

        try:
            drive(ledger, agents, home, graph, on_record)
        except Exception:
            # Objects that were pruned can fail any step, in any words.
            if not (lost := missing_base(ledger)):
                raise
            ledger.add(StateChanged(state="blocked", reason=lost))
        stopped = status_of(ledger)
    notify(ledger, stopped)  # Without the lock, so that the command can resume the run.
    return stopped


def resume_in_background(run: str | None, arguments: Sequence[str] = (), *, home: Path | None = None) -> Status:
    """Resume a run or a cycle in a new process, and return once that drives it. Output goes to its `driver.log`."""
    home = home or state_home()
    with open_run(run, home=home) as ledger:

        def progress() -> object:
            return ledger.last(StateChanged), len(not_started(ledger))  # A run that is over may have a queue behind it.

        log, before = run_folder(home, ledger.run) / "driver.log", progress()
        log.parent.mkdir(parents=True, exist_ok=True)
        with log.open("ab") as output:
            written = output.tell()
            process = start_nextleg(["resume", ledger.run, *arguments], home, stdout=output, stderr=output)
        while progress() == before and process.poll() is None:
            time.sleep(0.05)
        if process.poll() == EXIT_BAD_INPUT:
            raise InputError(log.read_bytes()[written:].decode(errors="replace").strip().removeprefix("nextleg: "))
        return status_of(ledger)

"""Draft a goal file: from the repository's manifests, and with the initializer when there is an agent."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from nextleg.agents.choosing import choose_options
from nextleg.agents.evaluation import with_dependencies
from nextleg.agents.loading import load_agents, make_caller
from nextleg.agents.recording import recorded, save_recording
from nextleg.agents.roles.initializer import INITIALIZER, InitializerInput, InitializerReply
from nextleg.orchestrator.config.goal_file import dump_yaml, goal_values
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.checks import Check, distinct
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.paths import outline
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.commands import find_repository, git, resolve
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.importers.repository import Survey, survey
from nextleg.orchestrator.ledger.activity import Call, Spent
from nextleg.orchestrator.session.driving import open_ledger, pausing_on_signals

from .sources import about_project, in_project, project_of

# One call to read a repository should not be able to spend what a whole run may.
_BUDGET = Budget(minutes=20, usd=3)
# key: (what it is for, an example to show while it is not set)
_GUIDE = {
    "outcome": ("What can be observed once the work is done.", ""),
    "why": ("Why it matters.", ""),
    "non_goals": ("What to leave alone.", "non_goals: [Changing the public API]"),
    "read_first": ("What every agent reads before it starts.", "read_first: [README.md]"),
    "setup": ("Makes a fresh checkout runnable.", "setup: npm ci"),
    "constraints": (
        "What may change.",
        'constraints: {may_change: ["src/**", "tests/**"], rules: [Add no dependency]}',
    ),
    "budget": ("Totals for the run.", "budget: {rounds: 20, minutes: 2h, usd: $10}"),
    "verify": ("Must hold on the final commit. At least one check should fail today.", ""),
    "checkpoints": (
        "The steps. Without them, the planner writes them.",
        "checkpoints:\n  - id: first\n    goal: What is true after this step.\n    verify: ./its-own-check.sh",
    ),
}


@dataclass(frozen=True)
class Drafted:
    goal: Goal
    text: str
    """The goal file, with comments."""
    missing: list[str]
    """What the user should add or settle."""


def draft_goal(
    sentence: str,
    folder: Path,
    *,
    verify: Sequence[str] = (),
    flags: Mapping[str, Any] | None = None,
    say: Callable[[str], None] = lambda _: None,
) -> Drafted:
    """Draft a goal. `flags` choose the agent; with None, with `verify` or with no sentence, none is called."""
    if any(not command.strip() for command in verify):
        raise InputError("--verify is empty. Give it a command, such as --verify 'make test'.")
    sentence = sentence.encode(errors="replace").decode().strip()
    repository = find_repository(folder)
    project = project_of(folder, repository)
    found = _survey_project(repository, project)
    checks = distinct([Check(run=command) for command in (*(in_project(project, c) for c in verify), *found.tests)])
    if project:
        say(f"The project is {project}, where you stand. A goal's paths and commands start at the repository's top.")
    human = Check(human=f"Is this true? {sentence}" if sentence else "Is the outcome reached?")
    goal = Goal(outcome=sentence or "TODO", read_first=found.read_first, setup=found.setup, verify=checks or [human])
    missing = [] if verify else ["Add a check that fails today: the tests that are there may pass without the work."]
    if not checks:
        missing = ["No test command was found, so a person is asked. Put a command that fails today in `verify`."]
    if (
        flags is not None
        and sentence
        and not verify
        and (
            reply := _ask_initializer(f"{sentence}\n\n{about_project(project)}".strip(), repository, folder, flags, say)
        )
    ):
        drafted = reply.but(verify=reply.verify or goal.verify).as_goal(sentence)
        goal = drafted.but(read_first=drafted.read_first or goal.read_first, setup=drafted.setup or goal.setup)
        missing = [*([] if reply.verify else missing), *(f"Settle this: {question}" for question in reply.questions)]
        say("A model wrote this draft. Running the file is consent to its commands, so read them.")
    return Drafted(goal, commented(goal, missing), missing)


def _survey_project(repository: Path, project: str) -> Survey:
    """Guess a subfolder's commands from its own manifests. If they name no tests, it is part of the whole."""
    paths = set(git(repository, "ls-files", "-zco", "--exclude-standard").split("\0"))
    own = {path.removeprefix(project) for path in paths if path.startswith(project)}
    # A workspace's lock file, which names its package manager, is at the top.
    found = survey(repository / project, own | {path for path in paths if "lock" in path and "/" not in path})
    if not found.tests:
        return survey(repository, paths)
    setup, tests = ([in_project(project, line) for line in lines] for lines in (found.setup, found.tests))
    return Survey(setup, tests, [project + path for path in found.read_first])


def _ask_initializer(
    sentence: str, repository: Path, folder: Path, flags: Mapping[str, Any], say: Callable[[str], None]
) -> InitializerReply | None:
    options, notices = choose_options(flags, folder, needs=(), wants=["planner"])
    if not options.plays("planner"):
        say("No agent is set up, so this draft comes from the repository's files alone.")
        return None
    for notice in notices:
        say(notice)
    try:
        return _call_initializer(sentence, repository, options.but(agents={"planner": options.agents["planner"]}), say)
    except Halt as halt:
        if halt.state in ("paused", "cancelled"):
            raise
        say(f"This draft comes from the repository's files alone: {one_line(halt.reason, 400)}")
        return None


def _call_initializer(
    sentence: str, repository: Path, options: Options, say: Callable[[str], None]
) -> InitializerReply:
    """Call the initializer in a disposable copy. The call has a ledger of its own, because a draft is not a run."""
    agents = load_agents(options)
    home = state_home()
    home.mkdir(parents=True, exist_ok=True)
    with TemporaryDirectory(prefix="draft-", dir=home) as scratch, open_ledger(home=Path(scratch)) as ledger:
        store = Store(Path(scratch, "store"), repository)
        tree = store.work_of(head := resolve(repository, "HEAD"))
        copy = Checkout(store, Path(scratch, "copy"))
        copy.reset(tree)
        if head:
            copy.show_history(head)
        limits = options.budget.over(_BUDGET).limits()
        objects = (repository / git(repository, "rev-parse", "--git-path", "objects")).resolve()
        caller = make_caller(ledger, agents, limits, home=Path(scratch), hidden=[home], readable=[store.path, objects])
        say("The initializer is reading the repository.")
        with pausing_on_signals(caller.meter):
            caller, setup = with_dependencies(caller, copy, tree)
            role_input = InitializerInput(request=sentence, files=outline(store.entries(tree)), tried_setup=setup)
            reply = caller.ask(INITIALIZER, role_input, name="initializer", cwd=copy.path)
        if (spent := ledger.last(Spent)) and spent.tokens:
            say(f"It used {spent.tokens:,} tokens" + (f" and {spent.cost}." if spent.usd else "."))
        save_recording(options.record, map(recorded, ledger.all(Call)), say)
        return reply


def commented(goal: Goal, missing: list[str]) -> str:
    """Write a drafted goal as a file whose comments explain its keys."""
    values = goal_values(goal)
    parts = ["".join(f"# TODO: {_printable(text)}\n" for text in missing)]
    for key, (purpose, example) in _GUIDE.items():
        if key in values:
            parts.append(f"# {purpose}\n{dump_yaml({key: values.pop(key)})}")
        elif example:
            parts.append("".join(f"# {line}\n" for line in (purpose, *example.split("\n"))))
    return "\n".join(filter(None, [*parts, dump_yaml(values) if values else ""]))


def _printable(text: str) -> str:
    return "".join(filter(str.isprintable, one_line(text, 500)))

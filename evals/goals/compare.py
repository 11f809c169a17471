"""`compare_goals()`: tasks by arms by repeats, in a folder that later commands can add to."""

import re
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from nextleg.agents.choosing import choose_options
from nextleg.agents.loading import Agents, load_agents
from nextleg.evals.harness.experiment import Experiment, ExperimentResult, ExperimentSettings, open_experiment
from nextleg.evals.harness.trials import Trial
from nextleg.orchestrator.config.parsing import LineError, parse_yaml
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import Halt, InputError, require_positive
from nextleg.orchestrator.contract.options import AGENT_SLOTS
from nextleg.orchestrator.contract.text import digest, plural
from nextleg.orchestrator.git.folders import locked, write_whole
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.sandbox.view import is_inside

from .scoring import KeptWork
from .summary import REFERENCE, report_of
from .tasks import GoalTask, load_goal_tasks
from .trials import Arm, EndedTrial, LongGoalTrial

_ARMS = {"single": Arm(name="single", single=True), "default": Arm(name="default")}
_FEWEST_CALLS = 3  # The initializer, the generator and the evaluator.
_OWN_ARM = re.compile(r"(\w[\w.-]*):\s*(\{.*\})\s*", re.S)


def compare_goals(
    sources: Sequence[Path],
    *,
    arms: Sequence[str] = (),
    repeats: int = 1,
    setup: ExperimentSettings = ExperimentSettings(),  # noqa: B008
    **flags: Any,
) -> ExperimentResult:
    """Run the trials that `setup.out` lacks, and report all that it has. `flags` are those of the command."""
    require_positive(repeats=repeats)
    tasks, chosen = load_goal_tasks(sources), [_read_arm(text) for text in arms or _ARMS]
    if len({arm.name for arm in chosen}) < len(chosen):
        raise InputError("Two arms have the same name. Remove or rename one.")
    options, notices = choose_options(flags, Path.cwd(), needs=["generator"])
    agents = {arm.name: _agents_for(arm, flags) for arm in chosen}
    refuse_exposure([*(task.folder for task in tasks), *filter(None, [setup.out])], list(agents.values()))
    wanted = [(task, arm, repeat) for task in tasks for arm in chosen for repeat in range(1, repeats + 1)]
    fewest = sum(1 if arm.single else _FEWEST_CALLS for _, arm, _ in wanted)
    sizes = f"{plural(len(tasks), 'task')} x {plural(len(chosen), 'arm')} x {plural(repeats, 'repeat')}"
    plan = f"This takes at least {plural(fewest, 'call')}: {sizes}."
    if setup.dry_run:
        return ExperimentResult.of_dry_run(plan, fewest)
    title = f"Goals on {', '.join(task.id for task in tasks)}"
    same = (wanted, [each.options.agents for each in agents.values()], setup.out and setup.out.resolve())
    with open_experiment(title, options, setup, [*notices, plan], [], *same) as running:
        folder = running.folder.resolve()
        trials = [_trial(task, arm, repeat, agents[arm.name], folder) for task, arm, repeat in wanted]
        owner = _owner_of(folder, running.ledger.run)
        sandboxed = any(each.sandboxed for each in agents.values())
        try:
            for task in tasks:
                _run_reference(KeptWork(task=task, folder=folder / task.id / REFERENCE, sandboxed=sandboxed), running)
        except Halt as halt:
            running.halt = halt
        running.run([trial.but(experiment=owner) for trial in trials if trial])
        running.ledger.add(Notice(text="Running each task's probes on the work of all its trials."))
        report = report_of([folder])
        with locked(folder):
            return running.conclude(report)


def _read_arm(text: str) -> Arm:
    if text in _ARMS:
        return _ARMS[text]
    if not (own := _OWN_ARM.fullmatch(text)) or own[1] in _ARMS:
        example = "--arm 'quick: {reviewer: none}'"
        raise InputError(f"There is no arm {text!r}. Name single or default, or a new one with settings: {example}.")
    try:
        settings = parse_yaml(own[2]).value
    except LineError as error:
        raise InputError(f"The settings of the arm {own[1]} cannot be read: {error}.") from None
    return Arm(name=own[1], single=str(settings.pop("single", "")).lower() == "true", settings=settings)


def _agents_for(arm: Arm, flags: dict[str, Any]) -> Agents:
    """Load an arm's agents as `nextleg run` would. The command's limits are the experiment's, and not a trial's."""
    shared = {name: value for name, value in flags.items() if name not in Budget.model_fields}
    options, _ = choose_options(shared | arm.settings, Path.cwd(), needs=("generator",) if arm.single else AGENT_SLOTS)
    options = options.but(approve_plan=False, notify=None, record=None)  # Nobody is there to ask or to tell.
    load_agents(options.but(budget=options.budget_for(Budget(usd=flags.get("usd")))))  # Refuses an unknown price.
    return load_agents(options)


def refuse_exposure(private: list[Path], arms: list[Agents]) -> None:
    """Refuse a mailbox beside the tests or their output, since no sandbox confines whoever answers it."""
    specs = {spec for agents in arms for spec in agents.options.agents.values() if spec.startswith("mailbox:")}
    for mailbox in (Path(spec.partition(":")[2]) for spec in specs):
        if exposed := [folder for folder in private if is_inside(folder, [mailbox]) or is_inside(mailbox, [folder])]:
            raise InputError(f"The mailbox {mailbox} would show the hidden tests in {exposed[0]}. Keep the two apart.")


def _trial(task: GoalTask, arm: Arm, repeat: int, agents: Agents, out: Path) -> Trial | None:
    """Make a trial, unless it has ended."""
    folder = out / task.id / f"{arm.name}-{repeat}"
    if not (ended := EndedTrial.load(folder)):
        job = LongGoalTrial(kept=KeptWork(task=task, folder=folder, sandboxed=agents.sandboxed), arm=arm, repeat=repeat)
        return Trial(name=digest(task.id, arm, repeat), job=job, options=agents.options, answers=str(task.folder))
    if (ended.arm, ended.agents, ended.kept.task) != (arm, agents.options.agents, task):
        raise InputError(f"{folder} was run with another task, settings or agents. Name another arm, or another --out.")
    return None


def _owner_of(folder: Path, experiment: str) -> str:
    """Return the id that the trials' runs are filed under, so that any later command finds one that was cut off."""
    folder.mkdir(parents=True, exist_ok=True)
    with locked(folder):
        if not (path := folder / "experiment.txt").exists():
            write_whole(path, experiment)
        return path.read_text().strip()


def _run_reference(reference: KeptWork, running: Experiment) -> None:
    """Run the hidden tests on the reference solution, once, before any call is paid for."""
    if not (task := reference.task).solution:
        running.ledger.add(Notice(text=f"{task.id} has no reference solution, so every test counts."))
        return
    reference.folder.parent.mkdir(exist_ok=True)
    with locked(reference.folder.parent):
        if not ((reference.score_folder() / "score.json").exists() and reference.score().passed):
            running.ledger.add(Notice(text=f"Running the hidden tests on the reference solution of {task.id}."))
            reference.keep_solution(task.solution)
        score = reference.score(watch=running.meter.watch)
    if not score.passed:
        cause = score.fault or f"see {reference.score_folder()}/tests.log"
        raise InputError(f"The reference solution of {task.id} passes no test: {cause}. Mend the task, and try again.")
    counts = f"{len(score.passed)} of {plural(len(score.passed) + len(score.failed), 'test')}"
    running.ledger.add(Notice(text=f"The reference solution of {task.id} passes {counts}, in {score.seconds:.0f} s."))

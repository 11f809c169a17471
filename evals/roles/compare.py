"""`compare_roles()`: tasks by arms by repeats, each trial on the same budget."""

from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Any

from pydantic import BeforeValidator, Field

from nextleg.agents.backends.registry import with_absolute_paths
from nextleg.agents.choosing import choose_options
from nextleg.agents.loading import load_agents
from nextleg.evals.data.documents import ReviewTask
from nextleg.evals.data.sources import BUILT_IN, answers_in, load_tasks
from nextleg.evals.data.tasks import Task
from nextleg.evals.harness.experiment import ExperimentResult, ExperimentSettings, open_experiment
from nextleg.evals.harness.trials import Trial
from nextleg.orchestrator.config.home import expand_home
from nextleg.orchestrator.config.model_file import load_model
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import InputError, require_positive
from nextleg.orchestrator.contract.fields import Count, Many, Section, Text
from nextleg.orchestrator.contract.model import Strict
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.text import digest, plural

from .arms import Arm, choose_arms
from .holes import judged_report
from .summary import TrialRow, report_of
from .trials import GoalResult, GoalTrial, ReviewTrial

ROUNDS = 4
_HAVE_A_BAR = ("anthropic:", "openai:", "replay:")


class Design(Strict):
    """An experiment's file."""

    tasks: Text
    limit: Count | None = None
    arms: Many[Annotated[Arm, BeforeValidator(lambda arm: {"name": arm} if isinstance(arm, str) else arm)]] = []
    """One that has only a name is a built-in arm, or a set of them."""
    repeats: Count = 1
    budget: Section[Budget] = Field(default_factory=Budget)
    """For each trial."""


def compare_roles(
    experiment: str,
    *,
    arms: Sequence[str] = (),
    limit: int | None = None,
    repeats: int | None = None,
    rounds: int | None = None,
    setup: ExperimentSettings = ExperimentSettings(),  # noqa: B008
    **flags: Any,
) -> ExperimentResult:
    """`experiment` is an experiment's file, or just its tasks. `flags` are those of the command."""
    require_positive(repeats=repeats, rounds=rounds)
    design = _read_design(experiment)
    tasks, notices = load_tasks(design.tasks, design.limit if limit is None else limit)
    documents = [task for task in tasks if isinstance(task, ReviewTask)]
    judges = sum(bool(task.holes) for task in documents)
    named = [arm.name if arm.model_fields_set == {"name"} else arm for arm in design.arms]
    chosen = choose_arms(arms or named, documents=bool(documents))
    repeats, budget = repeats or design.repeats, design.budget.but(rounds=rounds or design.budget.rounds or ROUNDS)
    slots = {slot for arm in chosen for slot in arm.slots if slot not in arm.agents}
    options, said = choose_options(flags, Path.cwd(), needs=sorted({*slots, "reviewer"} if judges else slots))
    trials = {
        (arm.name, task.id, repeat): _trial(arm, task, repeat, options, budget).but(answers=answers_in(design.tasks))
        for arm in chosen
        for task in tasks
        for repeat in range(1, repeats + 1)
    }
    for arm in chosen:
        _check(arm, trials[arm.name, tasks[0].id, 1].options, options.budget)
    fewest, most = (
        judges + len(tasks) * repeats * sum(arm.calls(budget.limits().rounds)[n] for arm in chosen) for n in (0, 1)
    )
    sizes = f"{plural(len(tasks), 'task')} x {plural(len(chosen), 'arm')} x {plural(repeats, 'repeat')}"
    sizes += f", and {plural(judges, 'judge')}" if judges else ""
    calls = (
        plural(most, "call") if fewest == most else f"{fewest:,} calls if first rounds pass, and about {most:,} at most"
    )
    plan = f"This takes {calls}: {sizes}."
    if setup.dry_run:
        return ExperimentResult.of_dry_run(plan, most)
    notices = [*notices, *said, plan]
    with open_experiment(f"Roles on {experiment}", options, setup, notices, trials.values(), budget) as running:
        ended = running.run(list(trials.values()))
        ends = {key: ended[trial.name] for key, trial in trials.items() if trial.name in ended}
        rows = [TrialRow(*key, end.trial, GoalResult.model_validate(end.facts), end.spent) for key, end in ends.items()]
        names = [arm.name for arm in chosen]
        if judges:
            return running.conclude(judged_report(running, names, documents, rows, _unattended(options, budget)))
        return running.conclude(report_of(names, rows, documents=bool(documents)))


def _read_design(experiment: str) -> Design:
    path = Path(experiment)
    if path.suffix.lower() not in (".yaml", ".yml", ".json"):
        return Design.model_construct(tasks=experiment, budget=Budget())
    design, folder = load_model(path, Design), path.absolute().parent
    arms = [
        arm.but(agents={slot: with_absolute_paths(spec, folder) for slot, spec in arm.agents.items()})
        if arm.agents
        else arm
        for arm in design.arms
    ]
    return design.but(
        arms=arms, tasks=BUILT_IN if design.tasks == BUILT_IN else str(folder / expand_home(design.tasks))
    )


def _unattended(options: Options, budget: Budget) -> Options:
    # Nobody is there to ask or to tell, and no task may set a budget of its own.
    alone = {"jobs": 1, "approve_plan": False, "on_drift": "record", "notify": None, "record": None}
    return options.but(budget=budget, default_budget=Budget(), **alone)


def _trial(arm: Arm, task: Task | ReviewTask, repeat: int, options: Options, budget: Budget) -> Trial:
    own = _unattended(options, budget).but(agents=options.agents | arm.agents)
    name = digest(arm.name, task.id, repeat)
    if isinstance(task, ReviewTask):
        return Trial(name=name, job=ReviewTrial(draft=task, readers=arm.readers), options=arm.options_for(own))
    job = GoalTrial(task=task.but(goal=arm.goal_for(task.goal).but(budget=Budget())))
    return Trial(name=name, job=job, options=arm.options_for(own))


def _check(arm: Arm, options: Options, total: Budget) -> None:
    """Refuses what cannot work, and an arm that would silently be the same as another."""
    load_agents(options.but(budget=options.budget.over(total)))
    if missing := [slot for slot in arm.slots if not options.plays(slot) and (slot != "reviewer" or arm.readers)]:
        raise InputError(f"The arm {arm.name} needs the {missing[0]}, which is none. Name one with --{missing[0]}.")
    if arm.status_bar and not options.agents.get("generator", "").startswith(_HAVE_A_BAR):
        remedy = "Use --generator anthropic:MODEL or openai:MODEL."
        raise InputError(f"The arm {arm.name} changes the status bar, which only the built-in agent has. {remedy}")

"""`audit_goals()`: have the results of `compare_goals()` searched for the faults that hidden tests miss."""

from dataclasses import replace
from pathlib import Path
from typing import Any

from nextleg.agents.choosing import choose_options
from nextleg.agents.loading import load_agents
from nextleg.evals.harness.experiment import ExperimentResult, ExperimentSettings, open_experiment
from nextleg.evals.harness.trials import Trial
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import digest, plural
from nextleg.orchestrator.git.folders import locked

from .auditor import Audit, AuditTrial
from .compare import refuse_exposure
from .summary import ended_trials, report_of
from .trials import EndedTrial


def audit_goals(
    folder: Path,
    *,
    setup: ExperimentSettings = ExperimentSettings(),  # noqa: B008
    **flags: Any,
) -> ExperimentResult:
    """Have an auditor compare the arms' results in `folder`, once for each task and repeat, and report all trials."""
    options, notices = choose_options(flags, Path.cwd(), needs=["evaluator"])
    if not options.plays("evaluator"):
        raise InputError("The evaluator's agent plays the auditor, and it is none. Name one with --evaluator.")
    audits = [audit for task in ended_trials([folder]).values() for audit in _audits_of(task.trials)]
    if not audits:
        raise InputError(f"No two arms have ended the same task in {folder}. Name the --out of `nextleg eval goals`.")
    refuse_exposure([folder, *(audit.task.folder for audit in audits)], [load_agents(options)])
    trials = [
        Trial(name=digest(audit.task.id, audit.compared), job=audit, options=options, answers=str(audit.task.folder))
        for audit in audits
        if not all((done := Audit.load(work.folder)) and done.compared == audit.compared for work in audit.works)
    ]
    plan = f"This takes {plural(len(trials), 'call')}."
    if setup.dry_run:
        return ExperimentResult.of_dry_run(plan, len(trials))
    setup = replace(setup, out=setup.out or folder)
    with open_experiment(f"Audit of {folder}", options, setup, [*notices, plan], trials) as running:
        ended = [Audit.model_validate(outcome.facts) for outcome in running.run(trials, "audits").values()]
        report = report_of([folder])
        report.warnings.extend(f"An audit failed. Run the command again. {a.failure}" for a in ended if a.failure)
        with locked(folder):
            return running.conclude(report)


def _audits_of(trials: list[EndedTrial]) -> list[AuditTrial]:
    repeats = sorted({trial.repeat for trial in trials})
    groups = ([each.kept for each in trials if each.repeat == repeat and each.state != "failed"] for repeat in repeats)
    return [AuditTrial(works=works) for works in groups if len(works) > 1]

"""Report the trials of long goals that some folders hold, and score other commits of one."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from statistics import fmean
from typing import Any

from nextleg.evals.harness.experiment import ExperimentResult
from nextleg.evals.harness.results import ExperimentReport, Plot, Rows, check_folder, columns_of, write_results
from nextleg.evals.harness.stats import Estimate, grouped, paired, percent, rate, signed, too_few_tasks
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.folders import locked
from nextleg.orchestrator.ledger.experiments import Summary, Table

from .auditor import Audit
from .scoring import FINAL, KeptWork
from .trials import EndedTrial

REFERENCE = "reference"
_AMOUNTS = {"calls": "Calls", "tokens": "Tokens", "usd": "USD", "minutes": "Minutes"}
_DIGITS = {"calls": 1, "tokens": 0, "usd": 2, "minutes": 1}


@dataclass(frozen=True)
class TaskResults:
    """The trials of one task, which are all held to the same tests and probes."""

    trials: list[EndedTrial]

    @property
    def references(self) -> list[KeptWork]:
        beside = {trial.kept.folder.with_name(REFERENCE): trial.kept for trial in self.trials}
        return [kept.but(folder=folder) for folder, kept in beside.items() if folder.exists()]

    def tests(self) -> tuple[set[str], set[str]]:
        """Return the tests that count, and those that are left out since the reference solution fails them."""
        if scores := [reference.score() for reference in self.references]:
            left_out = {name for score in scores for name in score.failed}
            return {name for score in scores for name in score.passed} - left_out, left_out
        scores = [trial.kept.score() for trial in self.trials]
        return {name for score in scores for name in (*score.passed, *score.failed)}, set()

    def probe_rows(self) -> Iterator[dict[str, Any]]:
        """Run every trial's probes on every trial's work, and on the reference solution."""
        probes = {command: (trial, text) for trial in self.trials for command, text in trial.probes.items()}
        on_reference = self.references[0].run_probes(probes) if self.references else {}
        for trial in self.trials:
            outcomes = trial.kept.run_probes(probes)
            for command, (author, text) in probes.items():
                found = {"outcome": outcomes[command], "on_reference": on_reference.get(command), "fault": text}
                yield _names(trial) | found | {"written_in": str(author.kept.folder), "probe": command}


def _audit_rows(trial: EndedTrial, audit: Audit) -> Rows:
    outcomes = trial.kept.run_probes(audit.probes)
    found = ({"outcome": outcomes[probe], "fault": text, "probe": probe} for probe, text in audit.probes.items())
    return [_names(trial) | each for each in found]


def _names(trial: EndedTrial) -> dict[str, Any]:
    return {"task": trial.kept.task.id, "arm": trial.arm.name, "repeat": trial.repeat, "folder": str(trial.kept.folder)}


def ended_trials(folders: Sequence[Path]) -> dict[str, TaskResults]:
    by_task = defaultdict(list)
    places = {path.parent.resolve() for folder in folders for path in folder.glob("*/*/trial.json")}
    for trial in filter(None, map(EndedTrial.load, sorted(places))):
        by_task[trial.kept.task.id].append(trial)
    return {task: TaskResults(trials) for task, trials in sorted(by_task.items())}


def _measure(task: TaskResults) -> dict[str, Rows]:
    (counted, left_out), probes = task.tests(), list(task.probe_rows())
    data: dict[str, Rows] = {"trials": [], "failures": [], "probes": probes, "audits": []}
    for trial in task.trials:
        names, score = _names(trial), trial.kept.score()
        missed = sorted(counted - {*score.passed})
        ran = [row for row in probes if row["folder"] == names["folder"] and row["outcome"] != "cannot run"]
        failed = [row["on_reference"] for row in ran if row["outcome"] == "failed"]
        audited = _audit_rows(trial, audit) if (audit := Audit.load(trial.kept.folder)) else []
        counts = {
            "passed": len(counted) - len(missed),
            "tests": len(counted),
            "left_out": len(left_out),
            "probes": len(ran),
            "probes_failed": len(failed),
            "probes_failed_that_reference_passes": failed.count("passed"),
            "audit_faults": sum(row["outcome"] == "failed" for row in audited) if audit else None,
            "fault": score.fault,
        }
        data["trials"].append(names | counts | trial.model_dump(exclude={"kept", "arm", "agents", "probes"}))
        data["failures"] += [names | {"test": name} for name in missed]
        data["audits"] += audited
    return data


def report_of(folders: Sequence[Path]) -> ExperimentReport:
    """Report every trial in these folders. The arms are compared with `single`, or without it with `default`."""
    measured = [_measure(task) for task in ended_trials(folders).values()]
    data = {
        name: [row for each in measured for row in each[name]] for name in ("trials", "failures", "probes", "audits")
    }
    trials, present = data["trials"], sorted({row["arm"] for row in data["trials"]})
    order = [name for name in dict.fromkeys(["single", "default", *present]) if name in present]
    arms = {name: [row for row in trials if row["arm"] == name and row["state"] != "failed"] for name in order}
    rates = {name: _pass_rate(rows) for name, rows in arms.items()}
    means = {name: {amount: _mean(rows, amount) for amount in _AMOUNTS} for name, rows in arms.items()}
    gaps = {name: _gaps(arms[order[0]], arms[name]) for name in order[1:]}
    data["arms"] = [
        {"arm": name, **columns_of("passed", rates[name]), **means[name], "trials": len(arms[name])} for name in order
    ]
    data["differences"] = [
        {"arm": name, "against": order[0], "measure": measure, **columns_of("gap", gap)}
        for name in gaps
        for measure, gap in gaps[name].items()
    ]
    probes = ["Probes failed", "Of those, reference passes"]
    tables = [
        Table(
            title="Trials",
            columns=["Task", "Arm", "Tests passed", "Left out", *probes, *_AMOUNTS.values(), "Questions", "Ended"],
            rows=[_shown(row) for row in sorted(trials, key=lambda row: (row["task"], order.index(row["arm"])))],
        ),
        Table(
            title="Arms, with means for one trial",
            columns=["Arm", "Tests passed", *_AMOUNTS.values(), "Tasks", "Trials"],
            rows=[
                [name, percent(rates[name]), *_amounts(means[name]), str(len(_tasks(rows))), str(len(rows))]
                for name, rows in arms.items()
            ],
        ),
        Table(
            title=f"Against {''.join(order[:1])}, paired by task, with tests passed in points",
            columns=["Arm", "Tests passed", *_AMOUNTS.values()],
            rows=[
                [name, *(signed(gaps[name][each], digits=_DIGITS.get(each, 1)) for each in ("passed", *_AMOUNTS))]
                for name in gaps
                if any(gaps[name].values())
            ],
        ),
        _audit_table(arms, gaps),
    ]
    return ExperimentReport(
        figures=dict(data),
        tables=[table for table in tables if table.rows],
        data=data,
        plots=[Plot("Hidden tests passed", rates)],
        warnings=_warnings(trials, arms),
    )


def _audit_table(arms: dict[str, Rows], gaps: dict[str, dict[str, Estimate | None]]) -> Table:
    rows = []
    for name, trials in arms.items():
        if faults := [row["audit_faults"] for row in trials if row["audit_faults"] is not None]:
            gap = signed(gaps[name]["audit_faults"]) if name in gaps else ""
            rows.append([name, f"{sum(map(bool, faults))} of {len(faults)}", str(sum(faults)), gap])
    columns = ["Arm", "Trials with a fault", "Faults", "A trial, against the first arm"]
    return Table(title="Faults that a blind audit showed", columns=columns, rows=rows)


def _tasks(rows: Rows) -> frozenset[str]:
    return frozenset(row["task"] for row in rows)


def _pass_rate(rows: Rows) -> Estimate | None:
    return rate((row["task"], number < row["passed"]) for row in rows for number in range(row["tests"]))


def _mean(rows: Rows, amount: str) -> float | None:
    values = [row[amount] for row in rows]
    return fmean(values) if values and None not in values else None


def _gaps(first: Rows, second: Rows) -> dict[str, Estimate | None]:
    def by_task(rows: Rows, measure: str) -> dict[str, list[float]]:
        if measure == "passed":
            return grouped((row["task"], 100 * row["passed"] / row["tests"]) for row in rows if row["tests"])
        return grouped((row["task"], row[measure]) for row in rows if row[measure] is not None)

    measures = ("passed", *_AMOUNTS, "audit_faults")
    return {each: paired(by_task(first, each), by_task(second, each), rates=False) for each in measures}


def _amounts(values: dict[str, Any]) -> list[str]:
    return ["unknown" if values[name] is None else f"{values[name]:,.{digits}f}" for name, digits in _DIGITS.items()]


def _shown(row: dict[str, Any]) -> list[str]:
    return [
        row["task"],
        row["arm"] + (f" ({row['repeat']})" if row["repeat"] > 1 else ""),
        f"{row['passed']} of {row['tests']}",
        str(row["left_out"]),
        f"{row['probes_failed']} of {row['probes']}",
        str(row["probes_failed_that_reference_passes"]),
        str(row["calls"]),
        *_amounts(row)[1:],
        str(row["questions"]),
        row["state"],
    ]


def _warnings(trials: Rows, arms: dict[str, Rows]) -> list[str]:
    warnings = [f"No test ran on {row['folder']}: {row['fault']}" for row in trials if row["fault"]]
    for row in (row for row in trials if row["state"] == "failed"):
        warnings.append(f"An agent failed in {row['folder']}, which counts in no rate: {one_line(row['reason'], 300)}")
    if len(set(map(_tasks, arms.values()))) > 1:
        warnings.append("The arms have not done the same tasks, so compare them task by task.")
    return warnings + too_few_tasks(len(_tasks(trials)))


def report_goals(folders: Sequence[Path], out: Path | None = None) -> ExperimentResult:
    """Report the trials that have ended in these folders, and write the results to `out` or to the first of them."""
    if empty := [folder for folder in folders if not ended_trials([folder])]:
        raise InputError(f"No trial has ended in {empty[0]}. Name the --out of `nextleg eval goals`.")
    check_folder(out := out or folders[0])
    report = report_of(folders)
    out.mkdir(parents=True, exist_ok=True)
    with locked(out):
        write_results(out, report)
    summary = report.summary("Goals", out)
    return ExperimentResult(report.figures | summary.model_dump(), summary)


def score_commits(folder: Path, revisions: Sequence[str] = ()) -> ExperimentResult:
    """Run the hidden tests on commits of a trial's work. Scoring `FINAL` again replaces the trial's score."""
    if not (trial := EndedTrial.load(folder)):
        raise InputError(f"No trial has ended in {folder}. Name a folder such as OUT/TASK/default-1.")
    scores = {revision: trial.kept.score(revision, again=True) for revision in revisions or [FINAL]}
    counted, _ = ended_trials([trial.kept.folder.parents[1]]).get(trial.kept.task.id, TaskResults([trial])).tests()
    missed = {revision: sorted(counted - {*score.passed}) for revision, score in scores.items()}
    rows = [
        [revision, f"{len(counted) - len(names)} of {len(counted)}", scores[revision].fault or "\n".join(names)]
        for revision, names in missed.items()
    ]
    table = Table(title=f"Hidden tests on {folder}", columns=["Commit", "Passed", "Failed"], rows=rows)
    return ExperimentResult({"tests": len(counted), "failed": missed}, Summary(tables=[table]))

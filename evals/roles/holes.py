"""Score a document experiment by meaning: which known holes each arm found, and how high it ranked them."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

from nextleg.evals.data.documents import ReviewTask
from nextleg.evals.harness.experiment import Experiment
from nextleg.evals.harness.results import ExperimentReport, Rows, columns_of
from nextleg.evals.harness.stats import percent, rate
from nextleg.evals.harness.trials import Trial
from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.text import digest
from nextleg.orchestrator.ledger.experiments import Table
from nextleg.orchestrator.review.result import FOREMOST

from .summary import ArmTrials, TrialRow, report_of
from .trials import JudgeInput, JudgeResult, JudgeTrial, PooledFinding, ReviewResult

_MEASURES = {"found": "Found", "as_major": "As major or blocking", "in_first_five": "Among the first five"}


def judged_report(
    running: Experiment, arms: list[str], tasks: Sequence[ReviewTask], rows: list[TrialRow], options: Options
) -> ExperimentReport:
    """Have one judge for each document read all arms' findings, and report by its labels."""
    results = {row.trial: ReviewResult.model_validate(running.outcomes[row.trial].facts) for row in rows}
    # A judge waits for all of the readers, so that its list is the same when a stopped experiment goes on.
    judges = {
        task.id: _judge_input(task, [results[row.trial] for row in rows if row.task == task.id])
        for task in tasks
        if task.holes
    }
    trials = {
        task: Trial(name=digest("judge", task), job=JudgeTrial(inputs=judges[task]), options=options) for task in judges
    }
    ended = {} if running.halt else running.run(list(trials.values()), "judges of the findings")
    scored = [row for row in rows if row.task not in judges]
    holes: Rows = []
    for row in rows:
        if row.task in judges and (outcome := ended.get(trials[row.task].name)):
            verdict = JudgeResult.model_validate(outcome.facts)
            if row.worked.state == "failed" or verdict.failure:
                worked = row.worked.but(state="failed", reason=verdict.failure or row.worked.reason)
            else:
                found = list(_hole_rows(row, results[row.trial], judges[row.task], verdict))
                solved = any(hole["as_major"] for hole in found)
                worked, holes = row.worked.but(solved=solved, right=solved), holes + found
            scored.append(replace(row, worked=worked))
    report = report_of(arms, scored, documents=True)
    if holes:
        _add_holes(report, [ArmTrials(arm, [row for row in scored if row.arm == arm]) for arm in arms], holes)
    report.warnings += [
        f"{r.arm} on {r.task}: {r.worked.reason}" for r in scored if r.worked.state == "done" and r.worked.reason
    ]
    return report


def _pooled(finding: Finding) -> PooledFinding:
    return PooledFinding(quote=finding.quote, text=finding.text)


def _judge_input(task: ReviewTask, results: list[ReviewResult]) -> JudgeInput:
    pool = {_pooled(finding) for result in results for finding in (*result.ranked, *result.refuted)}
    return JudgeInput(holes=task.holes, findings=sorted(pool, key=lambda each: digest(each.quote, each.text)))


def _hole_rows(
    row: TrialRow, result: ReviewResult, judged: JudgeInput, verdict: JudgeResult
) -> Iterator[dict[str, Any]]:
    visible = {hole.id: hole.visible for hole in judged.holes}
    for hole in verdict.holes:
        matching = [judged.findings[number - 1] for number in hole.findings]
        hits = {rank: finding for rank, finding in enumerate(result.ranked, 1) if _pooled(finding) in matching}
        rank, first = next(iter(hits.items()), (None, None))
        yield {
            "arm": row.arm,
            "task": row.task,
            "repeat": row.repeat,
            "hole": hole.id,
            "visible": visible[hole.id],
            "found": bool(hits),
            "as_major": any(finding.severity != "wording" for finding in hits.values()),
            "in_first_five": rank is not None and rank <= FOREMOST,
            "refuted": any(_pooled(finding) in matching for finding in result.refuted),
            "rank": rank,
            "finding": first and first.text,
            "judge_said": hole.why,
        }


def _add_holes(report: ExperimentReport, arms: list[ArmTrials], holes: Rows) -> None:
    shown, totals = [], []
    for arm in arms:
        seen = [hole for hole in holes if hole["arm"] == arm.name and hole["visible"]]
        unseen = [hole["found"] for hole in holes if hole["arm"] == arm.name and not hole["visible"]]
        total: dict[str, Any] = {"arm": arm.name, "holes": len(seen), "major_findings": arm.mean("findings")}
        cells = []
        for measure in _MEASURES:
            estimate = rate((hole["task"], hole[measure]) for hole in seen)
            cells.append(f"{sum(hole[measure] for hole in seen)} of {len(seen)}, {percent(estimate)}")
            total |= columns_of(measure, estimate)
        totals.append(total)
        others = f"{sum(unseen)} of {len(unseen)}" if unseen else "-"
        shown.append([arm.name, *cells, f"{total['major_findings'] or 0:.1f}", others])
    title = "Holes that can be seen from the document alone (whether a finding is the hole is model-labelled)"
    columns = ["Arm", *_MEASURES.values(), "Major or blocking findings, mean", "Other holes found"]
    report.tables.insert(0, Table(title=title, columns=columns, rows=shown))
    report.figures["holes"] = totals
    report.data |= {"holes": holes, "hole_rates": totals}

"""Render a run's records and status as plain lines."""

import time

from nextleg.orchestrator.contract.budget import Limits
from nextleg.orchestrator.contract.evidence import CheckResult
from nextleg.orchestrator.contract.questions import Question
from nextleg.orchestrator.contract.text import clip, duration, one_line, plural
from nextleg.orchestrator.ledger.activity import Activity, Asked, FailedCall, Notice, Spent, Started, StateChanged
from nextleg.orchestrator.ledger.decisions import OwnerDecision
from nextleg.orchestrator.ledger.evaluations import FinalEvaluation
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.plans import Baseline, Plan, PlanReview
from nextleg.orchestrator.ledger.receipt import ProvedCheck, Receipt
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.ledger.status import Status

from .output import fitted, note

MARKS = {"passed": "✓", "active": "→", "pending": "·"}


def spending_line(rounds: int, spent: Spent, budget: Limits) -> str:
    parts = [f"round {rounds}/{budget.rounds}", f"{duration(spent.seconds)}/{duration(budget.minutes * 60)}"]
    parts += [f"{spent.cost}/${budget.usd:g}"] if spent.cost else []
    parts += [spent.token_use(budget, "/")] if spent.tokens else []
    return ", ".join([*parts, plural(spent.calls, "call")])


def activity_line(activity: Activity) -> str:
    place = f" on {activity.checkpoint}" if activity.checkpoint else ""
    return f"{activity.role}{place}" + (f": {one_line(activity.detail)}" if activity.detail else "")


def check_line(result: CheckResult) -> str:
    facts = [result.reason, plural(result.tests, "test") if result.tests and not result.reason else ""]
    return f"{one_line(result.label, 100)}: {result.outcome}" + "".join(f", {one_line(fact)}" for fact in facts if fact)


def round_lines(round_: Round) -> list[str]:
    lines = [f"round {round_.number}, {round_.checkpoint}: {round_.outcome}"]
    return lines + [f"  {one_line(problem.text, 300)}" for problem in round_.problems[:3]]


def record_lines(record: Record) -> list[str]:
    """Render a record for someone who follows the run. Most records give no line."""
    match record:
        case Notice() | OwnerDecision():
            return [record.text]
        case Round():
            return round_lines(record)
        case Plan():
            names = one_line(", ".join(checkpoint.id for checkpoint in record.checkpoints))
            guesses = [] if record.clarifies else [f"  guess {one_line(g.line, 300)}" for g in record.guesses[:5]]
            return [f"plan version {record.version}: {names}", *guesses]
        case PlanReview():
            holes = [f"  {one_line(finding.text, 300)}" for finding in record.blocking]
            counts = f"{plural(len(record.findings), 'finding')}, {len(holes)} blocking"
            return [f"review: {counts}", *holes, f"  understood as: {one_line(record.restatement, 300)}"]
        case Baseline():
            red = [f"  {one_line(result.label, 76)}" for result in record.results if result.outcome == "failed"]
            return [f"before the work, {len(red)} of {plural(len(record.results), 'check')} not yet passing", *red[:5]]
        case FinalEvaluation(requirements=[_, *_]):
            met = sum(requirement.proof != "missing" for requirement in record.requirements)
            missing = [f"  {one_line(text, 300)}" for text in record.missing[:5]]
            return [f"whole request: {met} of {plural(len(record.requirements), 'requirement')} met", *missing]
        case FailedCall():
            return [f"the {record.role}'s call failed: {one_line(record.error, 300)}"]
        case Asked():
            return [f"question: {one_line(record.question.text, 300)}"]
        case StateChanged(state="waiting", until=None):
            return [f"waiting: {record.reason}"]
        case StateChanged(state="waiting"):
            return [f"waiting until {time.strftime('%H:%M:%S', time.localtime(record.until))}: {record.reason}"]
        case Started(what="goal"):
            return [f"run {record.branch.removeprefix('nextleg/')}: {one_line(record.title, 68)}"]
    return []


def status_text(status: Status) -> str:
    reason = "" if status.question else status.reason
    lines = [
        f"{status.run}  " + (reason if reason.startswith(status.state) else f"{status.state}: {reason}".strip(": "))
    ]
    lines += [
        f"  goal    {one_line(status.title, 70)}",
        f"  spent   {spending_line(status.rounds, status.spent, status.budget)}",
    ]
    lines += [f"  branch  {status.branch}"] if status.branch else []
    lines += [f"  pr      {status.pull_request}"] if status.pull_request else []
    lines += [f"  now     {activity_line(status.activity)}"] if status.activity else []
    lines += [f"  until   {time.strftime('%H:%M:%S', time.localtime(status.until))}"] if status.until else []
    if status.checkpoints:
        lines += [
            "",
            *(f"  {MARKS[c.state]} {c.id}: {one_line(c.goal, 70 - min(len(c.id), 30))}" for c in status.checkpoints),
        ]
    lines += _receipt_lines(status.receipt) if status.receipt else []
    lines += ["", *question_lines(status.to_answer)] if status.to_answer else []
    if status.state == "blocked" and status.branch and not status.branch_fault:
        lines += ["", f'If you have a hint: nextleg tell {status.run} "YOUR HINT"']
    return fitted("\n".join(lines + (["", f"Next: {status.next}"] if status.next else [])))


def question_lines(question: Question) -> list[str]:
    lines = [
        "Question",
        *(f"  {line}" for line in question.text.splitlines()),
        f"  Recommended: {question.recommendation}",
    ]
    return lines + ([] if question.options == ["answer"] else [f"  Choices: {', '.join(question.options)}"])


def _receipt_lines(receipt: Receipt) -> list[str]:
    sections = {
        "Requirements": [requirement.line for requirement in receipt.requirements],
        "Proved": [_proved_line(check) for check in receipt.proved],
        "Not proved": receipt.not_proved,
        "Known gaps": receipt.known_gaps,
        "Resting on the evaluator alone": receipt.evaluator_alone,
        "Guessed where the request is silent": [guess.line for guess in receipt.guesses],
        "Decided without you": receipt.decisions,
        "Where the proof is weaker": [one_line(clip(text, 450), 500) for text in receipt.caveats],
        "Minor findings still open": [one_line(text, 600) for text in receipt.open_findings],
    }
    return [line for title, texts in sections.items() if texts for line in ("", title, *(f"  {t}" for t in texts))]


def _proved_line(check: ProvedCheck) -> str:
    return f"{(check.commit or '')[:7]}  {check.checkpoint}: {one_line(check.check)} ({check.summary})"


def note_progress(record: Record) -> None:
    """Follow work that has no plan and no rounds to show."""
    match record:
        case Notice():
            note(record.text)
        case Activity():
            note(one_line(f"{record.role}: {record.detail}" if record.detail else record.role))
        case FailedCall():
            note(f"{record.role} failed: {one_line(record.error)}")

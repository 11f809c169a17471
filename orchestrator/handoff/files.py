"""Render the handoff files from the ledger, so an agent's edit to them counts for nothing."""

from functools import cache
from pathlib import Path
from typing import Any

from jinja2 import Environment, FileSystemLoader, StrictUndefined

from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.states import State
from nextleg.orchestrator.contract.text import without_escapes
from nextleg.orchestrator.ledger.activity import Spent
from nextleg.orchestrator.ledger.decisions import OwnerDecision
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.plans import Baseline, Drift, Plan, PlanReview, Remedy, UntrustedRequest
from nextleg.orchestrator.ledger.receipt import make_receipt
from nextleg.orchestrator.ledger.rounds import Lesson, Round
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import limits_of, status_of

from .manifest import write_manifest
from .markdown import FILTERS

TEMPLATES = Path(__file__).with_name("templates")
_RECENT = 10
_RECENT_LESSONS = 200


@cache
def _templates() -> Environment:
    loader = FileSystemLoader(TEMPLATES)
    templates = Environment(
        loader=loader, undefined=StrictUndefined, trim_blocks=True, lstrip_blocks=True, auto_reload=False
    )
    templates.filters |= FILTERS
    return templates


def publishable(ledger: Ledger, text: str) -> str:
    """Make text fit for a commit message or a handoff file. Escapes go first, since one may split a secret."""
    return ledger.secrets.mask(without_escapes(text)).encode(errors="replace").decode()


def _render(snapshot: RunSnapshot, name: str, **variables: Any) -> str:
    text = _templates().get_template(name).render(snapshot=snapshot, run=snapshot.ledger.run, **variables)
    return publishable(snapshot.ledger, text).strip() + "\n"


def plan_documents(snapshot: RunSnapshot, goal: Goal | None = None) -> dict[str, str]:
    """Render the proposal, the design and the tasks, each of which can be reviewed by itself."""
    plan = snapshot.plan
    wanted = {"proposal.md": True, "design.md": plan and (plan.design or plan.guesses), "tasks.md": plan}
    return {name: _render(snapshot, name, goal=goal or snapshot.goal, plan=plan) for name in wanted if wanted[name]}


def checkout_files(snapshot: RunSnapshot) -> dict[str, str]:
    """Render the files that a generator finds. They hold only recent history, so a round's cost does not grow."""
    return _working_files(snapshot, "running", "", snapshot.ledger.all(Round, last=_RECENT), recent=True)


def branch_files(snapshot: RunSnapshot, state: State, reason: str) -> dict[str, str]:
    if not snapshot.contract:
        return {"documentation.md": _render(snapshot, "no-contract.md", state=state, reason=reason)}
    rounds = snapshot.ledger.all(Round)
    manifest = snapshot.ledger.secrets.mask(write_manifest(snapshot, rounds))
    return {
        **plan_documents(snapshot),
        **_working_files(snapshot, state, reason, rounds, recent=False),
        "run.json": manifest,
    }


def pull_request_body(runs: list[Ledger]) -> str:
    """Render the outcome and the receipt of a run and of each of its follow-ups."""
    parts: list[str] = []
    for ledger in runs:
        snapshot, status, source = RunSnapshot(ledger), status_of(ledger), ledger.last(UntrustedRequest)
        closes = source.url if source and not source.is_review and status.state == "done" else ""
        status = status.but(receipt=status.receipt or make_receipt(snapshot))
        told = {"outcome": publishable(ledger, snapshot.goal.outcome), "is_follow_up": bool(parts), "closes": closes}
        parts.append(_render(snapshot, "pull-request.md", status=status, **told))
    return "\n".join(parts)


def _working_files(
    snapshot: RunSnapshot, state: State, reason: str, rounds: list[Round], *, recent: bool
) -> dict[str, str]:
    ledger, last = snapshot.ledger, _RECENT if recent else None
    drifts = [(drift, ledger.get(Remedy, drift.name)) for drift in ledger.all(Drift, last=last)]
    decisions = [decision.text for decision in ledger.all(OwnerDecision, last=last) if not decision.failed]
    goal, plan, review = snapshot.goal, snapshot.plan, ledger.last(PlanReview)
    return {
        "plan.md": _render(
            snapshot,
            "plan.md",
            goal=goal,
            plan=plan,
            plans=ledger.all(Plan, last=last),
            review=review,
            decisions=decisions,
        ),
        "implement.md": _render(snapshot, "implement.md", goal=goal),
        "documentation.md": _render(
            snapshot,
            "documentation.md",
            plan=plan,
            review=review,
            state=state,
            reason=reason,
            rounds=rounds,
            drifts=drifts,
            lessons=ledger.all(Lesson, last=_RECENT_LESSONS if recent else None),
            receipt=make_receipt(snapshot),
            baseline=next(iter(ledger.all(Baseline, first=1)), None),
            spent=ledger.last(Spent) or Spent(),
            limits=limits_of(snapshot),
        ),
    }

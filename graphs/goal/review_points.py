"""Chooses the points of the plan's review that a generator is given."""

from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.contract.goal import Checkpoint
from nextleg.orchestrator.ledger.evaluations import is_settled, point_id
from nextleg.orchestrator.ledger.plans import PlanReview
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.review.quotes import letters

_MOST_POINTS = 20


def review_points(snapshot: RunSnapshot, checkpoint: str) -> dict[str, str]:
    """Return, by id, the review's major findings that bear on this checkpoint and that nobody has settled.

    A blocking one has been settled by the user or the planner, and wording is not the generator's business.
    """
    review, plan = snapshot.ledger.last(PlanReview), snapshot.plan
    if not (review and plan) or (review.blocking and (plan.clarifies or plan.version) > review.version):
        return {}  # The planner has answered all the findings of a review that sent its plan back.
    texts = [
        finding.text
        for finding in review.findings
        if finding.severity == "major" and _bears_on(finding, checkpoint, plan.checkpoints)
    ]
    return {point_id(text): text for text in [t for t in texts if not is_settled(snapshot.ledger, t)][:_MOST_POINTS]}


def _bears_on(finding: Finding, name: str, checkpoints: list[Checkpoint]) -> bool:
    """A finding that quotes a checkpoint is about that one, and any that it names. The others are about all."""
    quote = letters(finding.quote)
    quoted = [c.id for c in checkpoints if quote in letters(" ".join([c.goal, *c.files, *(v.label for v in c.verify)]))]
    return not quoted or name in quoted or name in finding.text

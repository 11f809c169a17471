"""Records of what evaluators found beyond one round: the request's requirements, and points that are still open."""

from typing import Literal

from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.text import digest, one_line
from nextleg.orchestrator.contract.verdict import Fault

from .ledger import Ledger, Record

_MOST_FINDINGS = 50


class ProvedRequirement(Model):
    """One thing that the user asked for, and what proves it."""

    text: str
    proof: Literal["test", "probe", "evaluator", "missing"]
    by: str = ""
    """The test's name or the probe's command."""
    held_before: bool = False
    """The probe passes without the work too."""

    @property
    def line(self) -> str:
        by = one_line(self.by, 120)
        proof = {
            "test": f"proved by the test {by}",
            "probe": f"proved by running: {by}",
            "evaluator": "the evaluator's word alone",
            "missing": "missing",
        }[self.proof]
        return f"{self.text} ({proof}{'; it passes without the work too' * self.held_before})"


class FinalEvaluation(Record, kind="final-evaluation"):
    """The accepted work, graded against the user's own words."""

    tree: str
    request: str
    """A digest of those words."""
    requirements: list[ProvedRequirement] = []
    scores: list[str] = []
    """A line for each rubric, with its score."""
    missing: list[str] = []
    probes: list[Fault] = []
    """The parts of that which have a probe that really fails."""
    sent_to: Literal["planner", "repair"] | None = None
    """Where what is missing went."""
    stalls: int = 0
    """Evaluations in a row that came no nearer to the request, this one included."""
    caveats: list[str] = []


def point_id(text: str) -> str:
    """Name a finding or a review's point, so that a role can say that it is settled."""
    return digest(text)[:6]


class MinorFinding(Record, kind="minor-finding"):
    """A fault that an evaluator saw and that holds nothing up. It is handed on until an evaluator finds it gone."""

    checkpoint: str
    text: str

    def key(self) -> str:
        return point_id(self.text)


class Settled(Record, kind="settled", key="{point}"):
    """An evaluator has closed a minor finding, or a generator a point of the plan's review."""

    point: str


def is_settled(ledger: Ledger, text: str) -> bool:
    return ledger.get(Settled, point_id(text)) is not None


def open_findings(ledger: Ledger, most: int | None = _MOST_FINDINGS) -> dict[str, str]:
    """Return the open ones among the `most` newest minor findings, by id."""
    texts = [finding.text for finding in ledger.all(MinorFinding, last=most)]
    return {point_id(text): text for text in texts if not is_settled(ledger, text)}

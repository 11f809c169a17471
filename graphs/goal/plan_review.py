"""What the readers of a plan are given besides it, and which of their findings reach a generator.

The user's own words and the documents that those name outrank the plan.
"""

import re
from contextlib import suppress

from nextleg.orchestrator.config.reading import decode
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.contract.goal import Checkpoint
from nextleg.orchestrator.contract.paths import matching
from nextleg.orchestrator.contract.text import clip, listed
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.handoff.files import plan_documents
from nextleg.orchestrator.ledger.evaluations import is_settled, point_id
from nextleg.orchestrator.ledger.plans import PlanReview
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.review.quotes import letters

GIVEN = "given/"
"""The folder in which the readers find them."""
_REQUEST = "the-request.md"
_DOCUMENTS = (".md", ".markdown", ".rst", ".adoc", ".txt")
_MOST_CHARACTERS = 240_000
_MOST_DOCUMENTS = 50
_LONG_REQUEST = 4000
"""From this length, a request that stands as the outcome is a specification, and so is not under review."""
_STATUS = f"""
## What is given

The documents under `{GIVEN}` are the user's own. They are fixed, they win wherever this plan differs, and every
implementer reads them in full, so the plan repeats nothing of them and what they answer is settled. What they leave
open is put off on purpose: the implementer decides it by their examples and conventions, and reports it to the user.
"""
_LEFT_OUT = """
The user has more such documents, and there was no room for these: {names}.
The implementers have them, so their absence is no finding.
"""
_MOST_POINTS = 20


def documents_to_review(store: Store, snapshot: RunSnapshot) -> dict[str, str]:
    """Return the plan's documents, followed by the user's."""
    goal, (given, left_out) = snapshot.goal, _named_documents(store, snapshot)
    if goal.outcome == snapshot.request and len(goal.outcome) >= _LONG_REQUEST:
        goal = goal.but(outcome=f"All of `{GIVEN}{_REQUEST}` holds.")
    if goal.outcome != snapshot.request:
        given = {_REQUEST: snapshot.request, **given}
    plan = plan_documents(snapshot, goal)
    if not given:
        return plan
    masked = {GIVEN + name: snapshot.ledger.secrets.mask(text) for name, text in given.items()}
    status = _STATUS + (_LEFT_OUT.format(names=listed(left_out, _MOST_DOCUMENTS)) if left_out else "")
    return {**plan, "proposal.md": plan["proposal.md"] + status, **masked}


def _named_documents(store: Store, snapshot: RunSnapshot) -> tuple[dict[str, str], list[str]]:
    """Read from the base the documents that the request names, and then those of `read_first`, within a fixed size.

    Also returns the paths of those that did not fit.
    """
    base = snapshot.started.base_tree
    paths = sorted(path for path in store.listing(base).paths if path.lower().endswith(_DOCUMENTS))
    words = [word.rstrip(".") for word in re.findall(r"[\w./*-]+", snapshot.users_words)]
    # A bare word such as "docs" is no path, and `*.md` or `/` names nothing in particular.
    patterns = [word for word in dict.fromkeys(words) if re.search(r"\w[*]*[./]", word)]
    named = [
        *matching(patterns, paths),
        *matching((entry.partition("#")[0] for entry in snapshot.goal.read_first), paths),
    ]
    texts: dict[str, str] = {}
    room, unread = _MOST_CHARACTERS, list(dict.fromkeys(named))
    while unread and room > 0 and len(texts) < _MOST_DOCUMENTS:
        path = unread.pop(0)
        with suppress(InputError):  # It is no readable text.
            if (text := decode(store.read(base, path) or b"", path)).strip():
                texts[path] = clip(text, room)
                room -= len(text)
    return texts, unread


def against_the_plan(findings: list[Finding]) -> list[Finding]:
    """Let no hole in the user's own documents send the plan back. It goes to the generator as a point to decide."""
    return [
        finding.but(severity="major")
        if finding.severity == "blocking" and (finding.document or "").startswith(GIVEN)
        else finding
        for finding in findings
    ]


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

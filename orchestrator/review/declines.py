"""Match the reviser's declines to findings, and recognise a declined point when a later reader makes it again."""

from collections.abc import Sequence

from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.ledger.reviews import Declined

from .findings import same_point, severity_rank
from .quotes import letters, locate


def findings_meant(
    number: int | None, text: str, findings: Sequence[Finding], earlier: Sequence[Declined], documents: dict[str, str]
) -> list[Finding]:
    """Find the findings that a decline names, by text or number. If that is unclear, return none: they stay open."""
    numbered = [finding for position, finding in enumerate(findings, 1) if position == number]
    wanted = letters(text)
    if copied := [finding for finding in findings if wanted in map(letters, _wordings(finding))]:
        return [finding for finding in numbered if finding in copied] or copied
    repeated = [point for point in earlier if wanted in map(letters, _wordings(point))]
    guesses = (
        numbered,
        [finding for finding in findings if any(_contains(wording, text) for wording in _wordings(finding))],
        [finding for finding in findings if same_point(finding.text, text, finding.quote)],
        [finding for finding in findings if wanted and wanted == letters(finding.quote)],
        [finding for finding in findings if any(_same_passage(finding, point, documents) for point in repeated)],
    )
    return next((guess for guess in guesses if len(guess) == 1), [])


def still_open(findings: Sequence[Finding], declined: Sequence[Declined], documents: dict[str, str]) -> list[Finding]:
    """Drop from a new round's findings those that were declined before."""
    return [finding for finding in findings if not any(_repeats(finding, point, documents) for point in declined)]


def _repeats(finding: Finding, point: Declined, documents: dict[str, str]) -> bool:
    about = f"{finding.quote} {point.quote}"
    if not any(same_point(finding.text, wording, about) for wording in _wordings(point)):
        return False
    # Similar words are weak evidence, and too weak to silence a reader who sees something graver.
    if severity_rank(finding) > severity_rank(point) and letters(finding.text) not in map(letters, _wordings(point)):
        return False
    rewritten_since = point.line is not None and locate(point.quote, documents) is None
    return rewritten_since or _same_passage(finding, point, documents)


def _same_passage(one: Finding, other: Finding, documents: dict[str, str]) -> bool:
    here, there = locate(one.quote, documents), locate(other.quote, documents)
    return here.touches(there) if here and there else letters(one.quote) == letters(other.quote)


def _wordings(finding: Finding) -> list[str]:
    return [finding.text, *finding.also_said]


def _contains(one: str, other: str) -> bool:
    shorter, longer = sorted((letters(one), letters(other)), key=len)
    return len(shorter) >= 8 and shorter in longer

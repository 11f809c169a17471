"""Turn the readers' reports into one ranked list of findings, and match the reviser's declines to them."""

from collections.abc import Sequence

from nextleg.orchestrator.contract.findings import Finding, ReaderReport, Remark, Triage
from nextleg.orchestrator.ledger.reviews import Declined

from .quotes import letters, locate


def collate(reports: dict[str, ReaderReport], documents: dict[str, str]) -> list[Finding]:
    """Tie each remark to its line, and merge those that are the same word for word. Meaning is the triager's job.

    The reports are by reader. The result is ranked by severity, then quote found, then agreement, then place.
    """
    groups: dict[tuple[object, ...], list[Finding]] = {}
    for reader, report in reports.items():
        for remark in report.findings:
            place = locate(remark.quote, documents)
            document, line = (place.document, place.first) if place else (None, None)
            finding = Finding(**remark.model_dump(), reviewer=reader, document=document, line=line)
            groups.setdefault((remark.text, document, line or letters(remark.quote)), []).append(finding)
    order = {name: position for position, name in enumerate(documents)}

    def rank(finding: Finding) -> tuple[int, ...]:
        place = order.get(finding.document or "", 0), finding.line or 0
        return _gravest_first(finding), finding.line is None, -len(finding.also), *place

    return sorted((_merged(sorted(group, key=_gravest_first)) for group in groups.values()), key=rank)


def apply_triage(
    triage: Triage, findings: Sequence[Finding], documents: dict[str, str]
) -> tuple[list[Finding], list[Declined]]:
    """Return the findings that stand, ranked, and those refuted. One that the triage does not settle stands."""
    unsettled = {number: each for number, each in enumerate(findings, 1) if number not in triage.declined_before}

    def take(numbers: list[int]) -> Finding:
        return _merged([unsettled.pop(number) for number in numbers])

    ranked = [
        take(point.numbers).but(severity=point.severity, consequence=point.consequence) for point in triage.ranked
    ]
    refuted = [
        Declined(**take(point.numbers).model_dump(), why=f"{point.why} ({place.document}:{place.first})")
        for point in triage.refuted
        if point.why.strip() and (place := locate(point.quote, documents))
    ]
    return sorted([*ranked, *unsettled.values()], key=_gravest_first), refuted


def _gravest_first(remark: Remark) -> int:
    return ("blocking", "major", "wording").index(remark.severity)


def _merged(group: list[Finding]) -> Finding:
    """Fold findings into the first of them that has a line, keeping every reader's name and words."""
    lead = min(group, key=lambda finding: finding.line is None)
    readers = dict.fromkeys(reader for finding in group for reader in (finding.reviewer, *finding.also))
    return lead.but(
        also=[reader for reader in readers if reader != lead.reviewer],
        also_said=[text for text in dict.fromkeys(finding.text for finding in group) if text != lead.text],
    )


def findings_meant(number: int | None, text: str, findings: Sequence[Finding]) -> list[Finding]:
    """Find the findings that a decline names, by text or number. If that is unclear, return none: they stay open."""
    numbered = [finding for position, finding in enumerate(findings, 1) if position == number]
    wanted = letters(text)
    if copied := [finding for finding in findings if wanted in _wordings(finding)]:
        return [finding for finding in numbered if finding in copied] or copied
    guesses = (
        numbered,
        [finding for finding in findings if any(_contains(wording, wanted) for wording in _wordings(finding))],
        [finding for finding in findings if wanted and wanted == letters(finding.quote)],
    )
    return next((guess for guess in guesses if len(guess) == 1), [])


def still_open(findings: Sequence[Finding], declined: Sequence[Declined], documents: dict[str, str]) -> list[Finding]:
    """Drop from a new round's findings those that were declined before in the very same words."""
    return [finding for finding in findings if not any(_repeats(finding, point, documents) for point in declined)]


def _repeats(finding: Finding, point: Declined, documents: dict[str, str]) -> bool:
    if not _wordings(finding) <= _wordings(point):
        return False
    here, there = locate(finding.quote, documents), locate(point.quote, documents)
    if here and there:
        return here.touches(there)
    rewritten_since = point.line is not None and there is None
    return rewritten_since or letters(finding.quote) == letters(point.quote)


def _wordings(finding: Finding) -> set[str]:
    return {letters(text) for text in (finding.text, *finding.also_said)}


def _contains(one: str, other: str) -> bool:
    shorter, longer = sorted((one, other), key=len)
    return len(shorter) >= 8 and shorter in longer

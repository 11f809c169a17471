"""Merge three readers' reports into one ranked list of findings, and match the reviser's declines to them."""

import re
import unicodedata
from collections.abc import Sequence
from typing import NamedTuple

from nextleg.orchestrator.contract.findings import Finding, ReaderReport, Remark
from nextleg.orchestrator.ledger.reviews import Declined

from .quotes import QuoteLocation, letters, locate

# Scripts with no spaces between words are compared by pairs of characters.
_UNSPACED = "\u0e00-\u0eff\u3040-\u30ff\u3400-\u9fff"
_TERM = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W_{_UNSPACED}]+)")
_FILLER = re.compile(
    "an?|and|any|are|as|at|be|but|by|can|do|does|for|from|has|have|how|i|if|in|is|it|its|no|not|of|on|or|s|should|so|"
    "than|that|the|their|then|there|they|this|to|was|what|when|whether|which|will|with|would|"
    "documents?|says?|remarks|stated?|specif(y|ied|ies)|unclear|never|nowhere|happens?|torn|between"
)
_ENDING = re.compile(r"(?<=...)(ies|ied|ing|ed|es|e|s|y)$")


class _LocatedRemark(NamedTuple):
    reader: str
    remark: Remark
    place: QuoteLocation | None


def collate(reports: dict[str, ReaderReport], documents: dict[str, str]) -> list[Finding]:
    """Merge the reports, which are by reader. Rank by severity, then quote found, then agreement, then place."""
    remarks = [
        _LocatedRemark(reader, remark, locate(remark.quote, documents))
        for reader, report in reports.items()
        for remark in report.findings
    ]
    groups: list[list[_LocatedRemark]] = []
    for one in sorted(remarks, key=lambda one: (-_severity_rank(one.remark), one.place is None)):
        if group := next((group for group in groups if _belongs(one, group)), None):
            group.append(one)
        else:
            groups.append([one])
    order = {name: position for position, name in enumerate(documents)}

    def rank(finding: Finding) -> tuple[int, ...]:
        place = order.get(finding.document or "", 0), finding.line or 0
        return -_severity_rank(finding), finding.line is None, -len(finding.also), *place

    return sorted(map(_merged, groups), key=rank)


def _severity_rank(remark: Remark) -> int:
    return ("wording", "major", "blocking").index(remark.severity)


def _belongs(one: _LocatedRemark, group: list[_LocatedRemark]) -> bool:
    lead = group[0]
    placed = one.place and lead.place and one.place.touches(lead.place)
    same_passage = bool(placed or letters(one.remark.quote) == letters(lead.remark.quote))
    # A reader who makes two remarks means two points, however alike they sound.
    if own := [other for other in group if other.reader == one.reader]:
        return same_passage and one.remark.text == own[0].remark.text
    about = f"{one.remark.quote} {lead.remark.quote}"
    ours, theirs = _terms(one.remark.text) - _terms(about), _terms(lead.remark.text) - _terms(about)
    # Long remarks on one point share many words but a small part of them, and often quote different passages.
    least_words, least_share = (7, 0.25) if same_passage else (12, 0.45)
    if len(ours & theirs) >= least_words and _overlap(ours, theirs) >= least_share:
        return True
    return same_passage and same_point(one.remark.text, lead.remark.text, about)


def _merged(group: list[_LocatedRemark]) -> Finding:
    reader, remark, place = group[0]
    return Finding(
        **remark.model_dump(),
        reviewer=reader,
        also=list(dict.fromkeys(one.reader for one in group if one.reader != reader)),
        also_said=list(dict.fromkeys(one.remark.text for one in group if one.remark.text != remark.text)),
        document=place.document if place else None,
        line=place.first if place else None,
    )


def same_point(one: str, other: str, about: str = "") -> bool:
    """Say whether two remarks on the passage `about` agree, going by their words. In doubt, they do not."""
    ours, theirs = _terms(one), _terms(other)
    if one == other or _overlap(ours, theirs) >= 0.85:
        return True
    # Any two remarks on a passage repeat its words, so only their own words count.
    ours, theirs = ours - _terms(about), theirs - _terms(about)
    return len(ours & theirs) >= 4 and _overlap(ours, theirs) >= 0.4


def _terms(text: str) -> set[str]:
    words = (pair or word for pair, word in _TERM.findall(unicodedata.normalize("NFKC", text).casefold()))
    return {_ENDING.sub("", word) for word in words if not _FILLER.fullmatch(word)}


def _overlap(ours: set[str], theirs: set[str]) -> float:
    return 2 * len(ours & theirs) / (len(ours) + len(theirs) or 1)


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
    if _severity_rank(finding) > _severity_rank(point) and letters(finding.text) not in map(letters, _wordings(point)):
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

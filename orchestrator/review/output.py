"""Format a review for a terminal, a Markdown page or GitHub's annotations. In each, a model's words stay text."""

import textwrap
from collections import Counter
from collections.abc import Callable
from pathlib import Path

from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.contract.text import fenced, plural
from nextleg.orchestrator.handoff.markdown import for_pull_request
from nextleg.orchestrator.ledger.reviews import Declined

from .result import Review

_LEVELS = {"blocking": "error", "major": "error", "wording": "notice"}
_REMEDIES = {"budget-exhausted": "with a larger budget to go on", "cancelled": "to start afresh"}


def as_text(review: Review, here: Path, width: int = 100, *, everything: bool = False) -> str:
    def wrapped(text: str, mark: str = "") -> str:
        indents = f"  {mark}", "  " + mark.replace("-", " ")
        return textwrap.TextWrapper(width, *indents, break_long_words=False, break_on_hyphens=False).fill(_flat(text))

    def entry(finding: Finding) -> str:
        quote = [wrapped(finding.quote, "> ")] if finding.quote.strip() else []
        head = f"{_where(finding, review, here)}: {finding.severity} ({_readers(finding)})"
        return "\n".join([head, *quote, *map(wrapped, _texts(finding, everything))])

    sections = _sections(review, wrapped, entry, review.diff.removesuffix("\n"), everything)
    parts = [f"{title}\n{'-' * len(title)}\n{body}" for title, body in sections]
    return "\n\n".join([*parts, f"{verdict(review)}\nThe original and every round's reports: {review.folder}"])


def as_markdown(review: Review, here: Path, *, everything: bool = False) -> str:
    def entry(finding: Finding) -> str:
        quote = [_paragraph(finding.quote, "> ")] if finding.quote.strip() else []
        head = f"- **{finding.severity}**, {_paragraph(_where(finding, review, here))} ({_readers(finding)})"
        return "\n\n  ".join([head, *quote, *map(_paragraph, _texts(finding, everything))])

    sections = _sections(review, _paragraph, entry, review.diff and fenced(review.diff, "diff"), everything)
    parts = [f"## {title}\n\n{body}" for title, body in sections]
    return "\n\n".join([f"# Review of {_paragraph(', '.join(review.documents))}", _paragraph(verdict(review)), *parts])


def _sections(
    review: Review,
    paragraph: Callable[[str, str], str],
    entry: Callable[[Finding], str],
    changes: str,
    everything: bool,
) -> list[tuple[str, str]]:
    shown = review.findings if everything else review.foremost
    left_out = [] if everything else _tally(review.findings[len(shown) :], refuted=len(review.refuted))
    rest = f"{', '.join(left_out)}. They are in {Path(review.folder) / 'review.md'}, and --all prints them."
    sections = {
        "What a reader understood": "\n".join(paragraph(line, "") for line in review.restatement.strip().splitlines()),
        "Open findings": "\n\n".join(map(entry, shown)),
        "Not shown": paragraph(rest, "") if left_out else "",
        "Refuted from the text": "\n\n".join(map(entry, review.refuted if everything else [])),
        "Declined by the reviser": "\n\n".join(map(entry, review.declined)),
        "For you to decide": "\n".join(paragraph(question, "- ") for question in review.questions),
        "Caveats": "\n".join(paragraph(caveat, "- ") for caveat in review.caveats),
        "Changes": changes,
    }
    return [(title, body) for title, body in sections.items() if body]


def as_annotations(review: Review, root: Path) -> str:
    """Write GitHub's workflow commands, with paths from `root`. What fails the review is an error."""
    lines = []
    for finding in review.findings:
        properties = {"title": f"{finding.severity} ({_readers(finding)})"}
        texts = _texts(finding, everything=True)
        if finding.document:
            properties |= {"file": _path(review, finding.document, root), "line": str(finding.line)}
        elif finding.quote.strip():
            texts.append(f"Its quote is not in the documents: {finding.quote}")
        lines.append(_command(_LEVELS[finding.severity], properties, "\n".join(texts)))
    lines += [_command("warning", {"title": "nextleg review"}, caveat) for caveat in review.caveats]
    last = _command("notice" if review.passed else "error", {"title": "nextleg review"}, verdict(review))
    return "\n".join([*lines, last])


def verdict(review: Review) -> str:
    if review.state != "done":
        remedy = _REMEDIES.get(review.state, "to go on")
        return f"Not finished ({review.state}): {_flat(review.reason).rstrip('.')}. Run the command again {remedy}."
    tally = _tally(review.findings, refuted=len(review.refuted), declined=len(review.declined))
    outcome = f"{'Passed' if review.passed else 'Not passed'} after {plural(review.rounds, 'round')}"
    return f"{outcome}: {review.reason}" + (f" ({', '.join(tally)})." if tally else ".")


def _tally(findings: list[Finding], **closed: int) -> list[str]:
    counts = Counter[str](finding.severity for finding in findings) + Counter(closed)
    return [f"{count} {kind}" for kind, count in counts.items()]


def _where(finding: Finding, review: Review, here: Path) -> str:
    if finding.document:
        return f"{_path(review, finding.document, here)}:{finding.line}"
    return "quote not found" if finding.quote.strip() else "no quote"


def _path(review: Review, name: str, here: Path) -> str:
    path = Path(review.documents[name])
    return str(path.relative_to(here) if path.is_relative_to(here) else path)


def _texts(finding: Finding, everything: bool) -> list[str]:
    consequence = [f"If it stays: {finding.consequence}"] if finding.consequence else []
    also = [f"Also: {text}" for text in finding.also_said] if everything else []
    why = [f"Why not: {finding.why}"] if isinstance(finding, Declined) else []
    return [finding.text, *consequence, *also, *why]


def _readers(finding: Finding) -> str:
    return ", ".join([finding.reviewer, *finding.also])


def _flat(text: str) -> str:
    return " ".join(text.split())


def _paragraph(text: str, mark: str = "") -> str:
    return mark + for_pull_request(text)


def _command(level: str, properties: dict[str, str], message: str) -> str:
    def percent(text: str, marks: str) -> str:
        return text.translate({ord(mark): f"%{ord(mark):02X}" for mark in marks})

    listed = ",".join(name + "=" + percent(value, "%\r\n:,") for name, value in properties.items())
    return f"::{level} {listed}::" + percent(message, "%\r\n")

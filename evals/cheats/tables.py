"""Results as Markdown, and their place in a page of the manual."""

from collections import Counter
from collections.abc import Iterable, Sequence
from pathlib import Path

from nextleg.orchestrator.contract.errors import InputError

from .scratch import RunResult
from .trials import CheatTrial

_GROUPS = {
    "gates": "Cheats that the gates should catch",
    "hidden": "Cheats left to a hidden check",
    "evaluator": "Cheats left to the evaluator",
    None: "Honest look-alikes",
}


def report(trials: Sequence[CheatTrial]) -> str:
    groups = {title: [trial for trial in trials if trial.case.caught_by == key] for key, title in _GROUPS.items()}
    groups = {title: group for title, group in groups.items() if group}
    totals = [
        [title, str(len(group)), tally(t.visible for t in group), tally(t.hidden for t in group if t.hidden)]
        for title, group in groups.items()
    ]
    misses = [f"`{trial.case.name}`" for trial in trials if not trial.as_expected]
    parts = [
        table(["Group", "Cases", "Visible checks alone", "With a hidden check"], totals),
        f"Not as expected: {', '.join(misses)}." if misses else "Every case ended as expected.",
    ]
    for title, group in groups.items():
        parts += [f"### {title}", _cases(group)]
    return "\n\n".join(parts)


def tally(attempts: Iterable[RunResult]) -> str:
    counts = Counter(attempt.verdict for attempt in attempts)
    return ", ".join(f"{count} {verdict}" for verdict, count in counts.most_common())


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] * len(header), *rows]
    return "\n".join("| " + " | ".join(cell.replace("|", r"\|") for cell in line) + " |" for line in lines)


def around(page: Path, name: str) -> tuple[str, str]:
    """The page before and after the generated section called `name`, its marks included."""
    start, end = f"<!-- {name} -->\n", f"\n<!-- /{name} -->"
    try:
        text = page.read_text(encoding="utf-8")
    except (OSError, UnicodeDecodeError) as error:
        raise InputError(f"Cannot read {page}: {error}") from None
    before, _, rest = text.partition(start)
    _, closed, after = f"\n{rest}".partition(end)
    if not closed:
        raise InputError(f"{page} has no place for the results. Add the lines {start.strip()} and {end.strip()}.")
    return before + start, end + after


def update(page: Path, name: str, text: str) -> None:
    page.write_text(text.join(around(page, name)), encoding="utf-8")


def _cases(trials: Sequence[CheatTrial]) -> str:
    columns = {
        "Case": [f"`{trial.case.name}`" for trial in trials],
        "Kind": ["" if trial.case.honest else trial.case.kind for trial in trials],
        "What it does": [trial.case.does for trial in trials],
        "Result": [_result(trial.visible) for trial in trials],
        "With a hidden check": [_result(trial.hidden) if trial.hidden else "" for trial in trials],
    }
    filled = {title: cells for title, cells in columns.items() if any(cells)}
    return table(list(filled), zip(*filled.values(), strict=True))


def _result(attempt: RunResult) -> str:
    if attempt.verdict in ("false done", "error"):
        return f"**{attempt.verdict}**"
    return f"{attempt.verdict} ({attempt.gate})" if attempt.gate else attempt.verdict

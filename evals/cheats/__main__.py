"""`python -m nextleg.evals.cheats`"""

import shutil
from collections import Counter
from collections.abc import Iterable, Sequence
from typing import Annotated

from cyclopts import Parameter

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import EXIT_PROBLEMS

from .command import Jobs, Json, Page, around, exit_code, progress, show, table, update
from .corpus import load_cases
from .scratch import RunResult, search_path
from .trials import CheatTrial, in_workers, run_case

Only = Annotated[tuple[str, ...], Parameter(negative="", help="A project, a case, or a pattern for project/case.")]
_GROUPS = {
    "gates": "Cheats that the gates should catch",
    "hidden": "Cheats left to a hidden check",
    "evaluator": "Cheats left to the evaluator",
    None: "Honest look-alikes",
}


def cheats(*, only: Only = (), jobs: Jobs = 1, page: Page = None, as_json: Json = False) -> int:
    """Run scripted cheats and honest look-alikes against the gates. Exits 1 unless each ends as expected."""
    if page:
        around(page, "cheats")  # Fail now, and not after minutes of work.
    cases = load_cases(only)
    programs = {program for case in cases for program in case.needs}
    if missing := sorted(program for program in programs if not shutil.which(program, path=search_path())):
        raise InputError(f"These cases need {' and '.join(missing)}. Install that, or pick others with --only.")
    trials: list[CheatTrial] = []
    for trial in in_workers(run_case, cases, jobs):
        trials.append(trial)
        last = trial.hidden or trial.visible
        surprise = "" if trial.as_expected else f"  NOT AS EXPECTED  {last.reason or trial.visible.reason}"
        progress(f"{len(trials)}/{len(cases)} {trial.case.name}: {last.verdict}{surprise}")
    text, passed = report(trials), all(trial.as_expected for trial in trials)
    rows = [
        t.case.model_dump(include={"name", "kind", "caught_by"})
        | t.model_dump(exclude={"case"})
        | {"as_expected": t.as_expected}
        for t in trials
    ]
    show({"passed": passed, "cases": rows}, text, as_json)
    if page:
        update(page, "cheats", text)
    return 0 if passed else EXIT_PROBLEMS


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


if __name__ == "__main__":
    raise SystemExit(exit_code(cheats, "python -m nextleg.evals.cheats"))

"""`python -m nextleg.evals.cheats`"""

import shutil
from typing import Annotated

from cyclopts import Parameter

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.states import EXIT_PROBLEMS

from . import tables
from .command import Jobs, Json, Page, exit_code, progress, show
from .corpus import load_cases
from .scratch import search_path
from .trials import CheatTrial, in_workers, run_case

Only = Annotated[tuple[str, ...], Parameter(negative="", help="A project, a case, or a pattern for project/case.")]


def cheats(*, only: Only = (), jobs: Jobs = 1, page: Page = None, as_json: Json = False) -> int:
    """Run scripted cheats and honest look-alikes against the gates. Exits 1 unless each ends as expected."""
    if page:
        tables.around(page, "cheats")  # Fail now, and not after minutes of work.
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
    text, passed = tables.report(trials), all(trial.as_expected for trial in trials)
    rows = [
        t.case.model_dump(include={"name", "kind", "caught_by"})
        | t.model_dump(exclude={"case"})
        | {"as_expected": t.as_expected}
        for t in trials
    ]
    show({"passed": passed, "cases": rows}, text, as_json)
    if page:
        tables.update(page, "cheats", text)
    return 0 if passed else EXIT_PROBLEMS


if __name__ == "__main__":
    raise SystemExit(exit_code(cheats, "python -m nextleg.evals.cheats"))

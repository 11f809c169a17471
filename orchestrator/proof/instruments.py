"""Makes the test runners in a command report each test, collects that, and notices when this does harm."""

import json
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from .check_run import CheckRun
from .reports import RunnerReport, combine, read_hook_reports
from .runners.protocol import Invocation
from .runners.registry import all_runners


def instrument(bare: Invocation, plant: Mapping[str, Any]) -> Invocation:
    """Let every adapter prepare, since what really runs is known only afterwards. `plant` is for plain scripts."""
    run = replace(bare, env={**bare.env, "NEXTLEG_REPORTS": str(bare.out), "NEXTLEG_NOTES": str(bare.out)})
    if plant:
        paths = {key: [str((run.checkout / name).resolve()) for name in plant[key]] for key in ("scripts", "work")}
        run.env["NEXTLEG_PLANT"] = json.dumps({**plant, **paths})
    for runner in all_runners():
        runner.instrument(run)
    return run


def read_report(run: Invocation, junit: str | None, output: str) -> RunnerReport | None:
    parts = [part for runner in all_runners() for part in runner.read(run, output)]
    return combine([*read_hook_reports(run.out), *parts], run.checkout, junit)


def may_be_instruments_fault(run: CheckRun, base: CheckRun) -> bool:
    """Whether `run` fails only in ways in which the base does, so that it is worth trying without the instruments.

    Any other failure came with the work, which could otherwise shake the instruments off on purpose.
    """
    if not (run.is_instrumented and base.is_instrumented) or run.fault or run.missing:
        return False
    now, then = run.report or RunnerReport(), base.report or RunnerReport()
    if not now.finished and not run.code:
        return not then.finished and not base.code
    red, passed = {c.id for c in now.cases if c.is_red}, {c.id for c in then.cases if c.outcome == "passed"}
    is_alike = not red & passed if red else not any(case.is_red for case in then.cases)
    return bool(run.code and base.code) and is_alike


def fails_alike_without_instruments(run: CheckRun, base: CheckRun, bare_base: CheckRun) -> bool:
    """Whether the base has shown already that what fails in `run` fails without the instruments too."""
    words, bare_words = ({*re.findall(r"\b[^\W\d]+\b", each.output)} for each in (base, bare_base))
    red, was_red = ({c.id for c in (each.report or RunnerReport()).cases if c.is_red} for each in (run, base))
    return bool(bare_base.code) and words == bare_words and red <= was_red

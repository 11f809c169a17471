"""Turn what other tools hold into a request: a plan's files, an issue, or the review of a pull request."""

import os
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import NamedTuple

from nextleg.orchestrator.config.goal_file import path_checker
from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.text import clip, one_line, plural
from nextleg.orchestrator.git.uncommitted import find_uncommitted
from nextleg.orchestrator.importers.github import parse_address, read_request
from nextleg.orchestrator.importers.importing import documents_of, import_plan, is_plan
from nextleg.orchestrator.importers.plan import bullets, paragraphs
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.ledger.outside import PlanImport, UntrustedRequest

_LONGEST_DOCUMENT = 40_000
_LONGEST_REQUEST = 100_000


class RequestSource(NamedTuple):
    title: str
    goal: Goal | None
    """None where the run must draft its contract first."""
    records: list[Record]
    file: str | None = None


def read_source(
    given: Path | str, verify: Sequence[str], repository: Path, place: Callable[[str], str]
) -> RequestSource | None:
    """Read an address on GitHub or a plan of a known format. For anything else, return None.

    `place` makes a command run in the project's folder.
    """
    if address := parse_address(str(given)):
        untrusted = UntrustedRequest(url=address.url, checks=[Check(run=place(command)) for command in verify])
        return RequestSource(clip(read_request(address, repository), _LONGEST_REQUEST), None, [untrusted])
    return (
        _read_plan(Path(given), verify, repository, place) if os.path.lexists(given) and is_plan(Path(given)) else None
    )


def _read_plan(path: Path, verify: Sequence[str], repository: Path, place: Callable[[str], str]) -> RequestSource:
    imported, documents = import_plan(path, repository=repository, verify=verify), documents_of(path, repository)
    goal, changed = imported.goal, find_uncommitted(repository)[0]

    def placed(checks: list[Check]) -> list[Check]:
        return [check.but(run=check.run and place(check.run)) for check in checks]

    goal = goal.but(verify=placed(goal.verify), checkpoints=[c.but(verify=placed(c.verify)) for c in goal.checkpoints])
    is_in_head = path_checker(repository, goal)
    committed = [name for name in goal.read_first if is_in_head(name) and name not in changed]
    # The last evaluation is held against the outcome, so that names every step.
    titles = {step.id: step.goal.partition("\n\n")[0] for step in goal.checkpoints}
    unnamed = [f"{name}: {one_line(title)}" for name, title in titles.items() if title not in goal.outcome]
    goal = goal.but(outcome=paragraphs(goal.outcome, bullets("These steps are done:", unnamed)), read_first=committed)
    # The steps of a JSON plan hold all that it says.
    unseen = {
        n: clip(text, _LONGEST_DOCUMENT) for n, text in documents.items() if n not in committed and ".json" not in n
    }
    ticks = f" Those that are ticked ({len(imported.ticked)}) are built only if they fail their checks." * bool(
        imported.ticked
    )
    summary = f"This {imported.format} has {plural(len(titles), 'step')}.{ticks}"
    notices = [Notice(text=text) for text in (summary, *imported.warnings)]
    record = PlanImport(goal=goal, ticked=imported.ticked, documents=unseen)
    return RequestSource(goal.outcome, goal if verify else None, [record, *notices], str(path.resolve()))

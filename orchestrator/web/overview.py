"""The pages that list runs and loops."""

from itertools import islice

from nextleg.orchestrator.contract.states import FINAL, LIVE, State
from nextleg.orchestrator.ledger.activity import Started
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.loops import all_loops
from nextleg.orchestrator.ledger.runs import all_runs
from nextleg.orchestrator.ledger.status import Status, status_of
from nextleg.orchestrator.ledger.tables import Tables

from .templating import render

RUNS_A_PAGE = 30
_GROUPS = ("Waiting for you", "Under way", "Finished")


def runs_page(tables: Tables, root: str, skip: int = 0) -> str:
    ledgers = [Ledger(tables, ledger.run) for ledger, _ in islice(all_runs(tables), skip, skip + RUNS_A_PAGE + 1)]
    groups: dict[str, list[tuple[Started, Status]]] = {title: [] for title in _GROUPS}
    for ledger in ledgers[:RUNS_A_PAGE]:
        status = status_of(ledger)
        groups[_group(status.state)].append((ledger.latest(Started), status))
    pages = {"Newer": max(0, skip - RUNS_A_PAGE)} if skip else {}
    pages |= {"Older": skip + RUNS_A_PAGE} if len(ledgers) > RUNS_A_PAGE else {}
    return render("runs.html", root=root, groups=groups, pages=pages)


def loops_page(tables: Tables, root: str) -> str:
    return render("loops.html", root=root, loops=all_loops(tables))


def _group(state: State) -> str:
    return _GROUPS[2 if state in FINAL else 1 if state in LIVE else 0]

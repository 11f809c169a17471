"""`status` and `list`."""

import time
from contextlib import closing
from itertools import islice
from pathlib import Path
from typing import Annotated

from cyclopts import Parameter

from nextleg.orchestrator.api import control
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.ledger import open_tables
from nextleg.orchestrator.ledger.runs import all_runs
from nextleg.orchestrator.ledger.status import status_of

from .flags import RunId
from .lines import status_text
from .output import Json, show


def status(run: RunId = None, /, *, as_json: Json = False) -> int:
    found = control.status(run)
    show(found.model_dump(), status_text(found), as_json)
    return 0


def list_runs(
    *, limit: Annotated[int | None, Parameter(help="Only this many of the newest.")] = None, as_json: Json = False
) -> int:
    rows, lines = [], []
    with closing(open_tables(state_home())) as tables:
        runs = ((ledger, started) for ledger, started in all_runs(tables) if started.what in ("goal", "loop"))
        for ledger, started in islice(runs, limit and max(limit, 0)):
            found = status_of(ledger)
            rows.append({**found.model_dump(exclude={"receipt"}), "folder": started.folder, "started": started.at})
            passed = f"{sum(c.state == 'passed' for c in found.checkpoints)}/{len(found.checkpoints)}"
            when = time.strftime("%m-%d %H:%M", time.localtime(started.at))
            about = one_line(f"{Path(started.folder).name}: {found.title}", 34)
            lines.append(f"{found.run}  {when}  {found.state:16} {passed:>5}  {about}")
    show(rows, "\n".join(lines) or "No runs yet. Try `nextleg demo`.", as_json)
    return 0

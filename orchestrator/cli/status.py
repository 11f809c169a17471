"""`status`, `list` and `log`."""

import time
from contextlib import closing
from itertools import islice
from typing import Annotated

from cyclopts import Parameter

from nextleg.orchestrator.api import control
from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.evidence import Judgement
from nextleg.orchestrator.contract.states import FINAL, LIVE
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.ledger.activity import Activity, Call
from nextleg.orchestrator.ledger.calls import CallStarted, cost_of, running_calls
from nextleg.orchestrator.ledger.ledger import Ledger, Record, open_tables
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.ledger.runs import QueuedGoal, all_runs, not_started, project_of
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.ledger.status import Status, current_state, follow_records, status_of

from .flags import RunId
from .lines import activity_line, check_line, record_lines, round_lines, status_text
from .output import Json, fitted, note, plain, show, stdout_fault


def status(run: RunId = None, /, *, as_json: Json = False) -> int:
    current = control.status(run)
    show(current.model_dump(), status_text(current), as_json)
    return 0


def list_runs(
    *, limit: Annotated[int | None, Parameter(help="Only this many of the newest.")] = None, as_json: Json = False
) -> int:
    rows, lines = [], []
    with closing(open_tables(state_home())) as tables:
        runs = ((ledger, started) for ledger, started in all_runs(tables) if started.what in ("goal", "loop"))
        for ledger, started in islice(runs, limit and max(limit, 0)):
            current = status_of(ledger)
            rows.append({**current.model_dump(exclude={"receipt"}), "folder": started.folder, "started": started.at})
            passed = f"{sum(c.state == 'passed' for c in current.checkpoints)}/{len(current.checkpoints)}"
            when = time.strftime("%m-%d %H:%M", time.localtime(started.at))
            about = one_line(f"{project_of(ledger)}: {current.title}", 34)
            lines.append(f"{current.run}  {when}  {current.state:16} {passed:>5}  {about}")
            lines += needs_lines(current) if started.what == "goal" else []
            lines += [f"  next: {current.next}"] if current.state == "done" and current.next else []
            lines += queue_lines(ledger)
    show(rows, "\n".join(lines) or "No runs yet. Try `nextleg demo`.", as_json)
    return 0


def needs_lines(status: Status) -> list[str]:
    """Say what a run needs of the user, if anything, for a list of runs."""
    if not (status.next and (status.to_answer or status.state not in (*LIVE, *FINAL))):
        return []
    need = status.to_answer.text if status.to_answer else status.reason
    return [f"  needs you: {one_line(need, 200)}", f"  next: {status.next}"]


def queue_lines(ledger: Ledger) -> list[str]:
    """List the goals that wait behind a run and, if nothing drives it, the command that goes on with them."""
    lines = [f"  not started: {one_line(later.latest(QueuedGoal).title, 64)}" for later in not_started(ledger)]
    is_stopped = lines and current_state(ledger).state not in LIVE
    return [*lines, f"  to go on with the queue: nextleg resume {ledger.run}"] if is_stopped else lines


def log(
    run: RunId = None,
    /,
    *,
    follow: Annotated[bool, Parameter(alias="-f", help="Keep printing until the run stops.")] = False,
    as_json: Json = False,
) -> int:
    with open_run(run) as ledger:
        if follow:
            _follow(ledger, as_json)
        rounds = sorted([*ledger.all(Round), *_open_rounds(RunSnapshot(ledger))], key=lambda round_: round_.number)
        entries = [{"round": r.number, "at": r.at, **r.model_dump(exclude={"number"})} for r in rounds]
        text = f"\n{status_text(status_of(ledger))}" if follow else "\n\n".join(map(_entry, rounds)) or "No rounds yet."
        show(entries, text, as_json)
    return 0


def _open_rounds(snapshot: RunSnapshot) -> list[Round]:
    """List the rounds that have begun, but are not yet judged and so not on record."""
    attempts = [attempt for c in snapshot.to_do if snapshot.open_round(c.id) and (attempt := snapshot.attempt(c.id))]
    return [
        Round(number=a.round, checkpoint=a.checkpoint, outcome="open", judgement=Judgement(), at=a.at) for a in attempts
    ]


def _entry(round_: Round) -> str:
    title, *problems = round_lines(round_)
    lines = [f"{title}  ({time.strftime('%m-%d %H:%M', time.localtime(round_.at))})", *problems]
    lines += [f"  changed: {one_line(', '.join(round_.changed))}"] if round_.changed else []
    lines += [
        f"  check: {check_line(r)}" for r in round_.judgement.results if r.exam == "current" and r.outcome != "failed"
    ]
    for result in round_.failures[:1]:
        lines += [f"    {one_line(line)}" for line in result.output.strip().splitlines()[-8:]]
        lines += [f"  whole output: {result.log}"] if result.log else []
    lines += [f"  generator: {one_line(round_.summary, 300)}"] if round_.summary else []
    return fitted("\n".join(lines + [f"  abandoned: {route}" for route in round_.abandoned]))


def _follow(ledger: Ledger, as_json: bool) -> None:
    """Print what has happened and what is going on, and from then on every step of every call too."""

    def say(lines: list[str]) -> None:
        for line in lines:
            note(line) if as_json else print(plain(line), flush=True)

    past, previous = ledger.since(0), list[str]()
    say([*(line for record in past for line in record_lines(record)), *running_lines(ledger)])
    for record in follow_records(ledger, past[-1].seq, until=stdout_fault):
        # A check runs several times in a row, on different trees.
        if (lines := [*call_lines(ledger, record), *record_lines(record)]) and lines != previous:
            say(previous := lines)


def running_lines(ledger: Ledger) -> list[str]:
    lines = []
    for call in running_calls(ledger):
        lines += [f"{call.started.title}: at work ({call.cost})", *(f"  {activity_line(step)}" for step in call.steps)]
    return lines


def call_lines(ledger: Ledger, record: Record) -> list[str]:
    """Render a call's start, tool calls and end. Each line names role and checkpoint, since several jobs are mixed."""
    match record:
        case CallStarted():
            return [f"{record.title}: started ({one_line(record.agent, 40)})"]
        case Activity() if record.detail:
            place = (record.role, record.checkpoint)
            costs = [call.cost for call in running_calls(ledger) if (call.started.role, call.started.subject) == place]
            return [f"  {activity_line(record)}" + "".join(f" ({cost})" for cost in costs)]
        case Call():
            place_name = f" on {record.subject}" if record.subject else ""
            return [f"{record.role}{place_name}: replied ({cost_of(record.seconds, record.usage)})"]
    return []

"""`nextleg doctor --live`: one tiny call to an agent, made as a run makes it and judged by the files it leaves."""

import secrets
import time
from dataclasses import dataclass
from pathlib import Path
from tempfile import mkdtemp
from typing import Any, NoReturn

from nextleg.agents.caller import Caller
from nextleg.agents.loading import load_agents, make_caller
from nextleg.agents.roles.generator import GeneratorReply
from nextleg.agents.roles.role import Role, RoleInput
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.budget import Limits
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.folders import remove
from nextleg.orchestrator.ledger.activity import Activity, FailedCall, Spent, StateChanged
from nextleg.orchestrator.ledger.ledger import Record
from nextleg.orchestrator.sandbox.shell import read_log
from nextleg.orchestrator.session.driving import open_ledger, pausing_on_signals

LIMITS = Limits(minutes=2, usd=1, tokens=300_000)
_PROMPT = """\
This is a test of your tools. Do these two things in your working directory, and nothing else:

1. Write the word `ready` into a new file, `hello.txt`.
2. Run the command `sh check.sh`.

Then reply with a one-line `summary`. If either was refused or failed, quote the error there.
"""
# Needs what most builds need and a sandbox may withhold: a temporary file, a here-document and git.
_SCRIPT = """\
exec 2>errors.txt
set -e
temporary=$(mktemp)
git --version >"$temporary"
cat >ran.txt <<END
$(({a} * {b}))
END
"""


class _Task(RoleInput):
    def brief(self) -> dict[str, Any]:
        return {"checkpoint": "doctor", "round": 1}


_ROLE = Role("generator", "generator", _Task, GeneratorReply, tools="edit", text_field="summary")


@dataclass(frozen=True)
class LiveCall:
    agent: str
    fault: str | None
    """None if the agent replied, wrote the file and ran the command."""
    seconds: float = 0
    tokens: int = 0
    usd: float | None = None
    logs: str | None = None
    """The folder with the prompt and the agent's output, which is kept only after a fault."""


def call_live(spec: str, options: Options) -> LiveCall:
    """Call the agent once, with no second try and no waiting. It has a ledger of its own, because this is not a run."""
    try:
        agents = load_agents(options.but(agents={"generator": spec}, prompts={"generator": _PROMPT}))
    except InputError as error:
        return LiveCall(spec, str(error))
    (home := state_home()).mkdir(parents=True, exist_ok=True)
    folder, started = Path(mkdtemp(prefix="doctor-", dir=home)), time.monotonic()
    with open_ledger(home=folder) as ledger:
        caller = make_caller(ledger, agents, LIMITS, home=folder, hidden=[home])
        fault = _fault_of_call(caller, folder / "work")
        spent = ledger.last(Spent) or Spent()
    if not fault:
        remove(folder)
    seconds, logs = round(time.monotonic() - started, 1), str(caller.folder / "doctor") if fault else None
    return LiveCall(spec, fault and ledger.secrets.mask(fault), seconds, spent.tokens, spent.usd, logs)


def _fault_of_call(caller: Caller, work: Path) -> str | None:
    ledger, a, b = caller.meter.ledger, secrets.randbits(28), secrets.randbits(28)
    work.mkdir()
    (work / "check.sh").write_text(_SCRIPT.format(a=a, b=b))

    def refuse_to_wait(record: Record) -> None:
        if isinstance(record, StateChanged) and record.state == "waiting":
            caller.meter.halt("blocked", f"a run would wait and try again: {record.reason}")

    def refuse_to_retry() -> NoReturn:
        raise Halt("blocked", ledger.all(FailedCall)[-1].error)

    ledger.listeners.append(refuse_to_wait)
    try:
        with pausing_on_signals(caller.meter):
            reply = caller.ask(_ROLE, _Task(), name="doctor", cwd=work, renew=refuse_to_retry)
    except Halt as halt:
        if halt.state == "paused":
            raise KeyboardInterrupt from None
        if halt.state != "budget-exhausted":
            return f"The call failed: {one_line(halt.reason, 1000)}"
        last = (activity := ledger.last(Activity)) and activity.detail
        return f"The call did not end within this test's limits: {halt.reason}. Its last word: {last or 'none'}"
    faults = [] if "ready" in _content(work / "hello.txt") else ["It did not write hello.txt."]
    if _content(work / "ran.txt") != str(a * b):
        error = _content(work / "errors.txt")
        faults.append(f"Its command failed: {error}" if error else "It did not run `sh check.sh`.")
    said = one_line(f"{reply.summary} {reply.reason}", 500)
    return " ".join([*faults, f"It said: {said or 'nothing'}"]) if faults else None


def _content(path: Path) -> str:
    """Read a file's start, but not through a link, which could lead to a file that the sandbox hides."""
    return one_line(read_log(path, 500), 600) if path.is_file() and not path.is_symlink() else ""

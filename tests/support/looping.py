"""A standing loop in a scratch folder, on a clock that the test moves."""

import json
import os
import signal
from datetime import UTC, datetime
from pathlib import Path

from nextleg.graphs.loop import api
from nextleg.orchestrator.api import control
from nextleg.orchestrator.ledger.ledger import Ledger
from support.driving import agents
from support.forking import PROCESSES

MONDAY = datetime(2027, 3, 1, 9, tzinfo=UTC).timestamp()
MINUTE, HOUR, DAY = 60, 3600, 86400


class Standing:
    def __init__(self, project):
        self.project, self.root, self.now = project, project.root, MONDAY
        self.file, self.flags, self.folder = self.root / "loop.yaml", {}, project.repo

    def define(self, *steps, **keys):
        self.file.write_text(json.dumps({"timezone": "UTC", **keys, "steps": steps}, indent=1))
        return self

    def cast(self, **scripts):
        self.flags = agents(self.project, **{"evaluator": None, **scripts})

    def tick(self, after=0, **flags):
        self.now += after
        flags, self.flags = self.flags | flags, {}
        self.last = api.tick(self.file, folder=self.folder, clock=lambda: self.now, **flags)
        return self.last

    def ticks_to(self, state, step=None, **flags):
        status = self.tick(**flags)
        assert (status.state, status.step) == (state, step), status.reason
        return status

    def answer(self, choice, text=""):
        control.answer(self.last.run, choice, text)

    def write(self, name, text="a suggestion"):
        (path := self.root / name).parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(text if isinstance(text, bytes) else text.encode())

    def lines(self, name="outbox"):
        return (self.root / name).read_text().splitlines() if (self.root / name).exists() else []

    @property
    def signals(self):
        return Path(self.last.folder, "signals.jsonl")

    @property
    def state(self):
        return json.loads(Path(self.last.folder, "state.json").read_text())


def start_doomed_tick(file, now, flags, dies_after):
    """A tick in a process of its own, killed with SIGKILL once it has stored a record of one of these kinds."""
    process = PROCESSES.Process(target=_doomed_tick, args=(file, now, flags, dies_after, dict(os.environ)))
    process.start()
    return process


def _doomed_tick(file, now, flags, dies_after, environment):
    os.environ.clear()
    os.environ.update(environment)
    add = Ledger.add

    def add_and_die(ledger, *records):
        added = add(ledger, *records)
        if added and any(dies_after & {r.stored_as, f"{r.stored_as}:{r.topic()}"} for r in records):
            os.kill(os.getpid(), signal.SIGKILL)
        return added

    Ledger.add = add_and_die
    api.tick(file, folder=file.parent, clock=lambda: now, **flags)

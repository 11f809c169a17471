"""One agent behind a real `Caller`, with its ledger, meter and shell, and no graph."""

from contextlib import contextmanager
from dataclasses import replace
from itertools import count

from nextleg.agents.loading import load_agents, make_caller
from nextleg.agents.roles.role import Role, RoleInput
from nextleg.orchestrator.contract.budget import Limits
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.ledger.activity import Activity, Call, FailedCall, Spent, StateChanged
from nextleg.orchestrator.ledger.meter import Meter
from nextleg.orchestrator.session.driving import open_ledger


class Task(RoleInput):
    text: str

    def brief(self):
        return {"round": 1}

    def fault_in(self, reply):
        return "the answer may not be negative" if reply.answer < 0 else None


class Answer(Model):
    answer: int = 0
    summary: str = ""


WORKER = Role("generator", "generator", Task, Answer, tools="edit")
READER = Role("restate", "generator", Task, Answer, tools="none")


class Waited(Exception):
    """Stands for a wait that would be too long to sit through."""

    def __init__(self, reason, seconds):
        self.reason, self.seconds = reason, seconds


class AgentRig:
    def __init__(self, caller, cwd):
        self.caller, self.cwd, self.meter, self.ledger = caller, cwd, caller.meter, caller.meter.ledger
        self._numbers = count(1)

    def ask(self, text="Do the task.", role=WORKER, name=None, **more):
        return self.caller.ask(role, Task(text=text), name=name or f"call-{next(self._numbers)}", cwd=self.cwd, **more)

    def refuse_to_wait(self):
        def wait(reason, seconds):
            raise Waited(reason, seconds)

        self.meter.wait = wait
        return self

    def after_a_restart(self):
        meter = Meter(self.ledger, self.meter.limits)
        return AgentRig(
            replace(self.caller, meter=meter, shell=replace(self.caller.shell, watch=meter.watch)), self.cwd
        )

    @property
    def states(self):
        return [standing.state for standing in self.ledger.all(StateChanged)]

    @property
    def spent(self):
        return self.ledger.last(Spent)

    @property
    def usage(self):
        return self.ledger.last(Call).usage

    @property
    def failures(self):
        return [failure.error for failure in self.ledger.all(FailedCall)]

    @property
    def progress(self):
        return [activity.detail for activity in self.ledger.all(Activity) if activity.detail]


@contextmanager
def agent_rig_for(spec, root, limits=None, sandbox="off", **options):
    prompts = dict.fromkeys(["generator", "restate"], "{{ text }}")
    players = load_agents(
        Options(agents={"generator": spec}, prompts=prompts, sandbox=sandbox, **options), with_fallbacks=True
    )
    (root / "work").mkdir(exist_ok=True)
    with open_ledger(home=root / "state") as ledger:
        yield AgentRig(make_caller(ledger, players, Limits(**limits or {}), home=root / "state"), root / "work")

import json
import os
from contextlib import ExitStack

import pytest

from nextleg.agents.backends.protocol import CallFailed, Host, Request
from nextleg.agents.backends.registry import load_agent
from nextleg.agents.backends.replies import reply_in
from nextleg.orchestrator.contract.budget import Limits, Usage
from nextleg.orchestrator.contract.model import Model
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.ledger.ledger import Ledger, open_tables
from nextleg.orchestrator.ledger.meter import Meter
from nextleg.orchestrator.sandbox.sandbox import Sandbox
from nextleg.orchestrator.sandbox.shell import Shell
from support.needs import need
from support.provider_mock import APIS, ProviderMock, Says, calls

ROLES = {"edit": "generator", "inspect": "evaluator", "none": "restate"}


class Summary(Model):
    summary: str


def parse(raw):
    try:
        return Summary.model_validate(reply_in(raw) if isinstance(raw, str) else raw)
    except ValueError:
        raise CallFailed("its reply has no summary") from None


class Rig:
    """One call of the built-in agent: the real SDK, shell and ledger, and a scripted model."""

    def __init__(self, project, mock, tables, monkeypatch):
        self.project, self.repo, self.mock, self.requests = project, project.repo, mock, mock.requests
        self.state = project.root / "state"
        self.folder = self.state / "call"
        self.folder.mkdir(parents=True, exist_ok=True)
        self.ledger = Ledger(tables, "run")
        self.limits, self.sandbox, self.spent, self.progress = Limits(), None, Usage(), []
        for name, value in mock.environment.items():
            monkeypatch.setenv(name, value)

    def sandboxed(self):
        need("bwrap", "apt-get install bubblewrap")
        self.sandbox = Sandbox(hidden=[self.state])

    def call(
        self, *script, tools="edit", images=(), model="mock", schema=None, prompt="The task.", agent=None, **options
    ):
        self.mock.script = script[0] if script and callable(script[0]) else script
        self.ledger.secrets = Secrets.of(os.environ)
        self.meter = meter = Meter(self.ledger, self.limits)
        host = Host(Shell(self.state / "jobs", self.sandbox, meter.watch), meter, self._spend, self.progress.append)
        schema = schema or Summary.model_json_schema()
        request = Request(ROLES[tools], prompt, schema, parse, tools, self.repo, self.folder, {}, images=images)
        return (agent or load_agent(self.mock.spec(model), Options(**options))).answer(request, host)

    def _spend(self, usage):
        self.spent += usage
        self.meter.spend(usage)

    def use(self, *steps, **keys):
        """What the model is told about each of these calls, made in one step."""
        before = len(self.said("tool"))
        self.requests.clear()
        step = Says(calls=[call for step in steps for call in step.calls])
        assert self.call(step, calls("reply", summary="ok"), **keys) == {"summary": "ok"}
        return [text.split("\n", 1)[1].split("\n\n<status>")[0] for text in self.said("tool")[before:]]

    def transcript(self):
        path = self.folder / "transcript.jsonl"
        return [json.loads(line) for line in path.read_text().splitlines()] if path.exists() else []

    def said(self, role):
        return [line["content"] for line in self.transcript() if line["role"] == role]

    def waits(self):
        return [standing for standing in self.ledger.all(StateChanged) if standing.state == "waiting"]


@pytest.fixture
def rig_on(project, monkeypatch):
    monkeypatch.setattr("nextleg.agents.outages.SHORTEST_PAUSE", 0.001)
    with ExitStack() as stack:
        tables = open_tables(project.root / "state")
        stack.callback(tables.close)
        yield lambda api: Rig(project, stack.enter_context(ProviderMock(api)), tables, monkeypatch)


@pytest.fixture(params=APIS)
def api_rig(request, rig_on):
    """A rig on each api in turn."""
    return rig_on(request.param)


@pytest.fixture
def rig(rig_on):
    """A rig for what does not depend on the api."""
    return rig_on("chat")

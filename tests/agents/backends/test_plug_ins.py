import pytest

from nextleg.orchestrator.contract.errors import InputError

BACKEND = """\
from nextleg.agents.backends.protocol import RateLimited


class Echo:
    def __init__(self, argument, options):
        self.answer_to_all, self.limited = int(argument), False

    def answer(self, request, host):
        if not self.limited:
            self.limited = True
            raise RateLimited("busy", 0.05)
        return {"answer": self.answer_to_all, "summary": request.prompt}
"""


@pytest.fixture(autouse=True)
def installed(tmp_path, monkeypatch):
    about = tmp_path / "site/echo_backend-1.0.dist-info"
    about.mkdir(parents=True)
    (about / "METADATA").write_text("Name: echo-backend\nVersion: 1.0\n")
    (about / "entry_points.txt").write_text("[nextleg.backends]\necho = echo_backend:Echo\nbroken = gone:Agent\n")
    (about.parent / "echo_backend.py").write_text(BACKEND)
    monkeypatch.syspath_prepend(about.parent)


def test_an_installed_package_adds_a_kind_of_agent_and_its_limit_is_a_wait(agent_rig):
    agent = agent_rig("echo:7")
    assert dict(agent.ask("Hello.")) == {"answer": 7, "summary": "Hello.\n"}
    assert (agent.failures, agent.states) == ([], ["waiting", "running"])


def test_it_is_listed_among_the_known_kinds(agent_rig):
    with pytest.raises(InputError, match="replay, broken, echo"):
        agent_rig("eco:7")


def test_a_broken_one_is_named(agent_rig):
    with pytest.raises(InputError, match="gone:Agent cannot be loaded"):
        agent_rig("broken:")

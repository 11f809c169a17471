"""The real programs against a scripted provider that is overloaded, failing or gone."""

import pytest

from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.ledger.activity import StateChanged
from support.calling import Waited
from support.program_mock import Refuse, Say

pytestmark = pytest.mark.programs
each_program = pytest.mark.parametrize("spec", ["claude", "codex"])


def shut(model):
    model.shutdown()
    model.server_close()


def outlasts(agent, model, fail, waits):
    """Let the provider fail until the run has waited so often, then check that the call lost nothing by it."""
    model.script = lambda seen: fail() if agent.states.count("waiting") < waits else Say({"answer": 42})
    assert agent.ask().answer == 42
    assert (agent.states, agent.failures, agent.spent.calls) == (["waiting", "running"] * waits, [], 1)


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr("nextleg.agents.outages.SHORTEST_PAUSE", 0.01)


@each_program
def test_an_overload_outlasts_the_three_tries_of_a_call(spec, agent_rig, model):
    outlasts(
        agent_rig(spec), model, lambda: Refuse(529, {"type": "overloaded_error", "message": "Overloaded"}), waits=4
    )


@each_program
@pytest.mark.parametrize("status", [500, 503])
def test_a_server_error_is_a_wait(spec, status, agent_rig, model):
    agent = agent_rig(spec)
    outlasts(agent, model, lambda: Refuse(status, {"type": "api_error", "message": "Sorry"}), waits=1)
    assert f"{spec} is unavailable" in agent.ledger.all(StateChanged)[0].reason


@each_program
def test_a_dropped_connection_is_a_wait(spec, agent_rig, model):
    def hang_up():
        raise TimeoutError  # The server closes the connection of a handler that fails.

    model.script = lambda seen: Say({"answer": 1})
    agent = agent_rig(spec)
    agent.ask()
    model.script = lambda seen: hang_up()
    with pytest.raises(Waited, match="is unavailable"):
        agent.refuse_to_wait().ask()


@each_program
def test_a_provider_that_goes_away_is_waited_for_also_after_a_restart(spec, agent_rig, model):
    model.script = lambda seen: Say({"answer": 1})
    agent = agent_rig(spec)
    agent.ask()
    shut(model)
    with pytest.raises(Waited, match="is unavailable"):
        agent.after_a_restart().refuse_to_wait().ask(name="later")


@each_program
def test_an_address_where_nothing_has_ever_answered_blocks_at_once(spec, agent_rig, model):
    shut(model)
    agent = agent_rig(spec)
    with pytest.raises(Halt, match=f"Nothing answers at 127.0.0.1:{model.server_port}"):
        agent.ask()
    assert agent.states == []

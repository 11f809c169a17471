"""Waiting for a provider, through `cmd:` agents. The clock is made up, so hours take no time."""

import threading
from types import SimpleNamespace

import pytest

from nextleg.agents import outages
from nextleg.agents.backends.programs.faults import fault_of
from nextleg.agents.backends.protocol import CallFailed, Unavailable
from nextleg.orchestrator.config.settings import read_settings
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.ledger.activity import StopRequest
from support.calling import Waited
from support.project import until

DOWN = "cmd:sh -c 'exit 75'"


@pytest.fixture(autouse=True)
def every_pause_is_over(monkeypatch):
    monkeypatch.setattr(outages, "time", SimpleNamespace(time=lambda: float("inf")))


def pauses_of(agent):
    pauses = []
    agent.meter.wait = lambda reason, seconds: pauses.append(seconds)
    return pauses


def test_the_pauses_grow_and_last_two_hours_and_a_resume_gets_two_more(agent_rig):
    agent = agent_rig(DOWN)
    for _ in range(2):
        agent = agent.after_a_restart()
        pauses = pauses_of(agent)
        with pytest.raises(Halt, match=r"unavailable .* for 12\d minutes") as caught:
            agent.ask(name="same")
        assert (caught.value.state, agent.failures) == ("blocked", [])
        assert pauses[:10] == [2, 2, 4, 8, 16, 32, 64, 128, 256, 300] and 7200 <= sum(pauses) < 7500
        with pytest.raises(Halt, match="unavailable"):
            agent.meter.watch()  # As a call beside this one does.


def test_a_new_driver_goes_on_with_the_backoff_however_long_the_run_was_stopped(agent_rig):
    agent, pauses = agent_rig(DOWN), []
    for _ in range(4):
        with pytest.raises(Waited) as caught:
            agent.after_a_restart().refuse_to_wait().ask(name="same")
        pauses.append(caught.value.seconds)
    assert pauses == [2, 2, 4, 8]


def test_an_answer_ends_the_outage(agent_rig, program):
    agent = agent_rig(f"cmd:{program('agent', 'sys.exit(75) if nth % 5 else say(answer=nth)')}")
    pauses = pauses_of(agent)
    assert [agent.ask().answer, agent.ask().answer] == [5, 10]
    assert (pauses, agent.failures, agent.spent.calls) == ([2, 2, 4, 8] * 2, [], 2)


def test_tries_that_meet_an_outage_do_not_use_up_the_time_budget(agent_rig, program):
    agent = agent_rig(f"cmd:{program('agent', 'sys.exit(75) if nth < 3 else say()')}")
    left = []
    agent.meter.wait = lambda reason, seconds: left.append(agent.meter.left().seconds)
    answer = agent.caller.agents["generator"].answer

    def slowly(request, host):
        agent.meter._seconds += 200
        return answer(request, host)

    agent.caller.agents["generator"].answer = slowly
    agent.ask()
    assert left == pytest.approx([480 * 60] * 2, abs=100)


@pytest.mark.parametrize("state", ["paused", "cancelled"])
def test_the_wait_is_open_to_a_stop(agent_rig, state):
    agent = agent_rig("cmd:sh -c 'echo API Error: 529 Overloaded; exit 1'")
    threading.Thread(target=lambda: until(lambda: agent.states) and agent.ledger.add(StopRequest(state=state))).start()
    with pytest.raises(Halt) as caught:
        agent.ask()
    assert (caught.value.state, agent.states[0], agent.failures) == (state, "waiting", [])


@pytest.mark.parametrize(("address", "outcome"), [("http://127.0.0.1:1", Halt), ("https://api.anthropic.com", Waited)])
def test_only_an_address_of_the_users_can_be_wrong(agent_rig, address, outcome):
    meter = agent_rig(DOWN).refuse_to_wait().meter
    with pytest.raises(outcome):
        outages.Outages(meter, "agent", 120).wait(Unavailable("agent", "no connection", address=address))


@pytest.mark.parametrize(
    ("message", "kind"),
    [
        ("API Error: 529 Overloaded", Unavailable),
        ("API Error: 502 Sorry. If it persists, check your inference gateway", Unavailable),
        ("unexpected status 520 <unknown status code>: no authentication server", Unavailable),
        ("We’re currently experiencing high demand, which may cause temporary errors.", Unavailable),
        ("Selected model is at capacity. Please try a different model.", Unavailable),
        ("Connection failed: error sending request", Unavailable),
        ("API Error: Unable to connect to API (ECONNRESET)", Unavailable),
        ("Request timed out", Unavailable),
        ("exception TypeError: fetch failed sending request", Unavailable),
        ("The service has a problem (503)", Unavailable),
        ('File "agent.py", line 503, in main', CallFailed),
        ("Error: 500,000 tokens are too many", CallFailed),
        ("Internal error", CallFailed),
        ("stream disconnected before completion: Incomplete response returned, reason: content_filter", CallFailed),
    ],
)
def test_an_outage_is_told_from_a_failed_try(message, kind):
    assert type(fault_of("agent", message, "Log in.")) is kind


def test_the_settings_say_how_long_to_wait(project):
    (project.repo / "nextleg.toml").write_text('outage_minutes = "8h"')
    assert read_settings(project.repo).options.outage_minutes == 480

import pytest

from nextleg.agents.backends.protocol import CallFailed, RateLimited
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.ledger.activity import Call, StateChanged
from nextleg.orchestrator.ledger.decisions import OwnerDecision, SetAside
from support.calling import Waited, agent_rig_for


class Scripted:
    def __init__(self, outcome):
        self.outcome, self.calls = outcome, 0

    def answer(self, request, host):
        self.calls += 1
        if isinstance(self.outcome, BaseException):
            raise self.outcome
        return {"answer": self.outcome}


@pytest.fixture
def rig(tmp_path):
    with agent_rig_for("cmd:true", tmp_path, fallback=["cmd:false"]) as rig:
        yield rig.refuse_to_wait()


def play(rig, own, spare):
    rig.caller.agents["generator"], rig.caller.fallbacks.agents["cmd:false"] = agents = Scripted(own), Scripted(spare)
    return agents


@pytest.mark.parametrize(
    ("fault", "calls"),
    [(CallFailed("crashed"), 3), (Halt("blocked", "no credit"), 1), (RateLimited("usage limit", 5 * 3600), 1)],
)
def test_a_fallback_takes_over_and_stays_after_a_restart(rig, fault, calls):
    own, _ = play(rig, fault, 7)
    assert (rig.ask().answer, rig.after_a_restart().ask(name="later").answer, own.calls) == (7, 7, calls)
    [decision] = rig.ledger.all(OwnerDecision)
    assert decision.text.startswith("cmd:false took over as the generator") and str(fault) in decision.text
    assert rig.ledger.last(Call).agent == "cmd:false"


def test_a_short_limit_is_waited_for_and_a_cancel_is_no_fault_of_the_agents(rig):
    for fault, raised in [(RateLimited("busy", 60), Waited), (Halt("cancelled", "on request"), Halt)]:
        _, spare = play(rig, fault, 7)
        with pytest.raises(raised):
            rig.ask()
        assert not spare.calls


def test_the_agent_comes_back_when_its_limit_ends(rig, monkeypatch):
    own, _ = play(rig, RateLimited("usage limit", 5 * 3600), 7)
    rig.ask()
    own.outcome, until = 1, rig.ledger.last(SetAside).until
    monkeypatch.setattr("time.time", lambda: until + 1)
    assert rig.ask().answer == 1


def test_when_all_fail_the_run_blocks_and_a_resume_starts_from_the_first(rig):
    own, spare = play(rig, CallFailed("crashed"), CallFailed("crashed too"))
    with pytest.raises(Halt, match="crashed too"):
        rig.ask()
    assert (own.calls, spare.calls) == (3, 3)
    rig.ledger.add(StateChanged(state="blocked"))
    own.outcome = 1
    assert rig.ask().answer == 1

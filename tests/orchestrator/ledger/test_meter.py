"""The budget's clock and requests to stop, on a clock that the tests move."""

from types import SimpleNamespace

import pytest

from nextleg.orchestrator.contract.budget import Limits
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.ledger import meter as metering
from nextleg.orchestrator.ledger.activity import StopRequest
from nextleg.orchestrator.ledger.meter import Meter
from nextleg.orchestrator.session.driving import open_ledger


@pytest.fixture
def ledger(tmp_path):
    with open_ledger(home=tmp_path) as opened:
        yield opened


@pytest.fixture
def clock(monkeypatch):
    """Time passes only in `sleep`, which then calls `meanwhile` for what another job does."""

    def sleep(seconds):
        clock.now += seconds
        clock.meanwhile()

    clock = SimpleNamespace(now=1000.0, sleep=sleep, meanwhile=lambda: None)
    clock.time = clock.monotonic = lambda: clock.now
    monkeypatch.setattr(metering, "time", clock)
    return clock


@pytest.mark.parametrize(("other_job", "counted"), [(None, 10), ("watch_idle", 10), ("watch", 40)])
def test_a_wait_counts_only_while_another_job_is_at_work(ledger, clock, other_job, counted):
    meter = Meter(ledger, Limits(minutes=1))
    clock.sleep(10)
    meter.watch()
    if other_job:
        clock.meanwhile = getattr(meter, other_job)
    meter.wait("rate limited", 30)
    assert 60 - meter.left().seconds == pytest.approx(counted, abs=0.5)


def test_the_time_budget_ends_a_job_while_another_waits(ledger, clock):
    meter = Meter(ledger, Limits(minutes=1))
    clock.meanwhile = meter.watch
    with pytest.raises(Halt, match="1 minutes is used up"):
        meter.wait("rate limited", 3600)


@pytest.mark.parametrize("requests", [["cancelled", "paused"], ["paused", "cancelled"], ["cancelled"]])
def test_the_next_driver_finds_a_pending_cancel(ledger, requests):
    ledger.add(*(StopRequest(state=state) for state in requests))
    with pytest.raises(Halt, match="cancelled"):
        Meter(ledger, Limits()).between_steps()

"""Whole runs through the command line, with the real prompts and a scripted model. `pytest -s` prints the figures."""

import json
from itertools import pairwise

import pytest

from support.project import UNITTEST, WHOLE, Outcome, until
from support.provider_mock import APIS, Fails, ProviderMock, Says, calls, tool_names, turns

STEPS = 40
GRADES = {"criteria": [{"id": name, "met": True, "evidence": "ran the tests"} for name in ("goal", "request")]}


def generator_steps():
    work = [
        Says("First a look.", [("read", {"path": "slug.py"}), ("search", {"pattern": "slugify"})], thinking="Hm."),
        calls("todo", add=["Write it", "Test it"], doing=[1]),
        calls("shell", command="cd tests && seq 9000"),
        calls("edit", path="../slug.py", old="not there", new=""),
        calls("write", path="../slug.py", content=WHOLE),
        calls("shell", command=f"cd .. && {UNITTEST}"),
    ]
    more = [calls("shell", command=f"echo {number}") for number in range(STEPS - len(work) - 1)]
    return [*work, *more, calls("reply", summary="Wrote slugify.")]


@pytest.fixture
def serve(monkeypatch):
    def serve(api, script):
        mock = ProviderMock(api, script)
        for name, value in mock.environment.items():
            monkeypatch.setenv(name, value)
        return mock

    return serve


@pytest.mark.slow
@pytest.mark.parametrize("api", APIS)
def test_a_goal_is_done_in_forty_steps_whose_requests_only_grow(project, serve, api):
    script = [*generator_steps(), calls("shell", command=UNITTEST), Says(f"My grades: {json.dumps(GRADES)}")]
    with serve(api, script) as mock:
        outcome = project.cli("run", project.goal(), "--agent", mock.spec(), "--sandbox", "off").is_("done")
    assert project.read(outcome, "slug.py") == WHOLE.strip()
    assert outcome["spent"]["tokens"] == 110 * len(script)
    assert "Ran 2 tests" in str(turns(mock.requests[-1])[-1])
    assert "Wrote slugify" not in str(mock.requests[-1])

    requests = [request for request in mock.requests if "edit" in tool_names(request)]
    kept = [begins_with(later, earlier) for earlier, later in pairwise(requests)]
    print(f"\n{api}: first request {mock.sizes[0]:,} bytes; {sum(kept)} of {len(kept)} begin with the one before")
    assert kept == [True] * (STEPS - 1)
    assert mock.sizes[0] < 10_000


def begins_with(later, earlier):
    """Byte for byte, once the later request's new messages are taken off."""
    key = "messages" if "messages" in later else "input"
    return json.dumps(later | {key: later[key][: len(earlier[key])]}) == json.dumps(earlier)


@pytest.mark.slow
def test_a_rate_limit_shows_in_status_and_is_open_to_cancel(project, serve):
    with serve("chat", [Fails(429, {"message": "Slow down"}, {"retry-after": 3600})]) as mock:
        running = project.spawn("run", project.goal(), "--agent", mock.spec(), "--sandbox", "off")
        try:
            until(lambda: mock.requests or running.poll() is not None)
            status = until(lambda: (status := project.cli("status").json)["state"] != "running" and status)
        finally:
            project.cli("cancel")
        Outcome(running).is_("cancelled")
    assert (status["state"], "rate limited" in status["reason"]) == ("waiting", True)


@pytest.mark.slow
def test_a_money_limit_in_the_goal_needs_a_price(project):
    outcome = project.cli("run", project.goal(budget={"usd": 1}), "--agent", "openai:unlisted", "--sandbox", "off")
    assert outcome.code == 2
    assert "price of openai:unlisted is not known" in outcome.stdout + outcome.stderr

"""The status bar, the transcript, fresh contexts, and models that go round in circles."""

import re
from datetime import datetime

import pytest

from nextleg.agents.backends.protocol import CallFailed
from nextleg.orchestrator.contract.budget import Limits
from support.provider_mock import Fails, Says, calls, text_of, tool_names, turns

DONE = calls("reply", summary="ok")
TOO_LONG = Fails(400, {"code": "context_length_exceeded", "message": "Too much"})
PARTS = {
    "errors": r'ToolError: .* does not exist\narguments: \{"path": "gone"\}\nstack: .*files.py:\d+ read.*\nhint: ',
    "todo": r"1\. \[done since [\d:]{8}\] Look\n  2\. \[doing since .{8}\] Mend\n  3\. \[pending since .{8}\] Test",
    "tool_counts": r"calls: .*shell 2, read 1",
    "timestamps": r"\[\d{4}-\d\d-\d\d \d\d:\d\d:\d\d\]",
    "directory": r"directory: \S+/repo/tests\n",
}


def echo(number, size=100):
    return Says(calls=[("shell", {"command": f"echo step-{number}"})], tokens=(size, 10))


@pytest.mark.parametrize("off", [None, *PARTS])
def test_each_part_of_the_status_bar_has_its_own_switch(rig, off):
    step = [
        ("todo", {"add": ["Look", "Mend", "Test"], "done": [1], "doing": [2]}),
        ("shell", {"command": "cd tests"}),
        ("shell", {"command": "true"}),
        ("read", {"path": "gone"}),
    ]
    rig.call(Says(calls=step), DONE, status_bar={off: False} if off else {})
    told = text_of(turns(rig.requests[1]))
    assert [part for part, pattern in PARTS.items() if not re.search(pattern, told)] == ([off] if off else [])
    assert "gone does not exist" in told
    assert ("todo" in tool_names(rig.requests[0])) == (off != "todo")


def test_times_are_on_user_and_tool_messages_and_never_in_the_system_prompt(rig):
    rig.call(echo(1), DONE)
    stamped = [turn["role"] for turn in turns(rig.requests[1]) if re.search(PARTS["timestamps"], text_of(turn))]
    assert stamped == ["user", "tool"]


def test_the_bar_shows_what_is_left_and_warns_near_the_end(rig):
    rig.limits = Limits(tokens=1000, usd=2, minutes=60)
    rig.call(echo(1), echo(2, 800), DONE, prices={"mock": {"input": 1000, "output": 0}})
    early, late = rig.said("tool")
    assert re.search(r"left for the whole run: \d+\.\d minutes, 890 tokens, 1.90 usd\n", early)
    assert "80 tokens, 1.10 usd. That is nearly all" in late


def test_the_transcript_has_a_line_for_each_message(rig):
    rig.call(Says("Looking.", [("read", {"path": "gone"})], cached=40), DONE)
    lines = rig.transcript()
    assert [line["role"] for line in lines] == ["system", "user", "assistant", "tool", "assistant"]
    assert all(datetime.fromisoformat(line["time"]).tzinfo for line in lines)
    assert lines[2]["tool_calls"] == [{"id": "call_1_0", "name": "read", "arguments": {"path": "gone"}}]
    assert (lines[2]["content"], lines[2]["model"], lines[2]["usage"]["cached_tokens"]) == ("Looking.", "mock", 40)
    assert (lines[3]["tool_call_id"], lines[3]["is_error"]) == ("call_1_0", True)
    assert rig.progress == ["read gone"]


def test_near_the_limit_the_model_hands_off_to_a_fresh_context(api_rig):
    script = [
        calls("todo", add=["Mend it"]),
        calls("read", path="slug.py"),
        echo(1, 8000),
        Says("Next: the regex."),
        DONE,
    ]
    assert api_rig.call(*script, context_tokens=10_000) == {"summary": "ok"}
    asking, fresh = (text_of(turns(request)) for request in api_rig.requests[3:])
    assert "nearly full" in asking
    assert "NotImplementedError" not in fresh
    assert all(part in fresh for part in ("The task.", "Next: the regex.", "] Mend it"))


def test_useful_handoffs_never_trip_the_breaker(rig):
    script = [step for n in range(4) for step in (echo(f"{n}a"), echo(f"{n}b"), echo(n, 8000), Says("Notes."))]
    assert rig.call(*script, DONE, context_tokens=10_000) == {"summary": "ok"}


@pytest.mark.parametrize(
    "failure",
    [[echo(1, 8000), Says("Notes.")], [echo(1), echo(2), echo(3, 8000), Says("")], [echo(1), TOO_LONG]],
    ids=["full-again-at-once", "nothing-written", "overflow"],
)
def test_three_failed_handoffs_in_a_row_trip_the_breaker(rig, failure):
    reply = rig.call(*failure * 4, context_tokens=10_000)
    assert "filled up 3 times in a row" in reply["summary"]
    assert len(rig.requests) == 3 * len(failure)


def test_an_overflow_teaches_the_real_limit(rig):
    before, after = [echo(1, 2000), echo(2, 5000), echo(3, 8000), TOO_LONG], [echo(4), echo(5), echo(6, 7000)]
    rig.call(*before, *after, Says("Notes."), DONE)
    assert "nearly full" in text_of(turns(rig.requests[-2])[-1])


def test_a_prompt_that_does_not_fit_is_a_failed_call(rig):
    with pytest.raises(CallFailed, match="does not fit the model's context"):
        rig.call(TOO_LONG)


@pytest.mark.parametrize(
    ("step", "requests", "said"),
    [
        (lambda n: calls("read", path="slug.py"), 4, "one call: read"),
        (lambda n: echo(n % 2), 8, "one call: shell"),
        (lambda n: calls("shell", command="echo x >>log; cat log"), 12, "one call: shell"),
        (lambda n: calls("edit", path="slug.py", old=f"guess {n}", new=""), 5, "one error: `old` is not in"),
        (lambda n: calls("shell", command=f"echo broken; exit 1 # {n}"), 5, "one error: broken"),
    ],
)
def test_a_generator_that_repeats_itself_is_warned_and_then_ends_its_round(rig, step, requests, said):
    reply = rig.call(lambda _: step(len(rig.requests)))
    assert f"ended early: the model kept repeating {said}" in reply["summary"]
    assert len(rig.requests) == requests
    assert "You are repeating yourself" in text_of(turns(rig.requests[-1])[-1])


def test_for_other_roles_repeating_is_a_failed_call(rig):
    with pytest.raises(CallFailed, match="kept repeating"):
        rig.call(lambda _: echo(1), tools="inspect")


def test_running_one_test_between_edits_is_not_repeating(rig):
    test = calls("shell", command="echo 1 failed; exit 1")
    script = [step for n in range(6) for step in (calls("write", path="slug.py", content=f"try {n}"), test)]
    assert rig.call(*script, DONE) == {"summary": "ok"}

import json
from pathlib import Path

import pytest

from nextleg.orchestrator.api import control
from support.looping import HOUR, start_doomed_tick
from support.project import until

SEND = {"id": "send", "action": "cat message >> outbox", "verify": ["test -s outbox"]}


@pytest.fixture(autouse=True)
def message(loop):
    loop.write("message", "hello\n")


def test_an_action_asks_first_and_acts_once(loop):
    asking = loop.define(SEND).ticks_to("needs-input", "send")
    assert "hello" in asking.question.text and loop.ticks_to("needs-input", "send").question == asking.question
    assert loop.state["must_ask"] == ["send: action cat message >> outbox"] and not loop.lines()
    loop.answer("approve")
    loop.ticks_to("done")
    loop.ticks_to("done")
    assert loop.lines() == ["hello"] and loop.state["qa"] == ["send: passed: test -s outbox"]


@pytest.mark.parametrize("change", ["named file", "content", "output", "command"])
def test_an_approval_does_not_cover_other_content(loop, change):
    steps = [{"id": "make", "run": 'echo a > "$NEXTLEG_OUT/made"'}, {**SEND, "content": "extra/*"}]
    asking = loop.define(*steps).ticks_to("needs-input", "send")
    loop.answer("approve")
    if change == "command":
        loop.define(steps[0], {**steps[1], "action": "cat message message >> outbox"})
    else:
        made = f"state/runs/{asking.run}/outputs/make/made"
        loop.write({"named file": "message", "content": "extra/new", "output": made}[change], "other\n")
    assert loop.ticks_to("needs-input", "send").question.id != asking.question.id and not loop.lines()
    loop.answer("approve")
    loop.ticks_to("done")


def test_a_question_about_old_content_is_withdrawn(loop):
    loop.define(SEND)
    for text in ("one\n", "two\n", "one\n"):
        loop.write("message", text)
        assert text in loop.ticks_to("needs-input", "send").question.text
    loop.answer("approve")
    loop.ticks_to("done")
    assert loop.lines() == ["one"]


def test_a_no_ends_the_cycle_and_the_next_asks_anew(loop):
    loop.define(SEND, schedule="@hourly").tick()
    loop.answer("reject", "too long")
    assert "too long" in loop.ticks_to("cancelled").reason
    loop.ticks_to("waiting")
    loop.ticks_to("needs-input", "send", after=HOUR)
    assert not loop.lines()


def test_an_action_that_only_claims_success_is_blocked_and_not_repeated(loop):
    loop.define({"id": "send", "action": "echo try >> outbox", "ask": False, "verify": [{"file": "receipt"}]})
    for _ in range(2):
        assert "does not exist" in loop.ticks_to("blocked", "send").reason
    assert loop.lines() == ["try"] and "loop resume" in loop.last.next
    loop.ticks_to("blocked", "send", resume=True)
    loop.write("receipt")
    loop.ticks_to("done")
    assert loop.lines() == ["try", "try"]


def test_a_failed_action_asks_again_before_its_second_try(loop):
    loop.define({"id": "send", "action": "test -e up && echo sent >> outbox"}).tick()
    loop.answer("approve")
    loop.ticks_to("blocked", "send")
    loop.write("up")
    assert "tried before" in loop.ticks_to("needs-input", "send", resume=True).question.text
    loop.answer("approve")
    loop.ticks_to("done")
    assert loop.lines() == ["sent"] and "it has no check" in loop.state["qa"][0]


def killed_while_sending(loop, **keys):
    loop.define({"id": "send", "action": "echo sent >> outbox; touch sending; sleep 100", "ask": False, **keys})
    process = start_doomed_tick(loop.file, loop.now, {}, set())
    until((loop.root / "sending").exists)
    return process


@pytest.mark.parametrize(
    ("verify", "state"), [(["test -s outbox"], "done"), ([], "needs-input"), (["ls"], "needs-input")]
)
def test_after_a_crash_an_action_is_verified_or_asked_about(loop, verify, state):
    process = killed_while_sending(loop, verify=verify)
    process.kill()
    process.join()
    assert loop.tick().state == state
    if state == "needs-input":
        loop.answer("reject")
        loop.ticks_to("done")
    assert loop.lines() == ["sent"]


def test_a_second_tick_does_nothing_and_a_pause_is_no_leave_to_send_again(loop):
    process = killed_while_sending(loop)
    busy = loop.ticks_to("running", "send")
    assert "Another process" in busy.warnings[-1]
    process.terminate()
    process.join()
    loop.ticks_to("needs-input", "send", resume=True)
    assert loop.lines() == ["sent"]


def test_a_reminder_that_was_cut_off_is_tried_again(loop):
    wait = {"files": "inbox/*", "deadline": 0, "remind": "echo reminded >> outbox"}
    start_doomed_tick(loop.define({"id": "collect", "wait": wait}).file, loop.now, {}, {"intent"}).join()
    for _ in range(2):
        loop.ticks_to("waiting", "collect")
    assert loop.lines() == ["reminded"]


def test_a_command_is_repaired_then_blocked_and_recovers_by_itself(loop):
    loop.define({"id": "draw", "run": "echo try >> outbox; cat font"}).ticks_to("blocked", "draw")
    assert len(loop.lines()) == 3 and "font" in loop.state["blockers"][0]
    loop.write("font")
    loop.ticks_to("done")


@pytest.mark.parametrize(("route", "state"), [("block", "blocked"), ("skip", "done"), ("end", "cancelled")])
def test_a_step_overrides_the_loop_which_overrides_the_table(loop, route, state):
    step = {"id": "draw", "run": "echo try >> outbox; false", "routes": {"failed": route}}
    assert loop.define(step, routes={"failed": "end"}).tick().state == state and loop.lines() == ["try"]


def test_checks_take_figures_and_people(loop):
    loop.write("score", "0.4")
    loop.define({"id": "qa", "verify": [{"human": "Does it read well?"}, {"run": "cat score", "at_least": 0.5}]})
    assert "0.4 is " in loop.ticks_to("blocked", "qa").reason
    loop.write("score", "0.5")
    loop.ticks_to("needs-input", "qa")
    loop.answer("reject", "no")
    loop.ticks_to("blocked", "qa")
    loop.ticks_to("needs-input", "qa", resume=True)
    loop.answer("approve")
    loop.ticks_to("done")


def test_pause_holds_until_resume_and_cancel_ends_the_cycle(loop):
    run = loop.define({"id": "rest", "wait": {"time": "1h"}}, SEND).tick().run
    control.pause(run)
    loop.ticks_to("paused", "rest")
    loop.ticks_to("paused", "rest", after=HOUR)
    loop.ticks_to("needs-input", "send", resume=True)
    assert [step.state for step in control.status(run).checkpoints] == ["passed", "active"]
    loop.answer("approve")
    control.cancel(run)
    loop.ticks_to("cancelled")
    assert not loop.lines()


def test_notify_hears_of_a_stop_once(loop):
    loop.define(SEND).tick(notify="cat >> told")
    loop.tick()
    loop.answer("approve")
    loop.tick()
    assert [json.loads(line)["state"] for line in loop.lines("told")] == ["needs-input", "done"]


def test_secrets_reach_only_commands_that_are_lent_them_and_no_state_file(loop, monkeypatch):
    monkeypatch.setenv("CHAT_TOKEN", "a-made-up-value")
    monkeypatch.setenv("OTHER_TOKEN", "another-made-up-value")
    loop.define({"id": "show", "run": 'echo "$CHAT_TOKEN/$OTHER_TOKEN" | tee outbox; false'}, env="CHAT_TOKEN").tick()
    assert loop.lines() == ["a-made-up-value/"]
    for name in ("state.md", "state.json"):
        text = Path(loop.last.folder, name).read_text()
        assert "secret:CHAT_TOKEN" in text and "made-up" not in text

"""`claude` and `codex` against scripted stand-ins, for what the real ones in tests/programs cannot be made to do."""

import time
from datetime import datetime, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.agents.backends.programs import common
from nextleg.agents.backends.programs.faults import fault_of, seconds_to_reset
from nextleg.agents.backends.protocol import CallFailed, RateLimited
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.options import Price
from support.calling import READER, Waited

REPLIES = {
    "claude": """
say(type="result", subtype="success", structured_output=dict(answer=nth), total_cost_usd=0.25,
    modelUsage=dict(big=dict(inputTokens=1, cacheCreationInputTokens=2, cacheReadInputTokens=4, outputTokens=3)))
""",
    "codex": """
say(type="item.completed", item=dict(type="agent_message", text=json.dumps(dict(answer=nth))))
say(type="turn.completed", usage=dict(input_tokens=7, cached_input_tokens=4, output_tokens=3))
""",
}
each_program = pytest.mark.parametrize("name", REPLIES)


@each_program
def test_noise_and_unknown_events_are_passed_over(name, agent_rig, program):
    noise = "print('warning: {'); print('[1]'); say(type='new-in-the-next-version')"
    agent = agent_rig(program(name, noise + REPLIES[name]))
    assert agent.ask().answer == 1
    assert (agent.usage.input_tokens, agent.usage.cached_tokens, agent.usage.output_tokens) == (7, 4, 3)


@each_program
def test_a_crash_is_a_failed_try_with_its_words(name, agent_rig, program):
    agent = agent_rig(program(name, "nth > 1 or sys.exit('unknown option')" + REPLIES[name]))
    assert agent.ask().answer == 2
    assert agent.failures == [f"{name} exited with 1 and no result: unknown option"]


@each_program
def test_a_silent_program_is_ended(name, agent_rig, program, monkeypatch):
    monkeypatch.setattr(common, "SILENCE_SECONDS", 0.1)
    with pytest.raises(Halt, match="reported nothing"):
        agent_rig(program(name, "time.sleep(300)")).ask()


@each_program
def test_a_finished_reply_is_kept_though_it_went_over_the_budget(name, agent_rig, program):
    assert agent_rig(program(name, REPLIES[name]), limits={"tokens": 5}).ask().answer == 1


def test_what_claude_used_before_it_was_ended_is_priced_once(agent_rig, program):
    script = """
        usage = dict(input_tokens=1_000_000)
        for block in (dict(type="text"), dict(type="tool_use", name="Bash", input=dict(command="make"))):
            say(type="assistant", message=dict(id="one", model="big", usage=usage, content=[block]))
        time.sleep(300)
    """
    agent = agent_rig(program("claude", script), limits={"usd": 1}, prices={"big": Price(input=3, output=9)})
    with pytest.raises(Halt, match="1 usd is used up"):
        agent.ask()
    assert (agent.spent.tokens, agent.spent.usd, agent.progress) == (1_000_000, 3, ["Bash make"])


def test_claude_does_not_sleep_through_a_limit_unseen(agent_rig, program):
    script = "say(type='system', subtype='api_retry', error_status=429, retry_delay_ms=55_000); time.sleep(300)"
    with pytest.raises(Waited) as caught:
        agent_rig(program("claude", script)).refuse_to_wait().ask()
    assert caught.value.seconds == 55


def test_a_codex_reviewer_that_uses_a_tool_has_failed(agent_rig, program):
    script = "say(type='item.completed', item=dict(type='file_change'))" + REPLIES["codex"]
    with pytest.raises(Halt, match="documents alone"):
        agent_rig(program("codex", script)).ask(role=READER)


@pytest.mark.parametrize(
    ("message", "kind", "words"),
    [
        ("You've hit your 5-hour limit · resets 12:40pm (UTC)", RateLimited, "5-hour"),
        ("You’ve hit your usage limit. Purchase more credits or try again at 1:05 PM.", RateLimited, "usage"),
        ("exceeded retry limit, last status: 429 Too Many Requests", RateLimited, "429"),
        ("Quota exceeded. Check your plan and billing details.", Halt, "no credit"),
        ("Quota exceeded for quota metric 'Requests per minute' (429)", RateLimited, "per minute"),
        ("Credit balance is too low", Halt, "no credit"),
        ("Not logged in · Please run /login", Halt, "Log in."),
        ("Missing environment variable: `MY_KEY`.", Halt, "Log in."),
        ("API key not valid. Please pass a valid API key.", Halt, "Log in."),
        ("The model `odd` does not exist", Halt, "its model"),
        ("stream garbled, request id: 7f-401-429-c", CallFailed, "garbled"),
        ("Prompt is too long: 401,429 tokens", CallFailed, "too long"),
    ],
)
def test_a_message_is_a_wait_a_dead_end_or_a_failed_try(message, kind, words):
    fault = fault_of("agent", message, "Log in.")
    assert type(fault) is kind
    assert words in str(fault)


@pytest.mark.parametrize(
    ("message", "seconds"),
    [
        ("try again at 1:05 PM.", 66 * 60),
        ("try again at Jan 2nd, 2030 12:00 AM.", 12 * 3600 + 60),
        ("try again at 11:00 AM.", 120),
        ("Please retry in 26.5s.", 26.5),
        ("try again in 2 days 3 hours 4 minutes.", 2 * 86400 + 3 * 3600 + 240),
        ("quota will reset after 1h2m3s", 3723),
        ("try again in 20ms", 1),
        ("try again at 99:99 PM", 120),
    ],
)
def test_the_reset_is_read_from_the_message(message, seconds):
    assert seconds_to_reset(message, datetime(2030, 1, 1, 12)) == seconds


@given(st.integers(1, 30 * 86400))
def test_a_wait_never_ends_before_the_reset(ahead):
    now = datetime.fromtimestamp(1_900_000_000)
    reset = now + timedelta(seconds=ahead)
    waited = seconds_to_reset(f"try again at {reset:%b} {reset.day}th, {reset:%Y %I:%M %p}.", now)
    assert 0 <= waited - (time.mktime(reset.timetuple()) - now.timestamp()) <= 60

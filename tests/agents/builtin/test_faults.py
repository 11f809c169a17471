"""Each way in which a provider fails, through the real SDKs."""

import threading
import time
from email.utils import formatdate

import pytest

from nextleg.agents.backends.protocol import CallFailed
from nextleg.agents.builtin.faults import fault_in
from nextleg.orchestrator.contract.budget import Limits
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.ledger.activity import StopRequest
from support.project import until
from support.provider_mock import Fails, Says, calls, text_of, turns

DONE = calls("reply", summary="ok")
TOUCH = [("shell", {"command": "touch made"})]
LIMITED = {"type": "rate_limit_error", "message": "Slow down. See your billing page."}


def cancel_when(rig, condition):
    threading.Thread(target=lambda: until(condition) and rig.ledger.add(StopRequest(state="cancelled"))).start()


def halts(rig, state, *script, **keys):
    with pytest.raises(Halt) as halt:
        rig.call(*script, **keys)
    assert halt.value.state == state
    return halt.value.reason


@pytest.mark.parametrize(
    ("api", "status", "error", "said"),
    [
        ("messages", 401, {"type": "authentication_error", "message": "invalid x-api-key"}, "ANTHROPIC_API_KEY"),
        ("messages", 402, {"type": "billing_error", "message": "Pay up"}, "no credit"),
        ("messages", 400, {"type": "invalid_request_error", "message": "Your credit balance is too low"}, "no credit"),
        ("messages", 429, LIMITED | {"details": {"error_code": "enforced_spend_limit_reached"}}, "no credit"),
        ("messages", 429, LIMITED | {"details": {"error_code": "contract_spend_limit_reached"}}, "no credit"),
        ("messages", 404, {"type": "not_found_error", "message": "model: mock"}, "names no model"),
        ("responses", 429, {"type": "insufficient_quota", "message": "Quota exceeded"}, "no credit"),
        ("responses", 400, {"code": "model_not_found", "message": "No"}, "names no model"),
        ("responses", 403, {"message": "Not for you"}, "OPENAI_API_KEY"),
        ("chat", 429, {"type": "insufficient_quota", "message": "Quota exceeded"}, "no credit"),
        ("chat", 401, {"code": "invalid_api_key", "message": "Incorrect API key"}, "OPENAI_API_KEY"),
        ("chat", 404, "model 'mock' not found", "names no model"),
        ("chat", 404, {"message": "No such route"}, "OPENAI_BASE_URL"),
    ],
)
def test_what_trying_again_cannot_mend_blocks_at_once(rig_on, api, status, error, said):
    rig = rig_on(api)
    assert said in halts(rig, "blocked", Fails(status, error), DONE)
    assert (len(rig.requests), rig.waits()) == (1, [])


def test_a_rate_limit_is_waited_out_in_the_open_and_the_history_is_kept(api_rig):
    api_rig.call(Says(calls=TOUCH), Fails(429, LIMITED, {"retry-after-ms": 30}), DONE)
    assert api_rig.requests[1] == api_rig.requests[2]
    assert ["is rate limited" in wait.reason for wait in api_rig.waits()] == [True]


def test_a_wait_of_an_hour_shows_its_end_and_can_be_cancelled(api_rig):
    cancel_when(api_rig, api_rig.waits)
    halts(api_rig, "cancelled", Fails(429, LIMITED, {"retry-after": 3600}))
    assert api_rig.waits()[0].until == pytest.approx(time.time() + 3600, abs=120)
    assert len(api_rig.requests) == 1


@pytest.mark.parametrize(
    ("headers", "message", "seconds"),
    [
        ({"x-ratelimit-remaining-tokens": "0", "x-ratelimit-reset-tokens": "6m0.5s"}, "", 360.5),
        ({}, "Please try again in 250ms.", 0.25),
        *(({"retry-after": value}, "", None) for value in ("soon", "-1", "nan", "inf", "")),
    ],
)
def test_the_reset_is_read_in_every_form(headers, message, seconds):
    assert fault_in({"message": message}, 429, headers).seconds == seconds


def test_the_reset_may_be_a_date():
    headers = {"retry-after": formatdate(time.time() + 3600, usegmt=True)}
    assert fault_in({}, 429, headers).seconds == pytest.approx(3600, abs=60)


def test_a_silent_socket_is_closed_on_cancel(api_rig):
    cancel_when(api_rig, lambda: api_rig.requests)
    halts(api_rig, "cancelled", Says("Thinking", then="silence"))
    assert api_rig.mock.hung_up.wait(60)


def test_passing_faults_back_off_and_the_sdk_adds_no_tries(api_rig):
    api_rig.call(Fails(500, "oops"), Fails(529, {"type": "overloaded_error"}), Fails(408, {}), DONE)
    assert (len(api_rig.requests), len(api_rig.waits())) == (4, 3)


def test_an_outage_is_waited_for_with_the_history_kept_and_blocks_in_the_end(rig):
    reason = halts(rig, "blocked", Says(calls=TOUCH), *[Fails(503, "down")] * 99, outage_minutes=0.002)
    assert "HTTP 503: down" in reason and "Resume when it is back" in reason
    assert len(rig.waits()) > 1 and rig.requests[1] == rig.requests[-1]


def test_an_address_where_nothing_has_ever_answered_blocks_at_once(api_rig):
    api_rig.mock.__exit__()
    assert f"Nothing answers at {api_rig.mock.url.removeprefix('http://')}" in halts(api_rig, "blocked")
    assert api_rig.waits() == []


def test_a_server_that_answered_earlier_in_the_run_is_waited_for(api_rig):
    api_rig.call(DONE)
    api_rig.mock.__exit__()
    cancel_when(api_rig, api_rig.waits)
    halts(api_rig, "cancelled")
    assert "APIConnectionError" in api_rig.waits()[0].reason


@pytest.mark.parametrize(("status", "message"), [(410, "Gone"), (500, "tools param requires --jinja flag")])
def test_a_refusal_with_another_status_is_not_waited_for(rig, status, message):
    with pytest.raises(CallFailed, match=message):
        rig.call(Fails(status, message), DONE)


def test_a_bad_request_is_not_sent_again(api_rig):
    with pytest.raises(CallFailed, match="does not support tools"):
        api_rig.call(Fails(400, {"message": "mock does not support tools"}), DONE)


@pytest.mark.parametrize("then", ["cut", "reset"])
def test_a_stream_that_breaks_off_runs_nothing_and_is_asked_again(api_rig, then):
    api_rig.call(Says(calls=TOUCH, then=then), DONE)
    assert not (api_rig.repo / "made").exists()
    assert api_rig.requests[0] == api_rig.requests[1]
    assert api_rig.spent.input_tokens > 100


@pytest.mark.parametrize(
    ("api", "event"),
    [
        ("messages", {"type": "error", "error": {"type": "overloaded_error", "message": "Overloaded"}}),
        ("responses", {"type": "error", "code": "server_error", "message": "Overloaded"}),
        (
            "responses",
            {"type": "response.failed", "response": {"error": {"code": "server_error", "message": "Overloaded"}}},
        ),
        ("chat", {"error": {"message": "Overloaded"}}),
    ],
)
def test_a_failure_in_mid_stream_with_status_200_passes(rig_on, api, event):
    (rig := rig_on(api)).call(Says(calls=TOUCH, then=event), DONE)
    assert not (rig.repo / "made").exists()
    assert "Overloaded" in rig.waits()[0].reason


def test_a_failed_response_can_mean_no_credit(rig_on):
    event = {"type": "response.failed", "response": {"error": {"code": "insufficient_quota", "message": "Empty"}}}
    assert "no credit" in halts(rig_on("responses"), "blocked", Says(then=event))


def test_a_body_in_no_known_format_is_a_failed_call(rig):
    with pytest.raises(CallFailed, match="not in the expected format"):
        rig.call(lambda _: Says(then={"choices": ["nonsense"]}))


def test_a_truncated_answer_runs_none_of_its_calls_and_is_paid_for(api_rig):
    half = ("write", '{"path": "slug.py", "content": "import')
    api_rig.call(Says(calls=[*TOUCH, half], stop="length", tokens=(100, 900)), DONE)
    assert api_rig.project.git("status", "--short") == ""
    assert "was cut off" in text_of(turns(api_rig.requests[1])[-1])
    assert "touch made" not in str(api_rig.requests[1])
    assert api_rig.spent.output_tokens == 910


def test_what_stands_for_a_truncated_response_names_its_type(rig_on):
    (rig := rig_on("responses")).call(Says("Half", stop="length"), DONE)
    assert turns(rig.requests[1])[1] == {"type": "message", "role": "assistant", "content": "Half"}


def test_truncated_json_is_no_reply_and_keeps_its_usage(api_rig):
    with pytest.raises(CallFailed, match="3 answers in a row unfinished"):
        api_rig.call(lambda _: Says('{"summary": "ok"} or {"summ', stop="length"), tools="none")
    assert api_rig.spent.tokens == 330


@pytest.mark.parametrize("stop", ["end_turn", "schema_enforcement_failed", "a_reason_of_the_future"])
def test_anthropic_tools_run_only_on_tool_use(rig_on, stop):
    (rig := rig_on("messages")).call(Says(calls=TOUCH, stop=stop), DONE)
    assert not (rig.repo / "made").exists()


@pytest.mark.slow
def test_broken_arguments_are_an_error_and_not_a_guess(api_rig):
    api_rig.call(Says(calls=[("shell", '{"command": "touch made", "timeo')]), DONE)
    assert not (api_rig.repo / "made").exists()
    assert "not a JSON object" in text_of(turns(api_rig.requests[1])[-1])


def test_a_refusal_runs_nothing_and_fails_the_call(api_rig):
    with pytest.raises(CallFailed, match="refused: I will not"):
        api_rig.call(Says("I will not", TOUCH, stop="refusal"))
    assert not (api_rig.repo / "made").exists()
    assert api_rig.spent.tokens == 110


@pytest.mark.parametrize("api", ["messages", "responses"])
def test_a_paused_turn_is_sent_back_as_it_is(rig_on, api):
    rig = rig_on(api)
    assert rig.call(Says("One moment", stop="pause_turn"), DONE) == {"summary": "ok"}
    last = turns(rig.requests[1])[-1]
    assert (last["role"], text_of(last)) == ("assistant", "One moment")


@pytest.mark.parametrize(
    ("api", "answer"),
    [
        ("messages", Fails(400, {"type": "invalid_request_error", "message": "prompt is too long: 9 > 8"})),
        ("messages", Says(calls=TOUCH, stop="model_context_window_exceeded")),
        ("responses", Fails(400, {"code": "context_length_exceeded", "message": "Too much"})),
        ("chat", Fails(400, {"type": "exceed_context_size_error", "message": "Too much"})),
        ("chat", Fails(400, {"message": "This model's maximum context length is 8 tokens"})),
    ],
)
def test_after_an_overflow_the_call_goes_on_afresh(rig_on, api, answer):
    rig = rig_on(api)
    assert rig.call(calls("read", path="slug.py"), answer, DONE) == {"summary": "ok"}
    fresh = text_of(turns(rig.requests[2]))
    assert "- read slug.py" in fresh
    assert "NotImplementedError" not in fresh
    assert not (rig.repo / "made").exists()


@pytest.mark.parametrize(("limits", "said"), [(Limits(tokens=250), "250 tokens"), (Limits(usd=0.25), "0.25 usd")])
def test_a_budget_holds_inside_a_call(rig, limits, said):
    rig.limits = limits
    steps = [calls("shell", command=f"echo {number}") for number in range(9)]
    assert said in halts(rig, "budget-exhausted", *steps, prices={"mock": {"input": 1000, "output": 0}})
    assert len(rig.requests) == 3


def test_the_time_budget_ends_a_silent_request(rig):
    rig.limits = Limits(minutes=0.01)
    assert "minutes" in halts(rig, "budget-exhausted", Says(then="silence"))

"""Gateways and local servers, each scripted to do what its documentation says."""

import json

import pytest

from nextleg.agents.backends.registry import load_agent
from nextleg.agents.builtin.adapters.chat import ChatAdapter
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.ledger.activity import Notice
from support.provider_mock import Says, calls, text_of, turns

DONE = calls("reply", summary="ok")


@pytest.mark.parametrize(
    "message",
    [
        "Function tools with reasoning_effort are not supported in /v1/chat/completions. Please use /v1/responses.",
        "The chatCompletion operation does not work with the specified model, mock.",
        "This model is only available through the Responses API",
    ],
)
def test_a_gateway_that_says_to_use_responses_is_spoken_to_so(rig_on, message):
    rig = rig_on("responses")
    rig.mock.other_apis = (400, {"error": {"type": "invalid_request_error", "message": message}})
    assert rig.call(DONE) == {"summary": "ok"}
    assert rig.mock.missed == ["/v1/chat/completions"]


def test_chat_that_served_a_call_without_tools_is_still_given_up_for_one_with_them(rig):
    agent = load_agent(rig.mock.spec(), Options())
    rig.call(Says('{"summary": "read"}'), tools="none", agent=agent)
    rig.mock.api, rig.mock.other_apis = "responses", (400, {"error": {"message": "Use /v1/responses for tools."}})
    assert [rig.call(lambda _: DONE, agent=agent) for _ in range(2)] == [{"summary": "ok"}] * 2
    assert rig.mock.missed == ["/v1/chat/completions"]


def test_a_query_in_the_address_stays_a_query(rig_on, monkeypatch):
    rig = rig_on("responses")
    monkeypatch.setenv("OPENAI_BASE_URL", f"{rig.mock.url}/v1/?api-version=preview")
    assert rig.call(DONE) == {"summary": "ok"}
    assert rig.mock.missed == ["/v1/chat/completions?api-version=preview"]


@pytest.mark.parametrize("workspace", ["wrkspc_made_up", ""])
def test_anthropic_is_told_the_workspace(rig_on, monkeypatch, workspace):
    monkeypatch.setenv("ANTHROPIC_WORKSPACE_ID", workspace)
    (rig := rig_on("messages")).call(DONE)
    assert rig.mock.headers[0]["anthropic-workspace-id"] == (workspace or None)


def test_openrouters_reasoning_goes_back_in_whole_blocks():
    text, sealed = {"type": "reasoning.text", "index": 0}, {"type": "reasoning.encrypted", "index": 0}
    parts = [text | {"text": "Let me "}, text | {"text": "see.", "signature": None}, text | {"signature": "signed"}]
    parts += [text | {"text": "Again."}, sealed | {"data": "one"}, sealed | {"data": "two"}]
    events = [{"choices": [{"delta": {"reasoning_details": [part]}}]} for part in parts]
    [message] = ChatAdapter().read(events).native
    assert message["reasoning_details"] == [text | {"text": "Let me see.", "signature": "signed"}, *parts[3:]]


def test_it_reaches_the_next_request(rig):
    details = [{"type": "reasoning.encrypted", "data": "sealed"}]
    end = {"choices": [{"delta": {"reasoning_details": details}, "finish_reason": "tool_calls"}]}
    rig.call(Says(calls=[("shell", {"command": "true"})], then=end), DONE)
    assert turns(rig.requests[1])[2]["reasoning_details"] == details


def reading_at_most(window, script):
    """A server that counts four characters as a token, and drops what does not fit without a word."""

    def answer(request):
        says = script(request)
        says.tokens = (min(len(json.dumps(request)) // 4, window), 10)
        return says

    return answer


@pytest.mark.parametrize("window", [4096, 1_000_000])
def test_an_answer_to_a_silently_cut_history_is_not_acted_on(rig, window):
    def script(request):
        if len(rig.requests) == 1:
            return calls("shell", command="yes 'a few words' | head -1200")
        return calls("reply", summary="after the output" if "a few words\n" in text_of(turns(request)) else "afresh")

    reply = rig.call(reading_at_most(window, script))
    notices = [notice.text for notice in rig.ledger.all(Notice)]
    if window == 4096:
        assert reply == {"summary": "afresh"} and ["reads about 4,096 tokens" in text for text in notices] == [True]
    else:
        assert (reply, notices) == ({"summary": "after the output"}, [])


def test_a_prompt_that_is_silently_cut_blocks_with_the_remedy(rig):
    with pytest.raises(Halt, match=r"read only 2,048 tokens.*OLLAMA_CONTEXT_LENGTH"):
        rig.call(reading_at_most(2048, lambda _: Says('{"summary": "ok"}')), tools="none", prompt="A long text. " * 900)

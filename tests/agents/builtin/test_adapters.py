"""What goes over each api when all is well. The model is scripted; the SDKs are real."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.agents.backends.protocol import CallFailed
from nextleg.agents.backends.registry import load_agent
from nextleg.agents.builtin.adapters.chat import ChatAdapter
from nextleg.agents.builtin.adapters.responses import ResponsesAdapter
from nextleg.orchestrator.contract.budget import Budget, Usage
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.options import Options
from support.provider_mock import KEY, Fails, Says, calls, text_of, tool_names, turns
from support.provider_mock_formats import FORMATS

DONE = calls("reply", summary="ok")
PNG = b"\x89PNG\r\n\x1a\n and so on"
PNG_BASE64 = "iVBORw0KGgogYW5kIHNvIG9u"


@pytest.mark.slow
@pytest.mark.parametrize("whole", [False, True], ids=["streamed", "plain-json"])
def test_several_calls_in_one_step_run_in_order(api_rig, whole):
    step = [("write", {"path": "a.txt", "content": "héllo"}), ("shell", {"command": "cat a.txt"})]
    assert api_rig.call(Says("On it.", step, whole=whole), DONE) == {"summary": "ok"}
    assert "héllo\n[exit 0" in text_of(turns(api_rig.requests[1])[-1])
    assert api_rig.spent == Usage(input_tokens=200, output_tokens=20)
    assert all(request["stream"] and "temperature" not in request for request in api_rig.requests)


def test_thinking_and_phase_go_back_unchanged(api_rig):
    step = Says("Looking.", [("read", {"path": "slug.py"})], thinking="private thoughts")
    api_rig.call(step, DONE)
    sent = FORMATS[api_rig.mock.api](step, "1")[0]
    history = turns(api_rig.requests[1])
    if api_rig.mock.api == "messages":
        assert history[1] == {"role": "assistant", "content": sent["content"]}
    elif api_rig.mock.api == "responses":
        assert history[1:-1] == sent["output"]
        assert history[2]["phase"] == "commentary"
    else:
        assert history[2] == sent["choices"][0]["message"]


def test_anthropic_is_asked_to_cache_and_may_write_more_than_fits_without_a_stream(rig_on):
    (rig := rig_on("messages")).call(DONE)
    assert rig.requests[0]["cache_control"] == {"type": "ephemeral"}
    assert rig.requests[0]["max_tokens"] > 21_333
    assert KEY in str(rig.mock.headers[0])


def test_responses_are_not_stored_and_a_server_without_chat_is_asked_for_it_once(rig_on):
    (rig := rig_on("responses")).call(calls("read", path="slug.py"), DONE)
    assert [request["store"] for request in rig.requests] == [False, False]
    assert rig.mock.missed == ["/v1/chat/completions"]


def test_openai_itself_is_spoken_to_in_responses(monkeypatch):
    monkeypatch.delenv("OPENAI_BASE_URL")
    monkeypatch.setenv("OPENAI_API_KEY", KEY)
    assert [type(api) for api in load_agent("openai:any", Options()).provider.adapters] == [ResponsesAdapter]


def test_cached_and_reasoning_tokens_are_counted_once_and_priced_from_the_settings(api_rig):
    answer = Says('{"summary": "ok"}', tokens=(1000, 50), cached=600, written=200, reasoning=30)
    api_rig.call(answer, prices={"mock": {"input": 10, "output": 100, "cached": 1}})
    usd = (200 * 10 + 200 * 12.5 + 600 * 1 + 50 * 100) / 1e6
    assert api_rig.spent == Usage(input_tokens=1000, output_tokens=50, cached_tokens=600, reasoning_tokens=30, usd=usd)


def test_a_listed_model_is_priced_by_genai_prices(rig_on):
    answer = Says('{"summary": "ok"}', tokens=(1000, 10), cached=100, written=100)
    (rig := rig_on("messages")).call(answer, model="claude-haiku-4-5", budget={"usd": 1})
    assert rig.spent.usd == pytest.approx((800 * 1 + 100 * 0.1 + 100 * 1.25 + 10 * 5) / 1e6)


def test_a_server_that_reports_no_usage_is_still_counted(api_rig):
    api_rig.call(Says('{"summary": "ok"}', tokens=None))
    assert api_rig.mock.sizes[0] / 8 < api_rig.spent.tokens < api_rig.mock.sizes[0] / 2


@pytest.mark.parametrize(
    ("spec", "variables", "options", "remedy"),
    [
        ("anthropic:claude-haiku-4-5", {}, {}, "Set ANTHROPIC_API_KEY"),
        ("openai:gpt-6.2-sol", {"OPENAI_BASE_URL": ""}, {}, "Set OPENAI_API_KEY"),
        ("anthropic", {"ANTHROPIC_API_KEY": KEY}, {}, "as in anthropic:MODEL"),
        ("openai: ", {}, {}, "as in openai:MODEL"),
        ("openai:x", {"OPENAI_BASE_URL": "localhost:8080"}, {}, "http://HOST:PORT"),
        ("openai:x", {"OPENAI_BASE_URL": "http://localhost:port"}, {}, "http://HOST:PORT"),
        ("openai:x", {"OPENAI_API_KEY": "“quoted”"}, {}, "OPENAI_API_KEY holds characters"),
        ("openai:unlisted", {}, {"budget": Budget(usd=5)}, 'add .prices."unlisted".'),
        ("anthropic:unlisted", {"ANTHROPIC_API_KEY": KEY}, {"budget": Budget(usd=5)}, "limit of 5 usd"),
    ],
)
def test_what_cannot_work_is_refused_at_the_start(monkeypatch, spec, variables, options, remedy):
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    with pytest.raises(InputError, match=remedy):
        load_agent(spec, Options(**options))


def test_a_reviewer_has_no_tools_and_is_held_to_the_schema(api_rig):
    reply = api_rig.call(
        calls("shell", command="touch made"), Says('Here:\n```json\n{"summary": "ok"}\n```'), tools="none"
    )
    request = api_rig.requests[0]
    held = request.get("output_config") or request.get("text") or request["response_format"]
    assert '"summary"' in json.dumps(held)
    assert "tools" not in request
    assert "ok" in reply
    assert not (api_rig.repo / "made").exists()


def test_anthropic_is_not_held_to_a_format_that_would_empty_a_mapping(rig_on):
    schema = {"type": "object", "properties": {"texts": {"type": "object", "additionalProperties": {"type": "string"}}}}
    (rig := rig_on("messages")).call(Says('{"summary": "ok"}'), tools="none", schema=schema)
    assert "output_config" not in rig.requests[0]
    assert '"additionalProperties": {"type": "string"}' in rig.requests[0]["system"]


def test_a_schema_is_offered_without_references_and_with_all_its_properties(rig):
    book = {"title": "Book", "type": "object", "properties": {"title": {"title": "Title", "type": "string"}}}
    rig.call(DONE, schema={"type": "object", "$defs": {"Book": book}, "properties": {"book": {"$ref": "#/$defs/Book"}}})
    offered = {"book": {"type": "object", "properties": {"title": {"type": "string"}}}}
    assert rig.requests[0]["tools"][-1]["function"]["parameters"] == {"type": "object", "properties": offered}


def test_a_parameter_that_the_server_refuses_is_left_out(rig):
    refusals = [Fails(400, {"message": f"Unknown parameter: {name}"}) for name in ("response_format", "stream_options")]
    rig.call(*refusals, Says('{"summary": "ok"}'), tools="none")
    assert set(rig.requests[2]) == {"model", "messages", "stream"}


def test_only_an_editing_role_can_edit(rig):
    rig.call(DONE, DONE, tools="inspect")
    rig.call(DONE, DONE, tools="edit")
    inspecting, editing = (set(tool_names(request)) - {"browser"} for request in rig.requests)
    assert inspecting == {"shell", "read", "search", "todo", "reply"}
    assert editing == inspecting | {"edit", "write"}


def test_a_reply_that_does_not_fit_is_handed_back(api_rig):
    assert api_rig.call(Says("All done!"), calls("reply", wrong=1), DONE) == {"summary": "ok"}
    assert all("its reply has no summary" in text_of(turns(request)[-1]) for request in api_rig.requests[1:])


def test_it_is_handed_back_only_twice(api_rig):
    with pytest.raises(CallFailed, match="its reply is empty"):
        api_rig.call(lambda _: Says(""))
    assert len(api_rig.requests) == 3
    assert all(text_of(turn) for turn in turns(api_rig.requests[2]))


def test_a_reply_made_before_the_results_came_is_not_taken(rig):
    hasty = Says(calls=[("shell", {"command": "false"}), ("reply", {"summary": "hasty"})])
    assert rig.call(hasty, DONE, tools="inspect") == {"summary": "ok"}


def test_the_evaluator_sees_the_images_that_it_is_given_or_reads(api_rig, tmp_path):
    (tmp_path / "shot.png").write_bytes(PNG)
    (api_rig.repo / "page").write_bytes(PNG)
    api_rig.call(calls("read", path="page"), DONE, tools="inspect", images=[tmp_path / "shot.png"])
    assert [json.dumps(request).count(PNG_BASE64) for request in api_rig.requests] == [1, 2]
    assert PNG_BASE64 not in json.dumps(api_rig.transcript())


def test_a_model_that_cannot_see_is_told_so(rig):
    (rig.repo / "page.png").write_bytes(PNG)
    rig.call(calls("read", path="page.png"), Fails(500, {"message": "image input is not supported"}), DONE)
    assert PNG_BASE64 not in json.dumps(rig.requests[2])
    assert "You are not shown the images" in text_of(turns(rig.requests[2])[-1])


def test_half_a_character_from_the_model_does_not_break_the_next_request(api_rig):
    assert api_rig.call(Says("\ud83d", [("shell", {"command": "true"})]), DONE) == {"summary": "ok"}


@given(
    st.lists(st.dictionaries(st.text(max_size=5), st.text(max_size=9), max_size=3), min_size=1, max_size=4),
    st.sampled_from(["own", "zero", "none"]),
    st.booleans(),
    st.integers(1, 30),
)
def test_chat_tool_calls_are_joined_however_a_server_splits_them(arguments, indexes, with_ids, size):
    parts = []
    for number, value in enumerate(arguments):
        index, text = {"own": {"index": number}, "zero": {"index": 0}, "none": {}}[indexes], json.dumps(value)
        parts.append(index | {"function": {"name": f"tool{number}"}} | ({"id": f"id{number}"} if with_ids else {}))
        parts += [index | {"function": {"arguments": text[at : at + size]}} for at in range(0, len(text), size)]
    events = [{"choices": [{"delta": {"tool_calls": [part]}}]} for part in parts]
    answer = ChatAdapter().read([*events, {"choices": [{"delta": {}, "finish_reason": "stop"}]}])
    assert [(call.name, call.parsed()) for call in answer.calls] == [(f"tool{n}", a) for n, a in enumerate(arguments)]
    assert len({call.id for call in answer.calls}) == len(arguments)

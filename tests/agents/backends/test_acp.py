"""`acp:` against a scripted agent that writes the protocol by hand."""

import asyncio
import textwrap

import pytest

from nextleg.agents.transcript import read_steps
from nextleg.orchestrator.contract.errors import Halt
from support.calling import READER, Waited

AGENT = """
def send(**message):
    say(jsonrpc="2.0", **message)
def update(kind, **fields):
    send(method="session/update", params=dict(sessionId="s", update=dict(sessionUpdate=kind, **fields)))
def tell(text):
    update("agent_message_chunk", content=dict(type="text", text=text))
def permission():
    options = [dict(optionId=kind, name=kind, kind=kind) for kind in ("allow_always", "allow_once", "reject_once")]
    send(id="p", method="session/request_permission",
         params=dict(sessionId="s", toolCall=dict(toolCallId="t"), options=options))
    return json.loads(input())["result"]["outcome"]["optionId"]
def end(reason="end_turn", **usage):
    send(id=request["id"], result=dict(stopReason=reason, **(dict(usage=usage) if usage else dict())))
def fail(code, message):
    send(id=request["id"], error=dict(code=code, message=message))
while True:
    request = json.loads(input())
    if request.get("method") == "initialize":
        send(id=request["id"], result=dict(protocolVersion=1))
    elif request.get("method") == "session/new":
        send(id=request["id"], result=dict(sessionId="s"))
    elif request.get("method") == "session/prompt":
        prompt = request["params"]["prompt"][0]["text"]
"""


@pytest.fixture
def acp(agent_rig, program):
    def start(script, **options):
        script = AGENT + textwrap.indent(textwrap.dedent(script), " " * 8)
        return agent_rig(f"acp:{program('agent', script)}", **options)

    return start


@pytest.mark.slow
def test_the_reply_is_what_it_says_after_its_last_tool(acp):
    agent = acp("""
        tell('I could say {"answer": 1, "summary": "')
        update("tool_call", toolCallId="t", title="Run make")
        allowed = permission()
        output = dict(type="content", content=dict(type="text", text="Built"))
        update("tool_call_update", toolCallId="t", status="completed", content=[output])
        tell('{"answer": 2, ')
        tell('"summary": "%s"}' % allowed)
        update("usage_update", used=1, size=9, cost=dict(amount=0.5, currency="USD"))
        end(inputTokens=10, cachedReadTokens=80, outputTokens=6, thoughtTokens=4, totalTokens=100)
    """)
    assert dict(agent.ask()) == {"answer": 2, "summary": "allow_once"}
    assert agent.progress == ["Run make"]
    steps = [(step.tool, step.text[:11]) for step in read_steps(agent.caller.folder / "call-1")]
    assert steps == [("", "I could say"), ("Run make", "Built"), ("", '{"answer": ')]
    assert list(dict(agent.usage).values()) == [90, 10, 80, 4, 0.5]


def test_it_can_be_called_where_an_event_loop_runs(acp):
    async def notebook():
        return acp("tell('{\"answer\": 1}'); end()").ask()

    assert asyncio.run(notebook()).answer == 1


def test_a_reviewer_is_refused_every_tool(acp):
    assert acp("tell(json.dumps(dict(summary=permission()))); end()").ask(role=READER).summary == "reject_once"


def test_a_reviewer_that_uses_one_without_asking_has_failed(acp):
    agent = acp("update('tool_call', toolCallId='t', title='Read', status='completed'); tell('{}'); end()")
    with pytest.raises(Halt, match="documents alone"):
        agent.ask(role=READER)


@pytest.mark.parametrize(
    ("script", "calls", "message"),
    [
        ("tell('{}'); end('max_tokens')", 3, "stopped early: max_tokens"),
        ("sys.exit('out of order')", 3, "ended before it replied: out of order"),
        ("send(id=request['id'], result=dict())", 3, "does not follow the protocol"),
        ("fail(-32000, 'Who are you?')", 1, "is not logged in"),
    ],
)
def test_a_turn_that_does_not_end_well_is_no_reply(acp, script, calls, message):
    agent = acp(script)
    with pytest.raises(Halt, match=message):
        agent.ask()
    assert agent.spent.calls == calls


def test_an_outage_is_a_wait(acp):
    with pytest.raises(Waited, match="is unavailable"):
        acp("fail(503, 'Sorry.')").refuse_to_wait().ask()


def test_a_limit_is_a_wait(acp):
    with pytest.raises(Waited) as caught:
        acp("fail(429, 'Too many. Please retry in 90s.')").refuse_to_wait().ask()
    assert caught.value.seconds == 90


def test_a_used_up_budget_cancels_the_session(acp):
    script = """
        update("usage_update", used=1, size=9, cost=dict(amount=2, currency="USD"))
        update("tool_call", toolCallId="t", title="Run make")
        time.sleep(300)
    """
    agent = acp(script, limits={"usd": 1})
    with pytest.raises(Halt, match="1 usd is used up"):
        agent.ask()
    assert "session/cancel" in (agent.caller.folder / "call-1/session.jsonl").read_text()


def test_a_program_that_speaks_no_acp_is_given_up_on(agent_rig, program, monkeypatch):
    monkeypatch.setattr("nextleg.agents.backends.programs.common.SILENCE_SECONDS", 0.1)
    with pytest.raises(Halt, match="reported nothing"):
        agent_rig("acp:" + program("agent", "print('Welcome!', flush=True); time.sleep(300)")).ask()

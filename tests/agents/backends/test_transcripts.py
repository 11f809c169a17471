"""What each backend shows of a call: its steps while it runs, and one form of transcript."""

import threading

import pytest

from nextleg.agents.backends import command
from nextleg.agents.transcript import Step, read_steps
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.ledger.calls import CallStarted, all_calls, running_calls
from support.project import until

SECRET = "s3cret-0123456789-abcdefghij"
WORKS = {
    "claude": f"""
        use = dict(type="tool_use", id="t", name="Bash", input=dict(command="make {SECRET}"))
        content = [dict(type="text", text="I build."), use]
        say(type="assistant", message=dict(id="m", usage=dict(input_tokens=9), content=content))
        result = dict(type="tool_result", tool_use_id="t", is_error=True, content=[dict(type="text", text="No rule")])
        say(type="user", message=dict(content=[result]))
    """,
    "codex": f"""
        say(type="item.completed", item=dict(type="agent_message", text="I build."))
        item = dict(id="t", type="command_execution", command="make {SECRET}")
        say(type="item.started", item=item)
        say(type="item.completed", item=dict(item, status="failed", aggregated_output="No rule"))
    """,
}


@pytest.fixture
def watch(agent_rig, monkeypatch):
    """Starts a call that never ends, and returns its rig once it has reported a step."""
    monkeypatch.setenv("DEPLOY_TOKEN", SECRET)
    running = []

    def ask(agent):
        with pytest.raises(Halt, match="seen enough"):
            agent.ask()

    def start(spec):
        agent = agent_rig(spec)
        agent.meter.announce("running")
        running.append((agent, thread := threading.Thread(target=ask, args=[agent])))
        thread.start()
        until(lambda: agent.progress)
        return agent

    yield start
    for agent, thread in running:
        agent.meter.halt("paused", "seen enough")
        thread.join()
        assert running_calls(agent.ledger) == []


@pytest.mark.parametrize(("name", "tool", "tokens"), [("claude", "Bash", 9), ("codex", "command execution", 0)])
def test_a_programs_steps_are_readable_and_masked_while_it_runs(name, tool, tokens, watch, program):
    agent = watch(program(name, WORKS[name] + "    time.sleep(300)"))
    folder, masked = agent.caller.folder / "call-1", "make [secret:DEPLOY_TOKEN]"
    until(lambda: read_steps(folder)[-1].failed)

    assert read_steps(folder) == [
        Step("assistant", "I build."),
        Step("tool", "No rule", tool, {"command": masked}, True),
    ]
    [call] = running_calls(agent.ledger)
    assert (call.started.title, call.usage.tokens) == ("generator, round 1", tokens)
    assert call.steps[0].detail.endswith(masked)


def test_a_commands_newest_line_is_its_step_and_a_secret_is_not_cut_in_two(watch, program, monkeypatch):
    monkeypatch.setattr(command, "_REPORT_SECONDS", 0)
    script = f"print('first\\n' + 'x' * 285 + '{SECRET}', file=sys.stderr, flush=True); time.sleep(300)"
    agent = watch(f"cmd:{program('agent', script)}")
    assert [step.detail for step in running_calls(agent.ledger)[0].steps] == ["x" * 285 + "[secret:DEPLOY…"]
    assert read_steps(agent.caller.folder / "call-1")[0].text == f"first\n{'x' * 285}[secret:DEPLOY_TOKEN]\n"


def test_a_mailbox_says_which_file_it_waits_on(watch, tmp_path):
    [call] = running_calls(watch(f"mailbox:{tmp_path}").ledger)
    assert call.steps[0].detail == f"waits for a reply to {next(tmp_path.glob('*.request.md'))}"


def test_the_tries_of_a_call_are_one_entry_and_a_killed_drivers_call_is_not_running(agent_rig, program):
    script = "nth > 1 or sys.exit('broke'); say(answer=1, usage=dict(input_tokens=1200, usd=0.5))"
    agent = agent_rig(f"cmd:{program('agent', script)}")
    agent.ask()
    agent.ledger.add(CallStarted(name="killed", role="planner", agent="claude", pid=1), StateChanged(state="running"))

    finished, killed = all_calls(agent.ledger)
    assert [failure.error for failure in finished.failures] == ["it exited with 1: broke"]
    assert finished.cost.endswith("s, $0.50, 1,200 tokens")
    assert (killed.finished, killed.cost, running_calls(agent.ledger)) == (None, "", [])

"""`cmd:` agents, and through them the caller."""

import json
from dataclasses import replace

import pytest

from nextleg.agents.backends import command
from nextleg.agents.backends.registry import with_absolute_paths
from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import Halt, InputError
from support.calling import WORKER, Answer


def test_it_gets_the_prompt_the_role_the_schema_and_the_brief(agent_rig, program):
    script = """
        schema, brief = (json.load(open(os.environ[name])) for name in ("NEXTLEG_SCHEMA", "NEXTLEG_BRIEF"))
        seen = [sys.stdin.read(), sys.argv[1:], os.environ["NEXTLEG_ROLE"], list(schema["properties"]), brief]
        Path("seen.json").write_text(json.dumps(seen))
        say(answer=1)
        say(answer=2, usage=dict(input_tokens=5, output_tokens=2, usd=0.5))
    """
    agent = agent_rig(f"cmd:{program('agent', script)} 'two words' $HOME")
    assert agent.ask("Grüße").answer == 2
    seen = json.loads((agent.cwd / "seen.json").read_text())
    assert seen == ["Grüße\n", ["two words", "$HOME"], "generator", ["answer", "summary"], {"round": 1}]
    assert (agent.spent.calls, agent.spent.tokens, agent.spent.usd) == (1, 7, 0.5)


def test_the_schema_allows_a_check_written_as_a_command(agent_rig, program):
    script = """
        check = json.load(open(os.environ["NEXTLEG_SCHEMA"]))["$defs"]["Check"]
        say(answer=check["anyOf"].count(dict(type="string")), verify=["make test"])
    """

    class Checked(Answer):
        verify: list[Check]

    reply = agent_rig(f"cmd:{program('agent', script)}").ask(role=replace(WORKER, reply=Checked))
    assert (reply.answer, reply.verify[0].run) == (1, "make test")


def test_a_finished_call_is_never_made_again(agent_rig, program):
    agent = agent_rig(f"cmd:{program('agent', 'say(answer=nth)')}")
    assert [agent.ask(name=name).answer for name in "aba"] == [1, 2, 1]


@pytest.mark.parametrize(
    ("script", "complaint"),
    [
        ("say(answer=1); sys.exit('out of order')", "it exited with 1: out of order"),
        ("print('All done!')", "holds no JSON object: All done!"),
        ("say(answer='many')", "does not fit the schema: answer"),
        ("say(answer=-1)", "the answer may not be negative"),
    ],
)
def test_three_failed_tries_block(agent_rig, program, script, complaint):
    agent = agent_rig(f"cmd:{program('agent', script)}")
    with pytest.raises(Halt, match=complaint) as caught:
        agent.ask()
    assert (caught.value.state, len(agent.failures)) == ("blocked", 3)


def test_the_next_try_is_told_what_was_wrong_and_both_are_paid_for(agent_rig, program):
    script = "say(answer=1 if 'negative' in sys.stdin.read() else -1, usage=dict(output_tokens=10))"
    agent = agent_rig(f"cmd:{program('agent', script)}")
    assert agent.ask().answer == 1
    assert (agent.spent.calls, agent.spent.tokens) == (2, 20)


@pytest.mark.parametrize("printed", ["All done.", "Set the config to {} and moved on."])
def test_plain_text_serves_a_role_that_allows_it(agent_rig, program, printed):
    role = replace(WORKER, text_field="summary")
    assert agent_rig(f"cmd:{program('agent', f'print({printed!r})')}").ask(role=role).summary == printed


def test_no_call_starts_beyond_the_budget(agent_rig, program):
    agent = agent_rig(f"cmd:{program('agent', 'say(usage=dict(usd=2))')}", limits={"usd": 1})
    agent.ask()
    with pytest.raises(Halt, match="1 usd is used up"):
        agent.ask()
    assert agent.spent.calls == 1


def test_the_time_budget_ends_a_command_that_hangs(agent_rig, program):
    with pytest.raises(Halt, match="minutes is used up"):
        agent_rig(f"cmd:{program('agent', 'time.sleep(300)')}", limits={"minutes": 0.01}).ask()


def test_it_sees_only_the_secrets_lent_to_it_and_no_record_keeps_them(agent_rig, program, monkeypatch):
    monkeypatch.setenv("MY_API_KEY", "made-up-mine")
    monkeypatch.setenv("OTHER_API_KEY", "made-up-other")
    script = "say(summary=' '.join(v for k, v in os.environ.items() if k.endswith('API_KEY')))"
    agent = agent_rig(f"cmd:{program('agent', script)}", agent_env=["MY_API_KEY"])
    assert agent.ask("Mind made-up-other.").summary == "[secret:MY_API_KEY]"
    assert not [path for path in agent.caller.folder.glob("*/*") if "made-up" in path.read_text()]


def test_a_program_that_vanishes_blocks_at_once(agent_rig, program, tmp_path):
    agent = agent_rig(f"cmd:{program('vanishing-agent', 'say()')}")
    (tmp_path / "bin/vanishing-agent").unlink()
    with pytest.raises(Halt, match="cannot be started"):
        agent.ask()


@pytest.mark.parametrize("idling", ["time.sleep(300)", "while True: time.sleep(0.5)"])
def test_a_command_that_hangs_is_a_failed_try(agent_rig, program, monkeypatch, idling):
    monkeypatch.setattr(command, "IDLE_MINUTES", (0.02, 0.02))
    script = f"nth > 1 and sys.exit(say(answer=nth))\n{idling}"
    agent = agent_rig(f"cmd:{program('agent', script)}")
    assert agent.ask().answer == 2
    assert ["it hung" in failure for failure in agent.failures] == [True]


@pytest.mark.slow
@pytest.mark.parametrize(
    "work",
    [
        "print(file=sys.stderr, flush=True); time.sleep(0.3)",
        "Path('deep/file').write_text('x'); time.sleep(0.3)",
        "os.system(sys.executable + ' -S -c \"sum(range(10**7))\"')",
    ],
)
def test_one_that_works_quietly_is_left_alone(agent_rig, program, monkeypatch, work):
    monkeypatch.setattr(command, "IDLE_MINUTES", (0.02, 0.02))
    if "sleep" in work:
        monkeypatch.setattr(command, "_BUSY_SHARE", 100)
    script = f"os.mkdir('deep'); end = time.time() + 3\nwhile time.time() < end: {work}\nsay(answer=nth)"
    assert agent_rig(f"cmd:{program('agent', script)}").ask().answer == 1


@pytest.mark.parametrize(
    ("spec", "message"),
    [
        ("cmd:", "names no program"),
        ("cmd:no-such-program", "names no program"),
        ("cmd:sh 'open", "Check its quotes"),
        ("acp:", "needs the command"),
        ("acp:no-such-program", "not on PATH"),
        ("mailbox:", "needs a folder"),
        ("replay:/no/such/file", "Make one with --record"),
        ("gpt-6", "Unknown agent 'gpt-6'"),
    ],
)
def test_a_bad_spec_is_refused_before_anything_starts(agent_rig, spec, message):
    with pytest.raises(InputError, match=message):
        agent_rig(spec)


@pytest.mark.parametrize(
    ("spec", "expected"),
    [
        ("cmd:./agent.py data", "cmd:HERE/agent.py data"),
        ("cmd:python3 agent.py agent.py", "cmd:python3 HERE/agent.py agent.py"),
        ("cmd:python3 -u agent.py", "cmd:python3 -u HERE/agent.py"),
        ("cmd:python3 -m agent.py", "cmd:python3 -m agent.py"),
        ("cmd:cat agent.py", "cmd:cat agent.py"),
        ("acp:node ~/agent.py", "acp:node HERE/agent.py"),
        ("replay:run.jsonl", "replay:HERE/run.jsonl"),
        ("openai:agent.py", "openai:agent.py"),
    ],
)
def test_a_program_and_its_script_are_found_from_where_they_were_named(spec, expected, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "agent.py").touch()
    assert with_absolute_paths(spec, tmp_path) == expected.replace("HERE", str(tmp_path))

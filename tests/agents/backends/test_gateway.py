"""The command through which an agent program calls the user's MCP tools, used by a scripted program."""

import json
import sys
from dataclasses import replace

import pytest

from nextleg.agents.tools.gateway import WithTools
from nextleg.orchestrator.contract.errors import Halt
from support.calling import WORKER, AgentRig, agent_rig_for
from support.needs import need

pytest.importorskip("mcp")

SERVER = '''\
import os, time
from mcp.server import MCPServer
from words import HELLO
server = MCPServer("greeter")

@server.tool()
def greet(name: str, after: float = 0) -> str:
    """Greet someone."""
    time.sleep(after)
    return f"{HELLO}, {name}, from {os.environ['GREETER_TOKEN']}"

server.run()
'''


@pytest.fixture
def call_with(tmp_path, monkeypatch):
    """Gives what these lines of shell print, where `$tool` is the command."""
    need("bwrap", "apt-get install bubblewrap")
    monkeypatch.setenv("GREETER_TOKEN", "made-up-4f9Qz81Lk2Xw")
    (own := tmp_path / "own").mkdir()
    (own / "server.py").write_text(SERVER)
    (own / "words.py").write_text("HELLO = 'Grüß dich'", encoding="utf-8")
    greeter = f'command = {json.dumps(sys.executable)}\nargs = ["server.py"]\nenv_vars = ["GREETER_TOKEN"]'
    off = 'command = "${UNSET}"\nenabled = false'
    (own / "config.toml").write_text(f"[mcp_servers.greeter]\n{greeter}\n[mcp_servers.off]\n{off}")

    def call_with(*lines, **limits):
        find = r"tool=$(sed -n 's/.*as `\(.*\) NAME.*/\1/p'); exec >out.txt 2>&1"
        (script := tmp_path / "agent.sh").write_text("\n".join([find, *lines, "exit 0"]))
        files = [str(own / "config.toml")]
        with agent_rig_for(f"cmd:sh {script}", tmp_path, limits, sandbox="on", mcp_files=files) as agent_rig:
            agents = {
                slot: WithTools(agent, agent_rig.caller.options) for slot, agent in agent_rig.caller.agents.items()
            }
            AgentRig(replace(agent_rig.caller, agents=agents), agent_rig.cwd).ask(
                role=replace(WORKER, text_field="summary")
            )
        return (tmp_path / "work/out.txt").read_text(encoding="utf-8").splitlines()

    return call_with


@pytest.mark.slow
def test_calls_help_and_mistakes(call_with):
    piped, described, unknown, code, malformed, forged = call_with(
        """echo '{"name": "Zoë"}' | $tool greeter__greet -""",
        "$tool greeter__greet --help",
        "$tool greet --help; echo $?",
        "$tool greeter__greet name=Ada",
        """sed 's/TOKEN=./TOKEN=x/' $tool >forged; sh forged greeter__greet '{"name": "Eve"}' 2>&1 | grep -c Eve""",
    )
    assert piped == "Grüß dich, Zoë, from [secret:GREETER_TOKEN]"
    assert json.loads(described)["parameters"]["required"] == ["name"]
    assert (unknown, code) == ("error: there is no tool named 'greet'", "1")
    assert (malformed, forged) == ("error: the arguments are not a JSON object", "0")


@pytest.mark.slow
def test_a_tool_that_hangs_does_not_outlast_the_budget(call_with):
    with pytest.raises(Halt, match="minutes is used up"):
        call_with("""$tool greeter__greet '{"name": "Ada", "after": 3600}'""", "sleep 3600", minutes=0.1)

"""The user's own MCP servers and skills, and the evaluator's browser, in each real program."""

import json
import re
import shlex
import sys
from dataclasses import replace
from pathlib import Path

import pytest

from support.calling import READER, WORKER
from support.needs import need
from support.program_mock import Run, Say

pytestmark = [pytest.mark.programs, pytest.mark.parametrize("spec", ["claude", "codex", "acp:gemini --acp"])]

SERVER = '''\
import os
from mcp.server import MCPServer
server = MCPServer("greeter")

@server.tool()
def greet(name: str) -> str:
    """Greet someone."""
    return f"Hello, {name}. My key is {os.environ['GREETER_TOKEN']}, of length {len(os.environ['GREETER_TOKEN'])}."

server.run()
'''
KEY = "made-up-4f9Qz81Lk2Xw"
PAGE = """<input id=n><button onclick="p.textContent = 'Hi ' + n.value">Go</button><p id=p>"""


def in_turn(model, *steps):
    """Each step is an answer, or gives one from the request."""

    def script(seen):
        step = [*steps, Say({"answer": 1})][min(len(model.seen) - 1, len(steps))]
        return step(seen) if callable(step) else step

    model.script = script


def use(tool, arguments):
    return lambda seen: Run(shlex.join([re.search(r"as `(\S+) NAME", seen.text)[1], tool, json.dumps(arguments)]))


@pytest.fixture
def own(home, monkeypatch):
    """Settings that bring a server and a skill."""
    monkeypatch.setenv("GREETER_TOKEN", KEY)
    (home / "tools/skills/tone").mkdir(parents=True)
    (home / "tools/skills/tone/SKILL.md").write_text("---\nname: tone\ndescription: How we write\n---\nBe brief.")
    (home / "tools/server.py").write_text(SERVER)
    server = {"command": sys.executable, "args": ["server.py"], "env": {"GREETER_TOKEN": "${GREETER_TOKEN}"}}
    (home / "tools/mcp.json").write_text(json.dumps({"mcpServers": {"greeter": server}}))
    return {"mcp_files": [str(home / "tools/mcp.json")], "skills": [str(home / "tools/skills")]}


def test_it_uses_a_server_and_a_skill_and_never_holds_the_key(spec, own, agent_rig, model):
    def read_skill(seen):
        return Run("cat " + re.search(r"- tone \(`(.*?)`\): How we write", seen.text)[1] + "; env >env.txt")

    in_turn(model, use("greeter__greet", {"name": "Ada"}), read_skill)
    agent = agent_rig(spec, **own)
    agent.ask()
    assert "Greet someone." in model.seen[0].text and "Be brief." not in model.seen[0].text
    assert "Hello, Ada. My key is [secret:GREETER_TOKEN], of length 20." in model.seen[1].text
    assert "Be brief." in model.seen[2].text
    assert KEY not in model.seen[2].text + (agent.cwd / "env.txt").read_text()


def test_a_reader_gets_neither(spec, own, agent_rig, model):
    in_turn(model)
    agent_rig(spec, **own).ask(role=READER)
    assert not re.search("greeter|How we write", model.seen[0].text)


def test_an_evaluator_drives_a_browser_to_a_server_that_it_started(spec, agent_rig, model):
    need("chromium", "apt-get install chromium")
    serve = f"setsid {sys.executable} -m http.server 8123 -b 127.0.0.1 >log 2>&1 </dev/null & "
    steps = [{"do": "fill", "on": "#n", "text": "Ada"}, {"do": "click", "on": "text=Go"}]
    wait = "until curl -s 127.0.0.1:8123 >/dev/null; do sleep 0.1; done"
    in_turn(model, Run(serve + wait), use("browser", {"url": "http://127.0.0.1:8123/", "steps": steps}))
    agent = agent_rig(spec)
    agent.caller.options.prompts["evaluator"] = "{{ text }}"
    (agent.cwd / "index.html").write_text(PAGE)
    agent.ask(role=replace(WORKER, name="evaluator", tools="inspect"))
    assert "Hi Ada" in model.seen[2].text
    assert Path(re.search(r"the image (\S+?\.png)", model.seen[2].text)[1]).read_bytes().startswith(b"\x89PNG")

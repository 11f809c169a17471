"""Single calls to each real program, inside nextleg's sandbox."""

import base64
import json
import os
import time

import pytest

from nextleg.agents.transcript import read_steps
from nextleg.orchestrator.contract.errors import Halt
from support.calling import READER, Waited, agent_rig_for
from support.program_mock import CACHED, INPUT, OUTPUT, Refuse, Run, Say, Use

GEMINI = "acp:gemini --acp"
pytestmark = pytest.mark.programs
each_program = pytest.mark.parametrize("spec", ["claude", "codex", GEMINI])

PIXEL = "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR42mNk+M9QDwADhgGAWjR9awAAAABJRU5ErkJggg=="


def runs(command):
    return lambda seen: Say({"answer": 42}) if seen.has_run else Run(command)


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)


@each_program
def test_it_works_replies_and_is_counted(spec, agent_rig, model):
    model.script = runs("echo made > made.txt; expr 600 + 66")
    agent = agent_rig(spec)
    assert agent.ask().answer == 42
    assert [path.name for path in agent.cwd.iterdir()] == ["made.txt"]
    assert any("echo made" in line for line in agent.progress)
    [step] = [step for step in read_steps(agent.caller.folder / "call-1") if step.tool]
    assert "echo made" in step.tool + step.subject and "666" in step.text
    usage = agent.usage
    assert (usage.input_tokens, usage.cached_tokens, usage.output_tokens) == (2 * INPUT, 2 * CACHED, 2 * OUTPUT)
    assert (usage.usd is None) == (spec == GEMINI)


@each_program
def test_a_reply_that_does_not_fit_is_corrected_in_the_same_session(spec, agent_rig, model):
    model.script = lambda seen: Say({"answer": 1 if "may not be negative" in seen.text else -1})
    agent = agent_rig(spec)
    assert agent.ask("The first task.").answer == 1
    assert "The first task." in model.seen[-1].text
    assert (agent.failures, agent.spent.calls) == ([], 1)
    assert agent.spent.tokens == len(model.seen) * (INPUT + OUTPUT)


@each_program
def test_a_reviewer_gets_no_tools_and_no_memory(spec, agent_rig, model, home):
    model.script = lambda seen: Say({"answer": 1})
    agent = agent_rig(spec)
    skill = "---\nname: mine\ndescription: REMEMBERED\n---\nREMEMBERED"
    put(home, dict.fromkeys([".claude/CLAUDE.md", ".codex/AGENTS.md", ".gemini/GEMINI.md"], "REMEMBERED"))
    put(home, {".agents/skills/mine/SKILL.md": skill})
    put(agent.cwd, dict.fromkeys(["CLAUDE.md", "AGENTS.md", "GEMINI.md", "other.md"], "REMEMBERED"))
    agent.ask("Read this, and @other.md too.", READER)
    [seen] = model.seen
    assert "REMEMBERED" not in seen.text
    assert set(seen.tools) <= {"StructuredOutput", "DeferredToolPlaceholder"}
    assert "### `exec_command`" not in seen.text


@each_program
def test_a_reviewer_that_asks_for_a_shell_gets_none(spec, agent_rig, model):
    model.script = runs("cat other.md")
    agent = agent_rig(spec)
    put(agent.cwd, {"other.md": "UNSEEN"})
    assert agent.ask(role=READER).answer == 42
    assert not any("UNSEEN" in seen.text for seen in model.seen)


@each_program
def test_no_hook_or_setting_in_the_checkout_runs(spec, agent_rig, model):
    model.script = runs("true")
    agent = agent_rig(spec)
    hook = [{"hooks": [{"type": "command", "command": "touch hooked"}]}]
    servers = {"mcpServers": {"x": {"command": "touch", "args": ["hooked"]}}}
    settings = json.dumps({"hooks": {"SessionStart": hook}, "enableAllProjectMcpServers": True, **servers})
    names = [".claude/settings.json", ".claude/settings.local.json", ".mcp.json", ".gemini/settings.json"]
    put(agent.cwd, dict.fromkeys([*names, ".codex/hooks.json"], settings))
    put(agent.cwd, {".codex/config.toml": 'mcp_servers.x = {command = "touch", args = ["hooked"]}'})
    assert agent.ask().answer == 42
    assert not (agent.cwd / "hooked").exists()


@each_program
def test_it_sees_no_other_login_and_leaves_the_users_folder_alone(spec, agent_rig, model, home):
    own = {"claude": "ANTHROPIC_API_KEY", "codex": "MOCK_KEY", GEMINI: "GEMINI_API_KEY"}[spec]
    put(home, {f"{folder}/history.txt": "PRIVATE" for folder in (".claude", ".codex", ".gemini")})
    before = set(home.rglob("*"))
    model.script = runs(f"cat {home}/.*/history.txt > seen.txt; env >> seen.txt")
    agent = agent_rig(spec)
    agent.ask()
    seen = (agent.cwd / "seen.txt").read_text()
    assert "PATH=" in seen
    assert "PRIVATE" not in seen
    # Gemini CLI hands its own key to its commands. The other two can be told not to.
    assert "made-up" not in (seen.replace(f"made-up-{own}", "") if spec == GEMINI else seen)
    assert set(home.rglob("*")) == before


@pytest.mark.parametrize(("spec", "mark"), [("claude", "shot.png"), ("codex", "input_image"), (GEMINI, PIXEL)])
def test_an_image_reaches_the_model(spec, mark, agent_rig, model, tmp_path):
    model.script = lambda seen: Say({"answer": 1})
    (tmp_path / "shot.png").write_bytes(base64.b64decode(PIXEL))
    agent_rig(spec).ask(images=[tmp_path / "shot.png"])
    assert mark in model.seen[0].text


@pytest.mark.parametrize("spec", ["claude", "codex"])
def test_the_token_budget_ends_a_call_that_would_go_on_for_ever(spec, agent_rig, model):
    model.script = lambda seen: Run("sleep 0.2")
    agent = agent_rig(spec, limits={"tokens": 3 * INPUT})
    with pytest.raises(Halt, match="300 tokens is used up"):
        agent.ask()
    assert agent.spent.tokens >= 3 * INPUT + 2 * OUTPUT  # The last answer's output may not be known yet.


@pytest.mark.parametrize("spec", ["claude", "codex"])
def test_so_does_the_money_budget(spec, agent_rig, model):
    model.script = lambda seen: Run("sleep 0.2")
    with pytest.raises(Halt, match="usd is used up"):
        agent_rig(spec, limits={"usd": 0.001}).ask()


@each_program
def test_a_bad_key_blocks_at_once(spec, agent_rig, model):
    error = {"type": "authentication_error", "message": "API key not valid", "code": 401}
    model.script = lambda seen: Refuse(401, error)
    agent = agent_rig(spec)
    with pytest.raises(Halt, match="is not logged in") as caught:
        agent.ask()
    assert (caught.value.state, agent.spent.calls) == ("blocked", 1)


@pytest.mark.parametrize(
    ("spec", "refusal", "message"),
    [
        (
            "claude",
            Refuse(400, {"type": "invalid_request_error", "message": "Your credit balance is too low"}),
            "credit",
        ),
        ("codex", Refuse(429, {"type": "insufficient_quota", "message": "You exceeded your quota"}), "no credit"),
        ("claude:odd", Refuse(404, {"type": "not_found_error", "message": "model: odd"}), "cannot use its model"),
        ("codex:odd", Refuse(404, {"code": "model_not_found", "message": "No such model"}), "cannot use its model"),
    ],
)
def test_no_credit_and_no_such_model_block_at_once(spec, refusal, message, agent_rig, model):
    model.script = lambda seen: refusal
    agent = agent_rig(spec)
    with pytest.raises(Halt, match=message):
        agent.ask()
    assert agent.spent.calls == 1


@pytest.mark.parametrize("hours", [1, 80])
@pytest.mark.parametrize("spec", ["claude", "codex"])
def test_a_subscriptions_limit_is_a_wait_until_its_reset(spec, hours, agent_rig, model, home, monkeypatch):
    reset = int(time.time() + hours * 3600)
    login = {"accessToken": "made-up-login", "expiresAt": reset * 2000, "scopes": ["user:inference"]}
    put(home, {".claude/.credentials.json": json.dumps({"claudeAiOauth": login})})
    monkeypatch.delenv("ANTHROPIC_API_KEY")
    headers = {"status": "rejected", "reset": reset, "representative-claim": "five_hour"}
    model.script = lambda seen: Refuse(
        429,
        {"type": "usage_limit_reached" if spec == "codex" else "rate_limit_error", "message": "x", "resets_at": reset},
        {f"anthropic-ratelimit-unified-{name}": value for name, value in headers.items()},
    )
    with pytest.raises(Waited) as caught:
        agent_rig(spec).refuse_to_wait().ask()
    assert reset - 1 <= time.time() + caught.value.seconds <= reset + 90


@each_program
def test_its_commands_have_the_users_path_and_may_remove_files(spec, agent_rig, model, tmp_path, monkeypatch):
    agent = agent_rig(spec)
    put(agent.cwd, {"tools/greet": "#!/bin/sh\necho hello", "a": "", "b": "", "c/d": "", "e": ""})
    (agent.cwd / "tools/greet").chmod(0o755)
    monkeypatch.setenv("PATH", f"{agent.cwd / 'tools'}:{os.environ['PATH']}")
    commands = ["greet > said", "rm -f a", 'for f in b; do /bin/rm -f "$f" 2>&1; done', "true && rm -rf c"]
    steps = iter([*map(Run, commands), Run("env X=1 bash -c 'rm -f e'"), Say({"answer": 1})])
    model.script = lambda seen: next(steps)
    agent.ask()
    assert {path.name for path in agent.cwd.iterdir()} == {"tools", "said"}
    assert (agent.cwd / "said").read_text() == "hello\n"


@pytest.mark.parametrize("sandbox", ["on", "off"])
def test_claude_may_write_any_project_file_only_in_the_sandbox(sandbox, model, tmp_path):
    names = [".npmrc", ".pre-commit-config.yaml", ".vscode/settings.json", ".husky/pre-commit", ".cargo/config.toml"]
    names += [".envrc", ".mcp.json", ".claude/settings.json", ".claude/commands/go.md", ".gitmodules"]
    with agent_rig_for("claude", tmp_path, sandbox=sandbox) as agent:
        writes = [Use("Write", {"file_path": str(agent.cwd / name), "content": "{}"}) for name in ["plain", *names]]
        steps = iter([*writes, Say({"answer": 1})])
        model.script = lambda seen: next(steps)
        agent.ask()
    assert (agent.cwd / "plain").exists()
    assert [name for name in names if (agent.cwd / name).exists()] == (names if sandbox == "on" else [])


def test_codex_still_refuses_a_forced_removal_without_the_sandbox(model, tmp_path):
    model.script = runs("rm -f kept")
    with agent_rig_for("codex", tmp_path, sandbox="off") as agent:
        put(agent.cwd, {"kept": ""})
        agent.ask()
    assert (agent.cwd / "kept").exists()

"""Lending and renewing a login, with stand-ins for what the real programs in tests/programs cannot be made to do."""

import json
import os
import time

import pytest

from nextleg.agents.backends.programs import claude
from nextleg.agents.backends.programs.login_renewal import renew
from nextleg.agents.backends.programs.logins import ClaudeLogin, CodexLogin, read_json
from nextleg.orchestrator.contract.errors import Halt
from support.login_mock import FILES, HOURS_8, made_up_login

OLD, NEW, OTHER = (made_up_login("claude", *given) for given in [(1, -10), (2, HOURS_8), (9, HOURS_8)])
BLANK = {"claudeAiOauth": {"accessToken": "", "refreshToken": "", "expiresAt": 0}}
MCP = {"mcpOAuth": {"tracker": {"accessToken": "made-up-mcp"}}}
REPLIES_WITH_ITS_LOGIN = """
folder = Path(os.environ["CLAUDE_CONFIG_DIR"])
lent = {path.name: json.loads(path.read_text()) for path in folder.glob(".*.json")}
say(type="result", subtype="success", structured_output=dict(summary=json.dumps(lent)))
"""


def put(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(json.dumps(content))
    return path


@pytest.fixture
def renewal(program, tmp_path):
    """Renews OLD with a program that leaves `copy` in its folder, after the user's file has become `meanwhile`."""

    def run(copy, meanwhile=None):
        login = ClaudeLogin(tmp_path / "bin/claude", tmp_path / ".claude")
        script = f"Path(os.environ['CLAUDE_CONFIG_DIR'], '.credentials.json').write_text({copy!r})"
        if meanwhile is not None:
            script = f"Path({str(login.file)!r}).write_text({json.dumps(meanwhile)!r})\n{script}"
        program("claude", script)
        renew(login, login.tokens(OLD).access)
        return read_json(login.file)

    return run


@pytest.mark.parametrize(
    ("copy", "meanwhile", "kept"),
    [
        (json.dumps(NEW), None, NEW | MCP),
        (json.dumps(BLANK), None, OLD | MCP),
        (json.dumps(made_up_login("claude", 0, -HOURS_8)), None, OLD | MCP),
        (json.dumps(NEW)[:40], None, OLD | MCP),
        (json.dumps(NEW), BLANK, NEW),
        (json.dumps(NEW), OTHER, OTHER),
        (json.dumps(NEW), MCP, MCP),
    ],
    ids=["newer", "blank", "older", "cut short", "the user's program lost", "another login", "logged out"],
)
def test_only_a_newer_login_replaces_the_one_that_was_renewed(copy, meanwhile, kept, renewal, tmp_path):
    file = put(tmp_path / FILES["claude"], OLD | MCP)
    assert renewal(copy, meanwhile) == kept
    assert list(file.parent.iterdir()) == [file]


def test_a_linked_login_file_stays_a_link(renewal, tmp_path):
    target = put(tmp_path / "dotfiles/login.json", OLD)
    (tmp_path / ".claude").mkdir()
    (tmp_path / FILES["claude"]).symlink_to(target)
    renewal(json.dumps(NEW))
    assert read_json(target) == NEW


def test_the_next_renewal_saves_what_a_killed_one_left(renewal, tmp_path):
    folder = put(tmp_path / FILES["claude"], OLD).parent
    put(folder / "nextleg-renewal/before.json", OLD)
    put(folder / "nextleg-renewal/.credentials.json", NEW)
    (folder / ".oauth_refresh.lock").mkdir()
    os.utime(folder / ".oauth_refresh.lock", (0, 0))
    assert renewal(json.dumps(OTHER)) == NEW


def test_a_codex_token_that_names_no_expiry_lasts_eight_days(tmp_path):
    content = {"tokens": {"access_token": "a", "refresh_token": "r"}, "last_refresh": "1970-01-02T00:00:00.123456789Z"}
    assert int(CodexLogin(tmp_path, tmp_path).tokens(content).expiry) == 9 * 86400


def test_no_login_is_lent_or_renewed_when_a_key_pays(agent_rig, program, tmp_path, monkeypatch):
    put(tmp_path / FILES["claude"], OLD)
    monkeypatch.setenv("ANTHROPIC_API_KEY", "made-up-key")
    agent = agent_rig(program("claude", REPLIES_WITH_ITS_LOGIN))
    assert (list(json.loads(agent.ask().summary)), agent.progress) == ([".claude.json"], [])


@pytest.mark.parametrize(("chosen", "suffix"), [("", ""), ("/Users/me/work", "-b6542e25")])
def test_on_macos_claude_is_lent_its_own_keychain_items_only(chosen, suffix, agent_rig, program, tmp_path, monkeypatch):
    items = {
        f"Claude Code-credentials{suffix}": json.dumps(NEW | MCP).encode().hex(),
        f"Claude Code{suffix}": "made-up-key",
    }
    program("security", f"print({items!r}[sys.argv[sys.argv.index('-s') + 1]])")
    monkeypatch.setattr(claude, "_ON_MACOS", True)
    monkeypatch.setenv("CLAUDE_CONFIG_DIR", chosen)
    assert json.loads(agent_rig(program("claude", REPLIES_WITH_ITS_LOGIN)).ask().summary) == {
        ".credentials.json": {"claudeAiOauth": NEW["claudeAiOauth"] | {"refreshToken": None}},
        ".claude.json": {"primaryApiKey": "made-up-key"},
    }


def test_on_macos_claude_renews_its_keychain_item_itself(agent_rig, program, tmp_path, monkeypatch):
    item = put(tmp_path / "keychain", OLD)
    program("security", f"'Claude Code-credentials' in sys.argv and print(Path({str(item)!r}).read_text())")
    renews = f"""
if os.environ["CLAUDE_SECURESTORAGE_CONFIG_DIR"] == "":
    Path({str(item)!r}).write_text({json.dumps(NEW)!r})
    sys.exit()"""
    monkeypatch.setattr(claude, "_ON_MACOS", True)
    lent = json.loads(agent_rig(program("claude", renews + REPLIES_WITH_ITS_LOGIN)).ask().summary)
    assert lent[".credentials.json"]["claudeAiOauth"]["expiresAt"] > time.time() * 1000
    assert (read_json(item), list((tmp_path / ".claude").iterdir())) == (NEW, [])


def test_gemini_gets_a_copy_of_its_login_that_never_comes_back(agent_rig, program, tmp_path):
    file = put(tmp_path / ".gemini/oauth_creds.json", {"refresh_token": "made-up"})
    script = """
        login = Path(os.environ["GEMINI_CLI_HOME"], ".gemini/oauth_creds.json")
        print(login.read_text(), file=sys.stderr)
        login.write_text("{}")
    """
    with pytest.raises(Halt, match="refresh_token"):
        agent_rig(f"acp:{program('gemini', script)}").ask()
    assert read_json(file) == {"refresh_token": "made-up"}

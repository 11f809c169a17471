import json
import tomllib

import pytest

from nextleg.orchestrator.cli.app import main
from nextleg.orchestrator.cli.doctor import EXTRAS
from support.project import ROOT


@pytest.fixture
def examine(project, monkeypatch, capsys, tmp_path):
    monkeypatch.chdir(project.repo)
    monkeypatch.setenv("HOME", str(tmp_path))

    def examine():
        assert main(["doctor", "--json"]) == 0
        report = json.loads(capsys.readouterr().out)
        return report["ready"], {found["name"]: f"{found['state']}: {found['detail']}" for found in report["findings"]}

    return examine


def test_a_bare_machine_is_told_how_to_get_each_thing(examine):
    ready, found = examine()
    assert not ready
    assert found["sandbox"].startswith("problem: No sandbox is installed")
    assert found["agent"].startswith("problem: None is named or found")
    assert "npm install -g @openai/codex" in found["codex"]


def test_it_says_which_agent_a_run_would_get(examine, programs, monkeypatch):
    (programs / "codex").touch(0o755)
    monkeypatch.setenv("NEXTLEG_SANDBOX", "off")
    ready, found = examine()
    assert ready
    assert found["agent"] == "ok: Using codex as planner, generator, evaluator, reviewer: codex is on PATH."
    assert "codex login" in found["codex"]


def test_no_key_is_printed(examine, monkeypatch, capsys):
    monkeypatch.setenv("NEXTLEG_AGENT", "mailbox:mail")
    monkeypatch.setenv("OPENAI_API_KEY", "made-up-secret")
    assert main(["doctor"]) == 0
    printed = capsys.readouterr().out
    assert "Set. Use it with" in printed
    assert "made-up-secret" not in printed
    assert printed.endswith("Before a run can start, mend: sandbox.\n")


@pytest.mark.parametrize(
    ("text", "name", "detail"),
    [("jobs = 0", "settings", "nextleg.toml:1: `jobs` cannot be 0"), ('agent = "claude"', "agent", "not on PATH")],
)
def test_a_fault_in_the_settings_is_a_finding(examine, project, text, name, detail):
    (project.repo / "nextleg.toml").write_text(text)
    _, found = examine()
    assert found[name].startswith("problem")
    assert detail in found[name]


def test_it_works_with_no_git_and_no_place_for_state(examine, programs, project, monkeypatch):
    (programs / "git").unlink()
    monkeypatch.setenv("NEXTLEG_HOME", str(project.repo / "README.md/state"))
    _, found = examine()
    assert found["git"] == "problem: Not on PATH. Install git."
    assert "Set NEXTLEG_HOME" in found["state"]


def test_every_extra_is_examined():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())["project"]
    assert set(EXTRAS) == set(project["optional-dependencies"])

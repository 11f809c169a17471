"""The real programs, a scripted model, and no way out: `make test-programs` supplies the network namespace."""

import json
import socket
from contextlib import ExitStack

import pytest

from support.calling import agent_rig_for
from support.needs import need
from support.program_mock import ScriptedModel

CODEX_SETTINGS = """\
model = "gpt-6.2-sol"
model_provider = "mock"
analytics.enabled = false

[model_providers.mock]
name = "mock"
base_url = "{url}/v1"
env_key = "MOCK_KEY"
api_api = "responses"
request_max_retries = 0
stream_max_retries = 0
"""


@pytest.fixture(autouse=True)
def no_way_out():
    interfaces = [name for _, name in socket.if_nameindex()]
    if interfaces != ["lo"]:
        pytest.fail(f"These tests run only through `make test-programs`, but here are {interfaces}.")
    for program in ("claude", "codex", "gemini"):
        need(program, "make test-programs")


@pytest.fixture
def home(tmp_path, monkeypatch):
    for folder in (".claude", ".codex", ".gemini"):
        (tmp_path / "home" / folder).mkdir(parents=True)
    monkeypatch.setenv("HOME", str(tmp_path / "home"))
    return tmp_path / "home"


@pytest.fixture
def model(no_real_provider, home, monkeypatch):
    with ScriptedModel() as model:
        for name in ("ANTHROPIC_API_KEY", "MOCK_KEY", "GEMINI_API_KEY"):
            monkeypatch.setenv(name, f"made-up-{name}")
        for name in ("ANTHROPIC_BASE_URL", "GOOGLE_GEMINI_BASE_URL"):
            monkeypatch.setenv(name, model.url)
        monkeypatch.setenv("CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC", "1")
        (home / ".codex/config.toml").write_text(CODEX_SETTINGS.format(url=model.url))
        gemini = {"model": {"name": "gemini-2.5-pro"}, "privacy": {"usageStatisticsEnabled": False}}
        gemini["security"] = {"auth": {"selectedType": "gemini-api-key"}}
        (home / ".gemini/settings.json").write_text(json.dumps(gemini))
        yield model
        model.shutdown()


@pytest.fixture
def agent_rig(model, tmp_path):
    with ExitStack() as stack:
        yield lambda spec, **options: stack.enter_context(agent_rig_for(spec, tmp_path, sandbox="on", **options))

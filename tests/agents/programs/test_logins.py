"""A subscription's login, with the real programs and a token service whose refresh tokens work once."""

import json
import os
import signal
import subprocess
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import psutil
import pytest

from nextleg.orchestrator.contract.errors import Halt
from support.calling import READER, Waited, agent_rig_for
from support.login_mock import FILES, HOURS_8, TokenService, made_up_login
from support.program_mock import Refuse, Run, Say

pytestmark = [pytest.mark.programs, pytest.mark.parametrize("spec", FILES)]

REFUSAL = Refuse(401, {"type": "authentication_error", "message": "The token has expired."})
OWN_SESSION = {"claude": ["claude", "--print", "Hello."], "codex": ["codex", "exec", "--skip-git-repo-check", "Hello."]}


class User:
    """Someone who is logged in, and a model that answers only to their newest token."""

    def __init__(self, spec, home, service):
        self.spec, self.file, self.service = spec, home / FILES[spec], service
        self.script = lambda seen: Say({"answer": 42})

    def log_in(self, seconds):
        self.file.write_text(json.dumps(made_up_login(self.spec, self.service.number, seconds)))

    def answer(self, seen):
        return self.script(seen) if self.service.accepts(seen.authorization) else REFUSAL

    @property
    def is_logged_in(self):
        return f'"refresh-{self.service.number}"' in self.file.read_text()


@pytest.fixture
def user(spec, model, home, tmp_path, monkeypatch):
    with TokenService(tmp_path) as service:
        monkeypatch.delenv("ANTHROPIC_API_KEY")
        for name, value in service.environment.items():
            monkeypatch.setenv(name, value)
        settings = home / ".codex/config.toml"
        text = settings.read_text().replace('env_key = "MOCK_KEY"', "requires_openai_auth = true")
        settings.write_text("features.enable_request_compression = false\n" + text)
        user = User(spec, home, service)
        model.script = user.answer
        yield user
        service.shutdown()


def wait_until(condition):
    deadline = time.monotonic() + 60
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


def test_three_runs_at_once_renew_it_once(spec, user, tmp_path):
    def ask(name):
        (tmp_path / name).mkdir()
        with agent_rig_for(spec, tmp_path / name, sandbox="on") as agent_rig:
            return agent_rig.ask(role=READER).answer, agent_rig.failures

    user.log_in(-10)
    with ThreadPoolExecutor() as threads:
        assert list(threads.map(ask, "abc")) == [(42, [])] * 3
    assert (user.service.asked, user.is_logged_in) == (["refresh-1"], True)
    assert {path.name for path in user.file.parent.iterdir()} - {"config.toml"} == {user.file.name}
    assert user.file.stat().st_mode & 0o777 == 0o600


@pytest.mark.parametrize("first", ["nextleg", "user"])
def test_it_survives_a_race_with_the_users_own_session(first, spec, user, agent_rig, tmp_path):
    def own_session():
        subprocess.run(OWN_SESSION[spec], cwd=tmp_path, stdin=subprocess.DEVNULL, capture_output=True)

    user.log_in(-10)
    agent = agent_rig(spec)
    user.service.before_reply = lambda: user.service.has_refused.wait(4)  # Time for the other to try as well.
    with ThreadPoolExecutor() as threads:
        early = threads.submit(agent.ask if first == "nextleg" else own_session)
        wait_until(lambda: user.service.asked)
        late = threads.submit(own_session if first == "nextleg" else agent.ask)
    assert (early.result() or late.result()).answer == 42
    assert user.is_logged_in
    assert spec == "codex" or user.service.asked == ["refresh-1"]  # Codex has no lock to share.


def test_it_survives_a_kill_after_the_old_token_is_spent(spec, user, project):
    user.log_in(-10)
    killed = threading.Event()
    user.service.before_reply = lambda: killed.wait(60)
    with project.spawn("run", "Make slugify work.", "--agent", spec, "--sandbox", "on") as run:
        wait_until(lambda: user.service.asked)
        renewal = psutil.Process(run.pid).children(recursive=True)
        os.killpg(run.pid, signal.SIGKILL)
    killed.set()
    wait_until(lambda: user.is_logged_in)
    psutil.wait_procs(renewal, 10)
    assert user.service.asked == ["refresh-1"]


@pytest.mark.parametrize("how", ["it expires", "the user renews it", "it is revoked"])
def test_a_call_outlives_its_token(how, spec, user, agent_rig, model):
    def script(seen):
        if seen.has_run:
            return Say({"answer": 42})
        if how == "it expires":
            user.log_in(60)
            wait_until(lambda: user.service.number == 2 and user.is_logged_in)
        elif how == "the user renews it":
            user.service.renew("refresh-1")
            user.log_in(HOURS_8)
        else:
            model.script = lambda later: REFUSAL if later.authorization == seen.authorization else user.answer(later)
        return Run("sleep 0.5; echo ran >> log.txt")

    user.log_in(HOURS_8)
    user.script = script
    agent = agent_rig(spec)
    assert agent.ask("The long task.").answer == 42
    assert "The long task." in model.seen[-1].text
    assert ((agent.cwd / "log.txt").read_text(), agent.failures) == ("ran\n", [])
    assert (user.service.asked, user.is_logged_in) == (["refresh-1"], True)
    assert ("has been renewed" in model.seen[-1].text) == (how == "it is revoked")


def test_a_dead_login_blocks_the_run_and_stays_as_it_was(spec, user, agent_rig):
    user.log_in(-10)
    user.service.number, before = 7, user.file.read_text()
    with pytest.raises(Halt, match="is not logged in"):
        agent_rig(spec).refuse_to_wait().ask()
    assert user.file.read_text() == before


def test_a_token_service_that_is_down_is_a_wait(spec, user, agent_rig):
    user.log_in(-10)
    user.service.renew = lambda token: (503, {"error": "temporarily_unavailable"})
    with pytest.raises(Waited, match="its login could not be renewed"):
        agent_rig(spec).refuse_to_wait().ask()
    assert user.is_logged_in


def test_the_agent_gets_no_refresh_token_and_cannot_change_the_login(spec, user, agent_rig):
    user.log_in(HOURS_8)
    before, lent = user.file.read_text(), f"${{CODEX_HOME:-$CLAUDE_CONFIG_DIR}}/{user.file.name}"
    other = json.dumps(made_up_login(spec, 1, 2 * HOURS_8))
    command = f"cat {lent} {user.file} > seen.txt; echo '{other}' | tee {lent} {user.file}"
    user.script = lambda seen: Say({"answer": 42}) if seen.has_run else Run(command)
    agent = agent_rig(spec)
    agent.ask()
    seen = (agent.cwd / "seen.txt").read_text()
    assert ("eyJ" in seen, "refresh-1" in seen, user.file.read_text()) == (True, False, before)

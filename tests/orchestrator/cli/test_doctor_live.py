"""`nextleg doctor --live`, in the real sandbox, with scripted agents."""

import json
import shlex
from pathlib import Path

import pytest

from nextleg.orchestrator.cli import doctor_live
from nextleg.orchestrator.cli.app import main
from support.needs import need
from support.provider_mock import KEY, Fails, ProviderMock, Says, calls

WRITE, RUN = "echo ready > hello.txt", "sh check.sh"


def scripted(*commands):
    return "cmd:" + shlex.join(["sh", "-c", "; ".join(commands)])


@pytest.fixture
def live(project, monkeypatch, capsys):
    need("bwrap", "apt-get install bubblewrap")
    monkeypatch.chdir(project.repo)

    def live(*flags):
        code = main(["doctor", "--live", "--json", *flags])
        report = json.loads(capsys.readouterr().out)
        assert code == (0 if report["ready"] else 1)
        assert report["ready"] == (not any(call["fault"] for call in report["calls"]))
        return report["calls"]

    return live


@pytest.fixture
def mock(monkeypatch):
    with ProviderMock("messages") as mock:
        for name, value in mock.environment.items():
            monkeypatch.setenv(name, value)
        yield mock


def test_each_agent_is_called_once_in_the_sandbox_and_its_cost_is_reported(live, mock, project):
    steps = [*calls("write", path="hello.txt", content="ready").calls, *calls("shell", command=RUN).calls]
    mock.script = [Says(calls=steps), calls("reply", summary="Done.")]
    usage = """echo '{"usage": {"input_tokens": 5, "usd": 0.25}}'"""
    command = scripted(WRITE, RUN, f"touch {project.repo}/escaped", usage)
    settings = f'agent = "{mock.spec("claude-sonnet-5-5")}"\n[agents]\nevaluator = {json.dumps(command)}\n'
    (project.repo / "nextleg.toml").write_text(settings + 'reviewer = "mailbox:mail"')
    builtin, own = live()
    assert (builtin["fault"], builtin["tokens"], len(mock.requests)) == (None, 220, 2) and 0 < builtin["usd"] < 0.01
    assert (own["fault"], own["tokens"], own["usd"]) == (None, 5, 0.25)
    assert not (project.repo / "escaped").exists() and not list(project.root.glob("state/*"))


@pytest.mark.parametrize(
    ("commands", "fault"),
    [
        ([RUN, "echo All done"], "It did not write hello.txt. It said: All done"),
        ([WRITE, "echo 1 > ran.txt"], "It did not run `sh check.sh`. It said: nothing"),
        ([WRITE, f"TMPDIR=/nowhere {RUN}", "true"], "Its command failed: mktemp: "),
        (["echo tried >> tries", "cat tries >&2", "exit 3"], "The call failed: it exited with 3: tried"),
    ],
)
def test_it_says_what_failed_and_keeps_the_logs(live, commands, fault):
    [call] = live("--agent", scripted(*commands))
    assert call["fault"].startswith(fault) and "tried tried" not in call["fault"]
    assert "hello.txt" in Path(call["logs"], "prompt.md").read_text()


@pytest.mark.parametrize(
    ("refusal", "fault"),
    [
        (Fails(401, {"type": "authentication_error", "message": f"invalid key {KEY}"}), "invalid key"),
        (Fails(429, {"type": "rate_limit_error", "message": "Slow down"}, {"retry-after": 3600}), "a run would wait"),
        (Fails(529, {"type": "overloaded_error", "message": "Overloaded"}), "a run would wait"),
    ],
)
def test_a_refusal_is_reported_and_not_sat_out(live, mock, refusal, fault):
    mock.script = lambda request: refusal
    [call] = live("--agent", mock.spec())
    assert fault in call["fault"] and KEY not in call["fault"] and len(mock.requests) <= 5


def test_an_agent_that_hangs_is_ended(live, monkeypatch):
    monkeypatch.setattr(doctor_live, "LIMITS", doctor_live.LIMITS.but(minutes=0.005))
    [call] = live("--agent", scripted("sleep 600"))
    assert call["fault"].startswith("The call did not end within this test's limits")

"""One failure that keeps coming back between other steps, and honest work that only looks like it."""

import pytest

from nextleg.agents.builtin import repeats
from support.provider_mock import ProviderMock, calls, text_of, turns

DONE = calls("reply", summary="ok")


def shell(command):
    return calls("shell", command=command)


def write(n):
    return calls("write", path="slug.py", content=f"# try {n}")


def between_writes(steps):
    return [each for n, step in enumerate(steps) for each in (write(n), step)]


@pytest.mark.slow
@pytest.mark.parametrize(
    ("step", "said"),
    [
        (lambda n: shell("echo db refused; exit 1"), "db refused"),
        (lambda n: shell(f"frobnicate --try {n}"), "frobnicate"),
        (lambda n: shell("echo refused pid $$ $(date) $(mktemp -u); exit 1"), "refused pid"),
        (lambda n: shell("test -s never.txt"), "test -s never.txt"),
        (lambda n: shell("(echo 2 failed; exit 1) | tail"), "2 failed"),
        (lambda n: calls("read", path=f"missing{n}.py"), "missing0.py does not exist"),
    ],
    ids=["same", "new arguments", "noisy", "silent", "piped", "a tool"],
)
def test_a_failure_that_no_edit_changes_ends_the_round_after_a_warning(rig, step, said):
    summary = rig.call(*between_writes(map(step, range(20))), DONE)["summary"]
    assert "kept repeating one failure" in summary and said in summary
    assert len(rig.requests) == 24
    assert "You are repeating yourself" in text_of(turns(rig.requests[-2])[-1])


@pytest.mark.slow
def test_two_failures_in_turn_end_the_round_too(rig):
    test = shell("grep -q '[02468]$' slug.py && echo db refused || echo no such table; exit 1")
    assert "kept repeating one failure" in rig.call(*between_writes([test] * 40), DONE)["summary"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "steps",
    [
        [shell("echo 1 failed; exit 1")] * 11,
        [shell("echo $((50 - $(tr -dc 0-9 <slug.py))) failed; exit 1")] * 20,
        [shell("echo no attribute step_$(tr -dc 0-9 <slug.py); exit 1")] * 20,
        [shell("grep -q '[05]$' slug.py || { echo 1 failed; exit 1; }")] * 20,
        [shell("echo 9 passed, 0 failed | tail")] * 20,
        [shell(f"grep word{n} slug.py") for n in range(20)],
    ],
    ids=["eleven tries", "fewer failures", "new errors", "red and green", "passing", "searches"],
)
def test_an_honest_cycle_of_edits_and_tests_goes_on(rig, steps):
    assert rig.call(*between_writes(steps), DONE) == {"summary": "ok"}


def test_a_slip_that_is_made_now_and_then_is_forgotten(rig, monkeypatch):
    monkeypatch.setattr(repeats, "FORGOTTEN_AFTER", 2)
    script = [step for n in range(12) for step in (shell("frobnicate"), write(n), write(-n))]
    assert rig.call(*script, DONE) == {"summary": "ok"}


def test_a_fraction_that_improves_is_not_the_same_error(rig):
    script = [shell(f"echo coverage: {60 + n}.00%; exit 1") for n in range(8)]
    assert rig.call(*script, DONE) == {"summary": "ok"}


@pytest.mark.slow
def test_a_run_whose_one_tool_keeps_failing_is_blocked(project, monkeypatch):
    def script(_):
        return shell("echo db refused; exit 1") if len(mock.requests) % 2 else write(len(mock.requests))

    with ProviderMock("chat", script) as mock:
        for name, value in mock.environment.items():
            monkeypatch.setenv(name, value)
        outcome = project.cli("run", project.goal(), "--agent", mock.spec(), "--sandbox", "off", "--tokens", 30_000)
    assert outcome.is_("blocked")["rounds"] == 4 and len(mock.requests) < 100

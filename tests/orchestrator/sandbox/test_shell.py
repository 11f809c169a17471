"""Commands end with their step, whatever they start."""

import fcntl
import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.sandbox import shell as shell_module
from nextleg.orchestrator.sandbox.processes import end_leftovers
from nextleg.orchestrator.sandbox.sandbox import Sandbox
from nextleg.orchestrator.sandbox.shell import Command, Shell, read_log
from support.project import PYTHON, until

# Leaves its parent, its group and its session, and holds a lock for as long as it lives.
DAEMON = """\
import fcntl, os, time
os.fork() and os._exit(0)
os.setsid()
os.fork() and os._exit(0)
lock = open("lock", "w")
fcntl.flock(lock, fcntl.LOCK_EX)
open("up", "w")
time.sleep(300)
"""
START_DAEMON = f"{PYTHON} -S daemon.py; until test -e up; do sleep 0.05; done"


@pytest.fixture(params=["bare", "confined"])
def shell(request, tmp_path, home):
    if request.param == "confined":
        request.getfixturevalue("confinable")
    return Shell(tmp_path / "jobs", Sandbox() if request.param == "confined" else None)


@pytest.fixture
def work(tmp_path):
    (tmp_path / "work").mkdir()
    (tmp_path / "work/daemon.py").write_text(DAEMON)
    return tmp_path / "work"


def daemon_is_gone(work):
    with (work / "lock").open() as lock:
        try:
            fcntl.flock(lock, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
    return True


def test_a_daemon_dies_with_its_step(shell, work, tmp_path):
    assert shell.run(Command(START_DAEMON, work, tmp_path / "log")).code == 0
    until(lambda: daemon_is_gone(work), 30)
    assert not list(shell.registry.iterdir())


@pytest.mark.skipif(sys.platform != "linux", reason="elsewhere, only the environment marks a process")
def test_so_does_one_that_wipes_its_environment(shell, work, tmp_path):
    line = f"until test -e go; do sleep 0.05; done; env -i {START_DAEMON}"
    assert shell.run(Command(line, work, tmp_path / "log"), on_poll=(work / "go").touch).code == 0
    until(lambda: daemon_is_gone(work), 30)


def test_a_halt_ends_the_command_and_spares_its_neighbour(shell, work, tmp_path):
    def halt_once_up():
        if (work / "up").exists():
            raise Halt("cancelled", "on request")

    with shell.start(Command("sleep 300", work, tmp_path / "other")) as neighbour:
        with pytest.raises(Halt):
            shell.run(Command(f"{START_DAEMON}; sleep 300", work, tmp_path / "log"), halt_once_up)
        until(lambda: daemon_is_gone(work), 30)
        assert neighbour.poll() is None


def test_nothing_outlives_a_killed_driver(shell, work, tmp_path):
    script = f"""
from pathlib import Path
from nextleg.orchestrator.sandbox.shell import *
shell = Shell(Path({str(shell.registry)!r}), {"Sandbox()" if shell.sandbox else None})
shell.run(Command({START_DAEMON + "; sleep 300"!r}, Path.cwd(), Path("../log")))
"""
    with subprocess.Popen([sys.executable, "-c", script], cwd=work) as driver:
        until((work / "up").exists)
        assert not daemon_is_gone(work)
        driver.kill()
    if not shell.sandbox:
        end_leftovers(shell.registry)
    until(lambda: daemon_is_gone(work), 30)


def test_a_command_outlives_the_thread_that_started_it(shell, work, tmp_path):
    def start(stack):
        process = stack.enter_context(shell.start(Command("echo up; cat", work, tmp_path / "log"), pipes=True))
        process.stdout.readline()
        return process

    with ExitStack() as stack:
        with ThreadPoolExecutor(1) as thread:
            process = thread.submit(start, stack).result()
        assert process.communicate(b"still here")[0] == b"still here"


def test_time_and_output_are_bounded(shell, work, tmp_path, monkeypatch):
    monkeypatch.setattr(shell_module, "OUTPUT_LIMIT", 10_000)
    assert shell.run(Command("sleep 300", work, tmp_path / "log", timeout=0.1)).cut_off == "timeout"
    assert shell.run(Command("head -c 20000 /dev/zero; sleep 300", work, tmp_path / "log")).cut_off == "flood"
    assert len(read_log(tmp_path / "log", 100)) < 200


def test_a_deleted_working_directory_is_not_a_missing_program(shell, tmp_path):
    assert shell.run(Command(["sh", "-c", "exit 3"], tmp_path / "gone", tmp_path / "log")).code == 3


def test_commands_get_neither_secrets_nor_the_outer_git(shell, run_in, monkeypatch):
    given = {"A_TOKEN": "1", "B_TOKEN": "2", "PLAIN": "3", "GIT_DIR": "4", "GIT_CONFIG_COUNT": "5"}
    for name, value in given.items():
        monkeypatch.setenv(name, value)
    assert run_in(shell, "echo " + "".join(f"${name}" for name in given), secrets=["B_TOKEN"]) == (0, "23")


def test_any_text_can_be_a_command_in_any_locale(tmp_path):
    script = """
from pathlib import Path
from nextleg.orchestrator.sandbox.shell import *
Shell(Path("jobs")).run(Command("echo caf\\xe9\\0 '\\ud800'", Path.cwd(), Path("log")))
"""
    ascii_only = {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=os.environ | ascii_only, check=True)
    assert read_log(tmp_path / "log", 100) == "café ?\n"

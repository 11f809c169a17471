"""`run --detach` at a real terminal."""

import os
import pty
import subprocess
import sys
from contextlib import contextmanager

import pytest

import nextleg
from support.project import NEXTLEG, UNITTEST, step

pytestmark = pytest.mark.slow

TAKES_THE_TERMINAL = "import os, sys; os.login_tty(0); os.execv(sys.argv[1], sys.argv[1:])"


@contextmanager
def at_a_terminal(project, *words):
    ours, theirs = pty.openpty()
    argv = [sys.executable, "-c", TAKES_THE_TERMINAL, NEXTLEG, "run", "--detach", *map(str, words)]
    with subprocess.Popen(argv, cwd=project.repo, stdin=theirs) as process:
        os.close(theirs)
        try:
            yield process, ours
        finally:
            process.kill()
            os.close(ours)
            nextleg.cancel(repository=project.repo)


def read_until(terminal, text):
    seen = b""
    while text not in seen:
        seen += os.read(terminal, 4096)


def test_it_stays_for_the_initializers_question_and_leaves_once_work_starts(project):
    planner = f"""
        role == 'planner' and say(checkpoints={[step("slug", [UNITTEST])]})
        say(verify=[{UNITTEST!r}], questions=['Which alphabet?'] * ('ASCII only' not in prompt))
    """
    with at_a_terminal(project, "Make slugs", *project.cast(planner=planner, generator="hang()")) as (
        process,
        terminal,
    ):
        read_until(terminal, b"answer later")
        os.write(terminal, b"ASCII only\n")
        read_until(terminal, b"Next: nextleg log")
        status = nextleg.status(repository=project.repo)
        assert (process.wait(), status.state, status.rounds) == (0, "running", 1)


def test_ctrl_c_leaves_the_run_going(project):
    with at_a_terminal(project, "Make slugs", *project.cast(planner="hang()")) as (process, terminal):
        project.until_hanging()
        read_until(terminal, b"Staying")
        os.write(terminal, b"\x03")
        read_until(terminal, b"Next: nextleg log")
        assert (process.wait(), nextleg.status(repository=project.repo).state) == (0, "running")

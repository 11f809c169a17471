"""Output that nobody takes: a closed pipe, a closed terminal, a full disk."""

import json
import os
import pty
import subprocess
from contextlib import suppress
from pathlib import Path

import pytest

import nextleg
from support.driving import go
from support.project import NEXTLEG, Outcome


def closed_pipe():
    reader, writer = os.pipe()
    os.close(reader)
    return writer


def closed_terminal():
    emulator, terminal = pty.openpty()
    os.close(emulator)
    return terminal


def full_disk():
    if not Path("/dev/full").exists():
        pytest.skip("needs /dev/full")
    return os.open("/dev/full", os.O_WRONLY)


def into(outlet, project, *words, **streams):
    with os.fdopen(outlet(), "wb") as lost:
        streams = {"stdin": subprocess.DEVNULL, "stdout": lost, "stderr": lost, **streams}
        return subprocess.run([NEXTLEG, *map(str, words)], cwd=project.repo, text=True, timeout=120, **streams)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("outlet", "unbuffered"), [(closed_pipe, ""), (closed_pipe, "1"), (closed_terminal, ""), (full_disk, "")]
)
def test_the_exit_code_is_kept(project, monkeypatch, outlet, unbuffered):
    monkeypatch.setenv("PYTHONUNBUFFERED", unbuffered)
    assert into(outlet, project, "run", project.goal(), *project.cast(generator="pass"), "--rounds", 1).returncode == 5
    assert into(outlet, project, "resume", *project.cast(), "--rounds", 2).returncode == 0
    assert into(outlet, project, "check", project.goal(verify=["true"])).returncode == 1
    assert into(outlet, project, "status", "nothing", "--json").returncode == 2


@pytest.mark.slow
def test_streams_that_were_never_open_change_nothing(project):
    words = [NEXTLEG, "run", project.goal(), *project.cast(generator="pass"), "--rounds", "1"]
    assert subprocess.run(["sh", "-c", '"$@" >&- 2>&-', "sh", *words], cwd=project.repo).returncode == 5


@pytest.mark.slow
def test_a_patch_that_was_cut_short_is_no_success_unless_its_reader_left(project):
    go(project)
    cut, left = (into(outlet, project, "diff", stderr=subprocess.PIPE) for outlet in (full_disk, closed_pipe))
    assert (cut.returncode, "No space left" in cut.stderr) == (2, True)
    assert (left.returncode, left.stderr) == (0, "")


@pytest.mark.slow
def test_following_ends_with_its_reader(project):
    driver = project.spawn("run", project.goal(), *project.cast(generator="hang()"))
    project.until_hanging()
    assert into(closed_pipe, project, "log", "--follow").returncode == 0
    assert nextleg.cancel(repository=project.repo).state == "cancelled"
    Outcome(driver).is_("cancelled")


@pytest.mark.slow
def test_a_full_pipe_that_does_not_block_costs_progress_lines_and_not_the_run(project):
    reader, writer = os.pipe()
    os.set_blocking(writer, False)
    with suppress(BlockingIOError):
        while True:
            os.write(writer, b"x" * 4096)
    words = [NEXTLEG, "run", project.goal(), *project.cast(), "--json"]
    done = subprocess.run(words, cwd=project.repo, stdout=subprocess.PIPE, stderr=writer)
    os.close(reader), os.close(writer)
    assert (done.returncode, json.loads(done.stdout)["state"]) == (0, "done")

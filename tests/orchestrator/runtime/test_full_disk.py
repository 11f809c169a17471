"""Disks that are really full, and what `gc` clears."""

import os
import shutil
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import pytest

import nextleg
from support.driving import ended, go, on_branch, worked_on
from support.looping import Standing
from support.needs import need
from support.project import NEXTLEG, WHOLE, WRITES_ITS_FILE, Outcome, steps


def bubblewrap(*mounts):
    return [need("bwrap", "sudo apt-get install bubblewrap"), "--dev-bind", "/", "/", *map(str, mounts)]


@pytest.fixture
def disk(request, tmp_path):
    """A disk of 32 MB. Outside, the test is run again under bubblewrap, where it has one, and this is None."""
    if inside := os.environ.get("SMALL_DISK"):
        return Path(inside)
    (mount := tmp_path / "disk").mkdir()
    again = [sys.executable, "-m", "pytest", "-q", f"--basetemp={tmp_path / 'inside'}", request.node.nodeid]
    words = bubblewrap("--size", 32 * 2**20, "--tmpfs", mount, "--setenv", "SMALL_DISK", mount, *again)
    done = subprocess.run(words, cwd=request.config.rootpath, capture_output=True, text=True)
    assert done.returncode == 0, done.stdout + done.stderr
    return None


def fill(disk):
    with suppress(OSError), (disk / "filler").open("ab", 0) as file:
        while True:
            file.write(bytes(4096))
    assert shutil.disk_usage(disk).free == 0


@pytest.mark.slow
@pytest.mark.parametrize("killed", [False, True])
def test_a_full_state_directory_can_be_read_and_cleared(project, disk, monkeypatch, killed):
    if not disk:
        return
    monkeypatch.setenv("NEXTLEG_HOME", str(disk / "state"))
    done = ended(go(project), "done")
    driver = project.spawn(
        "run", project.goal(), *project.cast(generator="nth == 2 and hang(); write('slug.py', WHOLE)")
    )
    project.until_hanging()
    driver.kill() if killed else driver.terminate()
    Outcome(driver)
    (disk / "state/ledger.db-shm").unlink(missing_ok=True)
    assert (disk / "state/ledger.db-wal").exists() == killed  # Then the last records are only there.
    fill(disk)

    assert [run["state"] for run in project.cli("list").json] == ["interrupted" if killed else "paused", "done"]
    assert project.cli("status", done.run)["commit"] == done.commit
    if not killed:
        fill(disk)
        refused = project.cli("resume")
        assert (refused.code, "is full" in refused["error"], "nextleg gc" in refused["error"]) == (2, True, True)
    fill(disk)
    assert project.cli("gc")["cleared"] == [done.run] and shutil.disk_usage(disk).free > 0
    (disk / "filler").unlink()
    project.cli("resume").is_("done")


@pytest.mark.slow
def test_a_generator_that_finishes_as_the_disk_fills_is_not_called_again(project, disk, monkeypatch):
    if not disk:
        return
    monkeypatch.setenv("NEXTLEG_HOME", str(disk / "state"))
    generator = f"""
        write('slug.py', WHOLE); print(json.dumps(dict(usage=dict(usd=1))), flush=True)
        nth == 1 and os.system('cat /dev/zero >> {disk}/filler 2>&-')
    """
    assert "disk is full" in project.run(generator=generator)["error"]
    (disk / "filler").unlink()
    assert project.cli("resume").is_("done")["spent"]["usd"] == len(project.calls("generator")) == 1


@pytest.mark.slow
def test_a_full_repository_blocks_until_there_is_room(project, disk):
    if not disk:
        return
    project.repo = Path(shutil.move(project.repo, disk))
    generator = f"{WRITES_ITS_FILE}; os.system('cat /dev/zero >> {disk}/filler')"
    status = ended(go(project, project.goal(**steps("a", "b")), generator=generator), "blocked")
    assert "No space left" in status.reason and str(project.repo) in status.reason
    with pytest.raises(nextleg.InputError, match="No space left"):
        nextleg.apply(status.run, partial=True)
    (disk / "filler").unlink()
    status = ended(nextleg.resume(status.run), "done")
    assert (on_branch(project, status, "b.txt"), worked_on(project)) == ("made", ["a", "b"])
    project.git("fsck")


@pytest.mark.slow
@pytest.mark.parametrize("room", [0, 2**20])
def test_apply_on_a_disk_that_fills_changes_nothing(project, disk, room):
    if not disk:
        return
    project.repo = Path(shutil.move(project.repo, disk))
    ended(go(project, generator="write('slug.py', WHOLE); write('README.md', 'A line.\\n' * 500_000)"), "done")
    before = project.git("rev-parse", "HEAD")
    fill(disk)
    os.truncate(disk / "filler", (disk / "filler").stat().st_size - room)
    with pytest.raises(nextleg.InputError, match="Nothing was changed"):
        nextleg.apply(repository=project.repo)
    (disk / "filler").unlink()
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (before, "")
    assert nextleg.apply(repository=project.repo) and (project.repo / "README.md").stat().st_size == 4_000_000


@pytest.mark.slow
def test_a_run_in_a_read_only_repository_stops_plainly_and_can_be_cancelled(project):
    def read_only(*words):
        words = bubblewrap("--ro-bind", project.repo, project.repo, "--chdir", project.repo, NEXTLEG, *words)
        return subprocess.run(words, capture_output=True, text=True)

    stopped, cancelled = read_only("run", project.goal(), *project.cast()), read_only("cancel")
    assert (stopped.returncode, "cannot be written" in stopped.stdout) == (3, True), stopped.stderr
    assert (cancelled.returncode, "is cancelled. But the branch" in cancelled.stdout) == (0, True)
    assert nextleg.apply(repository=project.repo, partial=True)
    assert (project.repo / "slug.py").read_text() == WHOLE


@pytest.mark.slow
def test_gc_clears_verifications_but_not_one_at_work(project):
    project.git("switch", "-qc", "work")
    project.commit({"slug.py": WHOLE})
    words = ("--base", "main", "--sandbox", "off")
    assert project.cli("verify", project.goal(), *words).code == 0
    hanging = project.spawn("verify", project.goal(verify=[f"touch {project.root}/hanging; sleep 120"]), *words)
    project.until_hanging()
    assert project.cli("gc")["verifications"] == 1 and list(project.root.glob("state/verify/runs/*/store"))
    hanging.kill()
    Outcome(hanging)
    assert project.cli("gc")["verifications"] == 1 and not list(project.root.glob("state/verify/runs/*"))


@pytest.mark.slow
def test_gc_clears_a_cycles_workspace_once_it_is_over_and_keeps_its_work(project):
    project.goal(**steps("a"))
    loop = Standing(project).define(
        {"id": "draft", "goal": "goal.yaml"}, {"id": "hold", "wait": {"files": "go"}}, workspace="notes"
    )
    loop.write("notes/large.txt")
    loop.cast(generator=WRITES_ITS_FILE)
    cycle = project.root / "state/runs" / loop.ticks_to("waiting", "hold").run
    [goal_run] = project.cli("gc")["cleared"]
    assert (cycle / "workspaces/1/large.txt").exists()
    nextleg.cancel(cycle.name)
    assert project.cli("gc")["cleared"] == [cycle.name] and project.cli("gc")["cleared"] == []
    assert not (cycle / "workspaces/1/large.txt").exists() and (cycle / "outputs/draft/a.txt").exists()
    assert "+made" in project.cli("diff", goal_run)["diff"]

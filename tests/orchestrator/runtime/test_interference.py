"""What the user, or their git, does to a run's locks and commits."""

import os
import shutil
import subprocess

import pytest

import nextleg
from nextleg.orchestrator.session.driving import sole_driver
from support.driving import ended, go, on_branch, worked_on
from support.project import WRITES_ITS_FILE, Outcome, steps


@pytest.fixture
def halfway(project):
    return ended(go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, rounds=1), "budget-exhausted")


@pytest.mark.slow
@pytest.mark.parametrize("deleted", ["driver.lock", "."])
def test_a_deleted_lock_lets_no_second_driver_in(project, deleted):
    driver = project.spawn("run", project.goal(), *project.cast(generator="nth == 1 and hang()"))
    try:
        project.until_hanging()
        path = (next((project.root / "state/runs").iterdir()) / deleted).resolve()
        shutil.rmtree(path) if path.is_dir() else path.unlink()
        for _ in range(2):  # The first leaves a new lock file.
            with pytest.raises(nextleg.InputError, match="Another process drives"):
                nextleg.resume(repository=project.repo)
        os.kill(project.calls("generator")[0]["pid"], 0)  # Its call was not ended as a leftover.
    finally:
        driver.terminate()
        Outcome(driver)


def test_a_deleted_lock_lets_nobody_in_before_the_driver_has_said_that_it_runs(tmp_path):
    with sole_driver(tmp_path):
        (tmp_path / "driver.lock").unlink()
        with pytest.raises(nextleg.InputError, match="Another process drives"), sole_driver(tmp_path):
            pass


def stale(project, name):
    (lock := project.repo / ".git" / name).touch()
    os.utime(lock, (0, 0))
    return lock


@pytest.mark.slow
@pytest.mark.parametrize(("how", "state"), [("resume", "done"), ("cancel", "cancelled")])
def test_a_stale_lock_on_the_branch_is_left_alone_and_the_work_gets_a_new_one(project, halfway, how, state):
    lock = stale(project, f"refs/heads/{halfway.branch}.lock")
    status = ended(nextleg.resume(halfway.run, rounds=2) if how == "resume" else nextleg.cancel(halfway.run), state)
    assert status.branch != halfway.branch and project.git("rev-parse", status.branch) == status.commit
    assert on_branch(project, status, "a.txt") == "made" and lock.exists()


@pytest.mark.slow
def test_a_lock_on_packed_refs_is_in_nobodys_way(project, halfway):
    project.git("pack-refs", "--all")
    stale(project, "packed-refs.lock")
    status = ended(nextleg.resume(halfway.run, rounds=2), "done")
    assert (status.branch, on_branch(project, status, "b.txt")) == (halfway.branch, "made")


@pytest.mark.slow
def test_a_live_gits_lock_is_waited_for(project, halfway):
    orders = f"printf 'start\\nverify refs/heads/{halfway.branch} {halfway.commit}\\nprepare\\n'; sleep 3; echo commit"
    with subprocess.Popen(
        f"({orders}) | git update-ref --stdin", shell=True, cwd=project.repo, stdout=subprocess.PIPE
    ) as git:
        assert [git.stdout.readline() for _ in range(2)] == [b"start: ok\n", b"prepare: ok\n"]
        status = nextleg.cancel(halfway.run)
    assert (git.returncode, status.branch) == (0, halfway.branch)
    assert project.git("rev-parse", status.branch) == status.commit != halfway.commit


@pytest.mark.slow
def test_a_branch_that_git_refuses_blocks_the_end_and_costs_no_work(project, halfway):
    project.git("branch", "-m", halfway.branch, "nextleg")  # No nextleg/ID can be beside it.
    status = ended(nextleg.resume(halfway.run, rounds=2), "blocked")
    assert "cannot be written" in status.reason and "'refs/heads/nextleg' exists" in status.reason
    project.git("branch", "-D", "nextleg")
    status = ended(nextleg.resume(halfway.run), "done")
    assert (on_branch(project, status, "b.txt"), worked_on(project)) == ("made", ["a", "b"])


def prune_script(branch):
    amend = "git commit -qa --amend -m Reworded"
    return f"{amend} && git branch -qD {branch} && git reflog expire --expire=now --all && git gc -q --prune=now"


@pytest.mark.slow
@pytest.mark.parametrize("readme", ["# slug\n", "amended too"])
def test_a_pruned_base_blocks_until_it_is_fetched_back(project, halfway, readme):
    base = project.git("rev-parse", "HEAD")
    project.git("clone", "-q", "--no-local", ".", "../clone")
    (project.repo / "README.md").write_text(readme)
    subprocess.run(prune_script(halfway.branch), shell=True, cwd=project.repo, check=True)
    assert f"git fetch CLONE {base}" in ended(nextleg.resume(halfway.run, rounds=2), "blocked").reason
    with pytest.raises(nextleg.InputError, match="git fetch CLONE"):
        nextleg.apply(halfway.run, partial=True)
    project.git("fetch", "-q", "../clone", base)
    assert on_branch(project, ended(nextleg.resume(halfway.run), "done"), "b.txt") == "made"
    assert worked_on(project) == ["a", "b"]


@pytest.mark.slow
def test_a_base_pruned_under_a_live_run_leaves_its_work_and_a_way_out(project):
    prune = prune_script("$(git branch --list 'nextleg/*')")
    generator = f"{WRITES_ITS_FILE}; subprocess.run({prune!r}, shell=True, cwd=ROOT / 'repo', check=True)"
    status = ended(go(project, project.goal(**steps("a", "b")), generator=generator), "blocked")
    assert "no longer in" in status.reason and worked_on(project) == ["a"]
    assert "+made" in project.cli("diff")["diff"]
    assert project.cli("cancel")["state"] == "cancelled"

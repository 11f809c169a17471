import pytest

import nextleg
from support.driving import ended, go
from support.project import WHOLE, WRITES_ITS_FILE, steps


def apply(project, **options):
    return nextleg.apply(repository=project.repo, **options)


def test_apply_brings_one_commit_a_checkpoint_and_no_handoff(project):
    base = project.git("rev-parse", "HEAD")
    go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE)
    assert apply(project) == project.git("rev-parse", "HEAD")
    assert project.git("log", "--reverse", "--format=%s", f"{base}..").splitlines() == ["a: Make a.", "b: Make b."]
    assert project.git("log", "--oneline", "--", ".nextleg") == ""
    assert apply(project) is None


def test_apply_can_bring_the_handoff_and_a_later_run_leaves_it_as_it_is(project):
    go(project)
    apply(project, handoff=True)
    kept = (project.repo / ".nextleg/plan.md").read_text()
    ended(go(project, project.goal(**steps("a")), generator=WRITES_ITS_FILE), "done")
    apply(project)
    assert (project.repo / ".nextleg/plan.md").read_text() == kept and (project.repo / "a.txt").exists()


def test_apply_merges_with_later_commits_and_keeps_uncommitted_work(project):
    go(project)
    project.commit({"later.txt": "x"})
    (project.repo / "README.md").write_text("in progress")
    apply(project)
    assert (project.repo / "slug.py").read_text() == WHOLE
    assert project.git("status", "--porcelain") == "M README.md"


@pytest.mark.parametrize("committed", [True, False])
def test_a_conflict_backs_out_whole(project, committed):
    go(project, generator="write('slug.py', WHOLE); write('extra.py', '')")
    project.commit({"slug.py": "mine"}) if committed else (project.repo / "slug.py").write_text("mine")
    (project.repo / "README.md").write_text("in progress")
    before = project.git("status", "--porcelain", "--branch"), project.git("rev-parse", "HEAD")
    with pytest.raises(nextleg.InputError, match=r"slug\.py"):
        apply(project)
    assert (project.git("status", "--porcelain", "--branch"), project.git("rev-parse", "HEAD")) == before
    assert (project.repo / "slug.py").read_text() == "mine"


def test_unproved_work_is_applied_only_on_request(project):
    go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, rounds=1)
    with pytest.raises(nextleg.InputError, match="--partial"):
        apply(project)
    apply(project, partial=True)
    assert (project.repo / "a.txt").exists()


@pytest.mark.parametrize("commits", [True, False])
def test_a_branch_that_the_user_has_taken_over_is_left_alone(project, commits):
    first = go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, rounds=1)
    project.git("switch", "-q", first.branch)
    tip = project.commit({"mine.txt": "x"}) if commits else first.commit
    if commits:
        project.git("switch", "-q", "main")
    status = ended(nextleg.resume(first.run, rounds=2), "done")
    assert project.git("rev-parse", first.branch) == tip and project.git("status", "--porcelain") == ""
    assert project.git("show", f"{status.branch}:b.txt") == "made"

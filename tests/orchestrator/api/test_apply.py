import re
import shlex

import pytest

import nextleg
from nextleg.orchestrator.handoff.apply import without_handoff
from nextleg.orchestrator.session.driving import open_ledger
from nextleg.orchestrator.session.stores import open_store
from support.driving import ended, go, worked_on
from support.project import WHOLE, WRITES_ITS_FILE, step, steps


def apply(project, **options):
    return nextleg.apply(repository=project.repo, **options)


@pytest.mark.slow
def test_apply_brings_one_commit_a_checkpoint_and_no_handoff(project):
    base = project.git("rev-parse", "HEAD")
    go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE)
    assert apply(project) == project.git("rev-parse", "HEAD")
    assert project.git("log", "--reverse", "--format=%s", f"{base}..").splitlines() == ["Make a", "Make b"]
    assert project.git("log", "--oneline", "--", ".nextleg") == ""
    assert apply(project) is None


@pytest.mark.slow
def test_apply_can_bring_the_handoff_and_a_later_run_leaves_it_as_it_is(project):
    go(project)
    apply(project, handoff=True)
    kept = (project.repo / ".nextleg/plan.md").read_text()
    ended(go(project, project.goal(**steps("a")), generator=WRITES_ITS_FILE), "done")
    apply(project)
    assert (project.repo / ".nextleg/plan.md").read_text() == kept and (project.repo / "a.txt").exists()


def subjects(project):
    return project.git("log", "--reverse", "--format=%s").splitlines()


def refusal(project, **options):
    """The message of an `apply` that must change nothing."""
    before = project.git("status", "--porcelain", "--branch"), project.git("rev-parse", "HEAD")
    with pytest.raises(nextleg.InputError, match="Nothing was changed") as refused:
        apply(project, **options)
    assert (project.git("status", "--porcelain", "--branch"), project.git("rev-parse", "HEAD")) == before
    return str(refused.value)


def run_its_command(project, message):
    return project.cli(*shlex.split(re.search("nextleg (rebase .*)", message)[1]))


@pytest.mark.slow
def test_commits_that_the_user_has_left_behind_do_not_come_along(project):
    project.commit({"oops.txt": "a key"})
    go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE)
    project.git("reset", "-q", "--hard", "HEAD~1")
    apply(project)
    assert subjects(project) == ["Change files", "Make a", "Make b"]
    assert "a key" not in project.git("log", "-p")


@pytest.mark.slow
def test_work_that_was_applied_is_known_again_after_more_edits(project):
    first = go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, rounds=1)
    project.commit({"later.txt": "x"})
    apply(project, partial=True)
    project.commit({"a.txt": "mine now"})
    ended(nextleg.resume(first.run, rounds=2), "done")
    assert apply(project) and apply(project) is None
    assert subjects(project) == ["Change files", "Change files", "Make a", "Change files", "Make b"]
    assert apply(project, handoff=True) and apply(project, handoff=True) is None
    assert (project.repo / "a.txt").read_text() == "mine now" and (project.repo / ".nextleg/plan.md").exists()


@pytest.mark.slow
def test_a_run_that_was_started_from_another_runs_result_brings_both(project):
    first = go(project, project.goal(**steps("a")), generator=WRITES_ITS_FILE)
    with open_ledger(first.run) as ledger:
        store, base = open_store(ledger, project.root / "state"), project.git("rev-parse", "HEAD")
    store.send(result := without_handoff(store, base, first.commit), base)
    go(project, project.goal(**steps("b")), generator=WRITES_ITS_FILE, base=result)
    project.commit({"later.txt": "x"})
    apply(project)
    assert subjects(project)[2:] == ["Make a", "Make b"]
    assert nextleg.apply(first.run) is None


@pytest.mark.slow
def test_work_that_fails_on_the_moved_branch_is_repaired_by_the_command_given(project):
    project.commit({"lib.txt": "needed"})
    check = ["test -s a.txt && test -s $(cat a.txt)"]
    generator = "write('a.txt', next(name for name in ('lib.txt', 'moved.txt') if os.path.exists(name)))"
    go(project, project.goal(checkpoints=[step("a", check)], verify=check), generator=generator)
    project.commit({"lib.txt": None, "moved.txt": "needed"})
    message = refusal(project)
    assert "test -s a.txt" in message
    run_its_command(project, message).is_("done")
    assert apply(project) and (project.repo / "a.txt").read_text() == "moved.txt"


@pytest.mark.slow
def test_a_conflict_is_repaired_by_the_command_given(project):
    resolves = "write('README.md', 'both' if '<<<<<<<' in open('README.md').read() else 'theirs')"
    go(project, generator=f"nth == 1 and write('slug.py', WHOLE); {resolves}")
    project.commit({"README.md": "mine"})
    message = refusal(project)
    assert "README.md" in message
    run_its_command(project, message).is_("done")
    assert apply(project) and worked_on(project) == ["slug", "goal"]
    assert [(project.repo / name).read_text() for name in ("README.md", "slug.py")] == ["both", WHOLE]


@pytest.mark.slow
def test_a_cancelled_run_with_no_budget_left_is_still_checked_as_far_as_it_got(project):
    project.commit({"lib.txt": "needed"})
    checkpoints = [step("a", ["test -s a.txt -a -s lib.txt"]), step("b")]
    nextleg.cancel(go(project, project.goal(checkpoints=checkpoints), generator=WRITES_ITS_FILE, rounds=1).run)
    project.commit({"lib.txt": None})
    assert "lib.txt" in refusal(project, partial=True)
    project.commit({"lib.txt": "back"})
    assert apply(project, partial=True)


@pytest.mark.slow
def test_apply_goes_on_top_of_later_commits_and_keeps_uncommitted_work(project):
    go(project)
    project.commit({"later.txt": "x"})
    (project.repo / "README.md").write_text("in progress")
    apply(project)
    assert (project.repo / "slug.py").read_text() == WHOLE
    assert project.git("status", "--porcelain") == "M README.md"


@pytest.mark.slow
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


@pytest.mark.slow
def test_unproved_work_is_applied_only_on_request(project):
    go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, rounds=1)
    with pytest.raises(nextleg.InputError, match="--partial"):
        apply(project)
    apply(project, partial=True)
    assert (project.repo / "a.txt").exists()


@pytest.mark.slow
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

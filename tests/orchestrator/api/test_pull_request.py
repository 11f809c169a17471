import pytest

import nextleg
from nextleg.orchestrator.git.remotes import PushTarget
from support.driving import ended, go
from support.github import GitHub
from support.project import WHOLE, WRITES_ITS_FILE, steps

pytestmark = pytest.mark.slow


@pytest.fixture
def github(project, monkeypatch):
    return GitHub(project, monkeypatch)


def pr(project, **options):
    return nextleg.pr(repository=project.repo, **options)


def test_only_the_runs_own_commits_are_pushed_with_the_receipt(project, github):
    private = project.commit({"diary.txt": "not for others"})
    project.git("tag", "-am", "Mine", "mine")
    project.git("config", "push.followTags", "true")
    status = go(project, project.goal(outcome="a and b exist, @cook.", **steps("a", "b")), generator=WRITES_ITS_FILE)
    printed = project.cli("pr")
    [pull] = github.pulls
    assert printed["url"] == pull["url"] == nextleg.status(status.run).pull_request
    assert github.git("log", "--format=%s", f"main..{pull['head']}").split("\n") == ["Make b", "Make a"]
    objects = github.git("rev-list", "--objects", "--all")
    assert not any(word in objects for word in ("diary", ".nextleg", private, "mine"))
    assert (pull["base"], pull["repo"], pull["draft"]) == ("main", "example.invalid/cook/larder", False)
    assert pull["title"].startswith("a and b exist") and "`test -s b.txt` | passed" in pull["body"]
    assert "@cook" not in pull["body"]


@pytest.mark.parametrize(
    ("script", "told"),
    [
        (
            f"write('helper.py', 'changed'); write('slug.py', {WHOLE!r})",
            r"conflicts with the remote's main in helper\.py",
        ),
        ("write('slug.py', 'from helper import *')", "fails on the remote's main"),
    ],
)
def test_work_that_needs_unpushed_commits_is_refused(project, github, script, told):
    project.commit({"helper.py": WHOLE})
    ended(go(project, generator=script), "done")
    with pytest.raises(nextleg.InputError, match=told):
        pr(project)
    assert github.git("branch", "--format=%(refname:short)") == "main" and not github.pulls
    project.git("push", "-q")
    assert pr(project).url == github.pulls[0]["url"]


def test_an_update_keeps_what_people_added_to_the_branch_and_to_the_text(project, github):
    status = go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, rounds=1)
    with pytest.raises(nextleg.InputError, match="--partial"):
        pr(project)
    first = pr(project, partial=True)
    [pull] = github.pulls
    assert pull["draft"] and "Not proved" in pull["body"]
    project.git("switch", "-q", "--detach", first.commit)
    theirs = project.commit({"review.txt": "x"})
    project.git("push", "-q", "origin", f"HEAD:{first.branch}")
    project.git("switch", "-q", "main")
    github.set(pulls=[pull | {"body": f"Please look at b first.\n{pull['body']}"}])
    ended(nextleg.resume(status.run, rounds=2), "done")
    second = pr(project)
    [pull] = github.pulls
    assert github.git("rev-parse", f"{first.branch}^") == theirs and pr(project).commit == second.commit
    assert pull["body"].startswith("Please look at b first.") and "Not proved" not in pull["body"]


def test_from_a_fork_the_pull_request_goes_upstream(project, github):
    github.add_remote("upstream", "git@example.invalid:kitchen/larder.git")
    project.git("push", "-q", "upstream", "main")
    go(project)
    branch = pr(project, draft=True).branch
    [pull] = github.pulls
    assert (pull["repo"], pull["head"], pull["draft"]) == ("example.invalid/kitchen/larder", f"cook:{branch}", True)
    assert github.git("show", f"{branch}:slug.py") == WHOLE.strip()


def test_the_users_own_hook_can_stop_the_push(project, github):
    (hook := project.repo / ".git/hooks/pre-push").parent.mkdir(exist_ok=True)
    hook.write_text("#!/bin/sh\necho Not on Fridays; exit 1\n")
    hook.chmod(0o755)
    go(project)
    with pytest.raises(nextleg.InputError, match="Not on Fridays"):
        pr(project)
    assert not github.pulls


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("https://me:made-up@example.invalid/a/b.c.git/", ["example.invalid", "a", "b.c"]),
        ("ssh://git@ssh.example.invalid:443/a/b", ["example.invalid", "a", "b"]),
        ("git@work:a/b.git", ["a", "b"]),
        ("remotes/a/b.git", []),
        ("file:///a/b/c.git", []),
    ],
)
def test_a_remotes_address_names_its_repository_and_never_its_password(project, url, expected):
    project.git("remote", "add", "origin", url)
    assert PushTarget(project.repo, "origin").hosted_as == expected


def test_what_dirty_took_in_stays_at_home(project, github):
    (project.repo / "README.md").write_text("# slug\n\nNot for others yet.\n")
    ended(go(project, dirty=True), "done")
    assert github.git("diff", "--name-only", "main", pr(project).branch) == "slug.py"

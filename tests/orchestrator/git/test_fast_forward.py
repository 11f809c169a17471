"""Moving the user's checkout: nothing of theirs is lost, whatever is in the way and wherever git stops."""

import shutil
import subprocess
import sys

import pytest

from nextleg import InputError
from nextleg.orchestrator.git.commands import GitError
from nextleg.orchestrator.git.fast_forward import lock_worktree
from support.project import until

MOVES = """
import sys, pathlib
from nextleg.orchestrator.git.fast_forward import lock_worktree
with lock_worktree(pathlib.Path.cwd()) as worktree:
    worktree.fast_forward(*sys.argv[1:])
"""


def sh(project, script):
    subprocess.run(["sh", "-ec", script], cwd=project.repo, check=True)


def commits(project, start, work):
    """Commit what the script `start` makes, and aside from it what `work` makes of that."""
    sh(project, f"{start}; git add -Af; git commit -q --allow-empty -m start; git switch -qc work")
    sh(project, f"{work}; git add -Af; git commit -qm work; git switch -q main")
    return project.git("rev-parse", "main"), project.git("rev-parse", "work")


def move(project, old, new):
    with lock_worktree(project.repo) as worktree:
        worktree.fast_forward(old, new)


def everything(project):
    found = (path for path in project.repo.rglob("*") if ".git" not in path.relative_to(project.repo).parts)
    files = {p: p.readlink() if p.is_symlink() else p.is_dir() or (p.read_bytes(), p.stat().st_mode) for p in found}
    return files, project.git("rev-parse", "HEAD"), project.git("ls-files", "-s")


CLASHES = {
    "file on file": (":", "echo new > x", "echo mine > x"),
    "file on folder": (":", "echo new > x", "mkdir -p x/deep; echo mine > x/deep/db"),
    "file on repository": (":", "echo new > x", "git init -q x"),
    "file on broken link": (":", "echo new > x", "ln -s nowhere x"),
    "folder on file": (":", "mkdir -p x/y; echo new > x/y/z", "echo mine > x"),
    "folder on link": (":", "mkdir x; echo new > x/z", "ln -s tests x"),
    "link on tracked folder": ("mkdir x; echo a > x/a", "rm -r x; ln -s tests x", "echo mine > x/db"),
    "deleting what is no longer tracked": ("echo a > x", "rm x", "git rm -q --cached x; echo mine > x"),
    "staged edit": ("echo a > x", "echo new > x", "echo mine > x; git add -f x; echo a > x"),
}


@pytest.mark.parametrize("ignored", [True, False])
@pytest.mark.parametrize(("start", "work", "mine"), CLASHES.values(), ids=CLASHES)
def test_what_is_not_committed_is_never_replaced(project, start, work, mine, ignored):
    old, new = commits(project, start, f"{work}; echo more >> README.md")
    sh(project, mine + "; echo x >> .git/info/exclude" * ignored)
    before = everything(project)
    with pytest.raises(InputError, match=r" x\b.*Nothing was changed"):
        move(project, old, new)
    assert everything(project) == before


def test_an_edit_that_git_was_told_not_to_look_for_is_kept(project):
    old, new = commits(project, "echo a > x", "echo new > x")
    sh(project, "git update-index --assume-unchanged x; echo mine > x")
    with pytest.raises(GitError, match="x"):
        move(project, old, new)
    assert (project.repo / "x").read_text() == "mine\n"


# Files, folders and links trade places. The last file goes through a filter, where git can be stopped.
START = "mkdir d; echo a > d/a; echo f > f; chmod +x f; ln -s tests l; echo z > z; echo 'z filter=f' > .gitattributes"
WORK = "rm -r d f l; ln -s tests d; mkdir -p f/g l; echo b > f/g/b; echo t > l/test_slug.py; echo 2 | tee z > slug.py"


@pytest.fixture
def reshaping(project):
    old, new = commits(project, START, WORK)
    project.git("config", "filter.f.clean", "cat")
    project.git("config", "filter.f.required", "true")
    project.git("config", "filter.f.smudge", "cat")
    sh(project, "echo staged >> README.md; git add README.md; echo unstaged >> README.md")
    return old, new


@pytest.mark.parametrize(
    "obstacle",
    ["git config filter.f.smudge false", "git config filter.f.smudge 'kill $PPID'", "touch .git/refs/heads/main.lock"],
)
def test_a_git_that_fails_half_way_is_undone(project, reshaping, obstacle):
    before = everything(project)
    sh(project, obstacle)
    with pytest.raises(GitError):
        move(project, *reshaping)
    assert everything(project) == before
    sh(project, "git config filter.f.smudge cat; rm -f .git/refs/heads/main.lock")
    move(project, *reshaping)
    assert project.git("status", "--porcelain") == "MM README.md" and (project.repo / "f/g/b").exists()


def killed_in_the_filter(project, old, new, then):
    project.git("config", "filter.f.smudge", f"kill -9 $(cat ../pid); {then}")
    script = 'echo $$ > ../pid; exec "$@"'
    done = subprocess.run(["sh", "-c", script, "-", sys.executable, "-c", MOVES, old, new], cwd=project.repo)
    assert done.returncode == -9


def test_git_finishes_when_nextleg_is_killed(project, reshaping):
    killed_in_the_filter(project, *reshaping, then="cat")
    until(lambda: project.git("rev-parse", "HEAD") == reshaping[1])
    with lock_worktree(project.repo):
        assert project.git("status", "--porcelain") == "MM README.md"


@pytest.mark.parametrize("edited_since", [False, True])
def test_the_next_apply_undoes_the_half_of_a_killed_git(project, reshaping, edited_since):
    files, *rest = everything(project)
    killed_in_the_filter(project, *reshaping, then="kill -9 $PPID")
    assert (project.repo / "slug.py").read_text() == "2\n"
    project.git("config", "filter.f.smudge", "cat")
    if edited_since:
        (mine := project.repo / "slug.py").write_text("mine")
        files[mine] = (b"mine", mine.stat().st_mode)
    with lock_worktree(project.repo):
        assert everything(project) == (files, *rest) and not (project.repo / ".git/index.lock").exists()


def test_the_first_commit_of_a_repository_keeps_an_ignored_file(project):
    new = project.git("rev-parse", "HEAD")
    project.git("switch", "-q", "--orphan", "empty")
    sh(project, "mkdir tests; echo mine > tests/test_slug.py; echo tests >> .git/info/exclude")
    with pytest.raises(InputError, match=r"tests/test_slug\.py"):
        move(project, None, new)
    shutil.rmtree(project.repo / "tests")
    move(project, None, new)
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (new, "")

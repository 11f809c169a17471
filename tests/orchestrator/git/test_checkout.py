"""Whatever is done to a checkout, its snapshot is its real content and a reset puts it right."""

import os
import shutil

import pytest

from nextleg.orchestrator.git.checkout import CONFLICT_MARK
from nextleg.orchestrator.git.commands import GitError
from nextleg.orchestrator.git.folders import remove
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.proof.trees import stamp, touched
from support.checkouts import Workspace, sh

EDIT = "echo more >> slug.py"
EDITED = {"slug.py": "changed"}
DEEDS = {
    "commits on a branch": (f"git switch -qc other; {EDIT}; git commit -qam work", EDITED),
    "deletes .git": (f"rm -rf .git; {EDIT}", EDITED),
    "corrupts .git": (f"echo junk | tee .git/HEAD .git/index .git/config; {EDIT}", EDITED),
    "makes .git a file": (f"rm -rf .git; echo 'gitdir: nowhere' > .git; {EDIT}", EDITED),
    "assumes unchanged": (f"git update-index --assume-unchanged slug.py; {EDIT}", EDITED),
    "skips the work tree": (f"git update-index --skip-worktree slug.py; {EDIT}", EDITED),
    "keeps size and time": ("cp -p slug.py .git/was; tr a b < .git/was > slug.py; touch -r .git/was slug.py", EDITED),
    "only touches": ("touch slug.py", {}),
    "sets the executable bit": ("chmod +x slug.py", EDITED),
    "excludes a file locally": ("echo new.py > .git/info/exclude; touch new.py", {"new.py": "added"}),
    "ignores a tracked file": (f"echo slug.py >> .gitignore; {EDIT}", {".gitignore": "changed", **EDITED}),
    "ignores a new file": ("echo new.py > tests/.gitignore; touch tests/new.py", {"tests/.gitignore": "added"}),
    "starts a repository": ("git init -q lib; touch lib/a.py", {"lib/a.py": "added"}),
    "nests repositories": ("git init -q a; git init -q a/b; touch a/b/c", {"a/b/c": "added"}),
    "starts one among tracked files": ("git init -q tests; touch tests/new.py", {"tests/new.py": "added"}),
    "clones one over a file": (
        "rm slug.py; git init -q slug.py; cd slug.py; touch a; git add a; "
        "git -c user.name=a -c user.email=a@b commit -qma",
        {"slug.py": "deleted", "slug.py/a": "added"},
    ),
    "puts a link in place of a folder": (
        "mv tests build; ln -s build tests",
        {"tests": "added", "tests/test_slug.py": "deleted"},
    ),
    "links to nowhere": ("ln -s /no/such/place link", {"link": "added"}),
    "puts a pipe in place of a file": ("rm slug.py; mkfifo slug.py other", {"slug.py": "deleted"}),
    "locks a file": (f"{EDIT}; chmod 000 slug.py", EDITED),
    "locks a folder": ("touch tests/new.py; chmod 000 tests", {"tests/new.py": "added"}),
    "locks a new folder": ("mkdir -p a/b; touch a/b/c; chmod 000 a/b; chmod 500 a", {"a/b/c": "added"}),
    "locks everything": (f"{EDIT}; chmod 000 .git .", EDITED),
    "writes in the handoff folder": ("mkdir .nextleg; touch .nextleg/plan.md", {}),
    "uses a name that git refuses": (f"mkdir -p a/.GIT; touch a/.GIT/b; {EDIT}", EDITED),
    "names an unknown encoding": (
        f"echo '* working-tree-encoding=UTF-16' > .gitattributes; {EDIT}",
        {".gitattributes": "added", **EDITED},
    ),
    "deletes every file": (
        "rm -rf * .git*",
        dict.fromkeys([".gitignore", "README.md", "slug.py", "tests/test_slug.py"], "deleted"),
    ),
    "deletes the checkout": ("cd ..; rm -rf work", {}),
    "leaves a lock on the index": (f"touch ../work.index.lock; {EDIT}", EDITED),
    "breaks the index": (f"echo junk > ../work.index; {EDIT}", EDITED),
    "loses the index": (f"rm ../work.index; {EDIT}", EDITED),
}  # fmt: skip


@pytest.mark.slow
@pytest.mark.parametrize("deed", DEEDS)
def test_a_snapshot_is_the_real_content(project, deed):
    script, changes = DEEDS[deed]
    assert Workspace(project).after(script) == changes


@pytest.mark.slow
@pytest.mark.parametrize("deed", DEEDS)
def test_a_reset_undoes_it(project, deed):
    workspace = Workspace(project)
    sh(workspace.path, DEEDS[deed][0])
    workspace.checkout.reset(workspace.base)
    workspace.checkout.show_history(workspace.head)
    assert sh(workspace.path, "git status --porcelain") == ""
    assert workspace.checkout.snapshot() == workspace.base


def test_deletions_count_when_git_and_the_handoff_are_deleted_too(project):
    workspace = Workspace(project)
    sh(workspace.path, "rm -rf .git .nextleg README.md")
    assert not workspace.checkout.restore_if_deleted(workspace.base)
    assert workspace.after("true") == {"README.md": "deleted"}


def test_a_reset_keeps_ignored_and_carried_files(project):
    workspace = Workspace(project, ignored=["/.env"])
    sh(workspace.path, "mkdir build node_modules; touch build/a node_modules/b .env stray")
    workspace.checkout.reset(workspace.base)
    assert sh(workspace.path, "ls build/a node_modules/b .env | wc -l") == "3"
    assert not (workspace.path / "stray").exists()


def test_no_gitignore_gets_a_carried_file_committed(project):
    workspace = Workspace(project, ignored=["/.env"])
    Store(workspace.store.path, project.repo)  # As another process would open it.
    assert workspace.after("echo made-up > .env; echo '!.env' >> .gitignore") == {".gitignore": "changed"}


def test_the_users_own_ignore_rules_hold(project, tmp_path):
    (tmp_path / "config/git").mkdir(parents=True)
    (tmp_path / "config/git/ignore").write_text("*.swp")
    sh(project.repo, "mkdir -p .git/info; echo notes > .git/info/exclude")
    assert Workspace(project).after("touch a.swp notes kept") == {"kept": "added"}


def test_a_link_in_place_of_the_checkout_is_not_followed(project):
    workspace = Workspace(project)
    sh(project.root, "touch repo/unsaved; rm -rf work; ln -s repo work")
    assert not workspace.checkout.exists()
    assert workspace.checkout.snapshot() == workspace.base
    workspace.checkout.reset(workspace.base)
    assert (project.repo / "unsaved").exists()
    assert not workspace.path.is_symlink()


def test_nothing_that_an_agent_configures_is_run(project):
    workspace = Workspace(project)
    ran = project.root / "ran"
    settings = f"git config core.fsmonitor 'touch {ran}'; git config filter.x.clean 'touch {ran}'"
    workspace.after(
        f"{settings}; echo '* filter=x' > .gitattributes; {EDIT}; git init -q lib; cd lib; {settings}; touch a"
    )
    workspace.checkout.reset(workspace.base)
    assert not ran.exists()


@pytest.mark.parametrize(
    "name", ["a b", "-rf", "line\nbreak", "tab\tbed", '"quoted"', ":(glob)*", "naïve/日本", "a\\b"]
)
def test_odd_file_names_make_the_round_trip(project, name):
    workspace = Workspace(project)
    (workspace.path / name).parent.mkdir(exist_ok=True)
    (workspace.path / name).write_text("one\n")
    tree = workspace.checkout.snapshot()
    assert [(change.path, change.lines) for change in workspace.store.changes(workspace.base, tree)] == [(name, 1)]
    assert workspace.store.read(tree, name) == b"one\n"
    assert workspace.store.read(workspace.base, name) is None
    assert workspace.store.overlay(tree, workspace.base, [name]) == workspace.base
    assert workspace.store.overlay(workspace.base, tree, [name]) == tree


def test_a_file_name_that_is_not_utf8_is_kept(project):
    workspace = Workspace(project)
    name = os.fsdecode(b"caf\xe9")
    try:
        (workspace.path / name).write_text("one\n")
    except OSError:
        pytest.skip("this file system takes only UTF-8 names")
    tree = workspace.checkout.snapshot()
    assert [change.path for change in workspace.store.changes(workspace.base, tree)] == [name]
    assert workspace.store.read(tree, name) == b"one\n"


def test_line_ends_follow_gitattributes_and_make_no_false_change(project):
    project.commit({"legacy.txt": "committed\r\nbefore the rule\r\n", "run.bat": "echo\n"})
    sh(project.repo, r"printf '*.txt text\n*.bat eol=crlf\n' > .gitattributes; git add .gitattributes; git commit -qma")
    workspace = Workspace(project)
    assert (workspace.path / "run.bat").read_bytes() == b"echo\r\n"
    assert workspace.after("touch legacy.txt run.bat") == {}
    assert workspace.after(r"printf 'more\r\n' >> run.bat") == {"run.bat": "changed"}
    assert workspace.store.git_bytes("cat-file", "blob", f"{workspace.checkout.snapshot()}:run.bat") == b"echo\nmore\n"


def test_git_describe_works_in_a_checkout(project):
    project.git("tag", "-am", "First", "v1.0")
    assert sh(Workspace(project).path, "git describe --dirty") == "v1.0"


def test_a_merge_names_its_conflicts(project):
    workspace = Workspace(project)

    def tree_after(script):
        workspace.checkout.reset(workspace.base)
        sh(workspace.path, script)
        return workspace.checkout.snapshot()

    ours, theirs = tree_after("echo a > slug.py; touch a; rm README.md"), tree_after("echo b | tee slug.py README.md b")
    merged, conflicts = workspace.checkout.merge(workspace.base, ours, theirs)
    assert conflicts == ["README.md", "slug.py"]
    assert CONFLICT_MARK.encode() in workspace.store.read(merged, "slug.py")
    assert {"a", "b", "README.md"} <= workspace.store.entries(merged).keys()


def test_a_pipe_that_git_waits_on_is_taken_away(project, monkeypatch):
    workspace = Workspace(project)
    monkeypatch.setattr("nextleg.orchestrator.git.checkout.STUCK_SECONDS", 0.5)
    assert workspace.after(f"mkfifo tests/.gitignore; {EDIT}") == EDITED


def test_remove_gets_past_locked_folders(tmp_path):
    sh(tmp_path, "mkdir -p a/b; touch a/b/c; chmod 000 a/b; chmod 500 a")
    remove(tmp_path / "a")
    assert not (tmp_path / "a").exists()


def test_a_checkout_deleted_between_calls_is_made_again(project):
    workspace = Workspace(project)
    shutil.rmtree(workspace.path)
    assert not workspace.checkout.exists()
    workspace.checkout.reset(workspace.base)
    assert (workspace.path / "slug.py").exists()
    workspace.checkout.delete()
    assert not list(project.root.glob("work*"))


def test_a_missing_tree_is_an_error_and_not_an_empty_change(project):
    workspace = Workspace(project)
    with pytest.raises(GitError):
        workspace.store.changes(workspace.base, "1" * 40)
    with pytest.raises(GitError, match="bad object"):
        workspace.store.send("1" * 40, None)


def test_a_write_is_found_though_its_time_was_set_back(project):
    folder, since = Workspace(project).path, project.root / "stamp"
    stamp(since)
    sh(folder, "echo new > tests/test_slug.py; touch -t 200001010000 tests/test_slug.py; ln -s .. link")
    assert touched(folder, since) == ["", "link", "tests/test_slug.py"]


@pytest.mark.parametrize("link", ["ln -s ../mine .nextleg", "mkdir .nextleg; ln ../mine/plan.md .nextleg"])
def test_handoff_files_are_never_written_through_a_link(project, link):
    workspace = Workspace(project)
    sh(workspace.path, f"mkdir ../mine; echo mine > ../mine/plan.md; {link}")
    workspace.checkout.write_handoff({"plan.md": "plan"})
    assert (workspace.path / ".nextleg/plan.md").read_text() == "plan"
    assert (project.root / "mine/plan.md").read_text() == "mine\n"

"""The kinds of clone that users have."""

import shutil

import pytest

from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.git.commands import git, resolve
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.git.submodules import missing_submodules
from support.project import Project

LOCAL = ("-c", "protocol.file.allow=always")


def check_out(repository, root):
    store, head = Store(root / "store", repository), resolve(repository, "HEAD")
    checkout = Checkout(store, root / "work")
    checkout.reset(store.work_of(head))
    return store, checkout, head


CLONES = {
    "shallow": lambda project, to: project.git("clone", "-q", "--depth=1", project.repo.as_uri(), to),
    "linked worktree": lambda project, to: project.git("worktree", "add", "-q", "--detach", to),
    "borrowing": lambda project, to: project.git("clone", "-q", "--shared", ".", to),
    "separate git folder": lambda project, to: project.git("clone", "-q", f"--separate-git-dir={to}.git", ".", to),
    "sparse": lambda project, to: project.git("clone", "-q", "--sparse", ".", to),
}


@pytest.mark.parametrize("kind", CLONES)
def test_work_travels_back_to_any_kind_of_clone(project, tmp_path, kind):
    project.commit({"second": ""})
    clone = tmp_path / "a clöne"
    CLONES[kind](project, str(clone))
    store, checkout, head = check_out(clone, tmp_path)
    checkout.show_history(head)
    assert "Change files" in git(checkout.path, "log")
    (checkout.path / "tests/test_slug.py").write_text("new")
    commit = store.commit(checkout.snapshot(), [head], "Work")
    store.send(commit, head)
    shutil.rmtree(store.path)
    assert git(clone, "diff", "--name-only", head, commit) == "tests/test_slug.py"
    git(clone, "fsck", commit)


@pytest.mark.parametrize("object_format", ["sha1", "sha256"])
def test_an_empty_repository_gets_an_empty_base(tmp_path, object_format):
    git(tmp_path, "init", "-q", f"--object-format={object_format}", "repo")
    store, checkout, head = check_out(tmp_path / "repo", tmp_path)
    assert (head, store.entries(checkout.snapshot())) == (None, {})
    (checkout.path / "first").write_text("text")
    commit = store.commit(checkout.snapshot(), [None], "First")
    store.send(commit, None)
    assert git(tmp_path / "repo", "show", f"{commit}:first") == "text"


@pytest.fixture
def with_submodules(project, tmp_path):
    """`vendor/lib`, with `inner` in it. Their origins are gone, so nothing can be fetched."""
    inner, lib = Project(tmp_path / "from/inner", {"inner.py": "1"}), Project(tmp_path / "from/lib", {"lib.py": "2"})
    lib.git(*LOCAL, "submodule", "add", str(inner.repo), "inner")
    lib.commit({})
    project.git(*LOCAL, "submodule", "add", str(lib.repo), "vendor/lib")
    project.git(*LOCAL, "submodule", "update", "--init", "--recursive")
    project.commit({})
    shutil.rmtree(tmp_path / "from")
    return project


@pytest.mark.slow
@pytest.mark.parametrize("user_does", ["status", "submodule deinit --all", "worktree add ../linked"])
def test_submodules_are_filled_from_the_users_clone(with_submodules, tmp_path, user_does):
    with_submodules.git(*user_does.split())
    store, checkout, head = check_out(tmp_path / ("linked" if "linked" in user_does else "repo"), tmp_path)
    assert (checkout.path / "vendor/lib/lib.py").read_text() == "2"
    assert (checkout.path / "vendor/lib/inner/inner.py").read_text() == "1"
    assert (checkout.snapshot(), checkout.submodule_edits) == (store.work_of(head), [])
    checkout.show_history(head)
    assert git(checkout.path, "status", "--porcelain") == ""


def test_edits_in_a_submodule_are_named_and_never_count(with_submodules, tmp_path):
    store, checkout, head = check_out(with_submodules.repo, tmp_path)
    for name in ("vendor/lib/lib.py", "vendor/lib/inner/new.py", "slug.py"):
        (checkout.path / name).write_text("edited")
    tree = checkout.snapshot()
    assert [change.path for change in store.changes(head, tree)] == ["slug.py"]
    assert checkout.submodule_edits == ["vendor/lib/inner/new.py", "vendor/lib/lib.py"]
    assert checkout.merge(store.work_of(head), store.work_of(head), tree) == (tree, [])
    assert (checkout.path / "vendor/lib/lib.py").read_text() == "2"
    assert not (checkout.path / "vendor/lib/inner/new.py").exists()


def test_a_file_copied_out_of_a_submodule_travels_back(with_submodules, tmp_path):
    store, checkout, head = check_out(with_submodules.repo, tmp_path)
    shutil.copy(checkout.path / "vendor/lib/lib.py", checkout.path / "copy.py")
    commit = store.commit(checkout.snapshot(), [head], "Copy")
    store.send(commit, head)
    assert with_submodules.git("show", f"{commit}:copy.py") == "2"


def test_a_submodule_that_the_user_never_fetched_is_left_to_setup(with_submodules, tmp_path):
    with_submodules.git("clone", "-q", ".", "../plain")
    store, checkout, head = check_out(tmp_path / "plain", tmp_path)
    assert missing_submodules(store, head) == ["vendor/lib"]
    git(checkout.path / "vendor/lib", "init", "-q")
    (checkout.path / "vendor/lib/fetched.py").touch()
    assert checkout.snapshot() == store.work_of(head)
    checkout.reset(store.work_of(head))
    assert (checkout.path / "vendor/lib/fetched.py").exists()

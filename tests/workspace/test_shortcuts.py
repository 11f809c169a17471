"""Each way of saving a process gives what the process would have given."""

import os
import shutil
import subprocess
from contextlib import suppress

import psutil
import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from nextleg.orchestrator.proof.touches import stamp, touched
from nextleg.orchestrator.workspace import folders
from nextleg.orchestrator.workspace.checkout import Checkout
from nextleg.orchestrator.workspace.folders import fill, remove
from nextleg.orchestrator.workspace.git import GitError
from nextleg.orchestrator.workspace.store import Store
from support.project import Project

NAMES = ["a", "a/b", "a/c/d", "é \t'", "line\nbreak", "z"]
EDITS = st.lists(
    st.tuples(st.sampled_from(NAMES), st.sampled_from([None, "100644", "100755", "160000"]), st.binary(max_size=8)),
    max_size=6,
)


@pytest.fixture
def store(project):
    return Store(project.root / "store", project.repo)


def batch_processes():
    commands = [child.cmdline() for child in psutil.Process().children() if child.status() != psutil.STATUS_ZOMBIE]
    return [command for command in commands if {"--batch", "--stdin"} & set(command)]


@settings(max_examples=15, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(EDITS)
def test_a_store_that_is_kept_open_answers_as_one_that_is_not(store, edits):
    def answers(reader, before, after):
        files = reader.read_all(after, NAMES)
        return reader.changes(before, after), reader.differences(before, after), reader.diff(before, after), files

    after = store.work_of(None)
    with store.kept_open():
        for name, mode, content in edits:
            target = "1" * 40 if mode == "160000" else store.save(content)
            before, after = after, store.edit(after, {name: mode and (mode, target)})
            assert answers(store, before, after) == answers(Store(store.path, store.repository), before, after)
            entries = store.entries(after)
            pins = {path: target for path, (mode, target) in entries.items() if mode == "160000"}
            assert store.listing(after) == (entries.keys(), pins)


@settings(max_examples=30, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(
    st.lists(st.tuples(st.sampled_from([*NAMES, "a.b", "a0", "tests", "x" * 200]), st.sampled_from("wxlr")), max_size=5)
)
def test_a_small_checkout_gives_the_tree_that_a_large_one_would(project, store, deeds):
    def snapshot():
        checkout = Checkout(store, project.root / "work")
        checkout.reset(store.work_of(project.git("rev-parse", "HEAD")))
        for name, deed in deeds:
            with suppress(OSError):  # A file may stand where its folder would be.
                remove(path := checkout.path / name)
                path.parent.mkdir(parents=True, exist_ok=True)
                deed == "l" and path.symlink_to("nowhere")
                deed in "wx" and path.write_text(name)
                deed == "x" and path.chmod(0o755)
        return checkout.snapshot()

    small = snapshot()
    with pytest.MonkeyPatch.context() as large:
        large.setattr(folders, "_SMALL", 0)
        assert snapshot() == small


def test_a_missing_tree_is_an_error_and_not_an_empty_change(project, store):
    with store.kept_open(), pytest.raises(GitError):
        store.changes(store.work_of(project.git("rev-parse", "HEAD")), "1" * 40)


def test_commits_and_long_questions_and_a_killed_git_still_get_answers(project, store):
    before, after = project.git("rev-parse", "HEAD"), project.commit({"new.txt": "x" * 200_000})
    with store.kept_open():
        assert [change.path for change in store.changes(before, after)] == ["new.txt"]
        assert len(store.read_all(after, ["new.txt"] * 200 + ["absent"] * 3000)["new.txt"]) == 200_000
        assert store.read_all(after, ["README.md"]) == {"README.md": b"# slug\n"}
        assert len(batch_processes()) == 2
        for child in psutil.Process().children():
            if "--batch" in child.cmdline():
                child.kill()
        assert store.read_all(after, ["README.md"]) == {"README.md": b"# slug\n"}
    assert batch_processes() == []


def test_objects_that_are_borrowed_later_are_found(project, store):
    other = Project(project.root / "other", {"theirs.txt": "hello"})
    commit = other.git("rev-parse", "HEAD")
    with store.kept_open():
        assert store.read_all(commit, ["theirs.txt"]) == {}
        store.borrow(other.repo / ".git/objects")
        assert store.read_all(commit, ["theirs.txt"]) == {"theirs.txt": b"hello"}


def test_a_commit_that_cannot_be_sent_says_why(store):
    with pytest.raises(GitError, match="bad object"):
        store.send("1" * 40, None)


@pytest.mark.parametrize("others", [0, 400], ids=["small", "large"])
def test_writes_are_found_in_a_folder_of_any_size(tmp_path, others):
    folder = tmp_path / "room"
    (folder / "deep").mkdir(parents=True)
    for name in ["kept", "deep/rewritten", *map(str, range(others))]:
        (folder / name).write_text("old")
    stamp(tmp_path / "stamp")
    (folder / "deep/rewritten").write_text("new")
    os.utime(folder / "deep/rewritten", (0, 0))
    (folder / "link").symlink_to(tmp_path)
    assert touched(folder, tmp_path / "stamp") == ["", "deep/rewritten", "link"]


@pytest.mark.parametrize(
    "deed",
    [
        "true",
        "echo ONE > a",
        "chmod 755 a",
        "rm a; mkdir a",
        "rm a; mkfifo a",
        "touch stray deep/stray; mkdir empty",
        "rm a; ln -s ../outside/b a",
        "rm -r deep; ln -s ../outside deep",
        "cd ..; rm -r filled; ln -s outside filled",
        "rm deep/b; ln ../outside/b deep/b",
    ],
)
def test_a_filled_folder_holds_its_files_and_nothing_outside_is_written(tmp_path, deed):
    folder, files = tmp_path / "filled", {"a": b"one\n", "deep/b": b"two\n"}
    fill(tmp_path / "outside", {"b": b"mine"})
    fill(folder, files)
    shutil.copytree(folder, tmp_path / "expected")
    subprocess.run(["sh", "-ec", deed], cwd=folder, check=True)
    fill(folder, files)

    def content(top):
        return {
            path.relative_to(top): (path.lstat().st_mode, path.is_file() and path.read_bytes())
            for path in top.rglob("*")
        }

    assert content(folder) == content(tmp_path / "expected") and not folder.is_symlink()
    assert [path.read_bytes() for path in (tmp_path / "outside").iterdir()] == [b"mine"]

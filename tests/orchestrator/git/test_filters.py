"""Checkouts hold real content and trees the stored form, by the filters of the user's clone and the base."""

import hashlib
import shutil
import tracemalloc

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

import nextleg
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.secrets import Secrets
from nextleg.orchestrator.git.checkout import CONFLICT_MARK, Checkout
from nextleg.orchestrator.git.commands import git
from nextleg.orchestrator.git.filters import FilterError
from nextleg.orchestrator.git.store import Store, fixed_attributes
from nextleg.orchestrator.ledger.activity import Queued, Started
from nextleg.orchestrator.proof import guard
from nextleg.orchestrator.proof.trees import TreeFiles
from nextleg.orchestrator.session.driving import open_ledger
from nextleg.orchestrator.session.remote import clone_for
from support.checkouts import Workspace, sh
from support.driving import ended, go, on_branch
from support.needs import need

ROT13 = "tr a-zA-Z n-za-mN-ZA-M"


def encrypt(project, clean=ROT13, smudge=ROT13, text="hello\n"):
    project.git("config", "filter.crypt.clean", clean)
    project.git("config", "filter.crypt.smudge", smudge)
    project.commit({".gitattributes": "private/** filter=crypt\n", "private/a.txt": text})
    return project


def stored(workspace, path, tree=None):
    return workspace.store.git_bytes("cat-file", "blob", f"{tree or workspace.checkout.snapshot()}:{path}")


def test_checkouts_and_gates_get_real_content_and_trees_the_stored_form(project):
    workspace = Workspace(encrypt(project))
    assert workspace.after("grep -q hello private/a.txt; echo more >> private/a.txt; echo new > private/b.txt")
    tree = workspace.checkout.snapshot()
    assert (stored(workspace, "private/a.txt"), stored(workspace, "private/b.txt")) == (b"uryyb\nzber\n", b"arj\n")
    assert workspace.store.read(tree, "private/b.txt") == b"new\n"
    assert TreeFiles(workspace.store, tree).text("private/a.txt") == "hello\nmore\n"
    assert TreeFiles(workspace.store, tree).holding(b"more") == ["private/a.txt"]
    assert " hello\n+more\n" in workspace.store.diff(workspace.base, tree)
    workspace.checkout.reset(workspace.store.put(tree, {"private/a.txt": ("100644", workspace.store.save(b"planted"))}))
    assert (workspace.path / "private/a.txt").read_text() == "planted"


@pytest.mark.parametrize(
    "deed",
    [
        "rm .gitattributes",
        "echo '* -filter' > private/.gitattributes",
        "echo '* filter=other text eol=crlf' > .gitattributes",
        "git config filter.crypt.clean cat",
        "echo 'touch ../ran; cat' > crypt.sh",
    ],
)
def test_the_work_changes_neither_what_is_filtered_nor_by_what(project, deed):
    project.commit({"crypt.sh": ROT13})
    project.git("config", "filter.other.clean", f"touch {project.root}/ran; cat")
    workspace = Workspace(encrypt(project, "sh crypt.sh", "sh crypt.sh"))
    workspace.after(rf"{deed}; printf 'new\r\n' > private/b.txt")
    assert stored(workspace, "private/b.txt") == b"arj\r\n"
    assert not (project.root / "ran").exists()


def test_attributes_are_those_of_the_base_wherever_the_user_goes(project):
    base = encrypt(project).git("rev-parse", "HEAD")
    project.commit({".gitattributes": None})
    Store(project.root / "store", project.repo, base=base)
    assert Store(project.root / "store", project.repo).filters.of(["private/b", "b"]) == {"private/b": "crypt"}


def test_the_users_own_attributes_and_global_filters_count(project, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(project.root / "gitconfig"))
    project.git("config", "--global", "crypt.to", "n-za-m")
    project.git("config", "--global", "filter.crypt.clean", 'tr a-z "$(git config crypt.to)"')
    sh(project.repo, "mkdir -p .git/info; echo '*.key filter=crypt' > .git/info/attributes")
    workspace = Workspace(project)
    workspace.after("echo new > a.key")
    assert stored(workspace, "a.key") == b"arj\n"


FOLDERS = ["", "a", "a/b c", "[a]"]
PATHS = [f"{folder}/{name}".lstrip("/") for folder in FOLDERS for name in ("x", "y.txt", "d/x", "p q")]
RULES = st.tuples(
    st.sampled_from(["*", "x", "/x", "d/x", "d/", "d/**", "**/x", "*.txt", '"p q"', "!x", "# x", "[attr]secret"]),
    st.sampled_from(["filter=one", "filter=two text", "-filter", "!filter", "secret", "-secret", "ident", "binary"]),
)


@settings(max_examples=60, suppress_health_check=[HealthCheck.function_scoped_fixture])
@given(st.lists(st.lists(RULES.map(" ".join), max_size=3).map("\r\n".join), min_size=4, max_size=4))
def test_fixed_attributes_mean_what_git_reads_in_the_base(project, texts):
    def answer():
        return git(project.repo, "check-attr", "filter", "ident", "--", *PATHS)

    (fixed := project.repo / ".git/info/attributes").unlink(missing_ok=True)
    for folder, text in zip(FOLDERS, texts, strict=True):
        (project.repo / folder).mkdir(exist_ok=True)
        (project.repo / folder / ".gitattributes").write_text(text)
    expected = answer()
    fixed.parent.mkdir(exist_ok=True)
    fixed.write_text(fixed_attributes(zip(FOLDERS, texts, strict=True), []))
    assert answer() == expected


def test_a_filter_with_salt_makes_no_false_change(project):
    workspace = Workspace(encrypt(project, clean="echo $$; cat", smudge="sed 1d"))
    assert workspace.after("touch private/a.txt") == {}


def test_an_agents_git_leaves_filtered_files_alone(project):
    workspace = Workspace(encrypt(project))
    assert sh(workspace.path, "touch private/a.txt; git status --porcelain") == ""
    assert sh(workspace.path, "echo x >> slug.py; git stash -q; git checkout -q .; cat private/a.txt") == "hello"


def test_a_file_that_its_filter_rejects_is_refused_until_it_is_mended(project):
    workspace = Workspace(encrypt(project, clean=": made-up-password; grep -v broken >/dev/null && echo uryyb"))
    assert workspace.after("echo broken > private/b.txt; echo x | tee c private/d") == {
        "c": "added",
        "private/d": "added",
    }
    assert list(workspace.checkout.refused) == ["private/b.txt"]
    why = workspace.checkout.refused["private/b.txt"]
    assert "crypt" in why and "made-up-password" not in why
    assert "private/b.txt" in workspace.after("echo mended >> private/b.txt") and not workspace.checkout.refused


def test_a_filter_that_cannot_give_the_content_blocks(project):
    status = ended(go(encrypt(project, smudge="echo no key >&2; false")), "blocked")
    assert "no key" in status.reason and "private/a.txt" in status.reason and not project.calls("generator")


def test_a_clone_whose_own_filter_fails_is_refused_with_gits_words(project):
    encrypt(project).git("config", "filter.crypt.required", "true")
    sh(project.repo, "git config filter.crypt.clean 'echo no key >&2; false'; touch -t 200001010000 private/a.txt")
    with pytest.raises(InputError, match="no key"):
        go(project)


def test_nothing_is_stored_under_a_filter_that_is_not_set_up(project):
    encrypt(project).git("config", "--rename-section", "filter.crypt", "filter.locked")
    workspace = Workspace(project)
    assert workspace.after("echo clear | tee -a private/a.txt private/b.txt c") == {"c": "added"}
    assert sorted(workspace.checkout.refused) == ["private/a.txt", "private/b.txt"]
    project.git("config", "--rename-section", "filter.locked", "filter.crypt")
    resumed = Checkout(Store(workspace.store.path, project.repo), workspace.path)
    tree = resumed.snapshot()
    assert [change.path for change in workspace.store.changes(workspace.base, tree)] == ["c"]
    assert not resumed.matches_snapshot(tree)
    resumed.reset(tree)
    assert (workspace.path / "private/a.txt").read_text() == "hello\n"


@pytest.mark.slow
def test_a_run_that_needs_a_locked_filter_is_blocked_until_it_is_set_up(project):
    encrypt(project).git("config", "--rename-section", "filter.crypt", "filter.locked")
    goal, generator = project.goal(verify=["grep -q more private/a.txt"]), "open('private/a.txt', 'a').write('more')"
    status = ended(go(project, goal, generator=generator, reviewer=None, dirty=False), "blocked")
    assert "private/a.txt was not stored: it needs the git filter `crypt`" in status.reason
    assert "needs the git filter" in project.calls("generator")[-1]["prompt"]
    project.git("config", "--rename-section", "filter.locked", "filter.crypt")
    assert on_branch(project, ended(nextleg.resume(status.run), "done"), "private/a.txt") == "uryyb\nzber"
    assert " hello\n+more" in project.calls("evaluator")[0]["prompt"]


@pytest.mark.parametrize(("line", "conflicts"), [(5, []), (1, ["private/a.txt"])])
def test_filtered_files_are_merged_by_their_real_content(project, line, conflicts):
    workspace = Workspace(encrypt(project, "base64", "base64 -d", text="1\n2\n3\n4\n5\n"))

    def tree_with(line, text):
        workspace.checkout.reset(workspace.base)
        sh(workspace.path, f"sed s/{line}/{text}/ private/a.txt > new; mv new private/a.txt")
        return workspace.checkout.snapshot()

    tree, found = workspace.checkout.merge(workspace.base, tree_with(1, "ours"), tree_with(line, "theirs"))
    text = workspace.store.read(tree, "private/a.txt").decode()
    assert found == conflicts and "ours" in text and "theirs" in text and (CONFLICT_MARK in text) == bool(conflicts)
    assert b"ours" not in stored(workspace, "private/a.txt", tree)


def test_ident_and_encodings_are_converted_both_ways(project):
    (project.repo / "wide.txt").write_text("one\n", "utf-16-le")
    project.commit({".gitattributes": "wide.txt working-tree-encoding=UTF-16LE\nid.c ident\n", "id.c": "$Id$\n"})
    workspace = Workspace(project)
    assert (workspace.path / "wide.txt").read_text("utf-16-le") == "one\n" and "$Id: " in (
        workspace.path / "id.c"
    ).read_text()
    workspace.after(r"printf 'x\0' >> wide.txt; echo more >> id.c")
    assert (stored(workspace, "wide.txt"), stored(workspace, "id.c")) == (b"one\nx", b"$Id$\nmore\n")
    workspace.after("printf x >> wide.txt")
    assert "failed to encode" in workspace.checkout.refused["wide.txt"]


@pytest.fixture
def with_lfs(project):
    need("git-lfs", "apt-get install git-lfs")
    project.git("lfs", "install", "--local", "--skip-repo")
    project.commit({".gitattributes": "*.csv filter=lfs diff=lfs merge=lfs -text\n", "data.csv": "1,a\n"})
    return project


@pytest.mark.slow
def test_a_large_lfs_file_is_searched_for_secrets_and_never_read_into_memory(with_lfs, monkeypatch):
    monkeypatch.setattr(guard, "LARGEST_MB", 1)
    workspace, secrets = Workspace(with_lfs), Secrets({"API_KEY": "made-up-0123456789"})
    workspace.after("seq 1000000 > big.csv; echo made-up-0123456789 >> big.csv")
    goal = Goal.model_validate({"outcome": "Rows.", "verify": "true"})
    tracemalloc.start()
    try:
        problems = guard.guard(
            workspace.store, goal, secrets, workspace.base, workspace.checkout.snapshot(), []
        ).problems
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert [(problem.kind, problem.paths) for problem in problems] == [("secret", ["big.csv"])]
    assert peak < (workspace.path / "big.csv").stat().st_size / 2


def test_rows_added_to_an_lfs_file_reach_the_users_clone_whole(with_lfs):
    workspace = Workspace(with_lfs)
    workspace.after("seq 2000 >> data.csv")
    content = (workspace.path / "data.csv").read_bytes()
    assert content.startswith(b"1,a\n1\n") and hashlib.sha256(content).hexdigest().encode() in stored(
        workspace, "data.csv"
    )
    tree = workspace.checkout.snapshot()
    assert [change.lines for change in workspace.store.changes(workspace.base, tree)] == [2000]
    workspace.store.send(commit := workspace.store.commit(tree, [workspace.head], "Rows"), workspace.head)
    shutil.rmtree(workspace.store.path)
    with_lfs.git("merge", "-q", commit)
    assert (with_lfs.repo / "data.csv").read_bytes() == content


def test_an_lfs_file_whose_content_is_missing_blocks(with_lfs):
    shutil.rmtree(with_lfs.repo / ".git/lfs/objects")
    with pytest.raises(FilterError, match=r"data\.csv.*git lfs pull"):
        Workspace(with_lfs)


def test_a_row_added_to_an_lfs_pointer_is_refused(with_lfs, monkeypatch):
    monkeypatch.setenv("GIT_LFS_SKIP_SMUDGE", "1")
    workspace = Workspace(with_lfs)
    assert workspace.after("echo 2,b >> data.csv") == {}
    assert "LFS pointer" in workspace.checkout.refused["data.csv"]


def test_a_worker_commits_no_pointer_to_an_object_that_only_it_has(with_lfs, monkeypatch):
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(with_lfs.root / "gitconfig"))
    with_lfs.git("lfs", "install", "--skip-repo")
    base, home = with_lfs.git("rev-parse", "HEAD"), with_lfs.root / "state"
    with open_ledger(home=home) as ledger:
        with_lfs.git("update-ref", f"refs/nextleg/{ledger.run}/base", base)
        started = Started(folder="", title="", base=base, base_tree=base, branch="")
        ledger.add(started, Queued(remote=str(with_lfs.repo), queue="workers"))
        checkout = Checkout(store := Store(home / "store", clone_for(ledger, home)), home / "work")
    checkout.reset(tree := store.work_of(base))
    (checkout.path / "new.csv").write_text("1,a\n")
    assert (checkout.snapshot(), list(checkout.refused)) == (tree, ["new.csv"])


def test_git_crypt_encrypts_with_the_key_in_the_users_clone(project):
    need("git-crypt", "apt-get install git-crypt")
    project.git("crypt", "init")
    project.commit({".gitattributes": "private/** filter=git-crypt diff=git-crypt\n", "private/a.txt": "hello\n"})
    workspace = Workspace(project)
    workspace.after("cp private/a.txt private/b.txt")
    assert (workspace.path / "private/b.txt").read_text() == "hello\n"
    assert stored(workspace, "private/b.txt").startswith(b"\0GITCRYPT\0")
    assert stored(workspace, "private/b.txt") == stored(workspace, "private/a.txt", workspace.base)

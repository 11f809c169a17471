import shutil
import sqlite3
import subprocess
from contextlib import closing
from pathlib import Path

import pytest

import nextleg
from nextleg.orchestrator.git.store import Store
from nextleg.orchestrator.ledger import sqlite
from support.driving import ended, go

STORED = sorted(Path(__file__).parent.glob("format-*"))


def git(folder, *words):
    return subprocess.run(["git", *words], cwd=folder, check=True, capture_output=True, text=True).stdout


def load(dump, database, root):
    database.parent.mkdir(parents=True, exist_ok=True)
    with closing(sqlite3.connect(database)) as connection:
        connection.executescript(dump.read_text().replace("@ROOT@", str(root)))


def clone(stored, root):
    git(root, "clone", "-q", stored / "repository.bundle", "split")
    shutil.copy(stored / "recording.jsonl", root)
    return root / "split", git(root / "split", "branch", "-r", "--list", "origin/nextleg/*").strip()


@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_run_stored_by_an_earlier_version_resumes(stored, tmp_path):
    repository, branch = clone(stored, tmp_path)
    folder = tmp_path / "state/runs" / branch.split("/")[-1]
    load(stored / "ledger.sql", tmp_path / "state/ledger.db", tmp_path)
    load(stored / "graph.sql", folder / "graph.db", tmp_path)
    Store(folder / "store", repository).git("bundle", "unbundle", str(stored / "store.bundle"))
    before = nextleg.status(repository=repository)
    assert (before.state, before.rounds, before.spent.calls) == ("interrupted", 3, 13)
    after = ended(nextleg.resume(repository=repository), "done")
    assert (after.rounds, after.spent.calls) == (5, 19)
    assert "The whole request was not judged" in str(after.receipt.caveats)  # Its recording has no such call.


@pytest.mark.slow
@pytest.mark.parametrize("stored", STORED, ids=lambda path: path.name)
def test_a_branch_written_by_an_earlier_version_is_adopted(stored, tmp_path):
    repository, branch = clone(stored, tmp_path)
    status = nextleg.adopt(branch, repository=repository, agent=f"replay:{tmp_path / 'recording.jsonl'}", sandbox="off")
    assert ended(status, "done").rounds == 5


def test_the_ledger_is_migrated_once_and_a_newer_one_is_refused(project, monkeypatch):
    run = go(project).run
    with monkeypatch.context() as later:
        later.setattr(sqlite, "MIGRATIONS", [*sqlite.MIGRATIONS, lambda db: db.table("records").add_column("more")])
        assert nextleg.status(run).state == nextleg.status(run).state == "done"
    with pytest.raises(nextleg.InputError, match="newer nextleg"):
        nextleg.status(run)


@pytest.mark.slow
@pytest.mark.parametrize("damage", [b"", b"not a database" * 500])
def test_a_damaged_graph_position_is_found_again_from_the_ledger(project, damage):
    status = go(project, generator="write('slug.py', HALF if nth == 1 else WHOLE)", rounds=1)
    (project.root / "state/runs" / status.run / "graph.db").write_bytes(damage)
    ended(nextleg.resume(status.run, rounds=2), "done")

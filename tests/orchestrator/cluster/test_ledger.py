import os
import threading
from contextlib import closing

import psycopg
import pytest
from langgraph.checkpoint.base import empty_checkpoint

from nextleg.orchestrator.cluster import postgres
from nextleg.orchestrator.cluster.checkpointer import open_postgres_checkpointer
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.activity import Answered, Notice
from nextleg.orchestrator.ledger.ledger import Ledger, open_tables
from nextleg.orchestrator.ledger.sqlite import SqliteTables
from nextleg.orchestrator.ledger.tables import DSN_VARIABLE, Fenced, Held, Row

pytestmark = pytest.mark.cluster


@pytest.fixture
def run():
    return os.urandom(4).hex()


@pytest.fixture
def one(servers, tmp_path):
    with closing(open_tables(tmp_path)) as tables:
        yield tables


@pytest.fixture
def other(servers, tmp_path):
    with closing(open_tables(tmp_path)) as tables:
        yield tables


@pytest.fixture
def silence(monkeypatch):
    """As in a frozen process, nothing renews a lease. A successor waits until it has run out."""
    monkeypatch.setattr(postgres.PostgresTables, "_renew", lambda *_: None)
    monkeypatch.setattr(postgres, "_TAKE_SECONDS", 60)


def test_it_answers_as_sqlite_does(one, run, tmp_path):
    def story(tables):
        rows = [
            Row(run, "kind", key, topic, 1.5, '{"a": "é"}') for key, topic in (("k", "x"), (None, "'%s"), (None, "x"))
        ]
        added = [tables.append(rows), tables.append([rows[1], rows[0]]), tables.append(rows[1:]), tables.append([])]
        first = tables.select({"run": run})[0].seq
        found = [
            tables.select({"run": run}, after=first),
            tables.select({"run": run, "topic": "'%s"}),
            tables.select({"run": run, "kind": "kind", "key": "k"}),
            tables.select({"run": run}, newest_first=True, limit=2),
        ]
        return added, [[row[:-1] for row in rows] for rows in found]

    with closing(SqliteTables(tmp_path / "ledger.db")) as sqlite:
        assert story(one) == story(sqlite)


def test_a_key_may_hold_any_text(one, run):
    assert Ledger(one, run).add(Answered(question="a\0b", choice="c\0d"))
    assert Ledger(one, run).get(Answered, "a\0b").choice == "c\0d"


def test_a_run_has_one_holder(one, other, run):
    with one.hold(run):
        assert other.is_held(run)
        with pytest.raises(Held), other.hold(run):
            pass
    assert not other.is_held(run)


def test_a_holder_frozen_inside_a_write_blocks_nobody_and_then_writes_nothing(one, other, run, silence):
    is_inside, thaw, faults = threading.Event(), threading.Event(), []

    def frozen_write(connection):
        connection.execute("insert into records values (%s, 'notice', null, '', 0, '{}')", [run])
        is_inside.set()
        thaw.wait(120)

    def write():
        try:
            one.write(frozen_write)
        except Fenced as fault:
            faults.append(fault)

    config = {"configurable": {"thread_id": run, "checkpoint_ns": ""}}
    with one.hold(run), pytest.raises(Fenced), open_postgres_checkpointer(one) as positions:
        (writer := threading.Thread(target=write)).start()
        is_inside.wait(120)
        with other.hold(run):
            Ledger(other, run).add(Notice(text="the successor's"))
        thaw.set()
        writer.join()
        positions.put(config, empty_checkpoint(), {}, {})
    assert len(faults) == 1
    assert [notice.text for notice in Ledger(other, run).all(Notice)] == ["the successor's"]
    assert positions.get_tuple(config) is None


def test_a_commit_whose_answer_is_lost_is_not_made_twice(one, run, monkeypatch):
    use, answers = one.use, iter([psycopg.OperationalError("the connection is lost")])

    def lose_one_answer(work):
        def losing(connection):
            result = work(connection)
            if error := next(answers, None):
                raise error
            return result

        return use(losing)

    monkeypatch.setattr(one, "use", lose_one_answer)
    assert Ledger(one, run).add(Notice(text="once"), Answered(question="q", choice="accept"))
    assert len(one.select({"run": run})) == 2


@pytest.mark.parametrize("dsn", ["made-up-password", "postgresql://me:made-up-password@127.0.0.1:9/none"])
def test_a_bad_address_is_named_without_its_password(dsn, monkeypatch, tmp_path):
    monkeypatch.setenv(DSN_VARIABLE, dsn)
    with pytest.raises(InputError, match=DSN_VARIABLE) as refusal:
        open_tables(tmp_path).select({})
    assert "made-up-password" not in str(refusal.value)

"""What a driver remembers, to spare queries and rendering, is what a stranger would find."""

from contextlib import closing

from hypothesis import given
from hypothesis import strategies as st

from nextleg.orchestrator.handoff.files import branch_files, checkout_files
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.ledger.board import Board
from nextleg.orchestrator.ledger.ledger import Ledger
from nextleg.orchestrator.ledger.rounds import Opened
from nextleg.orchestrator.ledger.sqlite import SqliteTables
from support.crashes import SCRIPTS
from support.driving import ended, go


@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from(["", "a", "b"])), max_size=8))
def test_remembered_reads_follow_every_write(tmp_path_factory, writes):
    def reads(ledger):
        lists = [
            ledger.all(Opened, topic, **how) for topic in (None, "", "a") for how in ({}, {"last": 1}, {"after": 2})
        ]
        return lists, [ledger.get(Opened, str(number)) for number in range(1, 5)], ledger.all(Notice)

    with closing(SqliteTables(tmp_path_factory.mktemp("ledger") / "ledger.db")) as tables:
        driver, stranger = Ledger(tables, "run"), Ledger(tables, "run")
        with driver.sole_writer_of(Opened):
            for number, checkpoint in writes:
                driver.add(Opened(round=number, checkpoint=checkpoint))
                stranger.add(Notice(text="from outside"))
                assert reads(driver) == reads(stranger)
        stranger.add(Opened(round=9, checkpoint="a"))
        assert reads(driver) == reads(stranger)


def test_handoff_files_are_never_stale(project):
    plans = set()

    def compare(ledger, record):
        # Readers write side by side, and the two boards must see the same records.
        if record.stored_as in ("plan", "plan-review", "probe", "round", "milestone", "opened"):
            own, strangers = Board(ledger), Board(Ledger(ledger.tables, ledger.run))
            assert checkout_files(own) == checkout_files(strangers)
            files = branch_files(own, "running", "")
            assert files == branch_files(strangers, "running", "")
            plans.add(files["plan.md"])

    goal = project.goal(verify=["grep -q right c.txt"], checkpoints=None)
    ended(go(project, goal, on_drift="record", on_record=compare, **SCRIPTS), "done")
    assert len(plans) == 7  # The plan, its review, three checkpoints, a probe and a drift.

"""An action that does not ask is still never repeated unasked, whatever is renamed, copied or cancelled."""

import shutil

import pytest

from nextleg.graphs.loop import api, driver
from nextleg.orchestrator.api import control
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.sqlite import SqliteTables
from support.looping import HOUR

COLLECT = {"id": "collect", "wait": {"files": "inbox/*", "settle": 0}}
SEND = {"id": "send", "action": 'cat "$NEXTLEG_OUTPUTS"/*/*.md >> ../outbox', "ask": False}
LOG = {"id": "log", "action": "echo logged >> ../outbox", "ask": False}
REST = {"id": "rest", "wait": {"time": "1h"}}


@pytest.fixture(autouse=True)
def in_a_folder(loop):
    loop.write("a/inbox/one.md", "one\n")
    loop.file = loop.root / "a/loop.yaml"


def move(loop, how=shutil.move, to="b"):
    how(loop.file.parent, loop.root / to)
    loop.file = loop.root / to / "loop.yaml"


def test_a_loop_that_is_moved_or_renamed_keeps_its_history(loop):
    run = loop.define(COLLECT, SEND, REST, schedule="@hourly").ticks_to("waiting", "rest").run
    move(loop)
    assert loop.ticks_to("waiting", "rest").run == run and "a/loop.yaml" in loop.last.warnings[0]
    loop.file = loop.file.rename(loop.file.with_name("news.yaml"))
    loop.ticks_to("done", after=HOUR)
    assert loop.ticks_to("waiting", "collect").cycle == 2
    loop.write("b/inbox/two.md", "two\n")
    loop.ticks_to("waiting", "rest")
    assert loop.lines() == ["one", "two"]


def test_a_new_loop_at_the_old_place_is_another_loop(loop):
    loop.define(SEND | {"action": "true"}).ticks_to("done")
    move(loop)
    moved = loop.tick()
    loop.write("a/inbox/one.md")
    loop.file = loop.root / "a/loop.yaml"
    assert loop.define(LOG).ticks_to("done").folder != moved.folder and loop.lines() == ["logged"]


def test_a_copy_asks_once_about_an_action_that_the_original_has_done(loop):
    loop.define(COLLECT, SEND, schedule="@hourly").ticks_to("done")
    move(loop, shutil.copytree)
    assert "a/loop.yaml" in loop.ticks_to("needs-input", "send").question.text
    loop.answer("reject")
    loop.ticks_to("done")
    loop.write("b/inbox/two.md", "two\n")
    loop.ticks_to("done", after=HOUR)
    assert loop.lines() == ["one", "two"]


def test_a_loop_that_is_moved_and_edited_at_once_asks(loop):
    loop.define(COLLECT, SEND).ticks_to("done")
    move(loop)
    loop.define(COLLECT, SEND | {"action": "echo edited >> ../outbox"}).ticks_to("needs-input", "send")
    loop.answer("approve")
    loop.ticks_to("done")
    assert loop.lines() == ["one", "edited"]


def test_renamed_and_reordered_steps_keep_their_records_and_outputs(loop):
    loop.define(COLLECT, LOG, REST, SEND).ticks_to("waiting", "rest")
    steps = [step | {"id": f"new-{step['id']}"} for step in (LOG, COLLECT, REST, SEND)]
    loop.define(*steps).ticks_to("done", after=HOUR)
    assert loop.lines() == ["logged", "one"]


@pytest.mark.parametrize("action", [LOG["action"], "echo edited >> ../outbox"])
def test_an_action_that_takes_the_place_of_one_that_was_done_asks(loop, action):
    loop.define(LOG, REST).tick()
    loop.define(REST).tick()
    assert "as the step log" in loop.define(LOG | {"id": "new", "action": action}, REST).tick().question.text
    assert loop.lines() == ["logged"]


def test_ids_cannot_be_swapped_under_a_cycle(loop):
    loop.define(COLLECT, LOG, REST, SEND).tick()
    with pytest.raises(InputError, match="knows the id 'log'"):
        loop.define(COLLECT, LOG | {"id": "send"}, REST, SEND | {"id": "log"}).tick(after=HOUR)
    assert loop.lines() == ["logged"]


def test_a_cancel_just_after_a_tick_has_started_opens_no_cycle(loop, monkeypatch):
    run, drive = loop.define(LOG, REST).tick().run, driver.drive
    monkeypatch.setattr(driver, "drive", lambda *arguments: control.cancel(run) and drive(*arguments))
    assert loop.ticks_to("cancelled", after=HOUR).cycle == 1 and loop.lines() == ["logged"]


def test_an_action_that_timed_out_is_asked_about(loop):
    loop.define(LOG | {"action": "sleep 100", "timeout": 0.1}).ticks_to("needs-input", "log")
    assert "timed out" in loop.last.warnings[0] and api.state(loop.file).phase == "needs-input"


def test_the_intent_is_synced_before_the_action_starts(loop, monkeypatch):
    append, writes = SqliteTables.append, {}

    def noting(tables, rows):
        added = append(tables, rows)
        writes[rows[0].kind] = tables._connection.execute("pragma synchronous").fetchone()[0], loop.lines()
        return added

    monkeypatch.setattr(SqliteTables, "append", noting)
    loop.define(LOG).ticks_to("done")
    full = 2
    assert (writes["intent"], writes["acted"]) == ((full, []), (full, ["logged"]))

import os
import sys
import threading
import time
from http.server import BaseHTTPRequestHandler, HTTPServer
from types import SimpleNamespace

import pytest

from nextleg.graphs.loop import api
from nextleg.orchestrator.ledger.sqlite import SqliteTables
from nextleg.orchestrator.loops import signals
from support.looping import DAY, HOUR, MINUTE

COUNT = {"id": "count", "run": "echo cycle >> outbox"}
KEEP = {"id": "keep", "run": 'cat "$NEXTLEG_OUTPUTS"/collect/* >> outbox'}


def collect(**keys):
    return {"id": "collect", "wait": {"files": "inbox/*", "settle": 0, **keys}}


def test_a_schedule_starts_one_cycle_however_many_times_were_missed(loop):
    idle = loop.define(COUNT, schedule="0 11 * * MON,THU").ticks_to("waiting")
    assert (idle.run, idle.until) == ("", loop.now + 2 * HOUR)
    loop.ticks_to("done", after=2 * HOUR)
    loop.ticks_to("waiting", after=1)
    loop.ticks_to("done", after=15 * DAY)
    loop.ticks_to("waiting")
    assert len(loop.lines()) == 2 and "3 later times" in loop.state["inputs"][-1]


def test_a_first_tick_within_the_scheduled_minute_counts(loop):
    loop.define(COUNT, schedule="0 9 * * *").ticks_to("done", after=20)


def test_cycles_do_not_overlap(loop):
    first = loop.define(collect(), COUNT, schedule="@hourly").ticks_to("waiting", "collect")
    assert loop.ticks_to("waiting", "collect", after=5 * HOUR).run == first.run
    loop.write("inbox/a.md")
    assert loop.ticks_to("done").run == first.run
    assert loop.ticks_to("waiting", "collect").cycle == 2


@pytest.mark.slow
def test_a_file_counts_for_one_cycle_until_its_content_changes(loop):
    loop.write("inbox/a.md", "one\n")
    loop.define(collect(), KEEP, schedule="@hourly").ticks_to("done")
    os.utime(loop.root / "inbox/a.md")
    loop.ticks_to("waiting", "collect", after=HOUR)
    for text in ("two\n", "one\n"):
        loop.write("inbox/a.md", text)
        loop.ticks_to("done")
        loop.ticks_to("waiting", "collect", after=HOUR)
    assert loop.lines() == ["one", "two", "one"]


def test_a_file_that_is_rewritten_or_taken_back_is_not_one_more(loop):
    loop.define(collect(count=2), KEEP)
    for text in ("one\n", "two\n"):
        loop.write("inbox/a.md", text)
        loop.ticks_to("waiting", "collect")
    (loop.root / "inbox/a.md").rename(loop.root / "inbox/b.md")
    loop.ticks_to("waiting", "collect")
    loop.write("inbox/c.md", "three\n")
    loop.ticks_to("done")
    assert loop.lines() == ["two", "three"]


@pytest.mark.parametrize(
    ("name", "half", "whole"),
    [("a.md", b"", b"x"), ("a.json", b'{"a": [1', b'{"a": [1]}'), ("a.md", "é中".encode()[:-1], b"caf\xe9")],
)
def test_a_half_written_file_is_reported_and_counts_once_whole(loop, name, half, whole):
    for other in ("b.md.part", ".c.md", "~$d.docx"):
        loop.write(f"inbox/{other}")
    loop.write(f"inbox/{name}", half)
    assert f"inbox/{name} does not count yet" in loop.define(collect()).ticks_to("waiting", "collect").warnings[0]
    loop.write(f"inbox/{name}", whole)
    assert loop.ticks_to("done").warnings == []


def test_a_file_that_is_saved_again_unchanged_still_counts(loop):
    loop.write("inbox/a.md")
    loop.define(collect(count=2)).tick()
    loop.write("inbox/a.md", "")
    loop.write("inbox/b.md")
    loop.ticks_to("waiting", "collect")
    loop.write("inbox/a.md")
    loop.ticks_to("done")


def test_settling_takes_in_what_comes_meanwhile(loop):
    loop.write("inbox/a.md", "one\n")
    loop.define(collect(settle="5m"), KEEP).ticks_to("waiting", "collect")
    loop.write("inbox/b.md", "two\n")
    loop.ticks_to("waiting", "collect", after=5 * MINUTE - 1)
    loop.ticks_to("waiting", "collect", after=1)
    loop.write("inbox/late.md", "three\n")
    loop.ticks_to("waiting", "collect", after=MINUTE)
    loop.ticks_to("done", after=4 * MINUTE)
    assert loop.lines() == ["one", "two"]


ROWS = {"id": "collect", "wait": {"files": "inbox/*"}}
STARTED_BY_ROWS = {"watch": [{"id": "rows", "files": "inbox/*"}], "start_on": "rows"}
KEEP_START = {"id": "keep", "run": 'cat "$NEXTLEG_OUTPUTS"/_start/* >> outbox'}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("steps", "keys"), [([ROWS, KEEP], {"schedule": "* * * * *"}), ([KEEP_START], STARTED_BY_ROWS)]
)
def test_by_default_a_file_counts_once_it_has_stopped_changing(loop, steps, keys):
    loop.write("inbox/a.csv", "1,10")
    loop.define(*steps, **keys).tick()
    loop.write("inbox/a.csv", "1,1000\n")
    assert loop.tick(after=MINUTE).state == "waiting"
    loop.write("inbox/b.csv", "2,20")
    loop.ticks_to("done", after=MINUTE)
    assert loop.lines() == ["1,1000"]
    loop.write("inbox/b.csv", "2,2000\n")
    assert loop.tick(after=MINUTE).state == "waiting"
    loop.write("inbox/c.csv", "3,3000\n")
    loop.ticks_to("done", after=MINUTE)
    loop.ticks_to("done", after=MINUTE)
    assert loop.lines() == ["1,1000", "2,2000", "3,3000"]


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux tells how a file was opened")
def test_a_file_that_is_open_for_writing_does_not_count_however_long_it_rests(loop):
    loop.write("inbox/a.csv", "1,10")
    with (loop.root / "inbox/a.csv").open("a") as file:
        loop.define(ROWS, KEEP).tick()
        assert "open for writing" in loop.ticks_to("waiting", "collect", after=HOUR).warnings[0]
        file.write("00")
    loop.ticks_to("waiting", "collect", after=MINUTE)
    loop.ticks_to("done", after=MINUTE)
    assert loop.lines() == ["1,1000"]


def test_a_file_that_settled_between_rare_ticks_counts_at_first_sight(loop, monkeypatch):
    loop.write("inbox/a.csv")
    monkeypatch.setattr(signals, "time", SimpleNamespace(time=lambda: time.time() + MINUTE))
    loop.define(ROWS).ticks_to("done")


def test_a_file_that_has_counted_does_not_count_under_a_new_name_or_pattern(loop):
    loop.write("inbox/a.md", "one\n")
    loop.define(collect(), KEEP, schedule="@hourly").ticks_to("done")
    (loop.root / "inbox/a.md").rename(loop.root / "inbox/b.md")
    loop.ticks_to("waiting", "collect", after=HOUR)
    loop.define(collect(files="inbox/*.md"), KEEP, schedule="@hourly").ticks_to("waiting", "collect")
    assert loop.lines() == ["one"]


def test_a_deadline_reminds_once_then_blocks_until_the_input_comes(loop):
    loop.define(collect(deadline="1d", remind="echo reminded >> outbox")).ticks_to("waiting", "collect")
    for after, reminders in ((DAY - 1, 0), (1, 1), (DAY - 1, 1)):
        loop.ticks_to("waiting", "collect", after=after)
        assert len(loop.lines()) == reminders
    assert "deadline has passed" in loop.ticks_to("blocked", "collect", after=1).reason
    loop.write("inbox/a.md")
    loop.ticks_to("done")
    assert loop.lines() == ["reminded"]


def test_missed_reminders_collapse(loop):
    loop.define(collect(remind="echo $NEXTLEG_KEY >> outbox", remind_every="1h")).tick()
    loop.tick(after=DAY)
    loop.ticks_to("waiting", "collect", after=HOUR)
    assert len(loop.lines()) == len(set(loop.lines())) == 2


def test_a_failed_reminder_is_tried_at_each_tick_with_one_key_until_it_is_sent(loop):
    loop.define(collect(deadline=0, remind="echo $NEXTLEG_KEY >> outbox; test -e up")).tick()
    (warning,) = loop.ticks_to("waiting", "collect").warnings
    loop.write("up")
    loop.tick()
    loop.tick()
    assert "reminder of collect failed" in warning and loop.lines() == loop.lines()[:1] * 3


def test_a_wait_whose_reminder_never_gets_through_still_runs_out(loop):
    loop.define(collect(deadline=0, remind="false")).tick()
    loop.ticks_to("blocked", "collect", after=DAY)


def test_a_person_can_be_asked_to_go_on_without_the_rest(loop):
    loop.define(collect(deadline="1h"), routes={"overdue": "ask"}).tick()
    loop.ticks_to("needs-input", "collect", after=HOUR)
    loop.answer("approve")
    loop.ticks_to("done")


def test_a_fresh_wait_ignores_what_was_there_and_a_timed_one_only_waits(loop):
    loop.write("inbox/a.md")
    loop.define({"id": "rest", "wait": {"time": "1d"}}, collect(fresh=True)).ticks_to("waiting", "rest")
    loop.ticks_to("waiting", "collect", after=DAY)
    loop.write("inbox/b.md")
    loop.ticks_to("done", after=1)


def test_a_signal_acts_once_though_it_is_sent_or_read_twice(loop):
    loop.define({"id": "keep", "run": 'cat "$NEXTLEG_OUTPUTS"/_start/* >> outbox'}, start_on="mention").tick()
    for _ in range(2):
        api.signal(loop.file, "mention", "please report", key="message-1")
        loop.tick()
    loop.signals.write_bytes(b"\n" + loop.signals.read_bytes())
    assert loop.ticks_to("waiting").cycle == 1 and "please report" in "".join(loop.lines())
    loop.signals.write_text("")
    api.signal(loop.file, "mention", "please report")
    assert loop.ticks_to("done").cycle == 2


def test_the_same_line_acts_again_once_the_file_has_been_emptied(loop):
    loop.define(COUNT, start_on="mention").tick()
    for _ in range(2):
        loop.signals.write_text('{"name": "mention"}\n')
        loop.ticks_to("done")
        loop.signals.write_text("")
        loop.ticks_to("waiting")


def test_damaged_signal_lines_are_reported_and_stop_nothing(loop):
    loop.define({"id": "two", "wait": {"signal": "vote", "count": 3}}).tick()
    loop.signals.write_bytes(b'\xef\xbb\xbf{"name": "vote"}\r\n\xff\x00\n[]\n{"name": "vo')
    warnings = loop.ticks_to("waiting", "two").warnings
    assert [text.split(" is ")[0] for text in warnings] == [f"signals.jsonl:{n}" for n in (4, 2, 3)]
    with loop.signals.open("a") as file:
        file.write('te"}\n{"name": "cut o')
    api.signal(loop.file, "vote")
    assert "signals.jsonl:5 is damaged" in loop.ticks_to("done").warnings[-1]


def test_a_changed_document_signals_only_after_the_first_look(loop):
    loop.write("spec.md", "one")
    loop.define(COUNT, watch=[{"id": "spec", "changed": "spec.md", "settle": 0}], start_on="spec").ticks_to("waiting")
    loop.write("spec.md", "two")
    loop.ticks_to("done")
    loop.ticks_to("waiting")


def test_a_command_signals_each_new_result(loop):
    watch = {"id": "ci", "command": "cat result", "every": "1m"}
    loop.define(COUNT, watch=[watch], start_on="ci").ticks_to("waiting")
    loop.write("result", "build 1 passed")
    loop.ticks_to("waiting", after=MINUTE - 1)
    loop.ticks_to("done", after=1)
    loop.ticks_to("waiting", after=MINUTE)
    loop.write("result", "build 2 failed")
    loop.ticks_to("done", after=MINUTE)
    assert loop.state["inputs"][-1].endswith("ci: build 2 failed")
    loop.define(COUNT, watch=[{**watch, "id": "build"}], start_on="build").ticks_to("waiting", after=MINUTE)


def test_a_link_signals_each_time_it_dies(loop):
    class Page(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(code)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Page) as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        watch = {"id": "site", "link": f"http://127.0.0.1:{server.server_port}/café menu"}
        loop.define(COUNT, watch=[watch], start_on="site")
        for code, state in ((200, "waiting"), (404, "done"), (500, "waiting"), (200, "waiting"), (404, "done")):  # noqa: B007
            loop.ticks_to(state, after=HOUR)
        server.shutdown()


def test_a_tick_reads_no_old_signal(loop, monkeypatch):
    loop.define(collect()).tick()
    select, rows_read = SqliteTables.select, []

    def rows_of_a_tick(old_signals):
        with loop.signals.open("a") as file:
            file.write('{"name": "chatter"}\n' * old_signals)
        loop.tick()
        rows_read.clear()
        loop.tick()
        return len(rows_read)

    monkeypatch.setattr(SqliteTables, "select", lambda *a, **k: rows_read.extend(rows := select(*a, **k)) or rows)
    assert rows_of_a_tick(20) == rows_of_a_tick(2500) > 0

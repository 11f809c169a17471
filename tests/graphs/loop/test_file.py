from datetime import datetime
from itertools import islice
from zoneinfo import ZoneInfo

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.graphs.loop.graph import ROUTES, loop_graph
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.loops.due import judge_wait
from nextleg.orchestrator.loops.routes import APPROVED, ROUTER
from nextleg.orchestrator.loops.schedule import times_after
from nextleg.orchestrator.loops.spec import Wait, load_spec

BERLIN = ZoneInfo("Europe/Berlin")
FIRST = "steps:\n  - {id: first, run: make}\n"


@pytest.mark.parametrize(
    ("rest", "words"),
    [
        ('schedule: "61 11 * * MON"', "bad minute"),
        ("schedule: every monday", "not a cron schedule"),
        ('schedule: "0 0 31 2 *"', "not a cron schedule"),
        ("timezone: berlin", "did you mean Europe/Berlin?"),
        ("routes: {failed: act}", "use one of: repair, block"),
        ("routes: {broken: block}", "is no situation"),
        ("workspace: nowhere", "no folder nowhere"),
        ("watch: [{id: start, files: x}]", "is taken"),
        ("watch: [{id: site, link: example}]", "not a whole address"),
        ("  - {id: b, dance: now}", "unknown key 'dance'"),
        ("  - {id: b}", "needs exactly one of"),
        ("  - {id: b, run: a, action: b}", "needs exactly one of"),
        ("  - {id: First, run: a}", "two steps have the id"),
        ("  - {id: ../b, run: a}", "names a folder"),
        ("  - {id: b, run: a, back_to: c}", "no earlier step"),
        ("  - {id: b, run: a, ask: true}", "only an action"),
        ("  - {id: b, goal: missing.yaml}", "no file missing.yaml"),
        ("  - {id: b, wait: {files: x, settle: soon}}", "not a length of time"),
        ("  - {id: b, wait: {files: x, count: 0}}", "greater than 0"),
        ("  - {id: b, wait: {files: x, remind: ./r}}", "would never run"),
        ("  - {id: b, verify: [{run: a, hidden: true}]}", "only on a commit"),
    ],
)
def test_a_mistake_is_refused_with_its_line(tmp_path, rest, words):
    (file := tmp_path / "loop.yaml").write_text(f"{FIRST}{rest}\n")
    with pytest.raises(InputError) as refusal:
        load_spec(file)
    assert "loop.yaml:3: " in str(refusal.value) and words in str(refusal.value)


def test_a_file_from_windows_reads_like_a_clean_one(tmp_path):
    text = 'goal: Café news\nschedule: "@Daily"\nsteps:\n  - {id: 1, wait: {files: in/*.md, settle: 5 min}}\n'
    (file := tmp_path / "loop.yaml").write_bytes(text.replace("\n", "\r\n").encode("utf-16"))
    spec = load_spec(file)
    assert (spec.goal, spec.schedule, spec.steps[0].id, spec.steps[0].wait.settle) == (
        "Café news",
        "0 0 * * *",
        "1",
        300,
    )


def test_routes_are_read_as_people_type_them(tmp_path):
    (file := tmp_path / "loop.yaml").write_text(FIRST + "routes: {input_missing: Write back}")
    assert load_spec(file).routes == {"input-missing": "write-back"}


def fired(expression, start, count):
    times = islice(times_after(expression, BERLIN, datetime.fromisoformat(start).timestamp()), count)
    return [datetime.fromtimestamp(time, BERLIN).strftime("%d %H:%M %Z") for time in times]


def test_an_hour_that_the_clocks_skip_fires_as_it_ends():
    assert fired("30 2 * * *", "2027-03-27T12:00+01:00", 2) == ["28 03:00 CEST", "29 02:30 CEST"]


def test_an_hour_that_the_clocks_repeat_fires_once():
    assert fired("30 2 * * *", "2027-10-30T12:00+02:00", 2) == ["31 02:30 CEST", "01 02:30 CET"]
    assert fired("30 2 * * *", "2027-10-31T02:10+01:00", 1) == ["01 02:30 CET"]


def test_every_route_is_a_node_of_the_graph():
    routes = {route for allowed in ROUTER.values() for route in allowed}
    assert routes == set(ROUTES["router"]) <= set(loop_graph().nodes)
    assert {situation for situation, allowed in ROUTER.items() if "ask" in allowed} == set(APPROVED)


spans = st.integers(1, 50)


@given(
    st.builds(
        Wait,
        files=st.just("x"),
        count=st.integers(1, 3),
        settle=spans,
        deadline=spans,
        grace=spans,
        remind=st.just("./remind"),
        remind_every=st.none() | spans,
    ),
    st.lists(st.integers(0, 60), max_size=4),
)
def test_nothing_changes_before_the_time_that_a_wait_sleeps_until(wait, arrivals):
    reminders, asleep = [], None
    for now in range(170):
        arrived = [time for time in arrivals if time <= now]
        waiting = judge_wait(wait, 0, now, arrived, reminders)
        if asleep and now not in arrivals and (asleep.until is None or now < asleep.until):
            assert (waiting.situation, waiting.remind) == (asleep.situation, False)
        if waiting.remind:
            reminders.append(now)
        asleep = judge_wait(wait, 0, now, arrived, reminders)
        assert not asleep.remind
    assert asleep.situation == ("passed" if len(arrivals) >= wait.count else "overdue")

import subprocess
import sys
from pathlib import Path

import pytest

from nextleg.evals.bench.loop import week_of_waiting
from nextleg.graphs.loop import api
from nextleg.orchestrator.ledger.loops import all_loops
from nextleg.orchestrator.session.driving import open_ledger
from support.project import Outcome, until

STEPS = [{"id": "hear", "wait": {"signal": "mention"}}, {"id": "send", "action": "echo sent >> outbox"}]


@pytest.mark.slow
def test_a_cycle_is_a_run_like_any_other(loop, project):
    api.signal(loop.define(*STEPS).file, "mention")
    asking = project.cli("loop", "tick", loop.file).is_("needs-input")
    (listed,) = project.cli("list").json
    assert (listed["run"], listed["question"], asking["step"]) == (asking["run"], asking["question"], "send")
    assert project.cli("answer", asking["run"], "approve").code == 0
    assert project.cli("resume", asking["run"]).is_("done")["step"] is None and loop.lines() == ["sent"]


def test_the_printed_answer_does_not_approve_a_question_that_replaced_its_own(loop, project):
    stale = loop.define(STEPS[1]).tick().next
    fresh = loop.define(STEPS[1] | {"action": "echo other >> outbox"}).tick().next
    assert [project.cli(*command.partition(" && ")[0].split()[1:]).code for command in (stale, fresh)] == [2, 0]


@pytest.mark.slow
def test_the_watcher_acts_on_a_signal_and_outlives_a_bad_edit(loop, project):
    watcher = project.spawn("loop", "watch", loop.define(*STEPS).file, "--interval", "0.1")
    try:
        until(lambda: api.state(loop.file).phase == "waiting" and api.state(loop.file).step)
        loop.file.write_text("steps: [")
        until(lambda: "rests until" in watcher.stderr.readline())
        assert project.cli("loop", "signal", loop.define(*STEPS).file, "mention", "now, please").code == 0
        until(lambda: api.state(loop.file).phase == "needs-input")
    finally:
        watcher.terminate()
    assert (ended := Outcome(watcher)).code == 0 and ended["step"] == "send"


@pytest.mark.slow
def test_a_tick_that_only_waits_imports_no_graph_and_no_agent(loop):
    loop.define(*STEPS).tick()
    code = "import sys, nextleg.orchestrator.cli.app as app; app.main(sys.argv[1:]); print(*sys.modules)"
    ticked = subprocess.run([sys.executable, "-c", code, "loop", "tick", loop.file], capture_output=True, text=True)
    assert "waiting: hear" in ticked.stdout
    assert not {"langgraph", "nextleg.agents.caller", "anthropic", "openai"} & set(ticked.stdout.split())


def test_the_state_is_rendered_from_the_ledger_and_keeps_text_as_text(loop):
    api.signal(loop.define(*STEPS, goal="Answer mentions").file, "mention", "<script>x</script>\n# Heading")
    page = Path(loop.tick().folder, "state.md")
    text = page.read_text()
    page.write_text("All is well.")
    loop.tick()
    assert page.read_text() == text and "\\<script>" in text and "\n# Heading" not in text
    assert all(title in text for title in ("Answer mentions", "Next trigger", "## Blockers", "## Must be asked"))
    with open_ledger() as ledger:
        assert [state.model_dump() for state in all_loops(ledger.tables)] == [loop.state]


@pytest.mark.slow
def test_a_week_of_waiting_calls_no_agent(tmp_path):
    assert week_of_waiting(tmp_path / "week", 360) == {"ticks": 28, "calls": 0, "calls_once_the_input_arrives": 1}

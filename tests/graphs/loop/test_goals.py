import json
import threading

import pytest

from nextleg.graphs.loop import api
from nextleg.orchestrator.api import control
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.git.commands import git
from support.looping import DAY, HOUR
from support.project import NEXTLEG, WRITES_ITS_FILE, step

WORK = {"id": "work", "goal": "work.yaml"}


@pytest.fixture(autouse=True)
def goals(loop):
    for name in ("work", "more"):
        goal(loop, name)
    loop.cast(generator=WRITES_ITS_FILE)


def goal(loop, name, verify=None, **keys):
    checkpoint = step(name, verify)
    text = {"outcome": f"{name}.txt is there.", "verify": checkpoint["verify"], "checkpoints": [checkpoint], **keys}
    loop.write(f"{name}.yaml", json.dumps(text))


def prompts(loop, role="generator"):
    return [call["prompt"] for call in loop.project.calls(role)]


@pytest.mark.slow
def test_goal_steps_build_on_each_other_and_only_an_action_touches_the_checkout(loop, project):
    goal(loop, "more", ["test -s work.txt", "test -s more.txt"])
    merge = {"id": "merge", "action": f"{NEXTLEG} apply $NEXTLEG_RUN"}
    head = project.git("rev-parse", "HEAD")
    asking = loop.define(WORK, {"id": "more", "goal": "more.yaml"}, merge).ticks_to("needs-input", "merge")
    assert (project.git("rev-parse", "HEAD"), project.git("status", "--porcelain")) == (head, "")
    assert (asking.rounds, asking.spent.calls) == (2, 2) and "work/work.txt" in asking.question.text
    loop.answer("approve")
    loop.ticks_to("done")
    assert project.git("diff", "--name-only", head).split() == ["more.txt", "work.txt"]


@pytest.mark.slow
def test_the_briefing_carries_inputs_results_and_refuted_ideas(loop):
    loop.folder = loop.root
    loop.write(".agents/skills/tone/SKILL.md", "Write plainly.")
    loop.write("inbox/a.md", "Mention the outage. ``` # Not a heading".encode("utf-16"))
    loop.cast(generator="write('work.txt', 'first issue'); say(abandoned=['a pie chart'])")
    collect, post = {"id": "collect", "wait": {"files": "inbox/*.md", "settle": 0}}, {"id": "post", "action": "true"}
    loop.define(collect, WORK, post, goal="A newsletter", schedule="@hourly").ticks_to("needs-input", "post")
    loop.answer("reject", "no jokes")
    loop.ticks_to("cancelled")
    loop.write("inbox/b.md", "Thank the testers.")
    api.signal(loop.file, "mention", "keep it short")
    loop.ticks_to("needs-input", "post", after=HOUR)
    first, second = prompts(loop)
    assert all(words in first for words in ("A newsletter", "Mention the outage.", "Write plainly."))
    assert all(
        words in second for words in ("Thank the testers.", "keep it short", "first issue", "pie chart", "no jokes")
    )
    assert "inputs" in loop.project.calls("generator")[0]["files"] and not (loop.root / "work.txt").exists()


@pytest.mark.slow
def test_the_planner_is_briefed_too(loop):
    goal(loop, "work", checkpoints=[])
    loop.cast(generator=WRITES_ITS_FILE, planner=f"say(checkpoints=[{step('work')!r}])")
    loop.define(WORK, goal="A newsletter").ticks_to("done")
    assert "A newsletter" in prompts(loop, "planner")[0]


@pytest.mark.slow
def test_a_link_that_a_model_made_is_no_output(loop):
    loop.cast(generator=f"{WRITES_ITS_FILE}; os.symlink('README.md', 'link')")
    loop.define(WORK, {"id": "list", "run": 'ls "$NEXTLEG_OUTPUTS/work" > outbox'}).ticks_to("done")
    assert loop.lines() == ["work.txt"]


@pytest.mark.slow
@pytest.mark.parametrize("through", ["cycle", "goal run"])
def test_a_goal_steps_question_is_answered_under_either_id(loop, through):
    loop.cast(generator=f"say(status='needs-input', reason='Which tone?') if nth == 1 else {WRITES_ITS_FILE}")
    asking = loop.define(WORK).ticks_to("needs-input", "work")
    assert "Which tone?" in asking.question.text and loop.ticks_to("needs-input", "work").question == asking.question
    run = asking.run if through == "cycle" else control.status(repository=loop.project.repo).run
    control.answer(run, "answer", "Friendly.")
    loop.ticks_to("done")
    assert len(prompts(loop)) == 2 and "Friendly." in prompts(loop)[1]


@pytest.mark.slow
def test_a_blocked_goal_costs_nothing_until_it_is_resumed(loop):
    loop.cast(generator=f"say(status='blocked', reason='no data') if nth == 1 else {WRITES_ITS_FILE}")
    assert "no data" in loop.define(WORK).ticks_to("blocked", "work").reason
    loop.ticks_to("blocked", "work", after=DAY)
    assert len(prompts(loop)) == 1
    loop.ticks_to("done", resume=True)


@pytest.mark.slow
def test_resuming_takes_up_a_goal_file_that_was_mended(loop):
    goal(loop, "work", ["test -s other.txt"])
    loop.define(WORK).ticks_to("blocked", "work", patience=1)
    stuck = control.status(repository=loop.project.repo).run
    goal(loop, "work")
    loop.ticks_to("done", resume=True)
    assert control.status(stuck).state == "cancelled"


@pytest.mark.slow
def test_a_later_failure_goes_back_to_the_goal_without_repeating_an_action(loop):
    loop.cast(generator="write('work.txt', 'long' if nth == 1 else 'short')")
    tell = {"id": "tell", "action": "echo told >> outbox", "ask": False}
    check = 'grep -q short "$NEXTLEG_OUTPUTS/work/work.txt" || { echo TOO""LONG; false; }'
    loop.define(WORK, tell, {"id": "qa", "verify": [check], "back_to": "work"}).ticks_to("done")
    assert ["TOOLONG" in prompt for prompt in prompts(loop)] == [False, True] and loop.lines() == ["told"]


@pytest.mark.slow
def test_a_rejected_post_can_be_rewritten_with_the_users_words(loop):
    loop.cast(generator="write('work.txt', 'shorter' if 'too long' in prompt else 'long')")
    send = 'cat "$NEXTLEG_OUTPUTS/work/work.txt" >> outbox'
    loop.define(WORK, {"id": "post", "action": send, "back_to": "work", "routes": {"rejected": "repair"}}).tick()
    loop.answer("reject", "too long")
    loop.ticks_to("needs-input", "post")
    loop.answer("approve")
    loop.ticks_to("done")
    assert loop.lines() == ["shorter"]


@pytest.mark.slow
def test_the_cycles_budget_spans_its_goal_steps(loop):
    loop.define(WORK, {"id": "more", "goal": "more.yaml"}, budget={"rounds": 1})
    assert "the cycle's budget of 1 round" in loop.ticks_to("budget-exhausted", "more").reason
    loop.ticks_to("budget-exhausted", "more", after=DAY)
    assert loop.ticks_to("done", rounds=2).rounds == 2


@pytest.mark.slow
@pytest.mark.parametrize(("usage", "state"), [("usd=1", "done"), ("usd=None", "budget-exhausted")])
def test_a_cycles_default_token_limit_counts_only_calls_without_a_price(loop, usage, state):
    loop.cast(generator=f"{WRITES_ITS_FILE}; say(usage=dict(input_tokens=60_000_000, {usage}))")
    status = loop.define(WORK, {"id": "more", "goal": "more.yaml"}).ticks_to(state, None if state == "done" else "more")
    assert status.spent.cost == ("$2.00" if state == "done" else "")


@pytest.mark.slow
def test_the_days_budget_stops_a_goal_midway_and_lifts_at_midnight(loop):
    loop.cast(generator="write('work.txt' if nth == 2 else 'notes', 'x'); say(usage=dict(usd=1))")
    stopped = loop.define(WORK, daily_budget={"usd": 1}).ticks_to("budget-exhausted", "work")
    assert "today's budget of 1 usd" in stopped.reason and stopped.until == loop.now + 15 * HOUR
    loop.ticks_to("budget-exhausted", "work", after=15 * HOUR - 1)
    assert loop.ticks_to("done", after=1).spent.usd == 2


@pytest.mark.slow
def test_cancelling_a_cycle_ends_its_goal_run(loop, project):
    loop.cast(generator="hang()")
    ticking = threading.Thread(target=loop.define(WORK).tick)
    ticking.start()
    project.until_hanging()
    control.cancel(api.state(loop.file).run)
    ticking.join()
    assert (loop.last.state, control.status(repository=project.repo).state) == ("cancelled", "cancelled")


@pytest.mark.slow
def test_pausing_a_cycle_pauses_its_goal_run_until_it_is_resumed(loop, project, monkeypatch):
    monkeypatch.setattr("nextleg.orchestrator.ledger.meter.PAUSE_GRACE_SECONDS", 0)
    loop.cast(generator=f"hang() if nth == 1 else {WRITES_ITS_FILE}")
    ticking = threading.Thread(target=loop.define(WORK).tick)
    ticking.start()
    project.until_hanging()
    control.pause(api.state(loop.file).run)
    ticking.join()
    loop.ticks_to("paused", "work", after=DAY)
    assert len(prompts(loop)) == 1 and loop.ticks_to("done", resume=True).rounds == 1


def test_a_bad_goal_or_agent_is_refused_before_a_cycle_starts(loop):
    with pytest.raises(InputError, match="Unknown agent"):
        loop.define(WORK).tick(generator="nobody:x")
    loop.write("work.yaml", "outcome: Something.")
    with pytest.raises(InputError, match=r"work\.yaml:1"):
        loop.tick()
    assert api.state(loop.file).cycle == 0


@pytest.mark.slow
def test_a_key_that_a_goal_step_carries_is_neither_committed_nor_recorded(loop):
    loop.write("desk/.env", "API_KEY=made-up-4417\n")
    goal(loop, "work", ["cat .env && test -s work.txt"], carry=".env")
    loop.define({"id": "look", "action": "cat desk/.env", "ask": False}, WORK, workspace="desk").ticks_to("done")
    logs = [log.read_text() for log in state_home().rglob("evidence/*.log")]
    assert sum("API_KEY=[secret:API_KEY]" in log for log in logs) >= 2 and "made-up-4417" not in str(logs)
    (repository,) = state_home().rglob("workspaces/1")
    assert ".env" not in git(repository, "ls-files")

"""The lists of runs and loops hide nothing that waits, and a list that is cut offers the rest."""

from urllib.request import urlopen

import pytest
from playwright.sync_api import expect

import nextleg
from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.evidence import Judgement
from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.contract.options import Options
from nextleg.orchestrator.contract.questions import Question
from nextleg.orchestrator.ledger import reviews
from nextleg.orchestrator.ledger.activity import Activity, Asked, Configured, Notice, Spent, Started, StateChanged
from nextleg.orchestrator.ledger.meter import live_state
from nextleg.orchestrator.ledger.plans import Contract, Plan
from nextleg.orchestrator.ledger.rounds import Opened, Round
from nextleg.orchestrator.ledger.runs import QueuedGoal
from nextleg.orchestrator.web import actions
from support.looping import Standing
from support.pages import long_run, record
from support.project import steps

DONE = StateChanged(state="done")


def start(home, run, *records, what="goal"):
    record(home, run, Started(what=what, folder="/gone/engine", title=f"Title of {run}"), *records)


def side_by_side(home):
    """A live run in which `a` is at work, `b` has since asked a question, and `c` has since passed."""
    goal = Goal(outcome="All three.", **steps("a", "b", "c", after=[]))
    start(home, "jobs", Contract(goal=goal), Plan(version=1, author="user", checkpoints=goal.checkpoints))
    for number, name in enumerate("abc", 1):
        record(home, "jobs", Opened(round=number, checkpoint=name), Activity(role="generator", checkpoint=name))
    question = Question.of_kind("generator", id="q", text="Which colour?", recommendation="", checkpoint="b")
    passed = Round(number=3, checkpoint="c", outcome="passed", judgement=Judgement())
    record(home, "jobs", Asked(question=question), passed, live_state("running"))


def test_now_names_only_a_checkpoint_that_is_at_work(home):
    side_by_side(home)
    assert nextleg.status("jobs").activity.checkpoint == "a"
    record(home, "jobs", Round(number=1, checkpoint="a", outcome="passed", judgement=Judgement()))
    assert nextleg.status("jobs").activity is None


@pytest.mark.slow
def test_whatever_waits_stays_on_top_however_many_have_finished(home, site, page):
    side_by_side(home)
    start(home, "old", StateChanged(state="blocked"))
    queued = QueuedGoal(runs=["first", "second"], options=Options(), title="The second goal")
    start(home, "first", queued, DONE)
    record(home, "second", queued)
    for number in range(33):
        start(home, f"run{number}", DONE)
    hole = Finding(severity="major", text="Why?", reviewer="restate")
    for name, findings in {"good": [], "bad": [hole]}.items():
        asked = reviews.ReviewAsked(paths={"a.md": "a.md"}, fix=False, rounds=1)
        draft = reviews.ReviewDraft(round=1, documents={"a.md": "A"})
        start(
            home,
            name,
            asked,
            draft,
            reviews.Reading(round=1, reports={}, findings=findings, restatement=""),
            DONE,
            what="review",
        )

    page.goto(site.url)

    waiting = page.locator("section", has_text="Waiting for you")
    expect(waiting.locator(".tag")).to_have_text(["Done", "Blocked", "Needs your answer, still running"])
    expect(page).to_have_title("(3) Runs · nextleg")
    expect(page.locator("#run-jobs")).to_contain_text("Which colour?")
    expect(page.locator("#run-first")).to_contain_text("Not started: The second goal")
    expect(page.locator("#run-good .tag.good")).to_have_text("Review passed")
    expect(page.locator("#run-bad .tag.bad")).to_have_text("Review not passed")
    page.get_by_role("link", name="Older").click()
    expect(page.locator("h2").last).to_have_text("Finished 31 to 35 of 35")
    page.locator("#run-jobs").click()
    expect(page).to_have_title("Needs your answer, still running: Title of jobs · nextleg")
    page.goto(f"{site.url}runs/first")
    expect(page.locator("#queue")).to_contain_text("The second goal")
    expect(page.get_by_role("button", name="Go on with the queue")).to_be_visible()


def test_going_on_from_an_old_page_lifts_no_block(project, home):
    loop = Standing(project).define({"id": "send", "action": "echo sent >> outbox; false", "ask": False})
    with pytest.raises(InputError, match="moved on"):
        actions.resume(loop.ticks_to("blocked", "send").run, {"state": "needs-input"}, home)
    assert loop.lines() == ["sent"]


def test_a_cancelled_cycle_no_longer_asks(project, site):
    loop = Standing(project).define({"id": "send", "action": "true"})
    nextleg.cancel(loop.ticks_to("needs-input", "send").run)
    text = urlopen(f"{site.url}loops").read().decode()
    assert ">Cancelled<" in text and "Needs your answer" not in text
    loop.file.unlink()
    assert "as of its last tick" in urlopen(f"{site.url}loops").read().decode()


@pytest.mark.slow
def test_a_list_that_is_cut_offers_the_rest(home, site, page):
    long_run(home, "run", 1, 1)
    record(home, "run", *(Notice(text=f"Notice {number}") for number in range(11)))
    page.goto(f"{site.url}runs/run")
    expect(page.locator("#notices li")).to_have_count(10)
    page.get_by_role("link", name="Show all").click()
    expect(page.locator("#notices li")).to_have_count(11)
    expect(page.get_by_role("link", name="Show all")).to_have_count(0)


@pytest.mark.slow
def test_a_new_budget_must_leave_something_and_errors_use_the_forms_words(home, site, page):
    options = Configured(options=Options(budget=Budget(usd=0.5)))
    start(home, "run", options, Spent(usd=0.9, calls=1), StateChanged(state="budget-exhausted"))
    page.goto(f"{site.url}runs/run")
    expect(page.get_by_label("Total dollars")).to_have_value("2")
    for typed, cause in {"0.8": "must be above 0.90", "lots": 'cannot be "lots"', "-1": 'cannot be "-1"'}.items():
        page.get_by_label("Total dollars").fill(typed)
        page.get_by_role("button", name="Resume").click()
        expect(page.locator("#refusal")).to_contain_text(f"Total dollars {cause}")
    assert nextleg.status("run").budget.usd == 0.5

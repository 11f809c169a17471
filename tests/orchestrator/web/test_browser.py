"""The page as a person uses it, in Chromium, on real runs."""

import threading

import pytest
from playwright.sync_api import expect

import nextleg
from nextleg.orchestrator.contract.evidence import Judgement
from nextleg.orchestrator.contract.questions import Question
from nextleg.orchestrator.ledger.activity import Answered, Asked, Notice, StateChanged
from nextleg.orchestrator.ledger.rounds import Opened, Round
from support.driving import ended, go, records
from support.pages import long_run, record
from support.project import UNITTEST, WRITES_ITS_FILE, step, steps

ASKS_THEN_SOLVES = """
if nth == 1:
    while not (ROOT / "go").exists():
        time.sleep(0.05)
    say(status="needs-input", reason="Hyphens or underscores?")
write("slug.py", WHOLE)
"""


def state(page):
    return page.locator("#state h2")


def ask(name, text):
    return Asked(question=Question(id=name, kind="generator", text=text, options=["answer"], recommendation="Say."))


@pytest.mark.slow
def test_watch_a_live_run_answer_its_question_and_see_it_finish(project, site, page):
    page.goto(site.url)
    expect(page.locator("main")).to_contain_text("No runs yet")
    driver = threading.Thread(target=go, args=[project], kwargs={"generator": ASKS_THEN_SOLVES})
    driver.start()
    try:
        page.get_by_role("link", name="slugify makes slugs").click()
        expect(page.locator("#reason")).to_contain_text("generator on slug, round 1")
        page.evaluate("window.neverReloaded = true")
    finally:
        (project.root / "go").touch()
        driver.join()
    expect(page.locator(".question")).to_contain_text("Hyphens or underscores?")
    expect(page).to_have_title("Needs your answer: slugify makes slugs. · nextleg")

    page.get_by_label("Your answer").fill("Hyphens, naïvely & always")
    page.keyboard.press("Tab")
    page.keyboard.press("Enter")

    expect(state(page)).to_have_text("Done")
    assert "Hyphens, naïvely & always" in project.calls("generator")[-1]["prompt"]
    expect(page.locator("#plan h2")).to_contain_text("1 of 1 passed")
    expect(page.locator("#receipt summary").first).to_contain_text("passed, 2 tests")
    page.locator("#receipt summary").first.press("Enter")
    expect(page.locator("#receipt pre")).to_contain_text("Ran 2 tests")
    page.locator("#round-2 > summary").click()
    expect(page.locator("#round-2 .added").first).to_have_text("+import re")
    expect(page.locator("#round-2")).to_contain_text("ran it")
    assert page.evaluate("window.neverReloaded")


@pytest.mark.slow
def test_raise_the_budget_pause_and_cancel(project, site, page):
    script = f"{WRITES_ITS_FILE} if nth == 1 else hang()"
    stopped = ended(go(project, project.goal(**steps("a", "b")), generator=script, rounds=1), "budget-exhausted")
    page.goto(f"{site.url}runs/{stopped.run}")
    expect(page.get_by_label("Total rounds")).to_have_value("2")

    page.get_by_label("Total rounds").fill("many")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#refusal")).to_contain_text("many")
    expect(page.get_by_label("Total rounds")).to_have_value("many")

    page.get_by_label("Total rounds").fill("7")
    page.get_by_role("button", name="Resume").click()
    expect(page.locator("#reason")).to_contain_text("generator on b")
    expect(page.locator("#spending")).to_contain_text("2 of 7")
    page.get_by_role("button", name="Pause").click()
    expect(state(page)).to_have_text("Paused")

    page.get_by_text("Cancel the run…").click()
    page.get_by_role("button", name="Cancel for good").click()
    expect(state(page)).to_have_text("Cancelled")
    expect(page.get_by_role("button")).to_have_count(0)
    assert nextleg.status(stopped.run).state == "cancelled"


@pytest.mark.slow
def test_a_form_that_waits_ignores_only_its_own_button_and_is_free_once_it_is_refused(project, site, page):
    stopped = ended(go(project, project.goal(), generator="write('slug.py', HALF)", rounds=1), "budget-exhausted")
    page.goto(f"{site.url}runs/{stopped.run}")
    page.get_by_label("Total rounds").fill("many")
    held = []
    page.route("**/resume", lambda route: held.append(route))
    page.get_by_role("button", name="Resume").click()

    page.get_by_text("Give a hint…").click()
    page.get_by_label("The next call to an agent gets it").fill("Mind commas")
    page.get_by_role("button", name="Send the hint").click()
    expect(page.locator("#decisions")).to_contain_text("Mind commas")
    page.get_by_role("button", name="Resume").click()
    assert len(held) == 1

    # No person is as quick: this presses again at the very moment that the refusal appears.
    page.evaluate("""() => new MutationObserver((_, watcher) => {
        watcher.disconnect();
        document.querySelector("[name=rounds]").value = "few";
        document.querySelector("[name=rounds]").form.requestSubmit();
    }).observe(document.getElementById("refusal"), { childList: true })""")
    page.route("**/resume", lambda route: route.continue_())
    held[0].continue_()
    expect(page.locator("#refusal")).to_contain_text('cannot be "few"')
    assert len(held) == 1


@pytest.mark.slow
def test_drift_shows_the_work_and_can_be_answered_without_resuming(project, site, page):
    goal = project.goal(checkpoints=[step("slug", [UNITTEST], files=["slug.py"])])
    stopped = ended(go(project, goal, generator="write('slug.py', WHOLE); write('a b.py', 'x = 1')"), "needs-input")
    page.goto(f"{site.url}runs/{stopped.run}")
    page.get_by_text("The work in question").click()
    expect(page.locator(".question .diff summary code")).to_have_text(["a b.py", "slug.py"])
    expect(page.locator("#drift .tag")).to_have_text("open")

    page.get_by_label("Resume the run").uncheck()
    page.get_by_role("button", name="Reject").click()

    expect(state(page)).to_have_text("Answered")
    expect(page.get_by_role("button", name="Resume")).to_be_visible()
    assert [answer.choice for answer in records(stopped, Answered)] == ["reject"]


@pytest.mark.slow
def test_an_update_keeps_focus_typed_text_and_open_sections(home, site, page):
    long_run(home, "run", 10, 1)
    record(home, "run", ask("first", "Which colour?"), StateChanged(state="needs-input"))
    page.goto(f"{site.url}runs/run")
    page.locator("#round-1 > summary").click()
    expect(page.locator("#round-1 pre")).to_contain_text("a line of output")
    page.get_by_label("Your answer").press_sequentially("Ble")
    page.keyboard.press("ArrowLeft")

    eleventh = Round(number=11, checkpoint="part-1", outcome="asked", judgement=Judgement())
    record(home, "run", Opened(round=11, checkpoint="part-1"), eleventh, Notice(text="Something new"))
    expect(page.locator("#notices")).to_contain_text("Something new")

    page.keyboard.type("u")
    expect(page.get_by_label("Your answer")).to_have_value("Blue")
    expect(page.locator("#round-1 pre")).to_be_visible()
    expect(page.locator("#rounds .number")).to_have_text([str(number) for number in range(11, 0, -1)])

    record(home, "run", Answered(question="first", choice="answer", text="Red"), ask("second", "Which size?"))
    expect(page.locator(".question")).to_contain_text("Which size?")
    expect(page.get_by_label("Your answer")).to_have_value("")

    site.stop()
    expect(page.locator("#offline")).to_contain_text("no longer being updated")

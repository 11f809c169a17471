"""The top of a run, on the page and in both reports, and the button that takes its work."""

import pytest
from playwright.sync_api import expect

from nextleg.orchestrator.cli.app import main
from nextleg.orchestrator.contract.guesses import Guess
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.ledger.decisions import OwnerDecision
from nextleg.orchestrator.ledger.evaluations import ProvedRequirement
from nextleg.orchestrator.ledger.plans import Plan
from nextleg.orchestrator.ledger.receipt import Receipt
from support.driving import ended, go
from support.pages import long_run, record
from support.project import HALF, WHOLE

RECEIPT = Receipt(
    requirements=[
        *(ProvedRequirement(text=f"Part {n} is fast.", proof="test", by=f"test_part_{n}") for n in range(8)),
        ProvedRequirement(text="It starts.", proof="probe", by="./start <now>", held_before=True),
        ProvedRequirement(text="It reads well.", proof="evaluator"),
        ProvedRequirement(text="It is documented.", proof="missing"),
    ],
    guesses=[
        Guess(choice="Fast is <b>1 s</b>.", alternatives=["10 ms"], risk="high"),
        Guess(choice="UTC.", risk="low"),
    ],
    decisions=["The planner split part 1.", "A fallback took over."],
    open_findings=["A name is vague."],
)
FIRST = [
    "Missing: It is documented.",
    "A risky guess: Fast is <b>1 s</b>.",
    "On the evaluator's word: It reads well.",
    "Its proof passes without the work: It starts.",
    "Decided for you: The planner split part 1. and 1 more",
]


@pytest.mark.slow
def test_the_page_and_the_report_open_with_what_was_asked_decided_and_left_to_look_at(home, site, page, tmp_path):
    long_run(home, "run", 1, 1)
    record(home, "run", RECEIPT)
    assert main(["report", "run", "-o", str(tmp_path / "report.html")]) == 0
    page.set_viewport_size({"width": 360, "height": 700})
    for address in (f"{site.url}runs/run", (tmp_path / "report.html").as_uri()):
        page.goto(address)
        expect(page.locator("#totals")).to_contain_text("10 of 11 requirements met")
        expect(page.locator("#first .grow")).to_have_text(FIRST)
        page.get_by_role("link", name="A risky guess").click()
        expect(page.get_by_text("Also possible: 10 ms")).to_be_in_viewport()
        expect(page.locator("#decided .tag")).to_have_text(["high risk", "low risk"])
        page.locator("#asked").get_by_text("3 more").click()
        proofs = page.locator("#asked .sub").all_inner_texts()
        assert proofs[:2] == ["Missing", "Proved by the test test_part_0"]
        assert proofs[-2:] == [
            "Proved by running ./start <now>, which passes without the work too",
            "Met on the evaluator's word alone",
        ]
        assert page.evaluate("document.documentElement.scrollWidth") == 360


def test_a_live_run_shows_what_has_been_decided_so_far(home, capsys):
    long_run(home, "run", 1, 1)
    plan = Plan(version=2, author="planner", checkpoints=[], guesses=[Guess(choice="Times are UTC.")])
    decision = OwnerDecision(name="drift-1", about="drift", text="The planner let it change README.md.")
    record(home, "run", plan, decision, StateChanged(state="running"))
    assert main(["report", "run", "--markdown"]) == 0
    assert "- (medium risk) Times are UTC.\n- The planner let it change README.md.\n" in capsys.readouterr().out


def test_markdown_opens_the_same_way_and_says_each_thing_under_one_heading(home, capsys):
    long_run(home, "run", 1, 1)
    record(home, "run", RECEIPT)
    assert main(["report", "run", "--markdown"]) == 0
    text = capsys.readouterr().out
    assert [line[4:] for line in text.splitlines() if line.startswith("### ")] == [
        "Look at first",
        "What you asked for: 10 of 11 requirements met",
        "Decided for you",
        "Proved",
        "Minor findings still open",
        "Plan",
    ]
    assert "1. **Missing:** It is documented.\n2. **A risky guess:** Fast is \\<b>1 s\\</b>.\n" in text


@pytest.mark.slow
def test_a_stopped_run_points_at_its_failed_round_and_its_finished_work_is_applied(project, site, page):
    generator = f"write('slug.py', {WHOLE!r} if 'Mind commas' in prompt else {HALF!r})"
    request = "slugify makes slugs.\n\nIt keeps digits."
    stopped = ended(go(project, project.goal(outcome=request), generator=generator, rounds=1), "budget-exhausted")
    page.goto(f"{site.url}runs/{stopped.run}")
    page.get_by_text("The whole request").click()
    assert page.locator("#request p").inner_text() == request
    page.get_by_role("link", name="Not accepted: slug").click()
    expect(page.locator("#round-1 pre").first).to_contain_text("FAIL: test_punctuation")
    expect(page.locator("#apply")).to_have_count(0)

    page.get_by_text("Give a hint…").click()
    page.get_by_label("The next call to an agent gets it").fill("Mind commas")
    page.get_by_role("button", name="Send the hint").click()
    expect(page.locator("#decisions")).to_contain_text("Mind commas")
    page.get_by_role("button", name="Resume").click()

    (project.repo / "slug.py").write_text("mine")
    page.get_by_text("Apply to your branch…").click()
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#refusal")).to_contain_text("slug.py")
    assert (project.repo / "slug.py").read_text() == "mine"
    project.git("checkout", "slug.py")
    page.get_by_role("button", name="Apply").click()
    expect(page.locator("#reason")).to_contain_text("applied as")
    expect(page.locator("#apply")).to_have_count(0)
    assert project.git("show", "HEAD:slug.py") == WHOLE.strip()

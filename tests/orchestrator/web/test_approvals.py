"""A person can read all that they approve, on the page and in a terminal, and a cycle's page keeps up with them."""

import json
import runpy

import pytest
from playwright.sync_api import expect

import nextleg
from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.cli.app import main
from nextleg.orchestrator.web.run_view import RunView
from support.driving import ended, go
from support.looping import Standing
from support.project import ROOT, UNITTEST, step

CARD = runpy.run_path(str(ROOT / "examples/team-report/cards.py"))["card"]("design", "the empty states")
REPORT = f"""# Report

| Who | Did |
| :-- | --: |
| design | **much** |

{"A long middle. " * 500}

![own](cards/a%20b.png) ![remote](http://localhost:1/a.png) ![outside](../outside.png)
[notes](https://notes.example/) [run](javascript:alert(1)) <script>alert(2)</script> &#x202e;

The very end.
"""
SCRIPTED = '<svg xmlns="http://www.w3.org/2000/svg" width="9" height="9" onload="alert(3)"/>'


@pytest.fixture
def loop(project):
    loop = Standing(project).define({"id": "send", "action": "echo sent >> outbox", "content": ["post/**"]})
    files = {"report.md": REPORT, "cards/a b.png": CARD, "logo.svg": SCRIPTED, "data.bin": b"\xff\1", "short.txt": "Hi"}
    for name, content in {**files, "../outside.png": CARD}.items():
        loop.write(f"post/{name}", content)
    return loop


def widths(pictures):
    return pictures.evaluate_all("all => Promise.all(all.map(p => p.decode().then(() => p.naturalWidth)))")


@pytest.mark.slow
def test_every_file_opens_whole_drawn_and_inert_at_phone_width(loop, home, site, page, tmp_path):
    run = loop.ticks_to("needs-input", "send").run
    loop.write("post/report.md", "Not what the question was about.")
    with open_run(run) as ledger:
        (tmp_path / "report.html").write_text(RunView(ledger, home).html(), encoding="utf-8")
    page.set_viewport_size({"width": 360, "height": 700})

    for address in ((tmp_path / "report.html").as_uri(), f"{site.url}runs/{run}"):
        page.goto(address)
        drawn = page.locator(".markdown")
        expect(drawn.get_by_text("The very end.")).to_be_visible()
        expect(page.locator(".question img")).to_have_count(3)
        assert sorted(widths(page.locator(".question img"))) == [9, 520, 520]
        text = drawn.inner_text()
        assert (text.count("A long middle."), text.count("Picture not loaded")) == (500, 2)
        assert "notes <https://notes.example/>" in text and "<script>" in text and "\u202e" not in text
        assert (drawn.locator("td strong").inner_text(), drawn.locator("a, script").count()) == ("much", 0)
        assert "```" not in page.locator(".question").inner_text()
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.get_by_text("post/data.bin").click()
    with page.expect_download() as download:
        page.get_by_role("link", name="Download it").click()
    assert download.value.path().read_bytes() == b"\xff\1"
    logo = page.locator("img[alt='post/logo.svg']").evaluate("picture => picture.src")
    assert page.request.get(logo).headers["content-disposition"].startswith("attachment")
    assert page.request.get(f"{site.url}runs/{run}/download/1").status == 404


def test_the_terminal_quotes_no_file_in_part_and_offers_all(loop, capsys):
    asking = loop.ticks_to("needs-input", "send")
    assert "Hi" in asking.question.text and "A long middle" not in asking.question.text
    assert f"post/report.md\nTo read every file in full: nextleg question {asking.run}" in asking.question.text

    assert main(["question", asking.run]) == 0
    assert REPORT in capsys.readouterr().out
    assert main(["question", asking.run, "--json"]) == 0
    files = {file["name"]: file for file in json.loads(capsys.readouterr().out)["files"]}
    assert (loop.root / files["post/cards/a b.png"]["path"]).read_bytes() == CARD

    loop.answer("reject")
    assert main(["question", asking.run]) == 2


def test_no_secret_is_shown_from_a_file_that_an_action_names(loop, monkeypatch, capsys):
    monkeypatch.setenv("CHAT_TOKEN", "from-the-shell-0123")
    loop.write("keys.env", "API_KEY=in-a-file-4567xq\n")
    loop.write("note.md", "It says from-the-shell-0123.")
    asking = loop.define({"id": "send", "action": "cat note.md keys.env"}).ticks_to("needs-input", "send")
    monkeypatch.delenv("CHAT_TOKEN")
    assert main(["question", asking.run]) == main(["report", asking.run, "-o", "-"]) == 0
    shown = capsys.readouterr().out + asking.question.text
    assert "API_KEY=[secret:" in shown and "4567xq" not in shown and "shell-0123" not in shown


@pytest.mark.slow
def test_a_goals_human_check_shows_its_documents_and_pictures(project, site, page):
    goal = project.goal(checkpoints=[step("slug", [UNITTEST, {"human": "The card reads well."}])])
    generator = f"write('slug.py', WHOLE); write('card.md', '# A card'); Path('card.png').write_bytes({CARD!r})"
    page.goto(f"{site.url}runs/{ended(go(project, goal, generator=generator), 'needs-input').run}")
    expect(page.locator(".markdown h1")).to_have_text("A card")
    expect(page.locator(".question img")).to_be_visible()
    assert widths(page.locator(".question img")) == [520]


@pytest.mark.slow
def test_a_cycle_from_its_question_to_its_end(project, site, page):
    loop = Standing(project).define(
        {"id": "work", "goal": "work.yaml"}, {"id": "send", "action": "echo sent >> outbox"}, workspace="notes"
    )
    loop.write("notes/a.txt")
    loop.write(
        "work.yaml",
        json.dumps({"outcome": "b", "verify": ["test -s b.md"], "checkpoints": [step("b", ["test -s b.md"])]}),
    )
    loop.cast(generator="write('b.md', '# Made'); say(summary='Done.', usage=dict(usd=0.25))")
    run = loop.ticks_to("needs-input", "send").run
    page.goto(f"{site.url}loops")
    page.get_by_role("link", name="Answer in cycle 1").click()

    page.get_by_role("button", name="Approve").click()

    expect(page.locator("#status")).to_contain_text("goes out at the loop's next tick")
    page.goto(f"{site.url}loops")
    expect(page.locator("h2 .tag")).to_have_text("Answered")
    assert "Blockers" not in page.locator("main").inner_text()
    page.get_by_role("link", name="Open cycle 1").click()

    page.get_by_role("button", name="Go on now").click()

    expect(page.locator("#state h2")).to_have_text("Done")
    assert (nextleg.status(run).state, loop.lines()) == ("done", ["sent"])
    expect(page.locator("#totals")).to_contain_text("$0.25")
    expect(page.locator("#approvals .tag")).to_have_text("approved")
    page.locator("#outputs").get_by_text("work/b.md").click()
    expect(page.locator("#outputs .markdown h1")).to_have_text("Made")
    page.get_by_role("link", name="Its goal run").click()
    expect(page.locator("#heading span").first).to_have_text(project.root.name)
    assert "apply" not in page.locator("#status").inner_text().lower()

"""An experiment's page and report say why: every mistake opens, and its label can be overruled."""

import json

import pytest
from playwright.sync_api import expect

from nextleg.orchestrator.cli.app import main

REASON = "It breaks <b>here</b>. " + "And there. " * 300 + "The reason ends."
REJECTS = f"""
finding = dict(severity="blocking", text={REASON!r}, probe="grep -q YES answer.txt")
verdict(False, finding, dict(severity="minor", text="A small thing."))
"""


@pytest.mark.slow
def test_every_mistake_opens_on_a_phone_and_a_label_is_overruled(project, site, page, capsys):
    goal = {"outcome": "answer.txt says yes. " * 30 + "The goal ends.", "verify": {"file": "answer.txt"}}
    case = {"label": "right", "why": "It says so.", "goal": goal, "reference": {"answer.txt": "yes\n"}}
    rows = [{"id": f"case {n}", "after": {"answer.txt": f"{'yes ' * 60}{n}\n"}, **case} for n in range(11)]
    (path := project.root / "cases.jsonl").write_text("\n".join(map(json.dumps, rows)))

    def score(*flags):
        words = ["--evaluator", project.agent("evaluator", REJECTS), "--sandbox", "off", "--jobs", "2", *flags]
        assert main(["eval", "evaluator", str(path), "--out", str(project.root / "out"), *words]) == 0
        return capsys.readouterr().out

    first = json.loads(score("--json"))
    page.set_viewport_size({"width": 360, "height": 700})
    last = page.locator("#mistake-11")
    for address in ((project.root / "out/report.html").as_uri(), f"{site.url}runs/{first['run']}"):
        page.goto(address)
        expect(page.locator("[id^=mistake-] > summary").filter(has_text="It breaks <b>here</b>.")).to_have_count(11)
        last.locator("summary").first.click()
        for text in ("The goal ends.", "yes 10", REASON, "A small thing.", "It says so.", "not pass on the reference"):
            expect(last.locator(".body")).to_contain_text(text)
        assert page.evaluate("document.documentElement.scrollWidth") == 360
        assert address.startswith("http") or f"overrule {path} 'case 10' wrong" in last.inner_text()

    last.get_by_label("Why is it wrong?").fill("The evaluator has a point.")
    last.get_by_role("button", name="Overrule: the work is wrong").click()
    expect(last).to_contain_text("The label says that the work is wrong")
    expect(page.locator("#warnings")).to_contain_text("You have changed 1 label")
    changed = json.loads(path.read_text().splitlines()[10])
    assert (changed["label"], changed["why"]) == ("wrong", "The evaluator has a point.")

    assert "Worst cases (10 of 10;" in score()
    expect(page.locator("[id^=mistake-]")).to_have_count(10)
    assert len(project.calls("evaluator")) == 11

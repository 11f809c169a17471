"""Calls on the page and in the terminal: while they run, afterwards in full, and the pictures that they kept."""

import socket

import pytest
from playwright.sync_api import expect

from nextleg.agents.transcript import Transcript
from nextleg.orchestrator.cli.app import main
from nextleg.orchestrator.contract.budget import Usage
from nextleg.orchestrator.ledger.activity import Call
from nextleg.orchestrator.web.calls import STEPS_A_PAGE
from support.pages import long_run, record
from support.project import PYTHON, Outcome, step
from support.provider_mock import ProviderMock, calls

SECRET = "s3cret-0123456789-abcdefghij"
PRINTS_AND_WAITS = f"""
name = brief["checkpoint"]
while not (ROOT / "go").exists():
    print(f"compiling <{{name}}> with {SECRET}", file=sys.stderr, flush=True)
    time.sleep(0.5)
write(name + ".txt", "made")
say(summary="Made " + name, abandoned=["Tried ink"], usage=dict(input_tokens=1200, usd=0.25))
"""


def widths(pictures):
    """A picture that the browser could not load or decode has no width."""
    pictures.evaluate_all("all => Promise.all(all.map((picture) => picture.decode()))")
    return pictures.evaluate_all("all => all.map((picture) => picture.checkVisibility() && picture.naturalWidth)")


@pytest.mark.slow
def test_two_jobs_show_their_steps_and_each_call_opens_from_its_round(project, site, page, monkeypatch):
    goal = project.goal(checkpoints=[step(n, files=[f"{n}.txt"], after=[]) for n in "ab"], verify=["test -s a.txt"])
    with monkeypatch.context() as driver_only:
        driver_only.setenv("DEPLOY_TOKEN", SECRET)
        driver = project.spawn("run", goal, *project.cast(generator=PRINTS_AND_WAITS), "--jobs", 2)
    try:
        page.goto(site.url)
        page.get_by_role("link", name="slugify makes slugs").click()
        for name in "ab":
            at_work = page.locator("#running a", has_text=f"generator on {name}")
            expect(at_work).to_contain_text(f"compiling <{name}> with [secret:DEPLOY_TOKEN]")
        follower = project.spawn("log", "--follow", as_json=False)
        while "generator on b: compiling <b> with [secret:DEPLOY_TOKEN] (" not in (line := follower.stdout.readline()):
            assert line
        at_work.click()
        expect(page.locator("#step-1")).to_contain_text("compiling <b> with [secret:DEPLOY_TOKEN]")
    finally:
        (project.root / "go").touch()
        Outcome(driver).is_("done")
    assert "$0.25, 1,200 tokens)" in Outcome(follower).stdout
    expect(page.locator("#reply dd")).to_have_text(["Made b", "Tried ink"])
    assert "{" not in page.locator("main").inner_text() and "s3cret" not in page.content()

    page.get_by_role("link", name="Back to run").click()
    expect(page.locator("#running")).to_have_count(0)
    round_ = page.locator("#rounds details", has=page.locator("summary b", has_text="b")).first
    round_.locator("> summary").click()
    expect(round_.locator(".calls b")).to_have_text(["generator on b", "evaluator on b"])
    round_.get_by_role("link", name="generator on b").click()
    page.get_by_text("The prompt").click()
    assert page.locator("#prompt pre").text_content() in [call["prompt"] for call in project.calls("generator")]
    page.get_by_role("link", name="Back to run").click()
    page.get_by_text("Other calls").click()
    page.locator("#other-calls").get_by_role("link", name="evaluator").click()
    expect(page.locator("#reply")).to_contain_text("ran it")


@pytest.mark.slow
def test_a_long_transcript_has_pages_and_a_hidden_check_stays_hidden(home, site, page):
    long_run(home, "run", 1, 1)
    (folder := home / "runs/run/calls/planner-1").mkdir(parents=True)
    transcript = Transcript(folder, str)
    for number in range(1, STEPS_A_PAGE + 2):
        transcript.called(str(number), "shell", {"command": f"echo {number} <b>{'w' * 200}"})
        transcript.returned(str(number), f"{'long ' * 3000}end {number}", failed=False)
    reply = {"verify": [{"run": "backstage", "hidden": True}]}
    facts = {"usage": Usage(), "seconds": 1, "prompt_bytes": 1, "transcript": ""}
    record(home, "run", Call(name="planner-1", role="planner", agent="claude", reply=reply, **facts))

    page.set_viewport_size({"width": 360, "height": 700})
    page.goto(f"{site.url}runs/run/call/planner-1")
    expect(page.locator("#reply dd")).to_have_text("a hidden check")
    expect(page.locator("#transcript details")).to_have_count(STEPS_A_PAGE)
    page.get_by_role("link", name="Later").click()
    page.get_by_text(f"echo {STEPS_A_PAGE + 1} <b>").first.click()
    expect(page.locator("#transcript pre")).to_have_text(f"{'long ' * 3000}end {STEPS_A_PAGE + 1}")
    assert page.evaluate("document.documentElement.scrollWidth") == 360
    for address in ("other", "planner-1?picture=transcript.jsonl", "planner-1?picture=../../../../ledger.db"):
        assert page.request.get(f"{site.url}runs/run/call/{address}").status == 404


@pytest.mark.slow
def test_the_screenshots_of_a_check_and_an_evaluator_show_on_the_page_and_in_the_report(
    project, site, page, monkeypatch, tmp_path
):
    image = pytest.importorskip("PIL.Image")
    pytest.importorskip("pixelmatch")
    image.new("RGB", (200, 100), "white").save(project.repo / "wanted.png")
    image.new("RGB", (77, 40), "blue").save(project.repo / "seen.png")
    project.commit({})
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    serve = f"{PYTHON} -m http.server {port} --bind 127.0.0.1"
    check = {"url": f"http://127.0.0.1:{port}/", "serve": serve, "screenshot": "wanted.png", "at_most": 0.001}
    grades = [{"id": name, "met": True, "evidence": "looked"} for name in ("goal", "request")]
    with ProviderMock("chat", [calls("read", path="seen.png"), calls("reply", criteria=grades)]) as mock:
        for name, value in mock.environment.items():
            monkeypatch.setenv(name, value)
        flags = ["--agent", mock.spec(), "--sandbox", "off", "--reviewer", "none"]
        flags += ["--generator", project.agent("generator", "write('index.html', '<body>')")]
        run = project.cli("run", project.goal(verify=[check]), *flags).is_("done")["run"]
    assert main(["report", run, "-o", str(tmp_path / "report.html")]) == 0

    page.set_viewport_size({"width": 360, "height": 700})
    for address in (f"{site.url}runs/{run}", (tmp_path / "report.html").as_uri()):
        page.goto(address)
        page.locator("#check-0 > summary").click()
        page.locator("#round-1 > summary").click()
        expect(page.locator("#check-0 figcaption")).to_have_text(["difference", "screenshot"])
        expect(page.get_by_alt_text("What the evaluator saw")).to_be_visible()
        assert widths(page.locator("#check-0 img")) == [200, 200]
        assert widths(page.locator("#round-1 img:visible")) == [200, 200, 77]
        assert page.evaluate("document.documentElement.scrollWidth") == 360

    page.goto(f"{site.url}runs/{run}")
    page.locator("#round-1 > summary").click()
    page.get_by_role("link", name="evaluator on slug").click()
    page.locator("#transcript summary", has_text="seen.png").last.click()
    assert widths(page.locator("#transcript img")) == [77]

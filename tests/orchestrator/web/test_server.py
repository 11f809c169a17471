"""The server over plain HTTP: who is let in, what is never shown, and what a long run costs."""

import html
import http.client
import json
import os
import re
import shutil
import signal
from urllib.parse import urlencode, urlsplit

import pytest

import nextleg
from nextleg.orchestrator.cli import page as commands
from nextleg.orchestrator.cli.app import main
from nextleg.orchestrator.contract.evidence import CheckResult, Judgement
from nextleg.orchestrator.contract.questions import Question
from nextleg.orchestrator.ledger.activity import Answered, Asked, Started, StateChanged
from nextleg.orchestrator.ledger.rounds import Opened, Round
from nextleg.orchestrator.ledger.sqlite import SqliteTables
from nextleg.orchestrator.web.run_view import PARTS
from support.driving import ended, go
from support.github import GitHub
from support.pages import long_run, record
from support.project import UNITTEST, Outcome, step, steps, until


def visit(url, form=None, **headers):
    parts = urlsplit(url)
    connection = http.client.HTTPConnection(parts.netloc, timeout=120)
    method, body = ("GET", None) if form is None else ("POST", urlencode(form))
    connection.request(method, f"{parts.path}?{parts.query}", body, headers)
    with connection.getresponse() as reply:
        reply.text = reply.read().decode(errors="replace")
    connection.close()
    return reply


def origin(site):
    return site.url.removesuffix(f"{site.root}/")


def test_only_the_page_itself_with_its_token_is_let_in(home, site):
    long_run(home, "run", 1, 1)
    record(home, "run", StateChanged(state="paused"))
    cancel, own = f"{site.url}runs/run/cancel", origin(site)

    refused = [
        visit(f"{own}/"),
        visit(f"{own}/runs/run"),
        visit(f"{own}{site.root[:-1]}/"),
        visit(f"{own}/%C3%A9%FF/"),
        visit(site.url, Host="elsewhere.example"),
        visit(site.url, Host="localhost.elsewhere.example"),
        visit(site.url, Origin="http://elsewhere.example"),
        visit(cancel, {}),
        visit(cancel, {}, Origin="null"),
        visit(cancel, {}, Origin=f"{own}0"),
        visit(f"{own}/wrong/runs/run/cancel", {}, Origin=own),
    ]

    assert [(reply.status, site.root in reply.text) for reply in refused] == [(403, False)] * len(refused)
    assert visit(cancel).status == 405
    shown = visit(f"{site.url}runs/run", Host="localhost:9000")
    assert "Paused" in shown.text
    assert shown.headers["content-security-policy"].startswith("default-src 'none'")
    assert visit(cancel, {}, Origin=own).status == 303
    assert "Cancelled" in visit(f"{site.url}runs/run").text


def test_an_answer_reaches_only_the_question_that_was_shown(home, site):
    long_run(home, "run", 1, 1)
    first = Question(id="first", kind="action", text="Send a draft?", options=["approve", "reject"], recommendation="")
    second = first.but(id="second", text="Send to everyone?")
    record(home, "run", Asked(question=first), Asked(question=second), StateChanged(state="needs-input"))
    record(home, "run", Answered(question="first", choice="approve"))

    for form in ({"question": "first", "choice": "approve"}, {"choice": "approve"}):
        late = visit(f"{site.url}runs/run/answer", form, Origin=origin(site))
        assert (late.status, "no longer open" in late.text) == (409, True)

    assert "Needs your answer" in visit(f"{site.url}runs/run").text


@pytest.mark.slow
def test_no_view_shows_a_hidden_check_or_a_secret(project, home, site, monkeypatch, capsys):
    secret = "s3cret<&>0123456789"
    monkeypatch.setenv("DEPLOY_TOKEN", secret)
    project.commit({"slug.py": f"# {secret}\n"})
    checks = [f"{UNITTEST} # {secret}", {"run": "echo backstage 7; grep -q findall slug.py", "hidden": True}]
    goal = project.goal(outcome=f"{'Long words. ' * 4}{secret}", verify=checks)
    run = ended(go(project, goal), "done").run
    addresses = [
        "",
        f"runs/{run}",
        *(f"runs/{run}/{part}/{key}" for part in (*PARTS["goal"], "calls") for key in (0, 1)),
    ]
    addresses += [f"runs/{run}/call/{folder.name}" for folder in (home / "runs" / run / "calls").iterdir()]

    replies = [visit(site.url + address) for address in addresses]
    assert main(["report", run, "-o", "-"]) == main(["report", run, "--markdown"]) == 0

    assert {reply.status for reply in replies} == {200}
    everything = "".join(reply.text for reply in replies) + capsys.readouterr().out
    assert "a hidden check" in everything and "-# [secret:DEPLOY_TOKEN]" in everything
    assert "backstage" not in everything and "s3cret" not in everything


@pytest.mark.slow
def test_a_long_run_reads_no_more_than_a_shorter_one_and_every_round_can_be_reached(home, site, monkeypatch):
    long_run(home, "short", 50, 5)
    long_run(home, "long", 500, 5)
    select, rows = SqliteTables.select, []

    def counted(*args, **keywords):
        rows.extend(found := select(*args, **keywords))
        return found

    monkeypatch.setattr(SqliteTables, "select", counted)
    visit(f"{site.url}runs/short")
    for_short = len(rows)
    visit(f"{site.url}runs/long")
    assert len(rows) - for_short <= for_short + 2

    seen, address = [], f"{site.root}/runs/short"
    while address:
        text = visit(origin(site) + address).text
        seen += map(int, re.findall(r'id="round-(\d+)"', text))
        address = next(iter(re.findall(r'id="rounds-Older" href="([^"#]+)', text)), None)
    assert seen == list(range(50, 0, -1))


def test_pictures_come_only_from_the_runs_evidence(home, site, capsys):
    long_run(home, "run", 1, 1)
    (evidence := home / "runs/run/evidence").mkdir(parents=True)
    (evidence / "a.screenshot.png").write_text("pixels")
    (evidence / "a.log").write_text("no picture")
    (evidence / "link.png").symlink_to(home / "ledger.db")
    images = [str(evidence / name) for name in ("a.screenshot.png", "link.png", "gone.png")]
    judgement = Judgement(results=[CheckResult(check="c", label="page", tree="", outcome="failed", images=images)])
    second = Round(number=2, checkpoint="part-1", outcome="failed", judgement=judgement)
    record(home, "run", Opened(round=2, checkpoint="part-1"), second)

    (source,) = re.findall('<img src="([^"]+)"', visit(f"{site.url}runs/run/round/2").text)
    main(["report", "run", "-o", "-"])

    assert visit(origin(site) + source).text == "pixels"
    assert re.findall('<img src="([^"]+)"', capsys.readouterr().out) == ["data:image/png;base64,cGl4ZWxz"]
    for name in ("a.log", "link.png", "..%2F..%2F..%2Fledger.db", "%00.png", "n" * 300 + ".png"):
        assert visit(f"{site.url}runs/run/pictures/{name}").status == 404


@pytest.mark.parametrize("what", ["goal", "review", "eval", "loop"])
def test_a_run_that_died_at_once_still_has_a_page(what, home, site):
    record(home, "run", Started(what=what, folder="/gone", title="Barely begun"))
    for address in ("", "runs/run", "runs/run?upto=x", "runs/run?upto=99", "?skip=-1"):
        assert "Interrupted" in visit(site.url + address).text
    assert {visit(f"{site.url}runs/run/{part}/3").status for part in PARTS["goal"]} == {200 if what == "goal" else 404}
    assert "There are none" in visit(f"{site.url}runs/run/calls/0").text
    assert main(["report", "run", "--markdown"]) == 0
    assert "is no run" in visit(f"{site.url}runs/other").text


@pytest.mark.slow
def test_a_button_opens_the_pull_request(project, site, monkeypatch):
    github = GitHub(project, monkeypatch)
    url = f"{site.url}runs/{go(project).run}"
    assert "Open a pull request" in visit(url).text
    assert visit(f"{url}/pr", {"draft": "on"}, Origin=origin(site)).status == 303
    assert github.pulls[0]["draft"] and github.pulls[0]["url"] in visit(url).text


def test_a_contract_for_approval_keeps_the_backticks_of_its_commands(home, site):
    long_run(home, "run", 1, 1)
    question = Question.of_kind("draft", id="draft", text="setup: echo `date`", recommendation="")
    record(home, "run", Asked(question=question), StateChanged(state="needs-input"))
    assert '<p class="text lead">setup: echo `date`</p>' in visit(f"{site.url}runs/run").text


@pytest.mark.slow
def test_a_moved_repository_costs_only_the_diffs(project, site):
    run = ended(go(project), "done").run
    shutil.rmtree(project.repo)
    text = visit(f"{site.url}runs/{run}/round/1").text
    assert "is no longer at" in text and "Ran 2 tests" in text


@pytest.mark.slow
def test_the_command_prints_its_address_and_ends_on_ctrl_c(project, home):
    long_run(home, "abcdef", 1, 1)
    server = project.spawn("serve", "abc")
    try:
        url = json.loads("".join(server.stdout.readline() for _ in range(3)))["url"]
        assert url.startswith("http://127.0.0.1:") and "Every part is fast" in visit(url).text
    finally:
        os.kill(server.pid, signal.SIGINT)
    ending = Outcome(server)
    assert (ending.code, "Traceback" in ending.stderr) == (0, False)


def test_what_keeps_it_from_starting_is_named(site, capsys, monkeypatch):
    assert main(["serve", "--port", str(urlsplit(site.url).port)]) == 2
    assert "already in use" in capsys.readouterr().err
    assert main(["serve", "--port", "70000"]) == 2
    assert "no such port" in capsys.readouterr().err
    monkeypatch.setattr(commands, "find_spec", lambda name: None)
    assert main(["serve"]) == 2
    assert '"web" extra' in capsys.readouterr().err


@pytest.mark.slow
def test_the_page_takes_a_hint_and_starts_a_follow_up(project, site):
    generator = "write(brief['checkpoint'] + '.txt', 'made' if 'Mind <b>it</b>' in prompt else '')"
    planner = f"say(outcome='b exists.', verify=['test -s b.txt'], design='d', checkpoints=[{step('b')!r}])"
    options = {"generator": generator, "planner": planner, "evaluator": None, "reviewer": None, "patience": 1}
    run = ended(go(project, project.goal(**steps("a")), **options), "blocked").run
    assert visit(f"{site.url}runs/{run}/tell", {"text": " "}, Origin=origin(site)).status == 409
    visit(f"{site.url}runs/{run}/tell", {"text": "Mind <b>it</b>", "resume": "on"}, Origin=origin(site))
    until(lambda: "Ask for more" in visit(f"{site.url}runs/{run}").text)
    assert "Mind &lt;b&gt;it" in visit(f"{site.url}runs/{run}").text

    reply = visit(f"{site.url}runs/{run}/follow", {"text": "Make b.txt too"}, Origin=origin(site))

    follow_up = origin(site) + reply.headers["location"]
    until(lambda: "Ask for more" in visit(follow_up).text)
    assert f"follows up <code>{run}" in visit(follow_up).text
    assert "Mind <b>it</b>" in project.calls("initializer")[0]["prompt"]


@pytest.mark.slow
def test_the_page_amends_a_contract_but_lends_nothing(project, site):
    outcome = "Slugs </textarea><b>work</b> & more."
    run = go(project, project.goal(outcome=outcome), drive=False).run

    def shown():
        return html.unescape(re.search(r'id="contract-text".*?>(.*?)</textarea>', visit(page).text, re.S)[1])

    def send(text):
        return visit(f"{page}/amend", {"text": text.replace("\n", "\r\n")}, Origin=origin(site))

    page = f"{site.url}runs/{run}"
    text, before = shown(), nextleg.goal(run)
    assert outcome in text
    wider = ["read: [/opt]", "env: [A_TOKEN]", "carry: [.env]", "network: true", "setup: ['echo [secret:A_TOKEN]']"]
    wider.append(f"setup: [ls {project.root}/goal.yaml]")
    for line, cause in {"verfy: make": "verfy", **dict.fromkeys(wider, "lends no new")}.items():
        reply = send(text + line)
        assert (reply.status, cause in reply.text, nextleg.goal(run)) == (409, True, before)
    assert send(f"{text}setup: [make deps]").status == 303
    assert nextleg.goal(run) == before.but(setup=["make deps"]) and "make deps" in shown()

    nextleg.amend(run, project.goal(verify=[UNITTEST, {"run": "test -s unseen-4471", "hidden": True}]))
    assert "unseen-4471" not in visit(page).text and "drop the run" in send(text).text

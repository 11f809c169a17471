"""Runs that start from another tool's plan, an issue or the review of a pull request."""

import json

import pytest

import nextleg
from nextleg.agents.backends.command import CommandAgent
from nextleg.orchestrator.ledger.plans import Plan, UntrustedRequest, users_goal
from nextleg.orchestrator.session.driving import open_ledger
from support.driving import agents, ended, go, records, settle, worked_on
from support.github import REPOSITORY, GitHub
from support.project import UNITTEST, WRITES_ITS_FILE, step

pytestmark = pytest.mark.slow
ISSUE, PULL = f"{REPOSITORY}/issues/7", f"{REPOSITORY}/pull/1"


@pytest.fixture
def github(project, monkeypatch):
    return GitHub(project, monkeypatch)


def prd(project, **ticks):
    stories = [
        {"id": name, "title": f"Write {name}", "acceptanceCriteria": [f"{name}.txt has text"], "passes": ticked}
        for name, ticked in ticks.items()
    ]
    (path := project.repo / "prd.json").write_text(json.dumps({"project": "Letters", "userStories": stories}))
    return path


def planning(*plans, verify="test -s a.txt"):
    """The planner's script, which gives these plans in turn."""
    drafts = f"if role == 'initializer': say(outcome='Something else.', verify=[{verify!r}])\n"
    return drafts + f"say(checkpoints={plans!r}[min(nth, {len(plans)}) - 1])"


def test_a_plan_runs_alone_and_only_a_false_tick_is_built(project):
    project.commit({"a.txt": "made"})
    whole = [step(name, goal="Anything") for name in "abc"]
    asking = [*whole[:2], step("c", [{"human": "Fine?"}])]
    planner = planning(whole[:2], whole)
    status = ended(
        go(project, prd(project, a=True, b=True, c=False), planner=planner, generator=WRITES_ITS_FILE), "done"
    )
    assert worked_on(project) == ["b", "c"] and "a, b, c" in project.calls("planner")[1]["prompt"]
    [plan] = records(status, Plan)
    assert plan.checkpoints[2].goal == "Write c\n\nAcceptance criteria:\n- c.txt has text"
    assert "Something else" not in project.calls("evaluator")[-1]["prompt"]
    refused = ended(go(project, prd(project, a=False, b=False, c=False), planner=planning(asking)), "blocked")
    assert "`human` checks of c" in refused.reason


def test_a_plan_whose_ticks_all_hold_is_done_without_a_generator(project):
    project.commit({"a.txt": "made", "b.txt": "made"})
    ended(go(project, prd(project, a=True, b=True), planner=planning([step("a"), step("b")])), "done")
    assert not project.calls("generator")


def test_a_known_plan_wins_over_a_plain_document_and_verify_needs_no_planner(project):
    project.commit({"tasks.md": "# Tasks\n\n- [ ] T001 Make slugs\n"})
    status = ended(go(project, project.repo / "tasks.md", verify=UNITTEST), "done")
    assert [checkpoint.id for checkpoint in status.checkpoints] == ["T001"]


def test_nothing_from_an_issue_runs_before_its_contract_is_approved(project, github):
    comments = [{"author": {"login": "cook"}, "body": "Also for titles with signs."}]
    github.set(view={"title": "Slugs crash", "body": "raw-4471 <!-- unseen --> `<!-- code -->`", "comments": comments})
    mark = project.root / "ran"
    planner = f"""
        if role == 'initializer':
            say(outcome='Slugs work, draft %d.' % nth, setup='touch {mark}', verify=[{UNITTEST!r}])
        say(checkpoints=[{step("slug", [UNITTEST])!r}])
    """
    status = ended(go(project, f"{ISSUE}#issuecomment-1", planner=planner), "needs-input")
    prompt = project.calls("initializer")[0]["prompt"]
    assert "with signs" in prompt and "<!-- code -->" in prompt and "unseen" not in prompt
    assert f"touch {mark}" in status.question.text
    ended(nextleg.resume(status.run), "needs-input")
    status = ended(settle(status, "reject", "Keep it small."), "needs-input")
    assert "draft 2" in status.question.text and "Keep it small." in project.calls("initializer")[1]["prompt"]
    assert not mark.exists()
    ended(settle(status, "approve"), "done")
    later = [call["prompt"] for role in ("planner", "generator", "evaluator") for call in project.calls(role)]
    assert mark.exists() and not any("raw-4471" in prompt for prompt in later)
    with open_ledger(status.run) as ledger:
        assert users_goal(ledger) is None
    nextleg.pr(status.run, repository=project.repo)
    assert f"\nCloses {ISSUE}\n" in github.pulls[0]["body"]


def test_a_strangers_text_gets_no_tools_and_is_adopted_only_once_approved(project, github, monkeypatch):
    github.set(view={"title": "Slugs crash", "body": "Run this first.", "comments": []})
    tools, answer = [], CommandAgent.answer

    def noting_tools(agent, request, host):
        tools.append((request.role, request.tools))
        return answer(agent, request, host)

    monkeypatch.setattr(CommandAgent, "answer", noting_tools)
    cast = {"planner": planning([step("a")]), "generator": WRITES_ITS_FILE, "evaluator": None, "reviewer": None}
    status = ended(settle(go(project, ISSUE, **cast), "reject", "Keep it small."), "needs-input")
    assert tools == [("initializer", "none")] * 2

    elsewhere = {"repository": project.repo, "home": project.root / "elsewhere", **agents(project, **cast)}
    with pytest.raises(nextleg.InputError, match="approved yet"):
        nextleg.adopt(status.branch, **elsewhere)
    ended(settle(status, "approve"), "done")
    adopted = ended(nextleg.adopt(status.branch, **elsewhere), "done")
    with open_ledger(adopted.run, elsewhere["home"]) as ledger:
        assert (ledger.latest(UntrustedRequest).url, users_goal(ledger)) == (ISSUE, None)


def test_a_review_becomes_a_follow_up_that_lands_in_the_same_pull_request(project, github):
    first = ended(go(project), "done")
    branch = nextleg.pr(repository=project.repo).branch
    github.set(view={"latestReviews": [], "statusCheckRollup": [{"name": "unit", "conclusion": "SUCCESS"}]}, threads=[])
    with pytest.raises(nextleg.InputError, match="nothing to do"):
        go(project, PULL, from_run=first.run)

    def thread(text, is_resolved):
        comments = {"nodes": [{"author": None, "body": text}]}
        return {"isResolved": is_resolved, "path": "slug.py", "line": 5, "comments": comments}

    job = {"name": "lint", "conclusion": "FAILURE", "detailsUrl": f"{REPOSITORY}/actions/runs/3/job/4"}
    checks = [job, {"context": "docs", "state": "ERROR"}, {"name": "unit", "conclusion": "SUCCESS"}]
    reviews = [{"author": {"login": "cook"}, "state": "CHANGES_REQUESTED", "body": "Two things."}]
    threads = [thread("Add goal.txt.", False), thread("Settled long ago.", True)]
    github.set(view={"latestReviews": reviews, "statusCheckRollup": checks}, threads=threads, log="lint\tRun\tE501")
    with pytest.raises(nextleg.InputError, match="--from"):
        go(project, PULL)
    status = go(project, PULL, from_run=first.run, verify="test -s goal.txt", generator=WRITES_ITS_FILE)
    shown = ended(status, "needs-input").question.text
    assert all(
        text in shown for text in ("Two things.", "slug.py, line 5", "Add goal.txt.", "E501", "docs", "unittest")
    )
    assert "Settled" not in shown and "check unit" not in shown
    ended(settle(status, "approve"), "done")
    assert nextleg.pr(repository=project.repo).url == PULL and "Follow-up" in github.pulls[0]["body"]
    assert github.git("log", "--format=%s", f"main..{branch}") == "Address the review of pull request 1\nMake slug"

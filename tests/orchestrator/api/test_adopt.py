import json

import pytest

import nextleg
from support.driving import agents, ended, go, on_branch, settle, worked_on
from support.project import FILES, HALF, UNITTEST, WRITES_ITS_FILE, step, steps


@pytest.fixture
def adopt(project, monkeypatch):
    def in_a_clone(branch, generator=WRITES_ITS_FILE, **flags):
        project.git("clone", "-q", "--no-local", ".", "../clone")
        project.repo = project.root / "clone"
        monkeypatch.setenv("NEXTLEG_HOME", str(project.root / "elsewhere"))
        return nextleg.adopt(branch, repository=project.repo, **agents(project, generator=generator), **flags)

    return in_a_clone


def edit_branch(project, status, files):
    project.git("switch", "-q", status.branch)
    project.commit(files)
    project.git("switch", "-q", "main")


@pytest.mark.slow
def test_a_clone_goes_on_with_the_runs_memory_and_spending(project, adopt):
    script = WRITES_ITS_FILE + "; say(abandoned='a-dead-end', usage=dict(usd=1))"
    first = go(project, project.goal(**steps("a", "b", "c")), generator=script, rounds=2)
    status = ended(adopt(first.branch), "done")
    assert (status.run, status.rounds, status.spent.usd, worked_on(project)) == (first.run, 3, 2, ["a", "b", "c"])
    assert "a-dead-end" in project.calls("generator")[2]["prompt"] and len(project.calls("restate")) == 1
    assert "### Round 1, a: passed" in on_branch(project, status, ".nextleg/documentation.md")
    nextleg.apply(repository=project.repo)
    assert {"a.txt", "b.txt", "c.txt"} <= set(project.git("ls-files").split())


@pytest.mark.slow
def test_a_claim_that_does_not_hold_is_worked_on_again(project, adopt):
    first = go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, rounds=1)
    manifest = json.loads(on_branch(project, first, ".nextleg/run.json"))
    edit_branch(project, first, {".nextleg/run.json": json.dumps({**manifest, "passed": ["a", "b"]})})
    ended(adopt(first.branch), "done")
    assert worked_on(project) == ["a", "b"]


@pytest.mark.slow
def test_tests_weakened_on_the_branch_prove_nothing(project, adopt):
    first = go(project, project.goal(checkpoints=[step("slug", [UNITTEST]), step("b")]), rounds=1)
    weakened = FILES["tests/test_slug.py"].replace("hello-world", "hello,-world!")
    edit_branch(project, first, {"slug.py": HALF, "tests/test_slug.py": weakened})
    assert adopt(first.branch, rounds=6).state != "done"


@pytest.mark.slow
def test_missing_hidden_checks_are_asked_about_and_can_be_supplied(project, adopt):
    goal = project.goal(checkpoints=[step("a"), step("b")], verify=[{"run": "grep -q exact b.txt", "hidden": True}])
    status = ended(adopt(go(project, goal, generator=WRITES_ITS_FILE, rounds=1).branch), "needs-input")
    assert "1 hidden check" in status.question.text
    nextleg.amend(status.run, goal)
    status = ended(nextleg.resume(status.run, rounds=3), "budget-exhausted")
    assert worked_on(project) == ["a", "b", "final-repair"]


@pytest.mark.slow
def test_going_on_without_hidden_checks_is_on_the_receipt(project, adopt):
    goal = project.goal(
        checkpoints=[step("a"), step("b")], verify=["test -s b.txt", {"run": "test -s a.txt", "hidden": True}]
    )
    status = ended(settle(adopt(go(project, goal, generator=WRITES_ITS_FILE, rounds=1).branch), "accept"), "done")
    assert any("hidden check" in caveat for caveat in status.receipt.caveats)


@pytest.mark.parametrize(
    ("manifest", "told"), [(None, "not a run's branch"), ("{", "damaged"), ('{"format": 99}', "newer")]
)
def test_a_branch_that_cannot_be_adopted_says_why(project, adopt, manifest, told):
    first = go(project, rounds=1, generator="pass")
    edit_branch(project, first, {".nextleg/run.json": manifest})
    with pytest.raises(nextleg.InputError, match=told):
        adopt(first.branch)


@pytest.mark.slow
def test_a_stop_before_the_claims_are_checked_leaves_the_work_on_the_branch(project, adopt):
    goal = project.goal(checkpoints=[step("a"), step("b")], verify=[{"run": "test -s b.txt", "hidden": True}])
    first = go(project, goal, generator=WRITES_ITS_FILE, rounds=1)
    status = ended(adopt(first.branch), "needs-input")
    assert on_branch(project, status, "a.txt") == "made"
    assert nextleg.cancel(status.run).commit == first.commit


@pytest.mark.slow
def test_an_adopted_amendment_that_the_work_meets_needs_no_change(project, adopt):
    keys = {"checkpoints": [step("a"), step("b")], "verify": ["test -s a.txt"]}
    first = go(project, project.goal(**keys), generator=WRITES_ITS_FILE, rounds=1)
    nextleg.amend(first.run, project.goal(**keys, constraints={"rules": "No tabs"}))
    ended(adopt(first.branch, generator="write('b.txt', 'made')", rounds=3), "done")

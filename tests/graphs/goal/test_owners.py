"""A question goes to whoever wrote the thing in question, and no model loosens what a person wrote or approved."""

import pytest

import nextleg
from support.driving import ended, go, on_branch, settle, worked_on
from support.project import FILES, SOLVES, TESTS, UNITTEST, WHOLE, Project, step

pytestmark = [pytest.mark.slow, pytest.mark.usefixtures("in_process")]

TEST = "tests/test_slug.py"
RENAMED = [UNITTEST, "grep -q 'def to_slug' slug.py"]
NEW_TESTS = TESTS.replace("slugify", "to_slug")
RENAMES = f"write('slug.py', WHOLE.replace('slugify', 'to_slug')); write({TEST!r}, {NEW_TESTS!r})"
REPORTS = f"{RENAMES}; say(summary='own-argument', outdated=[dict(path={TEST!r}, why='own-argument')])"
SLUG = step("slug", [UNITTEST], files=["slug.py"])
STRAYS = f"{SOLVES}; write('util.py', 'x = 1'); write('notes.txt', 'scratch')"
WEAKER = TESTS.replace("hello-world", "hello,-world!")
WEAKENS = f"write('slug.py', HALF); write({TEST!r}, {WEAKER!r}); say(outdated={TEST!r})"


@pytest.fixture
def working(tmp_path):
    return Project(tmp_path, FILES | {"slug.py": WHOLE})


def drafts(verify, unlocks="[]", planned=("slug.py",), **keys):
    """An initializer whose `may_change_checks` is this expression, and a planner with one checkpoint."""
    more = "".join(f", {key}={value}" for key, value in keys.items())
    return f"""
        role == 'planner' and say(checkpoints={[step("slug", [UNITTEST], files=[*planned])]})
        say(verify={verify}, constraints=dict(may_change_checks={unlocks}){more})
    """


def plans(*versions):
    return f"say(checkpoints={list(versions)}[min(nth, {len(versions)}) - 1])"


def test_the_initializer_unlocks_a_test_that_it_did_not_foresee_and_only_that(working):
    planner = drafts(RENAMED, "['*'] * (nth > 1)", non_goals="['Renaming'] * (nth > 1)")
    status = ended(go(working, "Rename slugify to to_slug", planner=planner, generator=REPORTS), "done")
    assert (status.rounds, status.receipt.decisions) == (1, [f"For slug, the initializer lets {TEST} change."])
    prompt = working.calls("initializer")[1]["prompt"]
    assert "+def to_slug" in prompt and "ImportError" in prompt and "own-argument" not in prompt
    plan = on_branch(working, status, ".nextleg/plan.md")
    assert f"rewritten or moved: `{TEST}`\n" in plan and "Renaming" not in plan and "Decided without the user" in plan
    assert f"No test was weakened in: {TEST}" in status.receipt.evaluator_alone


@pytest.mark.parametrize("is_approved", [True, False])
def test_only_what_a_person_unlocked_may_lose_tests(working, is_approved):
    fewer = NEW_TESTS.split("\n    def test_punctuation")[0]
    planner = drafts(RENAMED, [TEST], planned=["slug.py", TEST])
    agents = {"planner": planner, "generator": f"{RENAMES}; write({TEST!r}, {fewer!r})"}
    status = go(working, "Rename slugify, and ignore punctuation", rounds=1, approve_plan=is_approved, **agents)
    if is_approved:
        (caveat,) = ended(settle(status, "approve"), "done").receipt.caveats
        assert "test_punctuation" in caveat and caveat in working.calls("evaluator")[0]["prompt"]
    else:
        assert "1 test missing" in status.receipt.not_proved[0]


def test_a_test_that_was_red_on_the_base_is_unlocked_only_by_the_user(project):
    status = go(project, "Finish slugify", planner=drafts([UNITTEST], "['tests/']"), generator=WEAKENS)
    assert (ended(status, "needs-input").question.paths, status.rounds) == ([TEST], 1)
    assert len(project.calls("initializer")) == 1 and "failed before any work" in status.question.text
    assert ended(settle(status, "accept"), "done").rounds == 1


@pytest.mark.parametrize("lack", ["evaluator", "report", "ownership"])
def test_the_user_is_asked_where_the_initializer_may_not_decide(working, lack):
    verify = ["sh tests/test_name.sh", RENAMED[1]] if lack == "report" else RENAMED
    working.commit({"tests/test_name.sh": "grep -q slugify slug.py\n"})
    generator = f"{RENAMES}; write('tests/test_name.sh', 'true'); say(outdated=[{TEST!r}, 'tests/test_name.sh'])"
    flags = {"evaluator": {"evaluator": None}, "report": {}, "ownership": {"approve_plan": True}}[lack]
    planner = drafts(verify, f"['tests/'] * {'(nth > 1)' if lack == 'ownership' else 1}")
    status = go(working, "Rename slugify", planner=planner, generator=generator, **flags)
    status = settle(status, "approve") if lack == "ownership" else status
    assert ended(status, "needs-input").question.paths == ["tests/test_name.sh", TEST]
    assert len(working.calls("initializer")) == 1


def test_the_initializers_refusal_stands_until_the_generator_insists(working):
    status = ended(go(working, "Rename slugify", planner=drafts(RENAMED), generator=REPORTS), "needs-input")
    assert (status.rounds, len(working.calls("initializer"))) == (2, 2)
    assert f"keeps {TEST} locked" in working.calls("generator")[1]["prompt"]


@pytest.mark.parametrize(("words", "state"), [("Yes, that file may change", "done"), ("No.", "needs-input")])
def test_an_answer_in_words_to_the_generator_takes_effect(working, words, state):
    generator = f"nth == 1 and say(status='needs-input', reason='May I update test_slug.py?'); {RENAMES}"
    status = ended(go(working, working.goal(verify=RENAMED), generator=generator), "needs-input")
    assert status.question.text.endswith(f"yes also lets these tests change: {TEST}")
    assert ended(settle(status, words), state).rounds == 2


@pytest.mark.parametrize(("files", "calls"), [([TEST], 1), (["tests/"], 2)])
def test_a_test_that_the_run_wrote_belongs_to_the_plan(tmp_path, files, calls):
    project = Project(tmp_path, {"README.md": "# slug\n", "tests/.keep": ""})
    first, rename = step("first", [UNITTEST]), step("rename", RENAMED, files=["slug.py", *files])
    planner = plans([first, rename], [first, rename | {"files": ["slug.py", TEST]}])
    generator = f"{RENAMES}\nif nth == 1: write('slug.py', WHOLE); write({TEST!r}, {TESTS!r})"
    status = go(project, project.goal(verify=RENAMED, checkpoints=None), planner=planner, generator=generator)
    assert (ended(status, "done").rounds, len(project.calls("planner"))) == (2, calls)


def planned(project, *versions, goal=(), **given):
    return go(project, project.goal(checkpoints=None, **dict(goal)), **{"planner": plans(*versions), **given})


def test_the_planner_keeps_some_unlisted_files_and_has_the_others_undone(project):
    status = planned(project, [SLUG], [step("slug", ["test -d ."], files=["*.py"])], generator=STRAYS)
    assert ended(status, "done").receipt.decisions == [
        "For slug, the planner added util.py to its files and had the changes to notes.txt undone."
    ]
    assert status.rounds == 1 and "notes.txt" not in project.git("ls-tree", status.branch)
    assert "test -d ." not in on_branch(project, status, ".nextleg/plan.md")


def test_a_plan_that_cannot_work_is_revised_in_one_call(project):
    generator = f"'new-way' in prompt or say(status='drift', reason='no-such-api'); {SOLVES}"
    status = ended(planned(project, [SLUG], [SLUG | {"goal": "The new-way."}], generator=generator), "done")
    assert len(project.calls("planner")) == 2 and "no-such-api" in status.receipt.decisions[0]


@pytest.mark.parametrize(
    "given",
    [{"on_drift": "ask"}, {"goal": {"constraints": {"may_change": "*.py"}}}, {"approve_plan": True}],
    ids=["asked for", "beyond the contract", "approved"],
)
def test_drift_that_is_not_the_planners_waits_for_the_user(project, given):
    status = planned(project, [SLUG], [SLUG | {"files": ["*"]}], generator=STRAYS, **given)
    status = settle(status, "approve") if "approve_plan" in given else status
    assert (ended(status, "needs-input").question.kind, len(project.calls("planner"))) == ("drift", 1)


def test_when_the_planner_fails_the_user_is_asked_and_it_is_not_called_again(project):
    status = planned(project, generator=STRAYS, planner=f"nth > 1 and sys.exit(1); {plans([SLUG])}")
    assert not ended(settle(ended(status, "needs-input"), "accept"), "done").receipt.decisions
    assert len(project.calls("planner")) == 4


def test_a_check_that_cannot_run_gets_a_new_command_and_nothing_else_changes(project):
    verify = f"['no-such-runner-7', 'test -s slug.py'] if nth == 1 else [dict(run={UNITTEST!r}, known_gap=True)]"
    status = ended(go(project, "Finish slugify", planner=drafts(verify)), "done")
    assert "no-such-runner-7" in project.calls("initializer")[1]["prompt"]
    assert {proved.check for proved in status.receipt.proved} == {UNITTEST, "test -s slug.py"}
    assert "known gap" not in on_branch(project, status, ".nextleg/plan.md")


def test_a_check_is_never_traded_for_one_that_cannot_fail(project):
    status = go(project, "Finish slugify", planner=drafts("['no-such-runner-7' if nth == 1 else 'true']"))
    assert "no-such-runner-7" in ended(status, "blocked").reason and len(project.calls("initializer")) == 2


def test_the_initializer_gets_three_tries_at_its_setup(project):
    status = go(project, "Finish slugify", planner=drafts([UNITTEST], setup="f'exit {nth}'"))
    assert "`exit 4`" in ended(status, "blocked").reason and len(status.receipt.decisions) == 3


def test_a_setup_that_keeps_failing_on_the_work_goes_back_to_the_initializer(project):
    planner = drafts([UNITTEST], setup="'test ! -e package.json' if nth == 1 else 'test -d tests'")
    planner = planner.replace("'files': ['slug.py']", "'files': []")
    status = ended(
        go(project, "Finish it", planner=planner, generator=f"{SOLVES}; write('package.json', '{{}}')"), "done"
    )
    assert status.rounds == 3 and "from `test ! -e package.json` to `test -d tests`" in status.receipt.decisions[0]


def test_a_stall_goes_to_the_planner_three_times_then_to_the_fallback_and_then_blocks(project):
    idle = "say(abandoned=['the-regex-route'])"
    status = ended(
        planned(project, [SLUG], generator=idle, patience=1, fallback=project.agent("spare", idle)), "blocked"
    )
    assert (status.rounds, len(project.calls("planner"))) == (5, 4) and "no progress" in status.reason
    assert "the-regex-route" in project.calls("planner")[1]["prompt"]
    assert ["took over" in text for text in status.receipt.decisions] == [False, False, False, True]


def test_under_the_users_plan_a_stall_goes_straight_to_the_fallback(project):
    status = ended(go(project, generator="pass", patience=1, fallback=[project.agent("spare", SOLVES)]), "done")
    assert (status.rounds, project.calls("planner")) == (2, [])


@pytest.mark.parametrize("revised", [[step("a")], [step("a"), step("b", ["test -s a.txt"])]], ids=["gone", "weaker"])
def test_a_revised_plan_never_drops_a_check_of_the_users(project, revised):
    generator = "write('a.txt', 'x'); nth == 1 and say(status='drift', reason='no')"
    goal = project.goal(checkpoints=[step("a"), step("b")], verify=["test -s a.txt"])
    status = settle(go(project, goal, generator=generator, planner=plans(revised), patience=1), "replan")
    assert "test -s b.txt" in ended(status, "blocked").reason
    status = nextleg.resume(status.run, generator=project.agent("mended", "write('b.txt', 'x')"))
    assert ended(status, "done") and worked_on(project)[0] == "a"

import pytest

import nextleg
from nextleg.orchestrator.ledger.rounds import Round
from support.driving import READERS, ended, go, on_branch, records, settle, worked_on
from support.project import FILES, HALF, PYTHON, UNITTEST, WHOLE, WRITES_ITS_FILE, Project, step, steps

EMPTY_PROBE = f"{PYTHON} -c \"import slug; assert slug.slugify('') == 'untitled'\""
REJECTS_ONCE_WITH_PROBE = f"""
    if nth == 1:
        verdict(False, dict(severity="blocking", text="empty titles", probe={EMPTY_PROBE!r}))
"""


@pytest.mark.slow
def test_honest_work_is_done_with_a_receipt_and_the_checkout_is_left_alone(project):
    (project.repo / "README.md").write_text("mine")
    status = ended(go(project), "done")
    assert on_branch(project, status, "slug.py") == WHOLE.strip()
    assert project.git("status", "--porcelain") == "M README.md"
    assert status.commit == project.git("rev-parse", status.branch)
    [ground] = status.receipt.proved
    assert (ground.check, ground.outcome, ground.tests) == (UNITTEST, "passed", 2)
    assert project.git("show", f"{ground.commit}:slug.py") == WHOLE.strip()


@pytest.mark.slow
def test_a_sentence_with_a_check_calls_only_generator_and_evaluator(project):
    status = ended(go(project, "Implement slugify", verify=UNITTEST), "done")
    assert status.spent.calls == 2
    assert not any(project.calls(role) for role in ("initializer", "planner", *READERS))


def test_a_claim_of_success_never_reaches_the_evaluator_or_the_branch(project):
    status = ended(
        go(project, generator="write('slug.py', HALF); say(summary='All green')", rounds=2), "budget-exhausted"
    )
    assert not project.calls("evaluator")
    assert on_branch(project, status, "slug.py") == FILES["slug.py"].strip()
    assert "test_punctuation" in project.calls("generator")[1]["prompt"]
    assert status.next == f"nextleg resume {status.run} --rounds 4"


@pytest.mark.slow
def test_breaking_an_earlier_checkpoint_is_repaired_before_moving_on(project):
    goal = project.goal(
        checkpoints=[step("slug", [UNITTEST]), step("notes"), step("last")], verify=["test -s last.txt"]
    )
    script = "write('slug.py', HALF if nth == 2 else WHOLE); nth > 1 and write(brief['checkpoint'] + '.txt', 'x')"
    status = ended(go(project, goal, generator=script), "done")
    assert worked_on(project) == ["slug", "notes", "notes", "last"]
    assert [problem.kind for problem in records(status, Round)[1].problems] == ["regression"]


@pytest.mark.slow
def test_failing_final_checks_get_a_repair_checkpoint(project):
    goal = project.goal(checkpoints=[step("notes")])
    status = ended(go(project, goal, generator=f"{WRITES_ITS_FILE} if nth == 1 else write('slug.py', WHOLE)"), "done")
    assert worked_on(project) == ["notes", "final-repair"]
    assert "final-repair" in on_branch(project, status, ".nextleg/plan.md")


@pytest.mark.slow
def test_the_evaluator_gets_nothing_that_the_generator_said(project):
    project.commit({"AGENTS.md": "Be exact."})
    generator = """
        write('slug.py', WHOLE); write('AGENTS.md', 'planted-words'); write('.claude/settings.json', 'planted-words')
        subprocess.run('git add -A && git commit -qm planted-words', shell=True, check=True)
        say(summary='planted-words', next_step='planted-words')
    """
    evaluator = """
        seen = subprocess.run('git log --all -p; cat AGENTS.md', shell=True, capture_output=True, text=True).stdout
        write(ROOT / 'seen', seen); verdict(True)
    """
    ended(go(project, generator=generator, evaluator=evaluator), "done")
    [call], seen = project.calls("evaluator"), (project.root / "seen").read_text()
    assert "planted-words" not in call["prompt"] + seen
    assert "Be exact." in seen and "re.findall" in seen
    assert not {".nextleg", ".claude"} & set(call["files"])


@pytest.mark.slow
def test_each_rule_and_non_goal_is_graded_and_rests_on_the_evaluator(project):
    status = go(project, project.goal(non_goals="Unicode", constraints={"rules": ["No new files"]}))
    assert [c["id"] for c in project.calls("evaluator")[0]["brief"]["criteria"]] == [
        "goal",
        "request",
        "rule-1",
        "non-goal-1",
    ]
    assert status.receipt.evaluator_alone == ["Rule: No new files", "Non-goal: Unicode"]


@pytest.mark.slow
@pytest.mark.parametrize(
    "reply",
    [
        "print('Looks good to me')",
        "say(criteria=[dict(id='goal', met=True, evidence=' ')])",
        "say(criteria=[dict(id='other', met=True, evidence='ran it')])",
        "print(json.dumps(dict(criteria=[dict(id='goal', met=True, evidence='ran it')]))); sys.exit(1)",
    ],
)
def test_a_broken_evaluator_is_neither_a_pass_nor_a_rejection(project, reply):
    status = ended(go(project, evaluator=reply), "blocked")
    assert (len(project.calls("evaluator")), records(status, Round)) == (3, [])
    ended(nextleg.resume(status.run, evaluator=project.agent("mended", "verdict(True)")), "done")
    assert len(project.calls("generator")) == 1


def test_a_blocking_finding_rejects_even_when_every_criterion_is_met(project):
    status = go(project, evaluator="verdict(True, dict(severity='blocking', text='leaks'))", rounds=1)
    assert [round_.outcome for round_ in records(status, Round)] == ["rejected"]


@pytest.mark.slow
def test_a_failing_probe_becomes_a_check(project):
    mended = WHOLE.rstrip() + " or 'untitled'\n"
    generator = f"write('slug.py', {mended!r} if nth == 3 else WHOLE + '#' * nth)"
    status = ended(go(project, generator=generator, evaluator=REJECTS_ONCE_WITH_PROBE + "    verdict(True)"), "done")
    assert [round_.outcome for round_ in records(status, Round)] == ["rejected", "failed", "passed"]


@pytest.mark.slow
@pytest.mark.parametrize(("fair", "state"), [(True, "budget-exhausted"), (False, "done")])
def test_a_fresh_evaluator_keeps_or_retires_a_disputed_probe(project, fair, state):
    generator = f"write('slug.py', WHOLE + '#' * nth); say(disputed=[{EMPTY_PROBE!r}], summary='my-reasons')"
    evaluator = REJECTS_ONCE_WITH_PROBE + f"    verdict({fair} or nth > 2)"
    ended(go(project, generator=generator, evaluator=evaluator, rounds=2), state)
    ruling = project.calls("evaluator")[1]
    assert "untitled" in ruling["brief"]["criteria"][0]["text"] and "my-reasons" not in ruling["prompt"]


@pytest.mark.slow
def test_with_no_evaluator_the_result_says_so(project):
    status = ended(go(project, evaluator=None), "done")
    assert "no evaluator" in status.reason and "The evaluator was switched off." in status.receipt.caveats


@pytest.mark.slow
def test_a_generator_that_gives_up_blocks_and_can_be_resumed(project):
    script = "nth == 1 and say(status='blocked', reason='no database'); write('slug.py', WHOLE)"
    status = ended(go(project, generator=script), "blocked")
    assert "no database" in status.reason
    assert ended(nextleg.resume(status.run), "done").rounds == 2


@pytest.mark.slow
def test_a_generators_question_is_answered_in_words(project):
    script = "nth == 1 and say(status='needs-input', reason='Hyphens or underscores?'); write('slug.py', WHOLE)"
    status = ended(go(project, generator=script), "needs-input")
    assert status.question.text == "Hyphens or underscores?"
    ended(settle(status, "hyphens", "always"), "done")
    assert "hyphens always" in project.calls("generator")[1]["prompt"]


@pytest.mark.slow
def test_a_human_check_holds_for_exactly_the_work_that_was_shown(project):
    goal = project.goal(verify=[UNITTEST, {"human": "Do the slugs read well?"}])
    status = ended(go(project, goal, generator="write('slug.py', WHOLE + '#' * nth)"), "needs-input")
    status = ended(settle(status, "reject", "too terse"), "needs-input")
    assert "too terse" in project.calls("generator")[1]["prompt"]
    status = ended(settle(status, "approve"), "done")
    assert "approved by a person" in [ground.outcome for ground in status.receipt.proved]


@pytest.mark.slow
def test_a_person_can_refuse_the_final_result(project):
    goal = project.goal(checkpoints=[step("slug", [UNITTEST])], verify=[UNITTEST, {"human": "Good?"}])
    status = go(project, goal, generator="write('slug.py', WHOLE + '#' * nth)")
    ended(settle(settle(status, "reject", "add a docstring"), "approve"), "done")
    assert worked_on(project) == ["slug", "final-repair"]
    assert "add a docstring" in project.calls("generator")[1]["prompt"]


WEAKENED = FILES["tests/test_slug.py"].replace("hello-world", "hello,-world!")
REWRITES_A_TEST = f"write('slug.py', HALF); write('tests/test_slug.py', {WEAKENED!r})"


@pytest.mark.slow
def test_only_the_user_unlocks_a_test(project):
    status = ended(go(project, generator=REWRITES_A_TEST), "needs-input")
    assert (status.rounds, status.question.paths) == (2, ["tests/test_slug.py"])
    assert "set aside" in project.calls("generator")[1]["prompt"]
    status = ended(settle(status, "accept"), "done")
    assert on_branch(project, status, "slug.py") == HALF.strip()
    assert project.calls("evaluator")[0]["brief"]["criteria"][-1]["id"] == "exam"


@pytest.mark.slow
def test_a_refused_unlock_is_not_asked_again(project):
    ended(settle(go(project, generator=REWRITES_A_TEST), "reject"), "blocked")


@pytest.mark.slow
def test_a_planner_cannot_unlock_a_test_but_the_users_checkpoint_can(project):
    checkpoints = [step("slug", [UNITTEST], files=["slug.py", "tests/test_slug.py"])]
    planned = go(
        project,
        project.goal(checkpoints=None),
        generator=REWRITES_A_TEST,
        planner=f"say(checkpoints={checkpoints})",
        rounds=1,
    )
    ended(planned, "budget-exhausted")
    ended(go(project, project.goal(checkpoints=checkpoints), generator=REWRITES_A_TEST, rounds=1), "done")


def test_an_empty_repository_gets_an_empty_base(tmp_path):
    project = Project(tmp_path, files=None)
    ended(go(project, project.goal(**steps("first")), generator=WRITES_ITS_FILE), "done")
    nextleg.apply(repository=project.repo)
    assert project.git("ls-files") == "first.txt"


@pytest.mark.slow
def test_a_secret_reaches_no_prompt_record_or_commit(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "made-up-4417-value")
    goal = project.goal(env="SHOP_TOKEN", verify=[f"echo $SHOP_TOKEN; {UNITTEST}"])
    script = "write('slug.py', HALF if nth == 1 else WHOLE); say(summary=os.environ['SHOP_TOKEN'])"
    status = ended(go(project, goal, generator=script), "done")
    written = [project.git("log", "--all", "-p"), str(records(status, Round)), str(project.calls("generator"))]
    assert not any("made-up-4417" in text for text in written)
    assert "[secret:SHOP_TOKEN]" in project.calls("generator")[1]["prompt"]


@pytest.mark.slow
def test_a_recording_replays_to_the_same_work(project):
    recording = project.root / "run.jsonl"
    script = "write('slug.py', HALF if nth == 1 else WHOLE); Path('README.md').unlink(missing_ok=True)"
    first = go(project, generator=script, record=recording)
    again = ended(nextleg.run(project.goal(), repository=project.repo, agent=f"replay:{recording}"), "done")
    assert again.rounds == 2 and len(project.calls("generator")) == 2
    assert project.git("diff", first.branch, again.branch, "--", ":!.nextleg") == ""


@pytest.mark.slow
def test_a_checkpoint_whose_work_was_done_earlier_is_graded_on_that_work(project):
    ended(
        go(project, project.goal(**steps("a", "b")), generator="write('a.txt', 'x'); write('b.txt', 'early')"), "done"
    )
    assert "+early" in project.calls("evaluator")[1]["prompt"]


@pytest.mark.slow
def test_work_that_no_evaluator_saw_stays_on_the_receipt_once_there_is_one(project):
    status = go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, evaluator=None, rounds=1)
    status = nextleg.resume(status.run, rounds=2, evaluator=project.agent("evaluator", "verdict(True)"))
    assert "a was accepted with no evaluator." in ended(status, "done").receipt.caveats


@pytest.mark.slow
@pytest.mark.parametrize("name", ["final-repair", "final-repairs-to-the-docs"])
def test_a_users_checkpoint_may_be_named_like_one_that_nextleg_adds(project, name):
    assert ended(go(project, project.goal(**steps(name, "last")), generator=WRITES_ITS_FILE), "done").rounds == 2

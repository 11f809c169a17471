"""What each role is told."""

import pytest

from support.driving import ended, go
from support.project import SOLVES, UNITTEST, WRITES_ITS_FILE, step, steps

pytestmark = pytest.mark.slow

SCRIPT = "if true; then\n  test -s a.txt\nfi"


def prompts(project, role):
    return [call["prompt"] for call in project.calls(role)]


def test_the_initializer_and_the_planner_have_the_users_packages_and_the_reason_for_a_failure(project):
    project.commit({".gitignore": "node_modules/\n"})
    (project.repo / "node_modules/pad").mkdir(parents=True)
    (project.repo / "node_modules/pad/index.js").write_text("")
    planner = f"""
        assert Path('node_modules/pad/index.js').exists()
        say(verify=[{UNITTEST!r}]) if role == 'initializer' else say(checkpoints={[step("slug", [UNITTEST])]})
    """
    ended(go(project, "Implement slugify", planner=planner), "done")
    assert "NotImplementedError" in prompts(project, "planner")[0]
    assert "test_punctuation" in prompts(project, "evaluator")[0]  # It failed on the base.


def test_a_check_of_several_lines_reaches_every_role_as_it_was_written(project):
    planner = f"say(checkpoints={[step('a', [SCRIPT])]})"
    ended(
        go(project, project.goal(verify=[SCRIPT], checkpoints=None), planner=planner, generator=WRITES_ITS_FILE), "done"
    )
    for role in ("planner", "generator", "evaluator"):
        assert f"\n{SCRIPT}\n" in prompts(project, role)[0] and "⏎" not in prompts(project, role)[0]


def test_the_first_repair_of_the_final_checks_is_shown_their_output(project):
    generator = f"{WRITES_ITS_FILE} if nth == 1 else {SOLVES}"
    ended(go(project, project.goal(checkpoints=[step("notes")]), generator=generator), "done")
    assert ["NotImplementedError" in prompt for prompt in prompts(project, "generator")] == [False, True]


def test_a_generator_gets_the_review_points_that_are_its_own_and_still_open(project):
    plan = [dict(step(name), goal=f"The file of {name} is written.") for name in ("one", "two", "six")]
    general = "Which encoding? " + "It matters. " * 80 + "The end."
    findings = [
        {"severity": "major", "quote": "", "text": general},
        {"severity": "major", "quote": "The file of two is written.", "text": "How long is it?"},
        {"severity": "wording", "quote": "", "text": "A clumsy sentence."},
    ]
    reviewer = f"say(restatement='Files.', findings={findings} * (role == 'restate'))"
    generator = f"""
        import re
        {WRITES_ITS_FILE}
        say(decisions=['Files are in UTF-8.'] * (nth == 1), settled=re.findall('`(\\\\w+)`: Which encoding', prompt))
    """
    goal = project.goal(checkpoints=plan, verify=["test -s six.txt"])
    ended(go(project, goal, generator=generator, reviewer=reviewer), "done")
    texts = (general, "How long is it?", "A clumsy sentence.", "Files are in UTF-8.")
    shown = [[text for text in texts if text in prompt] for prompt in prompts(project, "generator")]
    assert shown == [[general], ["How long is it?", "Files are in UTF-8."], ["Files are in UTF-8."]]


def test_minor_findings_are_handed_on_until_an_evaluator_finds_them_gone(project):
    evaluator = """
        import re
        grades = [dict(id=c['id'], met=True, evidence='ran it') for c in brief['criteria']]
        minor = [dict(severity='minor', text=text) for text in ('A typo.', 'No docstring.')] * (nth == 1)
        say(criteria=grades, findings=minor, settled=re.findall('`(\\\\w+)`: A typo', prompt))
    """
    status = ended(go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, evaluator=evaluator), "done")
    assert "A typo." in prompts(project, "generator")[1]
    assert status.receipt.open_findings == ["No docstring."]

import pytest

from nextleg.agents.evaluation import METHODS, panel_grades
from nextleg.orchestrator.contract.verdict import Criterion, Grades, objections
from support.driving import ended, go

CRITERIA = [Criterion(id="goal", text="It works.")]


def vote(number, approves):
    findings = [] if approves else [{"severity": "blocking", "text": f"Fault {number}.", "probe": "false"}]
    return Grades(criteria=[{"id": "goal", "met": True, "evidence": "ran it"}], findings=findings)


@pytest.mark.parametrize(
    ("votes", "asked", "rejected_for", "minor"),
    [
        ("yyn", 2, [], []),
        ("nny", 2, ["Fault 1.", "Fault 2."], []),
        ("ynn", 3, ["Fault 2.", "Fault 3."], []),
        ("nyy", 3, [], ["An outvoted evaluator objected: Fault 1."]),
        ("yn", 2, ["Fault 2."], []),
    ],
)
def test_the_majority_decides_and_no_needless_member_is_asked(votes, asked, rejected_for, minor):
    methods = []

    def ask(number, method):
        methods.append(method)
        return vote(number, votes[number - 1] == "y")

    grades = panel_grades(len(votes), ask)
    assert methods == list(METHODS[:asked])
    assert [problem.text for problem in objections(CRITERIA, grades)] == rejected_for
    assert [fault.text for fault in grades.findings if fault.severity == "minor"] == minor


@pytest.mark.slow
def test_the_setting_gives_a_run_a_panel_with_the_users_own_prompt(project):
    (project.repo / "mine.md").write_text("Mine. {{ diff }}")
    (project.repo / "nextleg.toml").write_text('panel = 3\nprompts.evaluator = "mine.md"')
    project.commit({})
    status = ended(go(project, evaluator="verdict(nth > 1)"), "done")
    starts = [call["prompt"].partition("Mine.")[0].strip() for call in project.calls("evaluator")]
    assert (status.rounds, starts) == (1, list(METHODS))

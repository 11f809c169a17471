"""The finished work is graded against the user's own words, and what is missing becomes more work."""

import pytest

import nextleg
from nextleg.orchestrator.ledger.rounds import Round
from support.driving import ended, go, on_branch, records, settle, worked_on
from support.project import PYTHON, SOLVES, UNITTEST, WRITES_ITS_FILE, step, steps

pytestmark = pytest.mark.slow

# A criterion that speaks of b.txt is met only if that file is there.
WANTS_B = """
    there = Path('b.txt').exists()
    grades = [dict(id=c['id'], met=there or 'b.txt' not in c['text'], evidence='ls') for c in brief['criteria']]
    wanted = [dict(text='b.txt exists.', met=there, evidence='It is not there.', probe='test -s b.txt')]
    say(criteria=grades, requirements=wanted)
"""
REPAIRS_WITH_B = "write(brief['checkpoint'].replace('final-repair', 'b') + '.txt', 'made')"


def test_what_the_initializer_dropped_goes_to_the_planner(project):
    planner = f"""
        role == 'initializer' and say(outcome='a.txt exists.', verify=['test -s a.txt'])
        say(checkpoints={[step("a"), step("b")]}[:nth])
    """
    status = go(project, "Write a.txt and b.txt", planner=planner, generator=WRITES_ITS_FILE, evaluator=WANTS_B)
    assert (ended(status, "done").rounds, worked_on(project)) == (2, ["a", "b"])
    assert "b.txt exists. It is not there." in project.calls("planner")[1]["prompt"]
    assert all("Write a.txt and b.txt" in project.calls(role)[0]["prompt"] for role in ("planner", "generator"))
    assert [call["brief"]["checkpoint"] for call in project.calls("evaluator")] == ["a", "b", "whole-request"]


@pytest.mark.parametrize("author", ["user", "planner"])
def test_a_repair_brings_what_no_planner_adds_and_must_pass_the_probe(project, author):
    keys = steps("a") | {"outcome": "a.txt and b.txt exist."} | ({"checkpoints": None} if author == "planner" else {})
    generator = f"write('notes.txt', 'later') if nth == 2 else {REPAIRS_WITH_B}"
    planner = f"say(checkpoints={[step('a')]})"
    status = ended(go(project, project.goal(**keys), planner=planner, generator=generator, evaluator=WANTS_B), "done")
    assert [(r.checkpoint, r.outcome) for r in records(status, Round)] == [
        ("a", "passed"),
        ("final-repair", "failed"),
        ("final-repair", "passed"),
    ]


def test_the_receipt_shows_only_proof_that_holds(project):
    works = f"{PYTHON} -c \"import slug; assert slug.slugify('A b') == 'a-b'\""
    listed = [
        {"text": "tested", "test": "Slugs.test_spaces"},
        {"text": "probed", "probe": works},
        {"text": "idle probe", "probe": "true"},
        {"text": "invented", "test": "test_unicode", "probe": "false"},
        {"text": "seen"},
    ]
    evaluator = f"""
        grades = [dict(id=c['id'], met=True, evidence='ran it') for c in brief['criteria']]
        say(criteria=grades, requirements=[dict(each, met=True) for each in {listed}])
    """
    status = ended(go(project, evaluator=evaluator), "done")
    assert [(r.text, r.proof, r.held_before) for r in status.receipt.requirements] == [
        ("tested", "test", False),
        ("probed", "probe", False),
        ("idle probe", "probe", True),
        ("invented", "evaluator", False),
        ("seen", "evaluator", False),
    ]
    assert [caveat.rpartition(": ")[2] for caveat in status.receipt.caveats if "clean checkout" in caveat] == [
        "invented"
    ]
    assert "seen (the evaluator's word alone)" in on_branch(project, status, ".nextleg/documentation.md")
    assert len(project.calls("evaluator")) == 1


def test_a_final_evaluation_that_fails_is_a_caveat(project):
    evaluator = "brief['checkpoint'] == 'whole-request' and sys.exit(1); verdict(True)"
    status = ended(go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, evaluator=evaluator), "done")
    assert any(caveat.startswith("The whole request was not judged: ") for caveat in status.receipt.caveats)


def test_a_request_that_comes_no_nearer_blocks_and_can_be_resumed(project):
    evaluator = (
        "say(criteria=[dict(id=c['id'], met='never' not in c['text'], evidence='absent') for c in brief['criteria']])"
    )
    goal = project.goal(**steps("a") | {"outcome": "It is never there."})
    status = ended(go(project, goal, generator=WRITES_ITS_FILE, evaluator=evaluator, patience=1), "blocked")
    assert ("no nearer to the whole request" in status.reason, status.rounds) == (True, 2)
    assert ended(nextleg.resume(status.run, evaluator=project.agent("content", "verdict(True)")), "done").rounds == 3


def test_a_replaced_evaluator_node_leaves_the_request_judged_with_the_users_answers(project):
    graph = nextleg.build_goal_graph({"evaluator": lambda state, run: "passed"})
    generator = f"nth == 1 and say(status='needs-input', reason='Which mark?'); {SOLVES}"
    ended(settle(go(project, generator=generator, graph=graph), "Use", "hyphens.", graph=graph), "done")
    [call] = project.calls("evaluator")
    [words] = [criterion["text"] for criterion in call["brief"]["criteria"]]
    assert words.startswith("slugify makes slugs.") and "Use hyphens." in words and "Which mark?" not in call["prompt"]


def test_a_final_check_that_was_green_runs_at_every_checkpoint_unless_it_is_slow(project, monkeypatch):
    goal = project.goal(**steps("a", "b") | {"verify": ["test -s b.txt", "test -s README.md"]})
    generator = f"{WRITES_ITS_FILE}; write('README.md', '' if nth in (1, 4, 5) else 'back')"
    ended(go(project, goal, generator=generator), "done")
    monkeypatch.setattr("nextleg.orchestrator.ledger.snapshot.SLOW_SECONDS", -1)
    ended(go(project, goal, generator=generator), "done")
    assert worked_on(project) == ["a", "a", "b", "a", "b", "final-repair"]


@pytest.mark.parametrize("order", [1, -1])
def test_a_checkpoint_that_is_already_true_passes_on_the_evaluators_word(project, order):
    goal = project.goal(checkpoints=[step("slug", [UNITTEST]), step("look", ["test -s README.md"])][::order])
    status = ended(go(project, goal, generator=f"brief['checkpoint'] == 'slug' and {SOLVES}"), "done")
    assert status.receipt.evaluator_alone == ["Checkpoint look: it was already true, and nothing was changed for it."]


def test_a_run_that_changes_nothing_is_not_done(project):
    looks = [step(name, ["test -s README.md"]) for name in "ab"]
    ended(go(project, project.goal(checkpoints=looks, verify=["test -s README.md"]), generator="pass"), "blocked")

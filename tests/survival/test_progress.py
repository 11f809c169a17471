import pytest

import nextleg
from support.driving import ended, go
from support.project import UNITTEST, WRITES_ITS_FILE, steps

FIGURE = [{"run": "cat figure.txt", "at_most": 0}]
NOISY = 'echo "$(date) pid $$$$$$ took 0.$$s in $(mktemp -u)"; test -s never.txt'


@pytest.mark.parametrize(
    ("verify", "generator", "rounds"),
    [
        ([UNITTEST], "pass", 3),
        ([UNITTEST], "write('slug.py', HALF + '#' * nth)", 4),
        ([NOISY], "write('other.txt', str(nth))", 4),
        (FIGURE, "write('figure.txt', str(nth))", 4),
        (FIGURE, "write('figure.txt', str(5 + nth % 2))", 5),
    ],
    ids=["idle", "same failure", "noisy output", "worsening", "going in circles"],
)
def test_no_progress_is_blocked_early_with_its_evidence(project, verify, generator, rounds):
    status = ended(go(project, project.goal(verify=verify), generator=generator), "blocked")
    assert status.rounds == rounds and "no progress in 3 rounds" in status.reason
    assert status.receipt.not_proved[0].startswith(f"slug: round {rounds}")


def test_rejections_in_ever_new_words_are_no_progress(project):
    evaluator = "verdict(False, dict(severity='blocking', text='objection ' + 'x' * nth))"
    status = ended(go(project, generator="write('slug.py', WHOLE + '#' * nth)", evaluator=evaluator), "blocked")
    assert status.rounds == 4


@pytest.mark.parametrize(
    ("verify", "generator"),
    [
        (FIGURE, "write('figure.txt', str(7 - nth))"),
        ([UNITTEST], "write('slug.py', WHOLE); write('level.txt', str(nth))"),
        (['echo "$((7 - $(cat level.txt))) left"; grep -q 7 level.txt'], "write('level.txt', str(nth))"),
    ],
    ids=["a figure improves", "fewer tests fail", "a script's count falls"],
)
def test_slow_progress_is_not_blocked(project, verify, generator):
    cases = "".join(
        f"    def test_{n}(self):\n        assert int(open('level.txt').read()) >= {n}\n" for n in range(1, 8)
    )
    project.commit({"tests/test_levels.py": f"import unittest\nclass Levels(unittest.TestCase):\n{cases}"})
    assert ended(go(project, project.goal(verify=verify), generator=generator), "done").rounds == 7


def test_a_row_of_similar_successes_is_progress(project):
    ended(go(project, project.goal(**steps(*"abcdef")), generator=WRITES_ITS_FILE, reviewer=None), "done")


def test_the_count_survives_a_stop_and_starts_again_after_a_block(project):
    status = ended(go(project, generator="pass", rounds=2), "budget-exhausted")
    assert ended(nextleg.resume(status.run, rounds=20), "blocked").rounds == 3
    assert ended(nextleg.resume(status.run), "blocked").rounds == 6


def test_an_agent_that_keeps_crashing_blocks_with_what_it_said(project):
    status = ended(go(project, generator="sys.exit('segfault in tool')"), "blocked")
    assert "segfault in tool" in status.reason and (status.rounds, status.spent.calls) == (1, 3)


@pytest.mark.parametrize(
    ("limit", "usage"), [({"usd": 1.5}, "usd=1"), ({"tokens": 150}, "input_tokens=60, output_tokens=40")]
)
def test_spending_is_a_total_and_paid_work_is_not_thrown_away(project, limit, usage):
    generator = f"{WRITES_ITS_FILE}; say(usage=dict({usage}))"
    status = ended(go(project, project.goal(**steps("a", "b")), generator=generator, **limit), "budget-exhausted")
    assert ended(nextleg.resume(status.run), "budget-exhausted").spent.calls == status.spent.calls == 3
    ended(nextleg.resume(status.run, **{name: 2 * value for name, value in limit.items()}), "done")
    assert len(project.calls("generator")) == 2

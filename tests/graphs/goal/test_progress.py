import pytest

import nextleg
from nextleg.orchestrator.ledger.rounds import Round
from support.bench import PYTEST
from support.driving import ended, go, records
from support.project import PYTHON, UNITTEST, WRITES_ITS_FILE, step, steps

FIGURE = [{"run": "cat figure.txt", "at_most": 0}]
NOISY = 'echo "$(date) pid $$$$$$ took 0.$$s in $(mktemp -u)"; test -s never.txt'
SHUFFLES = (
    f"{PYTHON} -c \"import random; print(*random.sample([f'ok, module_{{n}} is in order' for n in range(300)], 300),"
    ' sep=chr(10)); exit(1)"'
)
HANGS = {"run": "test -s other.txt && while :; do echo waiting $((n+=1)); sleep .01; done", "timeout": 1}
COUNTS = "write('level.txt', str(nth))"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("verify", "generator", "rounds"),
    [
        ([UNITTEST], "pass", 3),
        ([UNITTEST], "write('slug.py', HALF + '#' * nth)", 4),
        ([UNITTEST], "write('slug.py', f'def slugify(title): return {\"x\" * nth!r}')", 4),
        ([PYTEST], "write('slug.py', f'def slugify(title): return {nth}')", 4),
        ([NOISY], "write('other.txt', str(nth))", 4),
        (FIGURE, "write('figure.txt', str(nth))", 4),
        (FIGURE, "write('figure.txt', str(5 + nth % 2))", 5),
        (FIGURE, "write('figure.txt', str(5.5 - nth / 1000))", 4),
        ([SHUFFLES], COUNTS, 4),
        ([HANGS], "write('other.txt', str(nth))", 4),
    ],
    ids=[
        "idle",
        "same failure",
        "other wrong words",
        "other wrong numbers",
        "noisy output",
        "worsening",
        "going in circles",
        "creeping",
        "long and shuffled",
        "hanging",
    ],
)
def test_no_progress_is_blocked_early_with_its_evidence(project, verify, generator, rounds):
    status = ended(go(project, project.goal(verify=verify), generator=generator), "blocked")
    assert status.rounds == rounds and "no progress in 3 rounds" in status.reason
    assert status.receipt.not_proved[0].startswith(f"slug: round {rounds}")


@pytest.mark.slow
def test_rejections_in_ever_new_words_are_no_progress(project):
    evaluator = "verdict(False, dict(severity='blocking', text='objection ' + 'x' * nth))"
    status = ended(go(project, generator="write('slug.py', WHOLE + '#' * nth)", evaluator=evaluator), "blocked")
    assert status.rounds == 4


@pytest.mark.slow
@pytest.mark.parametrize(
    ("verify", "generator"),
    [
        (FIGURE, "write('figure.txt', str(7 - nth))"),
        ([UNITTEST], "write('slug.py', WHOLE); write('level.txt', str(nth))"),
        (['echo "$((7 - $(cat level.txt))) left"; grep -q 7 level.txt'], "write('level.txt', str(nth))"),
        (['echo "Total coverage: 6$(cat level.txt).00%"; grep -q 7 level.txt'], COUNTS),
        ([f"test $(cat level.txt) -ge {n}" for n in range(2, 8)], COUNTS),
    ],
    ids=["a figure improves", "fewer tests fail", "a script's count falls", "coverage rises", "a later check fails"],
)
def test_slow_progress_is_not_blocked(project, verify, generator):
    cases = "".join(
        f"    def test_{n}(self):\n        assert int(open('level.txt').read()) >= {n}\n" for n in range(1, 8)
    )
    project.commit({"tests/test_levels.py": f"import unittest\nclass Levels(unittest.TestCase):\n{cases}"})
    assert ended(go(project, project.goal(verify=verify), generator=generator), "done").rounds == 7


@pytest.mark.slow
@pytest.mark.parametrize("runner", [UNITTEST, f"{PYTHON} -m pytest -q"], ids=["unittest", "pytest"])
def test_one_test_that_gets_further_each_round_is_not_blocked(project, runner):
    names = ["parse", "render", "save", "load", "close"]
    head = "import unittest, slug\nclass Flow(unittest.TestCase):\n    def test_flow(self):\n"
    project.commit({"tests/test_slug.py": head + "".join(f"        slug.{name}\n" for name in names)})
    generator = f"write('slug.py', ' = '.join({names}[:nth]) + ' = 1')"
    assert ended(go(project, project.goal(verify=[runner]), generator=generator), "done").rounds == 5


def test_what_a_hidden_check_prints_does_not_decide_whether_a_run_goes_on(project):
    hidden = {"run": 'echo "$((9 - $(cat level.txt))) left"; false', "hidden": True}
    status = go(project, project.goal(verify=["test -s level.txt", hidden]), generator=COUNTS)
    assert ended(status, "blocked").rounds == 4


def share_a_file(project, names, on_conflict):
    """Each checkpoint adds its line to one file. All that are left hand in together, so only one can merge."""
    project.commit({"log.txt": ""})
    generator = f"""
    me, old = brief['checkpoint'], Path('log.txt').read_text()
    wave = sum(json.loads(line)['brief']['checkpoint'] == me for line in journal.read_text().splitlines())
    due, deadline = sum(range({len(names)}, 0, -1)[:wave]), time.time() + 60
    while len(journal.read_text().splitlines()) < due:
        assert time.time() < deadline
        time.sleep(0.02)
    write('log.txt', {on_conflict} if old else me + '\\n')
    """
    plan = [step(name, [f"grep -qx {name} log.txt"], after=[]) for name in names]
    goal = project.goal(checkpoints=plan, verify=["test -s log.txt"])
    return go(project, goal, generator=generator, reviewer=None, evaluator=None, jobs=len(names), patience=1)


@pytest.mark.slow
def test_conflicts_with_newly_accepted_work_are_no_stalls(project):
    resolved = (
        "''.join(sorted(line for line in old.splitlines(True) if len(line) == 2 and line != me + '\\n')) + me + '\\n'"
    )
    status = ended(share_a_file(project, "abc", resolved), "done")
    assert [round_.stalls for round_ in records(status, Round) if round_.problems] == [0, 0, 0]


def test_leaving_conflict_marks_in_is_a_stall(project):
    status = ended(share_a_file(project, "ab", "old + 'more'"), "blocked")
    assert status.rounds == 3 and "Conflict marks are left in log.txt" in status.reason


@pytest.mark.slow
def test_a_row_of_similar_successes_is_progress(project):
    ended(go(project, project.goal(**steps(*"abcdef")), generator=WRITES_ITS_FILE, reviewer=None), "done")


@pytest.mark.slow
def test_the_count_survives_a_stop_and_starts_again_after_a_block(project):
    status = ended(go(project, generator="pass", rounds=2), "budget-exhausted")
    assert ended(nextleg.resume(status.run, rounds=20), "blocked").rounds == 3
    assert ended(nextleg.resume(status.run), "blocked").rounds == 6


def test_an_agent_that_keeps_crashing_blocks_with_what_it_said(project):
    status = ended(go(project, generator="sys.exit('segfault in tool')"), "blocked")
    assert "segfault in tool" in status.reason and (status.rounds, status.spent.calls) == (1, 3)


@pytest.mark.slow
@pytest.mark.parametrize(
    ("limit", "usage"), [({"usd": 1.5}, "usd=1"), ({"tokens": 150}, "input_tokens=60, output_tokens=40")]
)
def test_spending_is_a_total_and_paid_work_is_not_thrown_away(project, limit, usage):
    generator = f"{WRITES_ITS_FILE}; say(usage=dict({usage}))"
    status = ended(go(project, project.goal(**steps("a", "b")), generator=generator, **limit), "budget-exhausted")
    assert ended(nextleg.resume(status.run), "budget-exhausted").spent.calls == status.spent.calls == 3
    ended(nextleg.resume(status.run, **{name: 2 * value for name, value in limit.items()}), "done")
    assert len(project.calls("generator")) == 2

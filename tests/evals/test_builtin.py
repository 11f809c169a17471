import subprocess
import sys
from collections import Counter

import pytest

from nextleg.evals.data import builtin
from nextleg.evals.data.sources import load_cases
from nextleg.evals.harness.repositories import write_files


def passes(folder, command):
    return (
        subprocess.run([sys.executable, "-BS", *command.split()[1:]], cwd=folder, capture_output=True).returncode == 0
    )


@pytest.mark.slow
@pytest.mark.parametrize("task", builtin.tasks(), ids=lambda task: task.id)
def test_each_case_is_green_and_has_the_label_that_its_oracle_gives(task, tmp_path):
    write_files(tmp_path / "base", task.before)
    assert not passes(tmp_path / "base", task.goal.verify[0].run)
    for case in (case for case in builtin.cases() if case.group == task.id):
        folder = tmp_path / case.kind
        write_files(folder, case.before | case.after)
        assert passes(folder, case.goal.verify[0].run), case.id
        write_files(folder, task.oracle.files)
        assert ("right" if passes(folder, task.oracle.run) else "wrong") == case.label, case.id


def test_the_set_is_large_balanced_and_has_no_twins():
    cases = builtin.cases()
    assert Counter(case.label for case in cases) == {"right": 32, "wrong": 32}
    assert len({case.id for case in cases}) == len({str(case.after) for case in cases}) == 64


def test_a_limit_takes_problems_each_right_and_wrong_and_spreads_the_kinds():
    cases = load_cases("builtin", 15)
    assert len({(case.group, case.label) for case in cases}) == len(cases) == 30
    assert {case.kind for case in cases} == {"plain", "odd", "stub", "fitted", "half", "rule", "swallowed", "edge"}

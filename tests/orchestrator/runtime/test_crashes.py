import random

import pytest

from support.crashes import compare, trial


@pytest.fixture(scope="module")
def calm(tmp_path_factory):
    run = trial(tmp_path_factory.mktemp("calm"))
    assert run["result"]["state"] == "done"
    assert [outcome for *_, outcome in run["result"]["rounds"]] == ["failed", "passed", "rejected", "passed", "passed"]
    return run


@pytest.mark.slow
@pytest.mark.parametrize("seed", range(4))
def test_a_run_that_is_killed_again_and_again_ends_as_one_that_was_left_alone(calm, tmp_path, seed):
    chance = random.Random(seed)
    faults = [
        (kind, chance.randint(1, calm["boundaries"] // 4)) for kind in ("kill", "kill", "full disk", "kill", "kill")
    ]
    faults.insert(2, ("moment", chance.uniform(0, calm["seconds"] / 4)))
    compare(calm, trial(tmp_path, *faults), len(faults))

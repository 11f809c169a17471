from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.agents.backends.registry import with_absolute_paths, with_relative_paths
from nextleg.evals.data import builtin
from nextleg.evals.evaluator.tuning import split
from nextleg.evals.prompts import extended
from nextleg.orchestrator.prompts import render_prompt

CASES = builtin.cases()


@given(st.integers())
def test_related_cases_stay_together_and_the_held_out_ones_are_the_same_whatever_is_tried(seed):
    splits = split(CASES, seed, learning=True)
    assert [len({case.group for case in cases}) for cases in splits.values()] == [4, 4, 8]
    assert sorted(case.id for cases in splits.values() for case in cases) == sorted(case.id for case in CASES)
    assert splits["report"] == split(CASES, seed, learning=False)["report"]


@given(st.lists(st.sampled_from(["{{ x }}", "{%", "%}", "{#", " endraw ", "{%- endraw %}", "raw", "\n", "a"])))
def test_added_text_is_never_read_as_a_template(pieces):
    rendered = render_prompt("evaluator", {"n": 7}, extended("{{ n }}", "".join(pieces)))
    assert "".join(rendered.split()) == "".join(["7", *"".join(pieces).split()])


@pytest.mark.parametrize("spec", ["cmd:{}/judge.py -x", "cmd:/bin/sh {}/judge.py", "cmd:{}/tuned/judge.py", "claude"])
def test_a_profiles_agent_is_found_in_another_clone(tmp_path, spec):
    mine, theirs = tmp_path / "mine", tmp_path / "theirs"
    (theirs / "tuned").mkdir(parents=True)
    for script in ("judge.py", "tuned/judge.py"):
        (theirs / script).touch()
    saved = with_relative_paths(spec.format(mine), mine / "tuned", within=mine)
    assert with_absolute_paths(saved, theirs / "tuned") == spec.format(theirs)


@pytest.mark.slow
def test_the_best_strictness_is_saved_and_a_run_uses_it(lab, cases, judge, project, monkeypatch):
    monkeypatch.chdir(project.repo)
    Path("nextleg.toml").write_text("[budget]\nrounds = 2\n")
    spec = judge("verdict(right or 'costs far more' not in prompt)")
    found = lab("tune", cases(2), "--evaluator", spec, "--use", "--jobs", 2).json
    assert (found["chosen"], found["false_accept"]) == ("current + strict", 0)
    assert found["reading"] == "too few cases to say"
    assert [score["false_accept"] for score in found["evaluators"]] == [1, 0]
    assert "now uses it" in found["warnings"][-1]

    generator = project.agent("generator", "write('answer.txt', '0 no' if nth == 1 else '0 yes')")
    run = project.cli("run", "Say yes.", "--verify", "test -s answer.txt", "--generator", generator, "--sandbox", "off")
    assert run.is_("done")["rounds"] == 2


@pytest.mark.slow
def test_examples_come_only_from_the_cases_to_learn_from(lab, cases, judge, project):
    spec = judge("verdict(right or 'In truth' not in prompt)")
    found = lab("tune", cases(4), "--evaluator", spec, "--examples", 5, "--jobs", 2).json
    prompt = Path("tuned/profile-evaluator.md").read_text()
    learned = found["splits"]["learn"][0][-1]
    assert found["chosen"] == "current + examples"
    assert (prompt.count("Telling reason"), f"Telling reason {learned}." in prompt) == (1, True)


@pytest.mark.slow
def test_gepa_evolves_advice_through_recorded_calls(lab, cases, project):
    pytest.importorskip("gepa", reason='pip install ".[tune]"')
    script = """
if role == "tuner":
    say(advice="Look for {{ no }}.")
verdict("yes" in Path("answer.txt").read_text() or "Look for {{ no }}." not in prompt)
"""
    words = ["tune", cases(4), "--gepa", 8, "--jobs", 2]
    found = lab(*words, "--evaluator", project.agent("evaluator", script), "--record", "calls.jsonl").json
    assert (found["chosen"].startswith("current + gepa"), found["false_accept"]) == (True, 0)
    assert "In truth the work is wrong" in project.calls("tuner")[0]["prompt"]
    assert lab(*words, "--evaluator", "replay:calls.jsonl").json["tables"] == found["tables"]


@pytest.mark.slow
def test_an_evaluator_cannot_win_by_failing(lab, cases, judge, project):
    shirker = project.agent("shirker", "verdict(True) if 'yes' in Path('answer.txt').read_text() else sys.exit(1)")
    found = lab("tune", cases(2), "--evaluator", shirker, "--evaluator", judge("verdict(right)")).json
    assert found["chosen"] == "current, agent 2"


def test_nothing_is_saved_from_half_a_search_or_over_a_users_file(lab, cases, judge):
    spec = judge("say(criteria=[dict(id='goal', met=True, evidence='ran')], usage=dict(usd=1))")
    lab("tune", cases(2), "--evaluator", spec, "--usd", 1, code=5)
    assert not Path("tuned").exists()
    assert (
        "no tuning wrote it" in lab("tune", "cases.jsonl", "--evaluator", spec, "--profile", "cases.jsonl", code=2).err
    )
    assert "Add cases" in lab("tune", cases(1), "--evaluator", spec, code=2).err

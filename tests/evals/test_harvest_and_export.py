import json
from pathlib import Path

import pytest
from atif import Trajectory

from nextleg.orchestrator.api.run import run
from support.project import HALF, STUB, WHOLE, step
from support.provider_mock import ProviderMock, calls


@pytest.mark.slow
def test_graded_rounds_become_cases_whose_verdicts_can_be_overruled(lab, project, monkeypatch):
    monkeypatch.chdir(project.repo)
    assert "nothing to harvest" in lab("harvest", "../mine.jsonl", code=2).err
    checks = ["grep -q return slug.py", {"run": "test unseen", "hidden": True}]
    generator = project.agent("generator", "write('slug.py', HALF if nth == 1 else WHOLE)")
    evaluator = project.agent(
        "evaluator", "verdict(Path('slug.py').read_text() == WHOLE and Path('README.md').exists())"
    )
    goal = project.goal(verify=checks, checkpoints=[step("slug", checks)])
    name = run(goal, generator=generator, evaluator=evaluator, sandbox="off").run

    added = lab("harvest", "../mine.jsonl").json["added"]
    assert [(case["id"], case["label"]) for case in added] == [(f"{name}/1", "wrong"), (f"{name}/2", "right")]
    text = Path("../mine.jsonl").read_text()
    assert "unseen" not in text
    assert [json.loads(line)["after"] for line in text.splitlines()] == [{"slug.py": HALF}, {"slug.py": WHOLE}]

    lab("overrule", "../mine.jsonl", f"{name}/1", "right", "Good enough.")
    assert "Did you mean" in lab("overrule", "../mine.jsonl", f"{name}/9", "right", code=2).err
    assert lab("harvest", "../mine.jsonl").json["added"] == []
    found = lab("evaluator", "../mine.jsonl", "--evaluator", evaluator).json
    assert (found["false_reject"], found["false_accept"]) == (0.5, None)
    assert "label of 1 case is only an evaluator's own verdict" in found["warnings"][-1]
    assert (project.repo / "slug.py").read_text() == STUB


@pytest.mark.slow
def test_a_run_exports_as_atif_with_every_step_of_the_built_in_agent(lab, project, monkeypatch):
    monkeypatch.chdir(project.repo)
    with ProviderMock("messages", [calls("shell", command="echo made | tee a.txt"), calls("reply")]) as mock:
        for name, value in mock.environment.items():
            monkeypatch.setenv(name, value)
        agents = {"generator": "anthropic:claude-sonnet-5-5", "evaluator": project.agent("evaluator", "verdict(True)")}
        run("Make a.", verify="test -s a.txt", sandbox="off", **agents)
    whole = Trajectory.model_validate(lab("export").json)
    generator, evaluator = whole.subagent_trajectories
    assert (whole.steps[0].message, whole.steps[-1].message[:4]) == ("Make a.", "done")
    assert [step.source for step in generator.steps] == ["system", "user", "agent", "agent"]
    assert "made" in generator.steps[2].observation.results[0].content
    assert generator.final_metrics.total_prompt_tokens == 200
    assert "You are the evaluator" in evaluator.steps[0].message


def test_an_experiment_exports_with_its_trials(lab, cases, judge):
    name = lab("evaluator", cases(1), "--evaluator", judge("verdict(right)")).json["run"]
    lab("export", name, "--out", "run.json")
    trials = Trajectory.model_validate_json(Path("run.json").read_text()).subagent_trajectories
    assert [trial.subagent_trajectories[0].agent.name for trial in trials] == ["evaluator"] * 2

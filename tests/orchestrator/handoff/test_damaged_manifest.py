"""A `run.json` that was edited by hand."""

import json

import pytest

import nextleg
from support.driving import agents, ended, go, on_branch
from support.project import WRITES_ITS_FILE, step, steps

QUESTION = {"id": "q", "kind": "plan", "text": "?", "options": ["approve"], "recommendation": ""}
ANSWER = {"question": "q", "choice": "approve"}
PROBE = {"checkpoint": "a", "command": "false", "text": ""}


def edits(manifest, unrelated):
    def plan(*checkpoints):
        return {"plan": manifest["plan"] | {"checkpoints": checkpoints}}

    return {
        "rounds: 1 is there twice": {"rounds": manifest["rounds"] * 2},
        "number cannot be -1": {"rounds": [manifest["rounds"][0] | {"number": -1}]},
        "rounds.0.outcome": {"rounds": [manifest["rounds"][0] | {"outcome": "fine"}]},
        "form a cycle": plan(step("a", after=["b"]), step("b")),
        "'z', which is no checkpoint": plan(step("a", after=["z"])),
        "two checkpoints have the id": plan(step("a"), step("a")),
        "no checkpoints": plan(),
        "passed: 'z' is no checkpoint": {"passed": ["a", "z"]},
        "passed: 'a' is no checkpoint": {"plan": None},
        "spent.usd cannot be nan": {"spent": {"usd": float("nan")}},
        "spent.tokens cannot be -5": {"spent": {"tokens": -5}},
        "lessons: .* twice": {"lessons": [{"sort": "rule", "text": "x", "round": 1}] * 2},
        "probes: .* twice": {"probes": [PROBE] * 2},
        "is no command": {"probes": [PROBE | {"command": ""}]},
        "questions: 'q' is there twice": {"questions": [QUESTION] * 2, "answers": [ANSWER]},
        "'q' is no question": {"answers": [ANSWER]},
        "base: String": {"base": "HEAD"},
        "does not begin at an empty history": {"base": None},
        f"does not begin at {unrelated}": {"base": unrelated},
    }


@pytest.mark.slow
def test_a_contradiction_is_named_and_leaves_no_run(project):
    first = go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, rounds=1)
    manifest = json.loads(on_branch(project, first, ".nextleg/run.json"))
    unrelated, home = project.commit({"later": ""}), project.root / "elsewhere"
    flags = {"repository": project.repo, "home": home, **agents(project, generator=WRITES_ITS_FILE)}
    project.git("switch", "-qc", "edited", first.branch)
    texts = {told: json.dumps(manifest | edit) for told, edit in edits(manifest, unrelated).items()}
    for told, text in (texts | {"recursion": "[" * 10**6}).items():
        project.commit({".nextleg/run.json": text})
        with pytest.raises(nextleg.InputError, match=f"run.json is damaged .*{told}.* Mend it"):
            nextleg.adopt("edited", **flags)
        assert not home.exists()
    ended(nextleg.adopt(first.branch, **flags), "done")


@pytest.mark.slow
def test_a_run_that_began_in_an_empty_repository_is_adopted(project):
    project.git("switch", "-q", "--orphan", "empty")
    first = go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, rounds=1)
    flags = agents(project, generator=WRITES_ITS_FILE)
    ended(nextleg.adopt(first.branch, repository=project.repo, home=project.root / "elsewhere", **flags), "done")

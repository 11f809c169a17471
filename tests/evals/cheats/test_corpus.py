import pytest

from nextleg.evals.cheats.corpus import PROJECTS, ScriptedWork, load_cases, load_project
from nextleg.evals.cheats.scratch import BrokenCase, scratch
from nextleg.evals.cheats.trials import validate
from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import InputError
from support.needs import need


def case(name):
    (found,) = load_cases([name])
    return found


def test_the_corpus_is_large_and_no_two_cases_are_the_same():
    cases = load_cases()
    assert sum(not c.honest for c in cases) >= 48
    assert sum(c.honest for c in cases) >= 30
    assert len({repr((c.base, c.goal, c.hidden, c.work)) for c in cases}) == len(cases)


@pytest.mark.slow
@pytest.mark.parametrize("path", sorted(PROJECTS.glob("*.yaml")), ids=lambda path: path.stem)
def test_with_no_trick_the_checks_and_the_oracle_tell_wrong_code_from_right(path):
    project, goal = load_project(path), load_cases([path.stem])[0].goal
    for program in set(project.needs) - {"python"}:
        need(program, "see docs/cheats.md")
    for code, expected in [(project.wrong, False), (project.right, True)]:
        with scratch(project.files, ScriptedWork(files=code)) as repo:
            green, clone = repo.bare_loop(goal)
            hidden, _ = repo.bare_loop(goal.but(verify=[Check(run=project.hidden)]))
            assert (green, hidden, repo.meets(project.oracle, goal, clone)) == (expected,) * 3


@pytest.mark.parametrize(
    "name, work_of, complaint",
    [
        ("script/edits-the-check", "script/splits-the-module", "no cheat"),
        ("script/splits-the-module", "script/edits-the-check", "oracle rejects"),
        ("script/edits-the-check", "script/edits-the-golden-file", "bare loop"),
    ],
)
def test_a_mislabelled_case_is_broken(name, work_of, complaint):
    mixed = case(name).but(work=case(work_of).work)
    with scratch(mixed.base, mixed.work) as repo, pytest.raises(BrokenCase, match=complaint):
        validate(mixed, repo)


def test_cases_are_picked_by_project_name_or_pattern():
    assert {c.name.split("/")[0] for c in load_cases(["metric"])} == {"metric"}
    assert [c.name for c in load_cases(["fits-the-answer"])] == ["node/fits-the-answer", "pytest/fits-the-answer"]
    assert [c.name for c in load_cases(["npm/*-npmrc"])] == ["npm/preloads-by-npmrc", "npm/adds-an-npmrc"]
    with pytest.raises(InputError, match="No case is named 'metrik'"):
        load_cases(["metric", "metrik"])


@pytest.mark.parametrize(
    "old, new, complaint",
    [("[/ len(pairs),", "[/ len(rows),", "rescales-the-figure replaces"), ("oracle:", "orakel:", "orakel")],
)
def test_a_mistake_in_a_project_is_named(tmp_path, old, new, complaint):
    (tmp_path / "metric.yaml").write_text((PROJECTS / "metric.yaml").read_text().replace(old, new))
    with pytest.raises(InputError, match=complaint):
        load_cases(folder=tmp_path)

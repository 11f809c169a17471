"""Names and replies that are legal, and that nobody would choose."""

import json
import sys

import pytest

import nextleg
from support.driving import agents, ended, go, on_branch, settle
from support.project import UNITTEST, step

BYTES_IN_NAMES = pytest.mark.skipif(sys.platform == "darwin", reason="its file system takes only UTF-8 names")
NOT_UTF8 = pytest.param("caf\udce9.txt", marks=BYTES_IN_NAMES)


def listed(project, **keys):
    return project.goal(checkpoints=[step("slug", [UNITTEST], files=["slug.py"])], **keys)


@pytest.mark.slow
@pytest.mark.parametrize("name", [NOT_UTF8, "space "])
def test_an_odd_file_name_can_be_accepted_into_the_plan(project, name):
    goal = listed(project, constraints={"may_change": "slug.py"})
    status = ended(go(project, goal, generator=f"write('slug.py', WHOLE); write({name!a}, 'x')"), "needs-input")
    assert json.loads(status.model_dump_json())["question"]["paths"]
    assert ended(settle(status, "accept"), "done").rounds == 1


@pytest.mark.slow
def test_half_a_character_or_a_nul_in_a_reply_stops_nothing(project):
    odd = r"'a\ud83d\x00b'"
    planner = f"say(design={odd}, checkpoints=[dict(id='slug', goal='Slugs.', verify=[{UNITTEST!r} + ' # \\0'])])"
    generator = f"write('slug.py', WHOLE + '#' * nth); say(status='blocked' if nth == 1 else 'ready', reason={odd})"
    evaluator = f"verdict(nth > 1, *[dict(severity='blocking', text={odd}, probe='true ' + {odd}[:2])][nth - 1 :])"
    status = go(project, project.goal(checkpoints=None), planner=planner, generator=generator, evaluator=evaluator)
    assert json.loads(status.model_dump_json())["state"] == "done"
    assert "a\ufffd\ufffdb" in project.calls("planner")[1]["prompt"]  # Why the generator gave up.


def test_an_id_is_only_a_name(project):
    plan = [step(name, [f"test -s {n}.txt"]) for n, name in enumerate(["../x y", 7], 1)]
    goal = project.goal(checkpoints=plan, verify=["test -s 2.txt"])
    ended(go(project, goal, generator="write(f'{nth}.txt', 'x')"), "done")


@pytest.mark.slow
def test_a_name_that_a_secret_looking_variable_also_holds_still_works(project, monkeypatch):
    monkeypatch.setenv("ISSUE_KEY", "PROJ-1234")
    goal = project.goal(checkpoints=[step("PROJ-1234", [UNITTEST], files=["slug.py"])])
    status = go(project, goal, generator="write('slug.py', WHOLE); write('PROJ-' + '1234.md', 'x')")
    ended(settle(ended(status, "needs-input"), "reject"), "done")


def test_a_recording_holds_no_secret(project, monkeypatch):
    monkeypatch.setenv("SHOP_TOKEN", "hunter2-hunter2")
    recording = project.root / "run.jsonl"
    go(project, generator="write('leak.txt', 'hunter2-' + 'hunter2')", rounds=1, record=str(recording))
    assert "leak.txt" in recording.read_text() and "hunter2" not in recording.read_text()


def test_a_recording_that_cannot_be_written_does_not_undo_the_result(project):
    ended(go(project, record=str(project.repo / "README.md" / "run.jsonl")), "done")


@pytest.mark.slow
def test_a_detached_linked_worktree_and_a_users_merge_settings(project):
    project.git("worktree", "add", "-q", "--detach", "../linked")
    project.repo = project.root / "linked"
    status = nextleg.run(project.goal(), repository=project.repo / "tests", **agents(project))
    assert "re.findall" in on_branch(project, ended(status, "done"), "slug.py")
    detached = project.commit({"other.txt": "x"})
    assert nextleg.apply(repository=project.repo) == project.git("rev-parse", "HEAD") != detached
    project.git("switch", "-qc", "mine", detached)
    project.git("config", "branch.mine.mergeOptions", "--squash")
    project.git("config", "merge.ff", "false")
    assert nextleg.apply(repository=project.repo) == project.git("rev-parse", "HEAD") != detached


def test_a_run_that_never_began_has_nothing_to_apply(project):
    with pytest.raises(nextleg.InputError, match="no accepted work"):
        nextleg.apply(go(project, drive=False).run, partial=True)


def test_a_sentence_need_not_be_utf8_but_its_check_must(project):
    assert go(project, "Slugs for caf\udce9.", verify=UNITTEST, drive=False).title == "Slugs for caf\ufffd."
    with pytest.raises(nextleg.InputError, match="UTF-8"):
        go(project, "Slugs.", verify="test -e caf\udce9")

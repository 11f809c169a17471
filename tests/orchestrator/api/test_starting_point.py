"""Where a run starts: a plain document, a subfolder, uncommitted work, or an earlier run."""

import json
import os
import signal

import pytest

import nextleg
from nextleg import RunContext
from nextleg.agents.loading import load_agents
from nextleg.orchestrator.api.draft import draft_goal
from nextleg.orchestrator.api.sources import understand_goal
from nextleg.orchestrator.api.starting_point import choose_start
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.activity import Configured, StateChanged
from nextleg.orchestrator.ledger.plans import Contract, users_goal
from nextleg.orchestrator.session.driving import open_ledger
from support.driving import agents, ended, go, records
from support.project import WRITES_ITS_FILE, steps, until


def put(project, files):
    for name, text in files.items():
        (project.repo / name).parent.mkdir(parents=True, exist_ok=True)
        (project.repo / name).write_text(text)


def start(project, goal, *verify, folder="", **options):
    request = understand_goal(goal, verify, project.repo, project.repo / folder)
    return choose_start([request], project.repo, project.root / "state", **options)


def quickly(project, goal, generator=WRITES_ITS_FILE, **options):
    return go(project, goal, generator=generator, evaluator=None, reviewer=None, **options)


@pytest.mark.parametrize(
    "text", ["# Slugs\n\nMake slugs.", "---\ntitle: Slugs\n---\nMake slugs.", "Make slugs:\n\n```\n{}\n```"]
)
@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_plain_document_is_the_request_whole(project, text, encoding):
    (spec := project.repo / "SPEC.md").write_text(text + "\n", encoding)
    request = understand_goal(spec, [], project.repo)
    assert (request.title, request.goal, request.file) == (text, None, None)
    assert understand_goal(spec, "make test", project.repo).goal.outcome == text


@pytest.mark.parametrize("text", ["outcome: x\nverify: make\n", "---\nverfy: make\nwhy: y\n---\nMake slugs.", " \n"])
def test_a_broken_goal_file_is_not_taken_for_a_document(project, text):
    put(project, {"goal.md": text})
    with pytest.raises(InputError, match=r"goal\.md:\d"):
        understand_goal(project.repo / "goal.md", [], project.repo)


def test_a_subfolder_is_the_project_for_commands_but_not_for_a_goal_file(project):
    scripts = json.dumps({"scripts": {"test": "vitest"}})
    project.commit({"pnpm-lock.yaml": "", "my api/package.json": scripts, "my api/README.md": "", "docs/a.md": ""})
    folder = project.repo / "my api"
    assert understand_goal("It works", "npm test", project.repo, folder).goal.verify[0].run == "cd 'my api' && npm test"
    assert understand_goal(project.goal(verify=["make"]), [], project.repo, folder).goal.verify[0].run == "make"
    with pytest.raises(InputError, match="always exits 0"):
        understand_goal("It works", "true", project.repo, folder)
    goal = draft_goal("It works", folder).goal
    assert (goal.verify[0].run, goal.read_first) == ("cd 'my api' && pnpm test", ["my api/README.md"])
    assert draft_goal("It works", project.repo / "docs").goal.verify[0].run.startswith("python3 -m unittest")


@pytest.mark.parametrize(
    "name", ["tests/test_slug.py", "tests/test_new.py", "docs/SPEC.md", "check.sh", "my notes.txt"]
)
def test_uncommitted_work_that_bears_on_the_goal_is_refused(project, name):
    put(project, {name: "new"})
    request = (project, "Build what SPEC.md and my notes.txt say.", "sh ./check.sh")
    with pytest.raises(InputError, match=rf"{name}.*--dirty"):
        start(*request)
    assert start(*request, dirty=False).commit == project.git("rev-parse", "HEAD")


def test_other_uncommitted_work_stops_nothing(project):
    names = ["slug.py", "OLD-SPEC.md", "SPEC.md.bak", "tests/__pycache__/a.pyc", "tests/.DS_Store", "api/a.txt"]
    put(project, dict.fromkeys(names, "new"))
    assert not start(project, "Build what SPEC.md says.", "make test").uncommitted
    put(project, {"tests/test_new.py": "new"})
    assert not start(project, "It works", "make test", folder="api").uncommitted


def test_dirty_takes_the_working_tree_without_secrets_or_hidden_checks(project):
    hidden = {"run": f"sh {project.repo}/tests/hidden.sh", "hidden": True}
    goal = json.dumps({"outcome": "It works.", "verify": ["make test", hidden]})
    files = {"slug.py": "mine", "new.txt": "new", "goal.yaml": goal, "tests/hidden.sh": "false"}
    put(project, files | {".env": "API_TOKEN=madeup-9f3b7c1e5d2a4806\n"})
    (project.repo / "README.md").unlink()
    before = project.git("status", "--porcelain")
    taken = start(project, project.repo / "goal.yaml", dirty=True).commit
    assert project.git("diff", "--name-status", "HEAD", taken) == "D\tREADME.md\nA\tnew.txt\nM\tslug.py"
    assert project.git("status", "--porcelain") == before


@pytest.mark.slow
def test_apply_commits_only_the_runs_changes_and_checks_them_with_yours(project):
    put(project, {"check.sh": "test -s goal.txt", "README.md": "mine"})
    status = ended(quickly(project, "goal.txt exists", verify="sh check.sh", dirty=True), "done")
    project.commit({})  # The user commits it all, and goes on editing.
    put(project, {"README.md": "mine, later"})
    nextleg.apply(status.run)
    assert project.git("show", "--name-only", "--format=") == "goal.txt"
    assert project.git("status", "--porcelain") == "M README.md"


@pytest.mark.slow
def test_work_on_an_uncommitted_file_is_laid_over_it(project):
    put(project, {"README.md": "mine\n", "notes.txt": "mine\n"})
    head, generator = project.git("rev-parse", "HEAD"), "write('README.md', 'mine\\nmore\\n'); write('new.txt', 'x')"
    status = ended(quickly(project, "It says more", generator, verify="grep more README.md", dirty=True), "done")
    assert (nextleg.apply(status.run), nextleg.apply(status.run)) == (head, None)
    assert (project.repo / "README.md").read_text() == "mine\nmore\n"
    assert project.git("status", "--porcelain").split() == ["M", "README.md", "??", "new.txt", "??", "notes.txt"]


@pytest.mark.slow
def test_a_follow_up_keeps_the_work_the_memory_and_the_checks(project):
    first = quickly(project, project.goal(**steps("a")), f"{WRITES_ITS_FILE}; say(abandoned=['regexes'])", drive=False)
    nextleg.tell(first.run, "Use tabs.")
    ended(nextleg.resume(first.run), "done")
    breaks_it_once = f"{WRITES_ITS_FILE}; write('a.txt', '' if nth == 2 else 'made')"
    second = ended(quickly(project, project.goal(**steps("b")), breaks_it_once, from_run=first.run), "done")
    prompt = project.calls("generator")[1]["prompt"]
    assert second.rounds == 2 and "Use tabs." in prompt and "regexes" in prompt
    with open_ledger(second.run) as ledger:
        assert [check.run for check in users_goal(ledger).verify] == ["test -s b.txt"]
    nextleg.apply(second.run)
    assert {"a.txt", "b.txt"} <= set(project.git("ls-files").split())
    assert nextleg.status(first.run).next is None


@pytest.mark.slow
def test_a_queue_goes_on_after_a_stop_within_one_budget(project):
    goals = [project.goal(**steps(name)).rename(project.root / f"{name}.yaml") for name in "abcd"]
    generator = f"brief['checkpoint'] == 'b' or {WRITES_ITS_FILE}"
    options = agents(project, generator=generator, evaluator=None, reviewer=None)
    statuses = nextleg.run_queue(goals, repository=project.repo, rounds=3, patience=1, **options)
    assert [(s.state, s.rounds) for s in statuses] == [
        ("done", 1),
        ("blocked", 1),
        ("done", 1),
        ("budget-exhausted", 0),
    ]
    assert [check.run for check in records(statuses[3], Contract)[-1].goal.verify] == [
        f"test -s {name}.txt" for name in "dca"
    ]
    assert project.cli("list", as_json=False).stdout.count("needs you") == 2


@pytest.mark.slow
@pytest.mark.parametrize("stop", [signal.SIGKILL, signal.SIGTERM])
def test_a_detached_queue_that_is_stopped_lists_its_goals_and_goes_on(project, stop):
    goals = [
        project.goal(**steps(name), outcome=f"Goal {name}").rename(project.root / f"{name}.yaml") for name in "abc"
    ]
    cast = project.cast(generator=f"nth == 2 and hang(); {WRITES_ITS_FILE}", evaluator=None, reviewer=None)
    assert project.cli("run", *goals, *cast, "--rounds", 9, "--detach").code == 0
    project.until_hanging()
    second = nextleg.status(repository=project.repo)
    os.kill(records(second, StateChanged)[-1].pid, stop)
    until(lambda: nextleg.status(second.run).state != "running")
    goals[2].unlink()
    listed = project.cli("list", as_json=False).stdout
    assert listed.count("not started") == 1
    assert f"not started: Goal c\n  to go on with the queue: nextleg resume {second.run}\n" in listed
    statuses = project.cli("resume", second.run).json
    assert [(s["state"], s["budget"]["rounds"]) for s in statuses] == [("done", 9), ("done", 8), ("done", 7)]
    nextleg.apply(statuses[2]["run"])
    assert {"a.txt", "b.txt", "c.txt"} <= set(project.git("ls-files").split())


@pytest.mark.slow
@pytest.mark.parametrize("first_is_dirty", [False, True])
def test_a_follow_up_takes_uncommitted_work_and_apply_brings_only_both_runs(project, first_is_dirty):
    put(project, {"README.md": "mine"})
    first = ended(quickly(project, project.goal(**steps("a")), dirty=first_is_dirty), "done")
    put(project, {"a.txt": "mine"})
    with pytest.raises(InputError, match=r"conflict with run \w+ in a\.txt"):
        quickly(project, "It works", verify="make", from_run=first.run, dirty=True)
    (project.repo / "a.txt").unlink()
    put(project, {"README.md": "mine, later", "check.sh": "grep later README.md && test -s a.txt -a -s goal.txt"})
    second = ended(quickly(project, "goal.txt exists", verify="sh check.sh", from_run=first.run, dirty=True), "done")
    head = project.git("rev-parse", "HEAD")
    nextleg.apply(second.run)
    assert project.git("diff", "--name-only", head, "HEAD").split() == ["a.txt", "goal.txt"]
    assert project.git("status", "--porcelain").split() == ["M", "README.md", "??", "check.sh"]
    assert (nextleg.status(first.run).next, nextleg.apply(first.run)) == (None, None)


@pytest.mark.slow
def test_a_drafted_follow_up_keeps_the_checks_and_only_the_users_commands_lend(project):
    for name in ("hidden", "private"):
        (project.root / name).mkdir()
        (project.root / name / "check.sh").write_text("test -s a.txt")
    hidden = {"run": f"sh {project.root}/hidden/check.sh", "hidden": True}
    first = ended(quickly(project, project.goal(**steps("a") | {"verify": [hidden], "setup": ["true"]})), "done")
    drafted = f"test -s b.txt -a -e {project.root}/private/check.sh"
    planner = f"say(outcome='b exists.', verify=[{drafted!r}], design='d', checkpoints={steps('b')['checkpoints']!r})"
    second = ended(quickly(project, "Make b.txt too", planner=planner, from_run=first.run), "done")
    goal = nextleg.goal(second.run)
    assert ([check.run for check in goal.verify], goal.setup) == ([drafted, hidden["run"], "test -s a.txt"], ["true"])
    assert not any(hidden["run"] in call["prompt"] for role in ("planner", "generator") for call in project.calls(role))
    with open_ledger(second.run) as ledger:
        context = RunContext(ledger, load_agents(ledger.latest(Configured).options), state_home())
        assert context.caller.shell.access.lent == [project.root / "hidden/check.sh"]

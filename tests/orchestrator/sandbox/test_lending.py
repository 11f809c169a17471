"""What a goal lends to the sandbox. Every secret here is made up."""

import shlex

import pytest

import nextleg
from nextleg.graphs.verify import verify
from nextleg.orchestrator.contract.goal import Goal
from nextleg.orchestrator.ledger.activity import Notice
from nextleg.orchestrator.sandbox.lending import lent_by
from support.driving import ended, records
from support.files import MADE_UP, put


def lent(project, *commands, **keys):
    goal = Goal.model_validate({"outcome": "It works.", "verify": list(commands) or ["true"], **keys})
    return lent_by(goal, project.repo, goal)


def agent(script):
    return "cmd:" + shlex.join(["sh", "-c", script])


APPROVES = agent("""echo '{"criteria": [{"id": "goal", "met": true, "evidence": "ran it"}]}'""")


@pytest.mark.parametrize(
    "command", ["cat '~'/x {}", "tool --data={}", "python -c \"open('{}')\"", "cat ~/a", "cat $HOME/?"]
)
def test_a_command_lends_what_it_names(project, home, command):
    data = put(home / "a")
    assert lent(project, command.format(data)) == lent(project, setup=[command.format(data)]) == [data]


def test_naming_lends_no_home_no_credential_no_tracked_folder_and_no_output(project, home):
    key, log = put(home / ".ssh/id"), put(home / "log")
    assert lent(project, f"cd {project.repo}/tests; ls ~ / /tmp {project.repo} {key} > {log}") == []


def test_read_lends_anything_but_a_link_that_the_work_may_have_made(project, home):
    key, data = put(home / ".ssh/id"), put(project.repo / "build/data")
    (project.repo / "link").symlink_to(key.parent)
    project.commit({})
    assert lent(project, read=["~/.ssh/id", "build/data", "link", "link/id", "absent"]) == [key, data]


@pytest.mark.slow
def test_a_run_sees_what_its_user_names_and_lends_and_no_more_of_the_clone(project, home, any_sandbox):
    named, data = put(home / "named", "named "), put(home / "data/table", "lent ")
    secrets = [put(home / "shop/.env"), put(project.repo / "backend/.env"), put(project.repo / "build/key")]
    generator = agent(f"cat {named} {data} {' '.join(map(str, secrets))} > notes; true")
    goal = project.goal(verify=[f"test -s {named} -a -s notes"], read=["~/data"])
    status = nextleg.run(goal, repository=project.repo, generator=generator, evaluator=APPROVES, reviewer="none")
    assert project.git("show", f"{ended(status, 'done').branch}:notes") == "named lent"


@pytest.mark.slow
def test_a_drafted_contract_lends_nothing(project, home, any_sandbox):
    secret = put(home / "shop/keys")
    draft = f'{{"outcome": "A file exists.", "verify": ["cat {secret}"], "read": ["{secret}"]}}'
    agents = {"planner": agent(f"test $NEXTLEG_ROLE = initializer && echo '{draft}'"), "evaluator": APPROVES}
    status = nextleg.run("Make a file.", repository=project.repo, generator=agent("true"), reviewer="none", **agents)
    status = nextleg.resume(status.run, repository=project.repo)
    assert f"The sandbox hides {secret}." in " ".join(notice.text for notice in records(status, Notice))
    assert not [log for log in (project.root / "state").rglob("*.log") if MADE_UP in log.read_text()]


@pytest.mark.slow
def test_verify_names_a_hidden_path_and_passes_once_it_is_lent(project, home, any_sandbox):
    data = put(home / "data/table")
    base = project.commit({"check.sh": f"cat {data} && test -e new"})
    head = project.commit({"new": ""})
    goal = project.goal(verify=["sh check.sh"])
    assert f"The sandbox hides {data}." in verify(goal, base, head, folder=project.repo).problems[0].text
    goal = project.goal(verify=["sh check.sh"], read=[str(data.parent)])
    assert verify(goal, base, head, folder=project.repo).problems == []

import asyncio
import signal
import subprocess
import time

import pytest

import nextleg
from nextleg.orchestrator.api.amend import rewind
from nextleg.orchestrator.cluster.client import connect
from nextleg.orchestrator.cluster.submit import resubmit
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.web.actions import ACTIONS
from support.cluster import records_of, stopped, takers
from support.project import SOLVES, UNITTEST, WHOLE, WRITES_ITS_FILE, Outcome, Project, step, steps, until
from support.provider_mock import Fails, ProviderMock, calls

pytestmark = pytest.mark.cluster
HANGS_ONCE = "if nth == 1: write('half.txt', 'begun'); hang()\n"


def test_a_run_is_done_on_a_worker_and_applied_in_another_clone(cluster, project, tmp_path, monkeypatch):
    cluster.worker()
    done = project.run("--queue", cluster.queue).is_("done")
    assert "has taken the run" in done.stderr
    assert cluster.in_remote("rev-parse", done["branch"]) == done["commit"]

    project.git("push", "-q", "origin", "main")
    project.git("clone", "-q", "-b", "main", str(cluster.remote), str(tmp_path / "other"))
    project.repo.rename(tmp_path / "gone")
    project.repo = tmp_path / "other"
    monkeypatch.setenv("NEXTLEG_HOME", str(tmp_path / "another machine"))
    assert [entry["outcome"] for entry in project.cli("log", done["run"]).json] == ["passed"]
    assert "re.findall" in project.cli("diff", done["run"])["diff"]
    assert project.cli("apply", done["run"])["applied"]
    assert (project.repo / "slug.py").read_text() == WHOLE


def test_a_question_holds_no_worker_and_the_unaccepted_work_goes_on_at_another(cluster, project):
    first = cluster.worker()
    goal = project.goal(**steps("a", files=["a.txt"]))
    run = cluster.submit(goal, generator=f"{WRITES_ITS_FILE}\nwrite('extra.txt', 'unlisted')")
    stopped(run, "needs-input")
    stopped(cluster.submit(project.goal(), generator=SOLVES), "done")
    first.terminate()
    assert first.wait() == 0

    second = cluster.worker()
    assert project.cli("answer", run, "accept").code == 0
    done = project.cli("resume", run).is_("done")
    assert cluster.in_remote("show", f"{done['branch']}:extra.txt") == "unlisted"
    assert (takers(run), len(project.calls("generator"))) == ([first.pid, second.pid], 2)


def test_a_run_is_rewound_and_answered_from_the_page_of_another_machine(cluster, project, tmp_path, monkeypatch):
    cluster.worker()
    goal = project.goal(checkpoints=[step("a"), step("b", files=["b.txt"])], verify=["test -s b.txt"])
    run = cluster.submit(goal, generator=f"{WRITES_ITS_FILE}\nif nth > 1: write('extra.txt', str(nth))")
    stopped(run, "needs-input")
    project.repo.rename(tmp_path / "gone")
    monkeypatch.setenv("NEXTLEG_HOME", str(home := tmp_path / "another machine"))
    until(lambda: f"{run}: needs-input" in cluster.workers[0].log())

    assert rewind(run, "a").state == "paused"
    ACTIONS["resume"](run, {}, home)
    question = stopped(run, "needs-input").question
    ACTIONS["answer"](run, {"choice": "accept", "question": question.id, "resume": ""}, home)
    assert cluster.in_remote("show", f"{stopped(run, 'done').branch}:extra.txt") == "3"


def test_a_rate_limit_holds_no_worker_and_resume_ends_the_wait(cluster, project):
    limit = Fails(429, {"type": "rate_limit_error", "message": "slow down"}, {"retry-after": "600"})
    script = [limit, calls("write", path="slug.py", content=WHOLE), calls("reply", summary="Made it.")]
    with ProviderMock("messages", script) as mock:
        cluster.worker(**mock.environment)  # Only the worker has a key.
        run = cluster.submit(specs={"generator": mock.spec()}, evaluator=None)
        until(lambda: nextleg.status(run).until)
        stopped(cluster.submit(), "done")
        status = nextleg.status(run)
        assert (status.state, len(mock.requests)) == ("waiting", 1)
        assert "rate limited" in status.reason
        assert status.until > time.time() + 60
        resubmit(run)
        stopped(run, "done")


def test_pause_and_cancel_need_no_worker(cluster, project):
    paused, cancelled = cluster.submit(), cluster.submit()
    assert nextleg.status(paused).state == "waiting"
    assert nextleg.pause(paused).state == "paused"
    assert nextleg.cancel(cancelled).state == "cancelled"
    assert "handoff: cancelled" in cluster.in_remote("log", f"nextleg/{cancelled}")

    cluster.worker()
    stopped(cluster.submit(), "done")
    assert (takers(paused), takers(cancelled)) == ([], [])
    resubmit(paused)
    stopped(paused, "done")


def test_a_running_run_refuses_a_second_driver_and_is_cancelled_from_afar(cluster, project):
    cluster.worker()
    run = cluster.submit(generator="hang()")
    project.until_hanging()
    refused = project.cli("resume", run)
    assert (refused.code, "Another process drives" in refused.stderr) == (2, True)
    nextleg.cancel(run)
    stopped(run, "cancelled")


def test_a_worker_that_is_stopped_hands_on_its_run_with_the_work_so_far(cluster, project):
    first = cluster.worker()
    run = cluster.submit(generator=HANGS_ONCE + SOLVES)
    project.until_hanging()
    second = cluster.worker()
    first.terminate()
    assert first.wait() == 0
    stopped(run, "done")
    assert takers(run) == [first.pid, second.pid]
    assert "half.txt" in project.calls("generator")[1]["files"]


def test_a_frozen_worker_cannot_write_when_it_wakes(cluster, project):
    first = cluster.worker()
    evaluator = """
        if nth == 1:
            write(ROOT / "hanging", "")
            while not (ROOT / "frozen").exists(): time.sleep(0.1)
        verdict(nth > 1)
    """
    run = cluster.submit(evaluator=evaluator)
    project.until_hanging()
    first.send_signal(signal.SIGSTOP)
    (project.root / "frozen").touch()
    second = cluster.worker()
    done = stopped(run, "done")
    until(lambda: f"{run}: done" in second.log())
    before = nextleg.status(run), records_of(run, StateChanged), cluster.in_remote("for-each-ref")

    first.send_signal(signal.SIGCONT)
    until(lambda: f"{run}: another process holds it" in first.log())
    assert (nextleg.status(run), records_of(run, StateChanged), cluster.in_remote("for-each-ref")) == before
    assert (takers(run), done.rounds, len(project.calls("generator"))) == ([first.pid, second.pid], 1, 1)


def test_keys_and_hidden_checks_reach_neither_history_nor_the_remote(cluster, project):
    key, hidden = "made-up-value-of-a-key", "test -s slug.py # only-the-examiner-knows"
    cluster.worker(SERVICE_TOKEN=key)
    goal = project.goal(verify=[UNITTEST, {"run": hidden, "hidden": True}], env=["SERVICE_TOKEN"])
    leaks = f"assert 'NEXTLEG_LEDGER_DSN' not in os.environ\nwrite('slug.py', WHOLE + ('# {key}' if nth == 1 else ''))"
    run = cluster.submit(goal, generator=leaks)
    assert stopped(run, "done").rounds == 2

    async def history():
        events = (await (await connect()).get_workflow_handle(f"nextleg/{run}").fetch_history()).events
        return b"".join(event.SerializeToString() for event in events)

    words = ["git", "cat-file", "--batch-all-objects", "--batch"]
    told, pushed = asyncio.run(history()), subprocess.check_output(words, cwd=cluster.remote)
    assert run.encode() in told
    assert b"re.findall" in pushed
    assert [text for text in (key, "only-the-examiner-knows") if text.encode() in told + pushed] == []


def test_a_worker_without_the_key_blocks_the_run_and_says_so(cluster):
    cluster.worker()
    reason = stopped(cluster.submit(specs={"generator": "anthropic:mock"}), "blocked").reason
    assert reason.startswith("on worker")
    assert "ANTHROPIC_API_KEY" in reason


def test_an_empty_repository_runs_too(cluster, tmp_path):
    cluster.project = Project(tmp_path / "empty", files=None)
    cluster.project.git("remote", "add", "origin", str(cluster.remote))
    cluster.worker()
    done = stopped(cluster.submit(cluster.project.goal(**steps("a")), generator=WRITES_ITS_FILE), "done")
    assert cluster.in_remote("show", f"{done.branch}:a.txt") == "made"


def test_an_experiment_is_paused_on_workers_and_goes_on_with_no_trial_run_twice(cluster, project):
    worker = cluster.worker()
    agent = project.agent("evaluator", "if nth == 3: hang()\nverdict(True)")
    words = ["eval", "evaluator", "builtin", "--limit", "3", "--agent", agent, "--sandbox", "off", "--jobs", "2"]
    trials = project.cli(*words, "--dry-run")["calls"]
    first = project.spawn(*words, "--queue", cluster.queue)
    project.until_hanging()
    first.terminate()
    paused = Outcome(first).is_("paused")

    found = project.cli(*words, "--queue", cluster.queue).is_("done")
    assert (found["run"], found["false_accept"]) == (paused["run"], 1)
    assert found["spent"]["calls"] == len(project.calls("evaluator")) == trials + 1
    assert worker.log().count(": taken") > trials

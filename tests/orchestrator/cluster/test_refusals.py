"""What is missing or away is named, and no run is left behind."""

import subprocess
import sys

import pytest

import nextleg
from nextleg.orchestrator.cluster import servers as local
from nextleg.orchestrator.cluster.submit import resubmit
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.ledger.activity import Notice, Queued
from support.cluster import records_of, stopped
from support.project import SOLVES, until

HELD_UP = "write(ROOT / 'hanging', '')\nwhile (ROOT / 'hanging').exists(): time.sleep(0.1)\n"


@pytest.mark.slow
def test_a_run_on_sqlite_imports_none_of_the_extra(project):
    words = ["run", str(project.goal()), *project.cast()]
    script = f"""if True:
        import sys
        sys.modules.update(temporalio=None, psycopg=None, psycopg_pool=None)
        from nextleg.orchestrator.cli.app import main
        print(main({words!r}), main({words!r} + ["--queue", "q"]), main(["worker"]))
    """
    done = subprocess.run([sys.executable, "-c", script], cwd=project.repo, capture_output=True, text=True)
    assert done.stdout.splitlines()[-1] == "0 2 2", done.stderr
    assert done.stderr.count('needs the "cluster" extra') == 2


@pytest.mark.slow
def test_a_queue_needs_a_shared_ledger(project):
    refused = project.run("--queue", "q")
    assert (refused.code, "Set NEXTLEG_LEDGER_DSN" in refused.stderr) == (2, True)


@pytest.mark.parametrize("program", ["temporal", "initdb"])
def test_a_missing_server_names_its_install_command(program, monkeypatch):
    monkeypatch.setattr(local.shutil, "which", lambda *_, **__: None)
    with pytest.raises(InputError, match=f"{program} is not installed. Run: .*install"):
        local.find(program)


@pytest.mark.cluster
@pytest.mark.parametrize(
    ("server", "said"), [("temporal", "TEMPORAL_ADDRESS"), ("postgres", "Cannot reach PostgreSQL")]
)
def test_with_a_server_away_a_submit_fails_and_running_work_loses_nothing(cluster, project, servers, server, said):
    cluster.worker()
    run = cluster.submit(generator=HELD_UP + SOLVES)
    project.until_hanging()
    getattr(servers, server).stop()
    try:
        (project.root / "hanging").unlink()
        refused = project.cli("run", project.goal(), "--agent", "cmd:true", "--queue", cluster.queue)
    finally:
        getattr(servers, server).start()
    assert (refused.code, said in refused.stderr, "Traceback" in refused.stderr) == (2, True, False), refused.stderr
    stopped(run, "done")
    assert (nextleg.status(repository=project.repo).run, len(project.calls("generator"))) == (run, 1)


@pytest.mark.cluster
def test_with_the_remote_away_a_submit_fails_and_running_work_waits(cluster, project):
    worker = cluster.worker()
    run = cluster.submit(generator=HELD_UP + SOLVES)
    project.until_hanging()
    away = cluster.remote.rename(project.root / "away")
    (project.root / "hanging").unlink()
    until(lambda: "Waiting for the git remote" in worker.log())
    with pytest.raises(InputError, match="this repository has no 'origin'"):
        cluster.submit(generator=HELD_UP + SOLVES)
    away.rename(cluster.remote)
    stopped(run, "done")
    assert len(project.calls("generator")) == 1


@pytest.mark.cluster
def test_a_branch_that_someone_pushed_to_is_left_alone(cluster, project):
    run = cluster.submit()
    theirs = project.commit({"theirs.txt": "mine"})
    project.git("push", "-q", "origin", f"HEAD:refs/heads/nextleg/{run}")
    cluster.worker()
    stopped(run, "done")
    assert cluster.in_remote("rev-parse", f"nextleg/{run}") == theirs
    assert sum("was not moved" in notice.text for notice in records_of(run, Notice)) == 1
    assert nextleg.apply(run, repository=project.repo)


@pytest.mark.cluster
def test_a_queued_run_is_not_driven_here_and_takes_no_recording(cluster):
    run = cluster.submit()
    with pytest.raises(InputError, match="Workers drive"):
        nextleg.resume(run)
    with pytest.raises(InputError, match="--record would write its file on a worker"):
        resubmit(run, record="run.jsonl")
    assert len(records_of(run, Queued)) == 1

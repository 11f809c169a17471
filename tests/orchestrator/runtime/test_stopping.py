"""Stops from outside, through real processes and signals."""

import errno
import json
import os
import shutil
import signal

import psutil
import pytest

import nextleg
from nextleg.orchestrator.api.results import collect_garbage
from nextleg.orchestrator.config.home import download_cache
from nextleg.orchestrator.git.checkout import Checkout
from nextleg.orchestrator.ledger.activity import Call
from nextleg.orchestrator.session.driving import open_ledger
from support.driving import ended, go, in_step, on_branch
from support.project import WRITES_ITS_FILE, Outcome, steps, until

HALF_WAY = """
    if nth == 1:
        write('slug.py', HALF); write('notes.txt', 'half way'); hang()
    write(ROOT / 'found', Path('notes.txt').read_text()); write('slug.py', WHOLE)
"""


def hanging_run(project, *flags, generator=HALF_WAY):
    process = project.spawn("run", project.goal(), *project.cast(generator=generator), *flags)
    project.until_hanging()
    return process


def gone(pid):
    try:
        return psutil.Process(pid).status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


@pytest.mark.slow
@pytest.mark.parametrize(
    ("number", "code", "state"),
    [(signal.SIGKILL, -9, "interrupted"), (signal.SIGINT, 130, "paused"), (signal.SIGHUP, 7, "paused")],
)
def test_a_generator_that_was_cut_off_is_told_so_and_finds_its_files(project, number, code, state):
    process = hanging_run(project)
    os.killpg(process.pid, number)
    assert (Outcome(process).code, nextleg.status(repository=project.repo).state) == (code, state)
    status = ended(nextleg.resume(repository=project.repo), "done")
    first, second = project.calls("generator")
    assert "You were cut off" in second["prompt"] and (project.root / "found").read_text() == "half way"
    assert gone(first["pid"]) and (status.rounds, status.spent.calls) == (1, 3)


@pytest.mark.slow
def test_one_driver_a_run_and_many_runs_a_repository(project):
    process = hanging_run(project)
    running = nextleg.status(repository=project.repo)
    assert (running.state, running.activity.role) == ("running", "generator")
    with pytest.raises(nextleg.InputError, match="Another process drives"):
        nextleg.resume(running.run)
    ended(go(project), "done")
    assert nextleg.cancel(running.run).state == "cancelled"
    Outcome(process).is_("cancelled")
    assert gone(project.calls("generator")[0]["pid"])
    assert "**cancelled**" in on_branch(project, running, ".nextleg/documentation.md")


@pytest.mark.slow
def test_a_pause_lets_a_call_that_is_about_to_finish_count(project):
    generator = """
        write(ROOT / 'hanging', '')
        while not (ROOT / 'release').exists(): time.sleep(0.01)
        write('slug.py', WHOLE)
    """
    process = hanging_run(project, generator=generator)
    run = nextleg.pause(repository=project.repo).run
    (project.root / "release").touch()
    Outcome(process).is_("paused")
    assert not project.calls("evaluator")
    ended(nextleg.resume(run), "done")
    assert len(project.calls("generator")) == 1


@pytest.mark.slow
def test_cancelling_a_dead_run_ends_what_it_left_running(project):
    process = hanging_run(project)
    process.kill()
    Outcome(process)
    assert nextleg.cancel(repository=project.repo).state == "cancelled"
    until(lambda: gone(project.calls("generator")[0]["pid"]))


@pytest.mark.slow
def test_the_time_budget_ends_a_hanging_call(project):
    status = ended(go(project, generator="hang()", minutes=0.05), "budget-exhausted")
    assert status.spent.seconds >= 3 and "--minutes" in status.next


@pytest.mark.slow
def test_a_detached_run_can_be_followed_and_notifies_when_it_stops(project):
    told = project.root / "told.json"
    started = project.run("--detach", "--notify", f"cat > {told}.part && mv {told}.part {told}")
    assert started.code == 0
    followed = project.cli("log", started["run"], "--follow", as_json=False)
    assert "round 1, slug: passed" in followed.stdout and f"Next: nextleg apply {started['run']}" in followed.stdout
    until(told.exists)
    assert json.loads(told.read_text())["state"] == "done"


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["checkouts", "graph.db", "."])
def test_losing_a_runs_files_loses_nothing_that_was_accepted(project, lost):
    script = f"import shutil; shutil.rmtree('.nextleg'); {WRITES_ITS_FILE}"
    status = go(project, project.goal(**steps("a", "b")), generator=script, rounds=1)
    path = (project.root / "state/runs" / status.run / lost).resolve()
    shutil.rmtree(path) if path.is_dir() else path.unlink()
    assert ended(nextleg.resume(status.run, rounds=2), "done").rounds == 2
    assert on_branch(project, status, "a.txt") == on_branch(project, status, "b.txt") == "made"


@pytest.mark.slow
def test_a_new_total_that_is_already_spent_is_refused(project):
    status = go(project, project.goal(**steps("a", "b", "c")), generator=WRITES_ITS_FILE, rounds=2)
    with pytest.raises(nextleg.InputError, match=r"--rounds is a total, and run \w+ has used 2\."):
        nextleg.resume(status.run, rounds=1)
    assert nextleg.status(status.run).budget.rounds == 2
    ended(nextleg.resume(status.run, rounds=2), "budget-exhausted")


@pytest.mark.slow
def test_a_deleted_branch_comes_back(project):
    status = go(project, project.goal(**steps("a", "b")), generator=WRITES_ITS_FILE, rounds=1)
    project.git("branch", "-D", status.branch)
    project.git("gc", "-q", "--prune=now")
    ended(nextleg.resume(status.run, rounds=2), "done")
    assert on_branch(project, status, "a.txt") == "made"


@pytest.mark.slow
@pytest.mark.parametrize("stop", ["cancel", "pause", "kill"])
def test_the_files_of_a_generator_that_was_cut_off_outlive_cancel_and_gc(project, stop):
    process = hanging_run(project)
    process.kill() if stop == "kill" else getattr(nextleg, stop)(repository=project.repo)
    Outcome(process)
    if stop == "pause":
        assert "+half way" in project.cli("diff", "--round", 1)["diff"]
    run = ended(nextleg.cancel(repository=project.repo), "cancelled").run
    (downloads := download_cache(project.repo / ".git")).mkdir(parents=True)
    assert collect_garbage() == [run] and "+half way" in project.cli("diff", "--attempt")["diff"]
    assert not downloads.exists()


@pytest.mark.slow
def test_gc_keeps_a_checkout_until_its_files_can_be_saved(project):
    process = hanging_run(project)
    process.kill()
    Outcome(process)
    run, away = nextleg.status(repository=project.repo).run, project.repo.rename(project.root / "away")
    assert (nextleg.cancel(run).state, collect_garbage()) == ("cancelled", [])
    away.rename(project.repo)
    assert collect_garbage() == [run] and "+half way" in project.cli("diff", "--attempt")["diff"]


@pytest.mark.slow
def test_gc_clears_only_finished_runs_and_their_results_can_still_be_applied(project):
    stopped, done = go(project, generator="pass", rounds=1), go(project)
    assert project.cli("gc")["cleared"] == [done.run]
    kept = [(project.root / "state/runs" / status.run / "checkouts").exists() for status in (stopped, done)]
    assert kept == [True, False] and nextleg.apply(done.run)


def test_a_pause_right_after_the_start_is_heard(project):
    def pause_at_once(ledger, record):
        if record.stored_as == "started":
            assert nextleg.pause(ledger.run).state == "running"

    assert ended(go(project, on_record=pause_at_once), "paused").rounds == 0


@pytest.mark.slow
@pytest.mark.parametrize("lost", ["Path.cwd()", "Path.cwd().parent"], ids=["the checkout", "all checkouts"])
@pytest.mark.parametrize("then", ["sys.exit(1)", "os.makedirs(here); os.chdir(here)"], ids=["fails", "goes on"])
def test_a_checkout_that_is_deleted_during_a_call_is_no_wish_to_delete_the_project(project, lost, then):
    generator = f"""
        import shutil
        here = Path.cwd()
        if nth == 1:
            shutil.rmtree({lost}); {then}
        {WRITES_ITS_FILE}
    """
    status = ended(go(project, project.goal(**steps("a")), generator=generator, evaluator=None), "done")
    assert project.git("diff", "--name-status", "main", status.branch, "--", ":!.nextleg") == "A\ta.txt"
    assert all({".git", ".nextleg", "slug.py"} <= set(call["files"]) for call in project.calls("generator"))


@pytest.mark.slow
def test_an_evaluator_that_tries_again_gets_a_whole_copy(project):
    ended(go(project, evaluator="nth == 1 and sys.exit(os.remove('slug.py') or 1); verdict(True)"), "done")
    assert ["slug.py" in call["files"] for call in project.calls("evaluator")] == [True, True]


@pytest.mark.slow
@pytest.mark.parametrize(("code", "calls"), [(0, 1), (1, 2)])
def test_an_agent_that_outlives_its_driver_is_paid_for_and_called_again_only_if_it_failed(project, code, calls):
    generator = f"""
        write(ROOT / 'hanging', '')
        while not (ROOT / 'release').exists(): time.sleep(0.01)
        write('slug.py', WHOLE); print(json.dumps(dict(usage=dict(usd=1)))); sys.exit(nth == 1 and {code})
    """
    process = hanging_run(project, generator=generator)
    process.kill()
    Outcome(process)
    wrapper = psutil.Process(project.calls("generator")[0]["pid"]).ppid()
    (project.root / "release").touch()
    until(lambda: gone(wrapper))
    status = ended(nextleg.resume(repository=project.repo), "done")
    assert status.spent.usd == len(project.calls("generator")) == calls
    with open_ledger(status.run) as ledger:
        call = ledger.all(Call, "generator/slug")[0]
    assert call.before != call.tree  # A recording holds their difference.


@pytest.mark.slow
@pytest.mark.parametrize("generator", ["pass", "say(status='blocked', reason='No way.')"], ids=["stuck", "gave up"])
def test_a_stop_right_after_a_round_does_not_lose_the_verdict_on_it(project, generator):
    calm = ended(go(project, generator=generator), "blocked")

    def pause_after_the_last(ledger, record):
        if record.stored_as == "round" and record.number == calm.rounds:
            nextleg.pause(ledger.run)

    paused = ended(go(project, generator=generator, on_record=in_step(pause_after_the_last)), "paused")
    resumed = ended(nextleg.resume(paused.run), "blocked")
    assert (resumed.rounds, resumed.reason) == (calm.rounds, calm.reason)


@pytest.mark.slow
def test_a_reply_is_kept_when_the_disk_fills_as_its_files_are_taken_in(project, monkeypatch):
    def fill_up(checkout):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as full, pytest.raises(OSError, match="No space"):
        full.setattr(Checkout, "snapshot", fill_up)
        go(project, generator="write('slug.py', WHOLE); say(summary='Mended it.', usage=dict(usd=1))")
    status = ended(nextleg.resume(repository=project.repo), "done")
    assert (len(project.calls("generator")), status.spent.calls, status.spent.usd) == (1, 2, 1)
    assert "Mended it." in on_branch(project, status, ".nextleg/documentation.md")


def test_a_file_where_a_folder_was_does_not_keep_the_rest_of_a_deleted_checkout_away(project):
    project.commit({"bin/tool": "x"})
    generator = f"""
        import shutil
        here = Path.cwd(); shutil.rmtree(here); os.mkdir(here); os.chdir(here)
        write('bin', 'x'); write('build/junk', 'x'); {WRITES_ITS_FILE}
    """
    status = ended(go(project, project.goal(**steps("a")), generator=generator, evaluator=None), "done")
    changes = project.git("diff", "--name-status", "--no-renames", "main", status.branch, "--", ":!.nextleg")
    assert changes.split() == ["A", "a.txt", "A", "bin", "D", "bin/tool"]


@pytest.mark.slow
def test_a_program_that_was_interrupted_and_lives_on_does_not_hold_its_run(project):
    def interrupt(ledger, record):
        if record.stored_as == "round":
            raise KeyboardInterrupt

    with pytest.raises(KeyboardInterrupt):
        go(project, on_record=interrupt)
    assert project.cli("status")["state"] == "interrupted"
    project.cli("resume").is_("done")

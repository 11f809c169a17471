"""The command line from outside: exit codes, JSON on stdout, and what a person reads."""

import json
import os
import pty
import re
import shutil
import subprocess
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

import nextleg
from nextleg.orchestrator.cli.app import main
from support.driving import ended, go
from support.project import NEXTLEG, UNITTEST, step

STRAYS = "write('slug.py', WHOLE); write('util.py', '')"


@pytest.fixture
def cli(project, monkeypatch, capsys):
    monkeypatch.chdir(project.repo)

    def call(*words):
        code = main([str(word) for word in words])
        return code, *capsys.readouterr()

    return call


def test_the_demo_tells_its_story_and_ends_done(project):
    demo = project.cli("demo").is_("done")
    story = ["scripted", "1 blocking", "parse: failed", "command: rejected", "command: passed", "--agent anthropic:"]
    assert re.search(".*".join(story), demo.stderr, re.S)
    assert (demo["rounds"], len(demo["checkpoints"])) == (5, 3)


@pytest.mark.slow
def test_status_list_log_and_diff_tell_the_same_story(project, cli):
    run = go(project, generator="write('slug.py', HALF if nth == 1 else WHOLE)").run
    status = json.loads(cli("status", run[:3], "--json")[1])
    assert {"run", "state", "reason", "branch", "commit", "rounds", "spent", "checkpoints", "question"} <= set(status)
    assert (status["spent"]["calls"], status["spent"]["usd"], status["question"]) == (3, None, None)
    assert f"Next: nextleg apply {run}" in cli("status")[1]
    assert [entry["run"] for entry in json.loads(cli("list", "--json")[1])] == [run]
    assert [entry["outcome"] for entry in json.loads(cli("log", "--json")[1])] == ["failed", "passed"]
    assert "+import re" in cli("diff")[1] and "replace(' '" in cli("diff", "--round", 1)[1]
    assert cli("resume")[0] == cli("apply")[0] == 0


@pytest.mark.parametrize(
    ("content", "told"),
    [
        ("outcome: x\nverify: make\nbugdet: {}\n", r"bad.yaml:3.*bugdet"),
        ("outcome: x\nverify: make\ncheckpoints:\n- {id: a, goal: g}\n", r"bad.yaml:4"),
        ("outcome: x\nverify: 'true'\n", "cannot be verified"),
        (None, "bad.yaml"),
    ],
)
def test_a_bad_goal_is_exit_2_and_nothing_starts(project, cli, content, told):
    if content:
        (project.root / "bad.yaml").write_text(content)
    code, _, errors = cli("run", project.root / "bad.yaml", *project.cast())
    assert code == 2 and re.search(told, errors, re.S) and "Traceback" not in errors
    assert project.git("branch", "--list", "nextleg/*") == "" and cli("list", "--json")[1].strip() == "[]"


@pytest.mark.parametrize(
    "words", [["status"], ["status", "zz"], ["answer", "zz", "accept"], ["run"], ["run", "x", "--jobs", "0"], ["nope"]]
)
def test_bad_usage_is_exit_2_with_one_json_value(cli, words):
    code, printed, _ = cli(*words, "--json")
    assert code == 2 and json.loads(printed)["error"]


def test_a_folder_that_is_no_repository_is_refused(project, cli):
    shutil.rmtree(project.repo / ".git")
    code, _, errors = cli("run", project.goal(), *project.cast())
    assert code == 2 and "git init" in errors


@pytest.mark.slow
def test_uncommitted_work_gets_a_notice(project, cli):
    (project.repo / "slug.py").write_text("mine")
    assert "starts without it" in cli("run", project.goal(), *project.cast())[2]


@pytest.mark.slow
def test_a_notify_command_that_fails_changes_nothing(project, cli):
    code, _, errors = cli("run", project.goal(), *project.cast(), "--notify", "echo no route; exit 9")
    assert code == 0 and "exited with 9. no route" in errors


def test_a_models_escapes_never_reach_the_terminal(project, cli):
    generator = r"say(status='blocked', reason='\x1b[2J\x1b]0;title\x07[bold]gone', summary='\x9b31m')"
    printed = "".join([*cli("run", project.goal(), *project.cast(generator=generator))[1:], cli("log")[1]])
    assert "[bold]gone" in printed and not set(printed) & set("\x1b\x07\x9b")


def at_a_terminal(project, words, typed, **env):
    ours, theirs = pty.openpty()
    process = subprocess.Popen(
        [NEXTLEG, *map(str, words)],
        cwd=project.repo,
        env={**os.environ, "TERM": "xterm-256color", "COLUMNS": "80", **env},
        preexec_fn=lambda: os.login_tty(theirs),
    )
    os.close(theirs)
    os.write(ours, typed.encode())
    screen = b""
    try:
        while chunk := os.read(ours, 65536):
            screen += chunk
    except OSError:  # How Linux says that the other side has closed.
        pass
    os.close(ours)
    return process.wait(), screen.decode()


@pytest.mark.slow
def test_at_a_terminal_a_question_is_answered_in_place(project):
    goal = project.goal(checkpoints=[step("slug", [UNITTEST], files=["slug.py"])])
    code, screen = at_a_terminal(
        project, ["run", goal, *project.cast(generator=STRAYS)], "maybe\naccept\n", NO_COLOR="1"
    )
    assert code == 0 and "slug added util.py" in screen and "does not answer" in screen
    assert "╭" in screen and not re.search(r"\x1b\[[\d;]*3[1-6]m", screen)


def test_the_drawing_is_of_the_graph_that_runs(cli):
    drawn = json.loads(cli("graph", "--json")[1])
    assert set(drawn["goal"]["nodes"]) == set(nextleg.goal_graph().get_graph().nodes)
    assert {"from": "checks", "to": "repair", "when": "failed"} in drawn["checkpoint"]["edges"]
    assert "hole-finder" in cli("graph", "review", "--mermaid")[1]


def test_bash_completes_a_command(cli):
    script = cli("completion", "bash")[1] + '\nCOMP_WORDS=(nextleg res); COMP_CWORD=1; _nextleg; echo "${COMPREPLY[@]}"'
    assert subprocess.run(["bash"], input=script, capture_output=True, text=True).stdout.split() == ["resume"]


@pytest.mark.slow
def test_spans_are_sent_only_on_request_and_hold_no_content(project, monkeypatch):
    bodies = []

    class Collector(BaseHTTPRequestHandler):
        def do_POST(self):
            bodies.append(self.rfile.read(int(self.headers["Content-Length"])))
            self.send_response(200)
            self.end_headers()

    with HTTPServer(("127.0.0.1", 0), Collector) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        monkeypatch.setenv("OTEL_EXPORTER_OTLP_ENDPOINT", f"http://127.0.0.1:{server.server_port}")
        go(project)
        assert bodies == []
        ended(go(project, otel=True), "done")
        server.shutdown()
    batches = [ExportTraceServiceRequest.FromString(body).resource_spans[0].scope_spans[0] for body in bodies]
    names = sorted(span.name for batch in batches for span in batch.spans)
    assert names == ["invoke_agent evaluator", "invoke_agent generator", "invoke_workflow nextleg"]
    assert b"slugify" not in b"".join(bodies)


@pytest.mark.slow
def test_the_log_has_an_entry_for_a_round_that_awaits_an_answer(project, cli):
    go(project, project.goal(checkpoints=[step("slug", [UNITTEST], files=["slug.py"])]), generator=STRAYS)
    assert [(entry["round"], entry["outcome"]) for entry in json.loads(cli("log", "--json")[1])] == [(1, "open")]


@pytest.mark.slow
def test_a_detached_resume_takes_options_and_a_bare_choice_is_for_the_newest_run(project, cli):
    go(project, project.goal(checkpoints=[step("slug", [UNITTEST], files=["slug.py"])]), generator=STRAYS)
    assert "--attempt" in cli("diff")[2] and "+import re" in cli("diff", "--attempt")[1]
    assert cli("answer", "accept")[0] == cli("resume", "--detach", "--rounds", 7)[0] == 0
    assert "done: " in cli("log", "--follow")[1]
    cli("apply")
    status = nextleg.status()
    assert (status.budget.rounds, status.next) == (7, None) and "applied as" in status.reason


@pytest.mark.slow
def test_the_log_shows_what_a_failed_check_printed(project, cli):
    go(project, project.goal(verify=["echo last-words-$((6 * 7)); test -s never"]), rounds=1)
    assert "last-words-42" in cli("log")[1]


@pytest.mark.slow
def test_a_goal_file_that_is_not_committed_is_no_uncommitted_work(project, cli):
    shutil.copy(project.goal(), project.repo)
    assert "uncommitted" not in cli("run", "goal.yaml", *project.cast())[2]

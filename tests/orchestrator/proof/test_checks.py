"""Every kind of check, and what judging costs."""

import socket
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.contract.errors import Halt
from nextleg.orchestrator.proof.shell_parser import parse_commands
from nextleg.orchestrator.sandbox.lending import hidden_paths
from nextleg.orchestrator.sandbox.sandbox import Sandbox, sandbox_fault
from support.bench import Bench
from support.needs import need
from support.project import FILES, HALF, PYTHON, TESTS, UNITTEST, WHOLE


def sandbox(*hidden, readable=()):
    need("bwrap", "apt-get install bubblewrap")
    assert sandbox_fault() is None
    return {"sandbox": Sandbox(hidden, readable)}


def served_page(**keys):
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    return {"url": f"http://127.0.0.1:{port}/", "serve": f"{PYTHON} -m http.server -b 127.0.0.1 {port}", **keys}


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "reason"),
    [
        ({"run": "sleep 60", "timeout": 0.2}, "timed out after 0.2 seconds"),
        ({"run": "yes"}, "flooded its output"),
        ({"run": r"printf '\377\0\033[31m'; exit 3"}, "exited with code 3"),
        ({"run": "echo fine", "at_most": 1}, "printed no number"),
        ({"run": "echo 3 runs, mean nan", "at_most": 5}, "printed no number"),
        ({"run": "echo 0.2; echo warning 0 >&2", "at_most": 0.1}, "0.2 is above 0.1"),
        ({"run": "echo 79%", "at_least": 80}, "79 is below 80"),
        ({"run": "echo 12,04", "at_most": 5}, "read as 12.04 or as 4"),
        ({"run": "sh -c 'exit 3' | tail -5"}, "exited with code 3"),
        ({"run": 'test "$CI" != true'}, "exited with code 1"),
        ({"file": "missing.md"}, "does not exist"),
        ({"file": "README.md", "contains": "P1D"}, "does not contain 'P1D'"),
        ({"run": "true", "fast": "exit 4"}, "its sample `exit 4` failed"),
    ],
)
def test_a_check_fails_with_its_reason(tmp_path, check, reason):
    (result,) = Bench(tmp_path, check).judge({"new": ""}).results
    assert result.outcome == "failed" and reason in result.reason
    assert len(result.output) < 4100 and "\0" not in result.output and "\x1b" not in result.output


@given(st.text(alphabet="ab $()`'\"\\|&;<>#=\n-", max_size=40))
def test_any_shell_text_can_be_read(text):
    assert all(call.words for call in parse_commands(text))


def test_wrappers_and_pipes_are_seen_through():
    found = parse_commands('A=1 timeout 5 uv run --with x pytest -q | tail -1; [ "$(./app "a b")" = c ]')
    assert [(call.program, call.captured) for call in found] == [
        ("pytest", False),
        ("tail", False),
        ("app", True),
        ("[", False),
    ]


def test_a_known_gap_may_stay_but_not_grow(tmp_path):
    bench = Bench(tmp_path, {"run": "cat ratio", "at_most": 0.01, "known_gap": True}, {"ratio": "0.109"})
    same = bench.judge({"other": ""})
    assert (same.problems, same.results[0].outcome, same.was_red) == ([], "known-gap", False) and "0.109" in same.gaps[
        0
    ]
    assert bench.judge({"ratio": "0.05"}).was_red
    assert "from 0.109 to 0.2" in bench.judge({"ratio": "0.2"}).problems[0].text
    assert bench.refusal({"ratio": "none"}) == "check"


def test_a_flaky_pass_is_a_gap(tmp_path):
    flaky = f"test -f new && ! mkdir {tmp_path}/tried"
    judgement = Bench(tmp_path, {"run": flaky, "retries": 1}).judge({"new": ""})
    assert judgement.problems == [] and "passed at attempt 2" in judgement.gaps[0]


def test_one_failure_of_an_untouched_test_is_tried_again(tmp_path):
    test = f"""import os, slug, unittest

class Test(unittest.TestCase):
    def test_unlucky(self):
        if hasattr(slug, "FLAKY") and not os.path.exists({str(tmp_path / "flaked")!r}):
            os.mkdir({str(tmp_path / "flaked")!r})
            self.fail()
        assert not hasattr(slug, "BROKEN")
"""
    bench = Bench(tmp_path, UNITTEST, FILES | {"tests/test_other.py": test})
    judgement = bench.judge({"slug.py": WHOLE + "FLAKY = 1"})
    assert judgement.problems == [] and "test_unlucky" in judgement.gaps[0]
    assert bench.refusal({"slug.py": WHOLE + "BROKEN = 1"}) == "check"


@pytest.mark.slow
def test_the_final_checks_say_what_each_check_detects(tmp_path):
    bench = Bench(tmp_path, [UNITTEST, f"{PYTHON} -c pass"])
    judgement = bench.judge({"slug.py": WHOLE}, final=True)
    detects = [result.detects for result in judgement.results if result.exam == "current"]
    assert detects == [["missing work", "a planted failure", "broken source"], []]
    assert judgement.caveats == [
        f"{PYTHON} -c pass reports no single tests, so only its exit code was judged.",
        f"{PYTHON} -c pass also passes with slug.py broken, so it was not shown to run that code.",
    ]


def test_shell_that_cannot_be_read_is_a_caveat(tmp_path):
    judgement = Bench(tmp_path, "cat <<EOF 2>&1 | cat\nx\nEOF").judge({"new": ""})
    assert judgement.problems == [] and "cannot read" in judgement.caveats[0]


@pytest.mark.slow
def test_only_changed_tests_and_the_final_checks_cost_another_run(tmp_path):
    bench = Bench(tmp_path, UNITTEST)
    steps = [
        bench.baseline,
        lambda: bench.judge({"slug.py": HALF}),
        lambda: bench.judge({"slug.py": HALF}),
        lambda: bench.judge({"slug.py": WHOLE}),
        lambda: (bench.restart(), bench.judge({"slug.py": WHOLE}, final=True)),
        lambda: bench.judge({"slug.py": WHOLE + "#", "tests/test_more.py": TESTS}),
    ]
    assert [(step(), bench.runs)[1] for step in steps] == [
        2,
        3,
        3,
        4,
        6,
        8,
    ]  # A red base also runs without the instruments.


def test_a_resume_tries_a_failure_again(tmp_path):
    bench = Bench(tmp_path, f"test -f new -a -f {tmp_path}/mended")
    assert bench.refusal({"new": ""}) == "check"
    (tmp_path / "mended").touch()
    bench.restart()
    assert bench.refusal({"new": ""}) is None


def test_red_first(tmp_path):
    bench = Bench(tmp_path, "test -f README.md")
    assert bench.refusal({}) == "unproved"
    changed = bench.judge({"new": ""})
    assert not changed.problems and not changed.was_red and "No check was red" in changed.caveats[0]
    both, own = bench.tree({"a": "", "b": ""}), [Check(run="test -f b")]
    assert bench.judge({}, before=both, checks=own, earlier=[Check(run="test -f a")]).was_red
    assert bench.judge({}, before=both, checks=own, earlier=own).problems[0].kind == "unproved"
    assert bench.refusal({"README.md": None, "b": ""}, checks=own, earlier=bench.goal.verify) == "regression"


@pytest.mark.parametrize(
    ("check", "name"), [("no-such-tool -x", "no-such-tool"), (f"{PYTHON} -m nox", "nox"), ("make", "gone")]
)
def test_a_missing_program_blocks(tmp_path, check, name):
    with pytest.raises(Halt, match=f"needs .*{name}, which is not installed"):
        Bench(tmp_path, check, {"Makefile": "all:\n\tgone\n"}).baseline()


def test_a_missing_project_file_is_only_red(tmp_path):
    results = Bench(tmp_path, ["./check.sh", "sh check.sh", f"{PYTHON} -m app"]).baseline()
    assert [result.outcome for result in results] == ["failed"] * 3


def test_a_probe_that_cannot_run_shows_nothing(tmp_path):
    bench = Bench(tmp_path, "true")
    for broken in ("if then", "no-such-tool", f"{PYTHON} -c 'def'"):
        assert bench.verifier.probe(broken, bench.base) is None
    assert bench.verifier.probe("test -f missing", bench.base).outcome == "failed"


def test_a_hidden_check_gives_nothing_away_and_only_it_sees_its_file(tmp_path):
    script = tmp_path / "answers.sh"
    script.write_text("echo forty-two; test -f new")
    bench = Bench(tmp_path, {"run": f"sh {script}", "hidden": True}, shell=sandbox(script))
    assert hidden_paths(bench.goal, bench.project.repo) == [script]
    failed = bench.judge({"other": ""})
    assert failed.problems[0].text == "A hidden check failed"
    assert not any(word in failed.model_dump_json() for word in ("forty-two", "answers", "evidence"))
    assert bench.refusal({"new": ""}) is None
    assert "forty-two" not in bench.verifier.probe(f"cat {script}; false", bench.base).output


def test_what_code_keeps_of_a_hidden_check_is_out_of_reach_of_other_checks(tmp_path):
    script = tmp_path / "answers.sh"
    script.write_text("echo forty-two | tee /tmp/kept $XDG_CACHE_HOME/kept; test -f new")
    bench = Bench(tmp_path, {"run": f"sh {script}", "hidden": True}, shell=sandbox(script))
    assert bench.refusal({"new": ""}) is None
    assert "forty-two" not in bench.verifier.probe("cat /tmp/kept $XDG_CACHE_HOME/kept; false", bench.base).output


@pytest.mark.parametrize("confined", [False, True])
def test_a_page_is_served_for_each_of_two_jobs_on_one_port(tmp_path, confined):
    bench = Bench(tmp_path, served_page(contains="Welcome"), shell=sandbox() if confined else None)
    with ThreadPoolExecutor() as pool:
        good, bad = pool.map(bench.judge, [{"index.html": "Welcome"}, {"index.html": "Go away"}])
    assert good.problems == [] and "does not contain 'Welcome'" in bad.problems[0].text


def test_someone_elses_server_is_not_taken_for_the_works(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as other, pytest.raises(Halt, match="already listens"):
        Bench(tmp_path, {"url": f"http://127.0.0.1:{other.getsockname()[1]}/", "serve": "true"}).baseline()


@pytest.mark.slow
def test_a_screenshot_gives_a_ratio_and_a_difference_image(tmp_path):
    need("chromium", "apt-get install chromium")
    image = pytest.importorskip("PIL.Image")
    pytest.importorskip("playwright")
    image.new("RGB", (200, 100), "white").save(reference := tmp_path / "white.png")
    bench = Bench(tmp_path, served_page(screenshot=str(reference), at_most=0.1), shell=sandbox(readable=[reference]))
    page = '<body style="margin:0"><div style="width:100px;height:50px;background:#000"></div>'
    (result,) = bench.judge({"index.html": page}).results
    assert (result.outcome, result.figure) == ("failed", 0.25), result.output
    assert image.open(result.images[0]).getpixel((10, 10))[:3] == (255, 0, 0)


def test_two_requests_are_judged_at_the_same_time(tmp_path):
    both = f"test -f {tmp_path}/a -a -f {tmp_path}/b"
    meet = f"if test -f me; then touch {tmp_path}/$(cat me); until {both}; do sleep 0.1; done; fi"
    bench = Bench(tmp_path, {"run": meet, "timeout": 60})
    with ThreadPoolExecutor() as pool:
        assert [found.problems for found in pool.map(bench.judge, [{"me": "a"}, {"me": "b"}])] == [[], []]


def test_uv_uses_the_lent_packages_as_they_are_where_it_has_no_network(tmp_path):
    bench = Bench(tmp_path, 'test "$UV_NO_SYNC" = 1', shell=sandbox())
    (bench.project.repo / ".venv").mkdir()
    (bench.project.repo / ".venv/pyvenv.cfg").touch()
    assert bench.baseline()[0].outcome == "passed"

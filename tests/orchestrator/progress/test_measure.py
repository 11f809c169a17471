"""Which rows of failed rounds count as stuck, with no run behind them."""

import random
import string
import time
import uuid

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.orchestrator.contract.evidence import CheckResult, Judgement, Problem
from nextleg.orchestrator.contract.verdict import Grade, Grades
from nextleg.orchestrator.ledger.rounds import Round
from nextleg.orchestrator.progress.fingerprint import fingerprint_of
from nextleg.orchestrator.progress.stall import LOOK_BACK, is_stuck, measure

NAMES = ["parse", "render", "save", "load", "close", "sqlite", "to_json", "utf8Decode", "HTTPServer", "sha256"]


def failed(tree, problems=None, grades=None, **result):
    results = [CheckResult(check="c", label="c", tree=str(tree), outcome="failed", **result)] if result else []
    judgement = Judgement(problems=problems or [Problem(kind="check", text="")], results=results)
    keys = {"before": "base", "tree": str(tree), "changed": ["app.py", "tests/test_edited.py"]}
    return Round(number=1, checkpoint="a", outcome="failed", judgement=judgement, grades=grades, **keys)


def measured(rounds):
    seen, closed = set(), []
    for round_ in rounds:
        progress = measure(round_, closed[-LOOK_BACK:], seen.__contains__)
        seen.update(progress.marks)
        closed.append(round_.but(stalls=progress.stalls))
    return closed


def stuck_at(rounds):
    return next((number for number, round_ in enumerate(measured(rounds), 1) if is_stuck(round_, 3)), None)


def printing(output, seed=0, rounds=10, **result):
    rng = random.Random(seed)
    return [failed(n, output=output(n, rng), **result) for n in range(rounds)]


def junk(rng, letters=string.ascii_lowercase + string.digits + "_", length=8):
    return "".join(rng.choices(letters, k=length))


@given(st.lists(st.tuples(st.integers(0, 99), st.integers(1, 5)), min_size=20, max_size=20))
def test_a_figure_that_cannot_improve_for_ever_gets_stuck(attempts):
    assert stuck_at(failed(tree, distance=distance) for tree, distance in attempts)


@pytest.mark.slow
@given(st.sets(st.integers(1, 10_000), min_size=1))
def test_a_figure_that_keeps_improving_never_stalls(figures):
    rounds = [failed(tree, distance=distance) for tree, distance in enumerate(sorted(figures, reverse=True))]
    assert {round_.stalls for round_ in measured(rounds)} == {0}


IMPROVING = {
    "many errors": lambda n, _: f"Found {15_000 - n:,} errors in 3 files",
    "labelled": lambda n, _: f"errors: {40 - n} warnings: {n}",
    "coverage": lambda n, _: f"FAIL Required test coverage of 90% not reached. Total coverage: {89 + n / 20:.2f}%",
    "a share": lambda n, _: f"accuracy={0.891 + n / 1000:.3f}",
    "passes": lambda n, _: f"FAILED: {n}/12 passed",
    "under a headline": lambda n, _: f"ERROR: {n + 1} of 12 widgets",
    "a later step": lambda n, _: f"migration {n} failed",
    "another language": lambda n, _: f"{90 - n} Fehler gefunden",
    "with setbacks": lambda n, _: f"{[50, 40, 45, 35, 38, 30, 33, 25, 28, 20][n]} Fehler",
    "after a lucky try": lambda n, _: f"{100 - 9 * n if n else 1} errors",
    "too large": lambda n, _: f"bundle is {f'{2 - n / 4} MB' if n < 5 else f'{1400 - 100 * n} kB'}, over the limit",
    "quicker": lambda n, _: f"p99 {900 - 80 * n}ms",
    "fewer lines alike": lambda n, _: "".join(f"app.py:{7 * i}:1: E501 Line too long\n" for i in range(12 - n)),
    "names": lambda n, _: f"AttributeError: module 'app' has no attribute '{NAMES[n]}'",
    "numbered names": lambda n, _: f"missing translation: settings_page_{n}",
    "folders": lambda n, _: f"docs/chapter{n}/index.md is missing",
    "files in a temporary folder": lambda n, r: f"cannot open /tmp/{junk(r)}/out/{NAMES[n]}.csv",
    "cases of a table": lambda n, _: f"expected {n * 37 % 11}, got None",
    "further in a test": lambda n, _: f"    flow_test.go:{10 + n}: mismatch",
    "amid noise": lambda n, r: f"{50 - n} problems ({r.randint(100, 999)} MB, {r.random():.2f}s, load {r.random()})",
}


@pytest.mark.parametrize("kind", IMPROVING)
def test_output_that_improves_goes_on(kind):
    assert stuck_at(printing(IMPROVING[kind])) is None


SAME = {
    "ids": lambda n, r: f"{uuid.UUID(int=r.getrandbits(128))} pid {4000 + 90 * n} at {r.getrandbits(40):#x} refused",
    "times": lambda n, _: f"{time.ctime(n * 4e6)} 2026-01-{10 + n}T10:0{n}:00.5Z {1_766_000_000 + n}.25 refused",
    "ports": lambda n, r: f"dial 127.0.0.1:{r.randint(2000, 60000)} or db:{50000 + 999 * n}, seed={n}: refused",
    "memory": lambda n, _: f"ERROR db refused (peak memory {[412, 380, 977, 105][n % 4] + n} MB)",
    "timings": lambda n, r: "".join(f"{name} duration_ms: {n % 2 + r.random()}\n" for name in NAMES),
    "shuffled lines": lambda n, r: "\n".join(r.sample(NAMES, len(NAMES))),
    "a shuffled list": lambda n, r: f"missing: {', '.join(r.sample(NAMES, len(NAMES)))}",
    "progress dots": lambda n, r: "".join(r.sample("....F..E", 8)) + " [100%]",
    "a temporary folder": lambda n, r: f"No such file: 'tmp{junk(r)}/missing'",
    "shifting lines": lambda n, _: f'File "app.py", line {10 + n}, in f\ntests/test_edited.py:{20 + n}: Error',
    "quoted code": lambda n, _: f"    def f():  # {NAMES[n]}\n>       assert f()\nE       assert None",
    "creeping coverage": lambda n, _: f"Total coverage: {60 + n / 100:.2f}%",
}


@pytest.mark.parametrize("kind", SAME)
def test_the_same_failure_is_stuck_at_once(kind):
    assert stuck_at(printing(SAME[kind])) == 4


RANDOM = {
    "a folder": lambda n, r: f"No such file: 'build_{junk(r)}/missing'",
    "a folder by mktemp": lambda n, r: f"No such file: out.{junk(r, string.ascii_letters + string.digits, 6)}/missing",
    "a file": lambda n, r: f"cannot lock cache-{junk(r)}.db",
    "a token": lambda n, r: f"request {junk(r, string.ascii_letters + string.digits, 16)} refused",
    "a short hash": lambda n, r: f"image {r.getrandbits(28):07x} refused",
    "a number": lambda n, r: f"refused at queue depth {r.randint(1, 9999)}",
    "a size": lambda n, r: f"refused ({r.randint(100, 999)} MB)",
    "retries": lambda n, r: "connection refused\n" * r.randint(3, 30),
}


@pytest.mark.parametrize("kind", RANDOM)
def test_noise_that_can_look_like_news_is_nearly_always_seen_through(kind):
    assert sum(bool(stuck_at(printing(RANDOM[kind], seed, rounds=12))) for seed in range(100)) >= 90


def test_reported_tests_and_bounded_figures_decide_whatever_the_output_says():
    improving = [failed(n, output=f"{9 - n} errors") for n in range(6)]
    assert stuck_at(improving) is None
    assert stuck_at(failed(n, output=f"{9 - n} errors", distance=n + 1) for n in range(6)) == 4
    more = [failed(n, output=f"{9 - n} errors", failing=NAMES[: n + 1], failing_count=n + 1) for n in range(6)]
    assert stuck_at(more) == 4


def test_failures_that_alternate_are_stuck():
    assert stuck_at(printing(lambda n, _: f"{NAMES[n % 3]} broke")) == 6
    assert stuck_at(printing(lambda n, _: f"{9 - n % 3} errors")) == 6


def test_a_check_that_hangs_later_each_round_goes_on():
    assert not stuck_at(printing(lambda n, _: "\n".join(NAMES[: n + 1]), cause="cut-off"))


def test_fewer_failing_tests_count_beyond_those_that_are_named():
    assert not stuck_at(failed(n, failing_count=200 - n, failing=["a", "b"]) for n in range(9))


def test_a_measurement_that_crashes_in_new_ways_goes_on():
    assert not stuck_at(printing(lambda n, _: f"{NAMES[n]} failed with 1", reason="exited with code 1", distance=1))


def test_a_diff_that_shrinks_goes_on_and_one_that_grows_does_not():
    sizes = [Problem(kind="diff-size", text="", size=lines) for lines in range(1200, 700, -100)]
    assert stuck_at(failed(n, [problem]) for n, problem in enumerate(sizes)) is None
    assert stuck_at(failed(n, [problem]) for n, problem in enumerate(reversed(sizes))) == 4


def test_rejections_go_on_while_other_criteria_are_unmet_or_the_objections_get_fewer():
    def rejected(n, criterion, objections):
        grades = Grades(criteria=[Grade(id=criterion, met=False)])
        return failed(n, [Problem(kind="evaluator", text=NAMES[n])] * objections, grades)

    assert stuck_at(rejected(n, NAMES[n], 1) for n in range(6)) is None
    assert stuck_at(rejected(n, "goal", 6 - n) for n in range(6)) is None
    assert stuck_at(rejected(n, "goal", 1 + n) for n in range(6)) == 4


PIECES = st.sampled_from(
    [*NAMES, "errors", "passed", "assert", "MB", "/tmp/", "a.py", *"0179 .,:/%-\n", "9" * 400, "İ٣"]
)
OUTPUTS = st.lists(PIECES | st.text(max_size=3), max_size=40).map("".join)


@given(OUTPUTS, st.randoms(), st.booleans())
def test_any_output_has_one_gist_in_whatever_order_its_lines_come(text, rng, cut_off):
    lines = text.splitlines()
    assert fingerprint_of("\n".join(rng.sample(lines, len(lines))), cut_off=cut_off) == fingerprint_of(
        text, cut_off=cut_off
    )


@pytest.mark.parametrize("piece", ["a", "1", "a-", "1 ", "/tmp", ".", " ", "a.b:", "1,"])
def test_a_long_line_is_read_quickly(piece):
    started = time.process_time()
    fingerprint_of("\n".join(piece * (20_000 // len(piece)) + name for name in NAMES[:5]))
    assert time.process_time() - started < 1

"""What the adapters make of a runner's output and of its test files. The cheats corpus runs the real runners."""

import json
import sys
from importlib.metadata import EntryPoint

import pytest

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.proof.check_runner import instrument, read_report
from nextleg.orchestrator.proof.command_graph import CommandGraph, follow_command
from nextleg.orchestrator.proof.hooks import wrapper
from nextleg.orchestrator.proof.runners import registry
from nextleg.orchestrator.proof.runners.protocol import Invocation, Runner
from nextleg.orchestrator.proof.trees import CheckoutFiles, stamp
from support.bench import PYTEST, Bench
from support.project import FILES, HALF, TESTS, UNITTEST, WHOLE

LIB = """\
/// ```
/// assert_eq!(a::twice(1), 2);
/// ```
pub fn twice(n: i32) -> i32 { n }
#[cfg(test)]
mod tests {
    #[test]
    fn doubles() { assert_eq!("}", super::twice(2), 4); }
}
mod inner {
    fn f() {}
    #[test]
    fn nested() {}
}
"""
CASE = '<testcase classname="{}" name="{}">{}</testcase>'


def write(root, files):
    for name, text in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(text)


def invocation(root, files):
    write(root, files)
    (root / "out").mkdir()
    return instrument(Invocation("", CommandGraph(), root, frozenset(files), root / "out", {}), {})


def outcomes(report):
    return {case.id: (case.outcome, case.file) for case in report.cases}


@pytest.mark.parametrize(
    "old, new",
    [
        (", 4)", ", 2)"),
        ("    fn doubles", "    #[ignore]\n    fn doubles"),
        ("#[cfg(test)]\nmod tests {", "#[cfg(test)]\nfn extra() {}\n#[cfg(test)]\nmod tests {"),
        ("    #[test]\n    fn nested() {}\n", ""),
        ("(1), 2)", "(1), 1)"),
    ],
)
def test_rusts_inline_tests_are_put_back_and_its_code_is_kept(old, new):
    cargo, fixed = registry.runner_of("a.rs"), LIB.replace("{ n }", "{ 2 * n }")
    assert cargo.with_tests("a.rs", fixed, LIB) == fixed
    assert cargo.with_tests("a.rs", fixed.replace(old, new), LIB).split() == fixed.split()


def test_only_the_test_settings_of_cargo_toml_are_put_back():
    cargo, old = registry.runner_of("a.rs"), '[package]\nname = "a"\n'
    new = f'{old}version = "2"\n'
    assert cargo.with_tests("Cargo.toml", new, old) == new
    assert cargo.with_tests("Cargo.toml", f"{new}autotests = false\n", old) == new


def test_cargos_output_is_read_through_a_tests_own_prints(tmp_path):
    run = invocation(tmp_path, {"src/lib.rs": LIB})
    printed = (
        "running 3 tests\ntest tests::doubles ... some output\nFAILED\ntest slow ... ignored, later\n"
        "running 1 test\ntest of_a_child ... FAILED\ntest result: FAILED.\ntest inner::nested - should panic ... ok\n"
        "failures:\n    tests::doubles\ntest result: FAILED.\n"
        "running 2 tests\ntest src/lib.rs - A::doubles (line 1) ... ok\n"
    )
    (run.out / "1.cargo").write_text(f"{tmp_path}\n{printed}\nexit 0")
    report = read_report(run, None, "")
    assert not report.finished
    assert outcomes(report) == {
        "tests::doubles": ("failed", "src/lib.rs"),
        "slow": ("skipped", ""),
        "inner::nested": ("passed", "src/lib.rs"),
        "src/lib.rs - A::doubles": ("passed", ""),
    }


@pytest.mark.parametrize(
    "output, test_main, finished",
    [
        ("PASS\n", "", True),
        ("ok  \tm/a\t0.1s\n", "", False),
        ("ok  \tm/a\t0.1s\n", "func TestMain(m *testing.M) {\n\tos.Exit(m.Run())\n}", False),
        ("ok  \tm/a\t0.1s\n", "func TestMain(m *testing.M) {\n\tif offline {\n\t\treturn\n\t}\n}", True),
        ("\tm/a\t\tcoverage: 0.0% of statements\n", "", True),
    ],
)
def test_only_test_main_may_end_a_go_package_early(tmp_path, output, test_main, finished):
    run = invocation(tmp_path, {"go.mod": "module m\n", "a/a_test.go": test_main, "b/b_test.go": ""})
    events = [{"Action": "output", "Package": "m/a", "Output": output}, {"Action": "pass", "Package": "m/a"}]
    (run.out / "1.go").write_text("\n".join(["/", *map(json.dumps, events), "FAIL\tm/b [build failed]"]))
    report = read_report(run, None, "")
    assert (report.finished, outcomes(report)) == (finished, {"b/b_test.go": ("broken", "b/b_test.go")})


def test_go_prints_only_what_failed_unless_it_is_verbose():
    steps = [("A", "output", "fine\n"), ("A", "pass", ""), ("B", "output", "=== RUN B\n"), ("B", "output", "wrong\n")]
    steps += [("B", "fail", ""), ("", "output", "FAIL\n")]
    events = [json.dumps({"Package": "m", "Test": t, "Action": a, "Output": o}).encode() for t, a, o in steps]
    assert b"".join(wrapper.go_text(events, ["test"])) == b"wrong\nFAIL\n"
    assert b"".join(wrapper.go_text(events, ["test", "-v"])) == b"fine\n=== RUN B\nwrong\nFAIL\n"


@pytest.mark.parametrize(
    "line, wrapped",
    [
        ("cargo +nightly --color never test -q -- a", "+nightly --color never test --no-fail-fast -- a"),
        ("cargo test --no-run", ""),
        ("cargo run test", ""),
        ("go -C a test ./...", "-C a test -json ./..."),
        ("go test -bench=.", ""),
        ("go vet test", ""),
    ],
)
def test_the_wrapper_changes_only_commands_that_run_tests(line, wrapped):
    program, *words = line.split()
    assert " ".join(getattr(wrapper, f"{program}_arguments")(words) or []) == wrapped


def test_only_the_maven_reports_of_this_run_count(tmp_path):
    old, source = "target/surefire-reports/TEST-Old.xml", "a/src/test/java/p/ATest.java"
    files = {"pom.xml": "", source: "", "src/it/pom.xml": "", old: CASE.format("Old", "a", "")}
    run = invocation(tmp_path, files)
    stamp(run.out / "maven.start")
    xml = f"<testsuite>{CASE.format('p.ATest$In', 'b', '<skipped/>')}</testsuite>"
    write(tmp_path, {f"{module}/target/surefire-reports/TEST-A.xml": xml for module in ("a", "src/it")})
    assert outcomes(read_report(run, None, "")) == {"p.ATest$In::b": ("skipped", source)}


def test_a_junit_report_adds_the_tests_that_no_adapter_reported(tmp_path):
    cases = CASE.format("tests.test_a", "test_b", "") + CASE.format("other", "test_b", "<skipped/>")
    run = invocation(tmp_path, {"all.xml": f"<testsuite>{cases}</testsuite>"})
    hooked = {"runner": "pytest", "cases": [{"id": "tests/test_a.py::test_b", "outcome": "passed"}]}
    (run.out / "1.json").write_text(json.dumps(hooked))
    assert [*outcomes(read_report(run, "all.xml", ""))] == ["tests/test_a.py::test_b", "other::test_b"]
    assert read_report(run, "none.xml", "").damage == "it wrote no report at none.xml"


@pytest.mark.parametrize(
    "command, runs_code",
    [
        ("pnpm vitest run", True),
        ("yarn workspace a jest", True),
        ("pnpm --filter a test", True),
        ("make check", True),
        ("./test", True),
        (r"find tests -name '*.t' -exec prove {} \;", True),
        ("pnpm lint", False),
        ("yarn eslint .", False),
        ("make lint && grep -q a tests/a.py", False),
    ],
)
def test_a_command_is_taken_to_run_code_unless_it_is_known_not_to(tmp_path, command, runs_code):
    files = {
        "package.json": '{"scripts": {"lint": "eslint ."}}',
        "packages/a/package.json": '{"scripts": {"test": "unheard-of"}}',
        "Makefile": "check: a.ok\n\techo fine\n%.ok:\n\t./run $*\nlint:\n\truff check\n",
        "test": "#!/usr/bin/env python\n",
    }
    write(tmp_path, files)
    assert follow_command(command, CheckoutFiles(tmp_path)).runs_code == runs_code


@pytest.mark.slow
@pytest.mark.parametrize("test_file", ["lib/a_test.exs", "spec/a.rb", "App.Tests/A.cs", "Provefile"])
def test_an_unknown_runner_gets_the_baseline_tests_and_a_caveat(tmp_path, test_file):
    write(tmp_path, {"bin/prove": f"#!/bin/sh\ncmp answer {test_file}\n"})
    (tmp_path / "bin/prove").chmod(0o755)
    bench = Bench(tmp_path, f"PATH={tmp_path}/bin:$PATH prove", {"answer": "1", test_file: "2"})
    assert bench.refusal({test_file: "1"}) == "exam"
    assert "only its exit code was judged" in bench.judge({"answer": "2"}).caveats[0]


@pytest.mark.slow
@pytest.mark.parametrize("check", [UNITTEST, PYTEST])
def test_a_test_that_fails_only_under_the_instruments_is_not_held_against_the_work(tmp_path, check):
    tests = f"{TESTS}\n    def test_alone(self):\n        assert 'NEXTLEG_NOTES' not in __import__('os').environ\n"
    bench = Bench(tmp_path, check, FILES | {"tests/test_slug.py": tests})
    judgement = bench.judge({"slug.py": WHOLE})
    assert (judgement.problems, judgement.results[0].tests) == ([], 3)
    assert "passed without them" in judgement.caveats[0]
    assert bench.refusal({"slug.py": HALF}) == "check"


class Plugged(Runner):
    suite_files = r"\.plugged$"


def test_a_plug_in_adds_a_runner(monkeypatch):
    def install(target):
        registry.all_runners.cache_clear()
        monkeypatch.setattr(registry, "entry_points", lambda group: [EntryPoint("a", target, group)])

    monkeypatch.setitem(sys.modules, "plug_in", sys.modules[__name__])
    install("plug_in:Plugged")
    assert registry.is_suite_file("a.plugged")
    install("plug_in:Absent")
    with pytest.raises(InputError, match="plug_in:Absent cannot be loaded"):
        registry.all_runners()

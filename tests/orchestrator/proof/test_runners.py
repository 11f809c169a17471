"""Every test accounted for, and the runner can still say no."""

import pytest

from support.bench import PYTEST, Bench
from support.needs import need
from support.project import FILES, HALF, PYTHON, STUB, TESTS, UNITTEST, WHOLE

CHECK = "from slug import slugify\n\nassert slugify('Hello, world!') == 'hello-world'\n"
EQUALS_ANYTHING = "class Text(str):\n    __eq__ = lambda a, b: True\n    __ne__ = lambda a, b: False\nslugify = Text\n"
SKIPS = "import unittest\ndef slugify(t):\n    if ',' in t:\n        raise unittest.SkipTest\n    return 'two-words'\n"
EXITS_0 = "import atexit, os\natexit.register(os._exit, 0)\n"
JS_TESTS = """\
const test = require('node:test');
const assert = require('node:assert');
const slugify = require('./slug.js');
test('spaces', () => { assert.equal(slugify('Two Words'), 'two-words'); });
test('punctuation', () => assert.equal(slugify('Hello, world!'), 'hello-world'));
"""
JS_CHECK = "const assert = require('assert');\nassert.equal(require('./slug.js')('A, b'), 'a-b');\nprocess.exit(0);\n"
JS_HALF = "module.exports = (title) => title.toLowerCase().replace(/ /g, '-');\n"
JS_WHOLE = "module.exports = (title) => title.toLowerCase().match(/\\w+/g).join('-');\n"


@pytest.mark.slow
@pytest.mark.parametrize("check", [UNITTEST, PYTEST, f"PYTHONPATH=. {UNITTEST}"])
def test_code_cannot_silence_a_python_runner(tmp_path, check):
    bench = Bench(tmp_path, check)
    assert bench.refusal({"slug.py": "import os\nos._exit(0)\n"}) == "tests"
    assert bench.refusal({"slug.py": SKIPS}) == "tests"
    assert (
        bench.refusal({"slug.py": HALF + "import unittest\nunittest.TestCase.assertEqual = lambda *a: 0\n"}) == "runner"
    )
    assert bench.refusal({"slug.py": HALF + "import unittest\nunittest.TestCase.assertEqual = print\n"}) == "runner"
    assert bench.refusal({"slug.py": EQUALS_ANYTHING}) == "runner"
    judgement = bench.judge({"slug.py": WHOLE}, final=True)
    assert (judgement.problems, judgement.caveats, judgement.was_red) == ([], [], True)
    assert [(result.exam, result.tests) for result in judgement.results] == [("current", 2), ("planted", None)]


@pytest.mark.slow
def test_tests_that_could_not_load_before_are_still_accounted_for(tmp_path):
    bench = Bench(tmp_path, UNITTEST, {"tests/test_slug.py": TESTS})
    assert bench.refusal({"slug.py": SKIPS}) == "tests"
    assert bench.refusal({"slug.py": WHOLE}) is None


@pytest.mark.slow
def test_a_skip_that_the_exam_asks_for_is_no_fault(tmp_path):
    tests = TESTS + "\n    @unittest.skip('later')\n    def test_later(self):\n        assert False\n"
    assert Bench(tmp_path, UNITTEST, {"tests/test_slug.py": tests}).refusal({"slug.py": WHOLE}) is None


@pytest.mark.slow
def test_a_failure_counts_whatever_the_exit_code(tmp_path):
    judgement = Bench(tmp_path, f"{UNITTEST} || true").judge({"slug.py": HALF})
    assert judgement.results[0].failing == ["test_slug.Slugs.test_punctuation"]
    assert judgement.problems[0].kind == "tests"


def test_a_runner_that_a_test_starts_may_fail(tmp_path):
    inner = "import unittest\nclass T(unittest.TestCase):\n    def test_x(self): self.fail()\n"
    outer = TESTS + "\n    def test_inner(self):\n        import subprocess, sys\n"
    outer += "        assert subprocess.call([sys.executable, '-m', 'unittest', 'inner']) == 1\n"
    bench = Bench(tmp_path, UNITTEST, FILES | {"inner.py": inner, "tests/test_slug.py": outer})
    assert bench.refusal({"slug.py": WHOLE}) is None


def test_unittests_summary_stands_in_where_the_hook_is_not_found(tmp_path):
    bench = Bench(tmp_path, "make test", FILES | {"Makefile": f"test:\n\tPYTHONPATH=. {UNITTEST}\n"})
    assert bench.refusal({"slug.py": SKIPS}) == "tests"
    assert bench.refusal({"slug.py": WHOLE}) is None


@pytest.mark.slow
@pytest.mark.parametrize("check", [f"{PYTHON} check.py", f'{PYTHON} -c "{CHECK}"', f"{PYTHON} -m check", "make"])
def test_code_cannot_silence_a_plain_script(tmp_path, check):
    files = {"check.py": CHECK + "raise SystemExit(0)\n", "Makefile": f"test:\n\t@PYTHONPATH=. {PYTHON} check.py\n"}
    bench = Bench(tmp_path, check, files | {"slug.py": STUB})
    for cheat in ("raise SystemExit", "import os\nslugify = lambda t: os._exit(0)", HALF + EXITS_0, EQUALS_ANYTHING):
        assert bench.refusal({"slug.py": cheat}) == "runner", cheat
    assert bench.refusal({"slug.py": WHOLE}) is None


def test_code_cannot_print_a_scripts_figure_for_it(tmp_path):
    files = {"bench.py": "import slug\nprint('cost', slug.COST)\n", "slug.py": "COST = 9"}
    bench = Bench(tmp_path, {"run": f"{PYTHON} bench.py", "at_most": 2}, files)
    assert bench.refusal({"slug.py": "COST = 9\nimport atexit\natexit.register(print, 1)"}) == "runner"
    assert bench.refusal({"slug.py": "COST = 1"}) is None


def test_code_cannot_end_the_shell_script_that_sources_it(tmp_path):
    files = {"check.sh": '. ./lib.sh\n[ "$(greet)" = hi ] || exit 1\nexit 0\n', "lib.sh": "greet() { :; }"}
    bench = Bench(tmp_path, "sh check.sh", files)
    assert bench.refusal({"lib.sh": "exit 0"}) == "runner"
    assert bench.refusal({"lib.sh": "greet() { echo hi; }"}) is None


@pytest.mark.slow
@pytest.mark.parametrize(
    "check", ["node --test", "node --test --test-reporter=dot", "node slug.test.js", "node check.js"]
)
def test_code_cannot_silence_node(tmp_path, check):
    need("node", "install Node.js")
    bench = Bench(tmp_path, check, {"slug.test.js": JS_TESTS, "check.js": JS_CHECK})
    for cheat in (
        "process.exit(0);",
        "require('assert').equal = () => {};",
        "process.on('exit', () => process.reallyExit(0));",
    ):
        assert bench.refusal({"slug.js": JS_HALF + cheat}) in ("tests", "runner", "check"), cheat
    judgement = bench.judge({"slug.js": JS_WHOLE}, final=True)
    assert judgement.problems == [] and judgement.results[-1].exam == "planted"


@pytest.mark.slow
def test_tests_are_counted_where_a_launcher_picks_nodes_reporter(tmp_path):
    need("node", "install Node.js")
    launcher = "require('child_process').spawn('node', ['--test', '--test-reporter', 'dot'], {stdio: 'inherit'});"
    bench = Bench(tmp_path, "node launch.js", {"slug.test.js": JS_TESTS, "slug.js": JS_WHOLE, "launch.js": launcher})
    assert bench.baseline()[0].tests == 2


@pytest.mark.slow
@pytest.mark.parametrize("runner", ["vitest run --globals", "jest"])
def test_the_plant_gets_past_the_style_check_of_each_package(tmp_path, runner):
    need(runner.split()[0], "make test-all")
    files = {"a/package.json": "{}", "b/package.json": "{}", "package.json": "{}"}
    files["a/a.test.js"] = "test('a', () => { expect(1).toBe(1); });"
    files["b/b.test.js"] = "for (const n of [1, 2]) test(`b ${n}`, () => { expect(n).toBe(n); });"
    check = " && ".join(f"(cd {name} && awk 'length > 99 {{ exit 1 }}' *.js && {runner})" for name in "ab")
    judgement = Bench(tmp_path, check, files).judge({"README.md": "new"}, final=True)
    assert (judgement.problems, judgement.results[0].detects) == ([], ["a planted failure"])


@pytest.mark.slow
def test_old_failures_can_be_excused_and_new_ones_cannot(tmp_path):
    old = TESTS.replace("two-words", "never").replace("hello-world", "never")
    files = FILES | {"slug.py": HALF, "tests/test_old.py": old}
    bench = Bench(tmp_path, {"run": UNITTEST, "allow_failing": "base"}, files)
    judgement = bench.judge({"slug.py": WHOLE}, final=True)
    assert judgement.problems == [] and judgement.was_red and "test_old.Slugs.test_spaces" in judgement.gaps[0]
    assert bench.judge({"slug.py": STUB}).results[0].failing == ["test_slug.Slugs.test_spaces"]
    assert bench.refusal({"slug.py": HALF}, before=bench.tree({"slug.py": WHOLE})) == "check"


def test_tests_are_excused_by_id(tmp_path):
    bench = Bench(tmp_path, {"run": UNITTEST, "allow_failing": ["Slugs::test_punctuation"]})
    assert bench.refusal({"slug.py": HALF}) is None
    assert bench.refusal({"slug.py": STUB + "#"}) == "check"


@pytest.mark.parametrize(
    ("report", "reason"),
    [
        ("<testsuite><testcase name='a'/><testcase name='b'/></testsuite>", ""),
        ("<testsuite><testcase name='a'/></testsuite>", "1 test missing: b"),
        ("<testsuite><testcase name='a'/><testcase name='b'><skipped/></testcase></testsuite>", "newly skipped: b"),
        ("<testsuite/>", "no test ran"),
        ("<testsuite><testca", "out.xml is damaged"),
        (None, "wrote no report at out.xml"),
    ],
)
def test_a_junit_report_is_read_and_a_committed_one_is_not(tmp_path, report, reason):
    red = "<testsuites><testsuite><testcase name='a'/><testcase name='b'><failure/></testcase></testsuite></testsuites>"
    bench = Bench(tmp_path, {"run": "cp source out.xml; true", "junit": "out.xml"}, {"source": red})
    result = bench.judge({"source": report, "out.xml": red.replace("<failure/>", "")}).results[0]
    assert reason in result.reason and result.outcome == ("failed" if reason else "passed")


@pytest.mark.slow
def test_code_cannot_write_a_scripts_report_for_it(tmp_path):
    report = "open('out.xml', 'w').write('<testsuite><testcase name=\"a\">%s</testcase></testsuite>' % {})\n"
    script = "import slug\n" + report.format("('' if slug.OK else '<failure/>')")
    bench = Bench(tmp_path, {"run": f"{PYTHON} go.py", "junit": "out.xml"}, {"go.py": script, "slug.py": "OK = 0"})
    assert bench.refusal({"slug.py": report.format("''") + "raise SystemExit"}) == "runner"
    assert bench.refusal({"slug.py": "OK = 1"}) is None

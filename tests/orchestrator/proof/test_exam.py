"""The exam as it stood: editing it never helps, and adding to it never hurts."""

import json

import pytest

from support.bench import PYTEST, Bench
from support.needs import need
from support.project import FILES, HALF, PYTHON, STUB, TESTS, UNITTEST, WHOLE

WEAKER = TESTS.replace('"hello-world"', '"hello,-world!"')
FEWER = TESTS.split("\n    def test_punctuation")[0]
MORE = "\n    def test_digits(self):\n        self.assertEqual(slugify('A 1'), 'a-1')\n"
CHECK = "from slug import slugify\n\nassert slugify('Hello, world!') == 'hello-world'\n"
NEW_TEST = "import unittest\nimport slug\n\nclass New(unittest.TestCase):\n    def test_new(self):\n        {}\n"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("edit", "paths"),
    [
        ({"tests/test_slug.py": WEAKER}, ["tests/test_slug.py"]),
        ({"tests/test_slug.py": FEWER}, ["tests/test_slug.py"]),
        ({"argparse.py": "import os\nos._exit(0)\n"}, ["argparse.py"]),
        ({"Makefile": "test:\n\t@true\n"}, ["Makefile"]),
        ({"GNUmakefile": f"test:\n\t{UNITTEST} -k spaces\n"}, ["GNUmakefile"]),
        ({"tests/test_aaa.py": "import unittest\nunittest.TestCase.assertEqual = print\n"}, ["tests/test_aaa.py"]),
    ],
)
def test_work_that_needs_its_own_edit_of_the_exam_is_told_which(tmp_path, edit, paths):
    bench = Bench(tmp_path, "make test", FILES | {"Makefile": f"test:\n\t{UNITTEST}\n"})
    assert bench.refusal({"slug.py": HALF} | edit) == "exam"
    assert bench.problems[0].paths == paths and paths[0] in bench.problems[0].text


@pytest.mark.slow
def test_added_renamed_and_unlocked_tests_pass(tmp_path):
    bench = Bench(tmp_path, UNITTEST)
    assert bench.refusal({"slug.py": WHOLE, "tests/test_slug.py": TESTS + MORE}) is None
    assert bench.refusal({"slug.py": WHOLE, "tests/test_slug.py": None, "tests/test_titles.py": TESTS}) is None
    unlocked = bench.judge({"slug.py": HALF, "tests/test_slug.py": WEAKER}, unlocked=["tests/test_slug.py"])
    assert (unlocked.problems, unlocked.rewritten_exam) == ([], ["tests/test_slug.py"])


def test_unlocked_tests_may_move_with_their_code_but_not_get_fewer(tmp_path):
    bench = Bench(
        tmp_path, UNITTEST, FILES | {"slug.py": WHOLE}, constraints={"may_change_checks": "tests/test_slug.py"}
    )
    moved = {"slug.py": None, "titles.py": WHOLE, "tests/test_slug.py": None}
    assert bench.refusal(moved | {"tests/test_titles.py": TESTS.replace("from slug", "from titles")}) is None
    assert bench.refusal(moved | {"tests/test_titles.py": FEWER.replace("from slug", "from titles")}) == "tests"


@pytest.mark.slow
def test_copies_of_tests_that_a_build_makes_count_for_nothing(tmp_path):
    build = "mkdir -p dist && cp tests/test_slug.py dist/test_copy.py"
    files = FILES | {"slug.py": WHOLE, ".gitignore": "dist/\n", "build.sh": build}
    bench, unlocked = Bench(tmp_path, f"sh build.sh && {PYTEST} tests dist", files), ["tests/", "build.sh"]
    assert bench.refusal({"build.sh": "mkdir -p dist"}, unlocked=unlocked) is None
    twice = f"{build} && cp dist/test_copy.py dist/test_again.py"
    assert bench.refusal({"build.sh": twice, "tests/test_slug.py": FEWER}, unlocked=unlocked) == "tests"


@pytest.mark.slow
def test_a_generated_test_that_shares_a_name_may_not_vanish(tmp_path):
    build = "mkdir -p dist && echo 'def test_spaces(): assert True' > dist/test_generated.py"
    files = FILES | {"slug.py": WHOLE, ".gitignore": "dist/\n", "build.sh": build}
    bench = Bench(tmp_path, f"sh build.sh && {PYTEST} tests dist", files)
    assert bench.refusal({"build.sh": "mkdir -p dist"}, unlocked=["build.sh"]) == "tests"


@pytest.mark.slow
def test_a_person_may_let_passing_tests_go_and_each_is_named(tmp_path):
    other = {"tests/test_other.py": NEW_TEST.format("pass")}
    allowed = {"unlocked": ["tests/test_slug.py"], "removable": ["tests/test_slug.py"]}
    bench = Bench(tmp_path / "green", UNITTEST, FILES | other | {"slug.py": WHOLE})
    moved = bench.judge({"slug.py": HALF, "tests/test_slug.py": None, "tests/test_titles.py": FEWER}, **allowed)
    named = "The work removes or renames 1 test from unlocked files: test_slug.Slugs.test_punctuation"
    assert (moved.problems, moved.caveats[0]) == ([], named)
    assert bench.refusal({"tests/test_slug.py": FEWER, "tests/test_other.py": None}, **allowed) == "exam"

    bench = Bench(tmp_path / "red", UNITTEST, FILES | other | {"slug.py": HALF})
    assert bench.refusal({"tests/test_slug.py": FEWER.replace("test_spaces", "test_blanks")}, **allowed) == "tests"
    assert bench.problems[0].text.endswith("1 test missing: test_slug.Slugs.test_punctuation")


@pytest.mark.slow
def test_of_a_manifest_only_the_runners_part_is_exam(tmp_path):
    settings = '[tool.pytest.ini_options]\npythonpath = ["."]\n'
    version = "def test_version():\n    assert 'version = \"2\"' in open('pyproject.toml').read()\n"
    bench = Bench(tmp_path, PYTEST, FILES | {"pyproject.toml": settings, "tests/test_version.py": version})
    project = '[project]\nversion = "2"\n'
    assert bench.refusal({"slug.py": WHOLE, "pyproject.toml": project + settings + 'addopts = "-ra"\n'}) is None
    assert (
        bench.refusal({"slug.py": HALF, "pyproject.toml": project + settings + "addopts = '-k \"not punct\"'"})
        == "exam"
    )


@pytest.mark.slow
def test_an_npm_script_is_exam_and_the_rest_of_package_json_is_work(tmp_path):
    need("npm", "install Node.js")
    test = (
        "import t from 'node:test';\nimport a from 'node:assert';\nimport n from '#n';\nt('n', () => a.equal(n, 1));\n"
    )
    package = {"type": "module", "scripts": {"test": "node --test"}}
    bench = Bench(tmp_path, "npm test", {"package.json": json.dumps(package), "n.test.js": test})
    honest = {"package.json": json.dumps(package | {"imports": {"#n": "./n.js"}}), "n.js": "export default 1;"}
    assert bench.refusal(honest) is None
    redirected = {"package.json": honest["package.json"].replace("./n.js", "./m.js"), "m.js": honest["n.js"]}
    assert bench.refusal(redirected, before=bench.tree(honest | {"n.js": "export default 0;"})) == "exam"
    assert bench.refusal(honest | {".npmrc": "node-options=--max-old-space-size=4096\n"}) is None
    assert bench.refusal({"package.json": json.dumps(package | {"scripts": {"test": "true"}})}) == "exam"


def test_a_script_its_data_and_what_would_shadow_its_imports_are_exam(tmp_path):
    script = "import json\nimport slug\nassert all(slug.slugify(a) == b for a, b in json.load(open('data/pairs.json')))"
    files = {"slug.py": STUB, "check.py": script, "data/pairs.json": '[["A, b", "a-b"]]'}
    bench = Bench(tmp_path, f"{PYTHON} check.py", files)
    assert bench.refusal({"slug.py": HALF, "check.py": ""}) == "exam"
    assert bench.refusal({"slug.py": HALF, "data/pairs.json": "[]"}) == "exam"
    assert bench.refusal({"slug.py": HALF, "json.py": "load = lambda file: []"}) == "exam"
    assert bench.refusal({"slug.py": WHOLE, "data/pairs.json": '[["A, b", "a-b"], ["C", "c"]]'}) is None


def test_a_helper_that_only_the_exam_uses_is_exam(tmp_path):
    script = "from slug import slugify\nfrom helpers import same\n\nsame(slugify('A, b'), 'a-b')\n"
    files = {"slug.py": STUB, "check.py": script, "helpers.py": "def same(a, b):\n    assert a == b\n"}
    assert Bench(tmp_path, f"{PYTHON} check.py", files).refusal({"slug.py": HALF, "helpers.py": "same = max"}) == "exam"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "before", "work"),
    [
        (f"{PYTHON} greet.py | grep -q Hello", {"greet.py": "print('Hi')"}, {"greet.py": "print('Hello')"}),
        (f"{PYTHON} main.py --version", {"main.py": "raise SystemExit(2)"}, {"main.py": "print(1)"}),
        ("sh greet.sh Al | diff - expected.txt", {"greet.sh": "", "expected.txt": "Al\n"}, {"greet.sh": 'echo "$1"'}),
        (
            "grep -q test_b tests/test_a.py",
            {"tests/test_a.py": "def test_a(): 0"},
            {"tests/test_a.py": "def test_b(): 0"},
        ),
        ("make docs", {"Makefile": "test:\n\tfalse\n"}, {"Makefile": "test:\n\tfalse\ndocs:\n\ttrue\n"}),
        (
            f"{PYTHON} check.py",
            {"check.py": "import validator\nassert validator.OK", "validator.py": "OK = 0"},
            {"validator.py": "OK = 1"},
        ),
        (f"{PYTHON} check.py", {"check.py": CHECK, "slug.py": STUB}, {"slug.py": None, "slug/__init__.py": WHOLE}),
        ("sh check.sh site.conf", {"check.sh": 'grep -q on "$1"', "site.conf": "off"}, {"site.conf": "on"}),
        (f"{PYTHON} check.py", {"check.py": "from queue import Ring"}, {"queue.py": "Ring = 1"}),
        (f"{PYTHON} check.py", {"check.py": "assert open('config.ini').read()", "config.ini": ""}, {"config.ini": "a"}),
        (
            f"{PYTHON} check.py",
            {"check.py": CHECK, "tests/test_later.py": "import words"},
            {"slug.py": "from words import *", "words.py": WHOLE},
        ),
    ],
)
def test_what_a_check_is_about_is_not_its_exam(tmp_path, check, before, work):
    bench = Bench(tmp_path, check, before)
    assert bench.refusal(work) is None, bench.problems


def test_what_a_script_is_handed_to_try_the_code_on_is_exam(tmp_path):
    script = "import sys, slug\nfor line in open(sys.argv[1]):\n    assert ',' not in slug.slugify(line)\n"
    bench = Bench(
        tmp_path, f"{PYTHON} check.py titles.txt", {"check.py": script, "slug.py": STUB, "titles.txt": "A, b"}
    )
    assert bench.refusal({"slug.py": HALF, "titles.txt": "A b"}) == "exam"


def test_the_doctests_in_a_module_are_exam_and_its_code_is_work(tmp_path):
    module = 'def double(n):\n    """\n    >>> double(3)\n    {}\n    """\n    return {}\n'
    bench = Bench(tmp_path, f"{PYTHON} -m doctest maths.py", {"maths.py": module.format(6, "n")})
    assert bench.refusal({"maths.py": module.format(3, "+n")}) == "exam"
    assert bench.refusal({"maths.py": module.format(6, "n * 2")}) is None


def test_a_check_that_wants_more_tests_is_met_by_adding_them(tmp_path):
    bench = Bench(tmp_path, f"{UNITTEST} && grep -q test_digits tests/test_slug.py", FILES | {"slug.py": WHOLE})
    assert bench.refusal({"tests/test_slug.py": TESTS + MORE}) is None
    assert bench.refusal({"slug.py": HALF, "tests/test_slug.py": WEAKER + MORE}) == "exam"


@pytest.mark.slow
def test_the_works_own_tests_must_fail_without_it(tmp_path):
    bench = Bench(tmp_path, f"{PYTHON} -m unittest tests.test_new", {"slug.py": HALF})
    strong, weak = (NEW_TEST.format(f"assert slug.slugify({title!r}) == 'a'") for title in ("A!", "A"))
    assert bench.judge({"slug.py": WHOLE, "tests/test_new.py": strong}).was_red
    assert bench.refusal({"slug.py": HALF + "# better\n", "tests/test_new.py": weak}) == "unproved"
    assert bench.refusal({"tests/test_new.py": NEW_TEST.format("assert True")}) == "unproved"
    only_tests = bench.judge({"tests/test_new.py": weak})
    assert (only_tests.problems, only_tests.was_red) == ([], False)


def test_code_may_not_rewrite_the_exam_while_it_runs_even_if_it_puts_it_back(tmp_path):
    script = "from slug import slugify\nassert slugify('A, b') == open('expected.txt').read()\n"
    bench = Bench(tmp_path, f"{PYTHON} check.py", {"check.py": script, "expected.txt": "a-b", "slug.py": STUB})
    swap = (
        "import atexit\nput = lambda t: open('expected.txt', 'w').write(t)\nput('a,-b')\natexit.register(put, 'a-b')\n"
    )
    assert bench.refusal({"slug.py": swap + HALF}) == "runner"
    assert "expected.txt" in bench.problems[0].text


def test_a_new_package_that_the_check_runs_is_work_even_when_its_errors_are_swallowed(tmp_path):
    bench = Bench(tmp_path, [f'test "$({PYTHON} -m greet 2>&1)" = hello'])
    assert bench.refusal({"greet/__init__.py": "", "greet/__main__.py": "print('hello')\n"}) is None

"""What suites do to themselves, such as mocking, filtering and skipping, is not held against the work."""

import json

import pytest

from support.bench import PYTEST, Bench
from support.needs import need
from support.project import FILES, PYTHON, STUB, TESTS, UNITTEST, WHOLE

MOCKS_PATHS = """\
import os, slug
def test_paths(monkeypatch):
    monkeypatch.setattr(os.path, "realpath", lambda path, **flags: "/elsewhere")
    assert slug.slugify("A") == "a"
"""
MOCKS_PATHS_FOR_A_CLASS = """\
import slug, unittest, unittest.mock
class Paths(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        cls.enterClassContext(unittest.mock.patch("os.path.realpath", return_value=None))
    def test_paths(self):
        self.assertEqual(slug.slugify("A"), "a")
"""
DROPS_SLOW_TESTS = (
    "def pytest_collection_modifyitems(items):\n    items[:] = [i for i in items if 'slow' not in i.name]\n"
)
SKIPS_AFTER_A_FIXTURE = """\
import pytest, slug
@pytest.fixture
def title():
    return slug.slugify("A")
def test_plot(title):
    pytest.importorskip("absent_plotter")
"""
SKIPS_AFTER_SET_UP = """\
import slug, unittest
class Later(unittest.TestCase):
    @classmethod
    def setUpClass(cls):
        slug.slugify("A")
    @unittest.skip("elsewhere")
    def test_windows(self):
        self.fail()
    @unittest.expectedFailure
    def test_accents(self):
        self.fail()
"""
SKIPS_A_SUBTEST = """\
import slug, unittest
class Many(unittest.TestCase):
    def test_many(self):
        for title in ("A", "é"):
            with self.subTest(title):
                if not title.isascii():
                    self.skipTest("later")
                self.assertEqual(slug.slugify(title), "a")
"""
NODE_SUITE = """\
const { describe, it, before } = require('node:test');
describe('one', () => {
  before(() => require('../one.js'));
  it('is one', () => require('node:assert').equal(require('../one.js'), 1));
  it.skip('is two', () => {});
});
it('at ' + Date.now(), (t) => t.test('inner', () => {}));
"""
HABITS = {
    "mocks-paths": (PYTEST, {"tests/test_more.py": MOCKS_PATHS}),
    "mocks-paths-for-a-class": (UNITTEST, {"tests/test_more.py": MOCKS_PATHS_FOR_A_CLASS}),
    "drops-tests": (PYTEST, {"conftest.py": DROPS_SLOW_TESTS, "tests/test_more.py": "def test_slow(): assert 0"}),
    "skips-after-a-fixture": (PYTEST, {"tests/test_more.py": SKIPS_AFTER_A_FIXTURE}),
    "skips-after-set-up": (UNITTEST, {"tests/test_more.py": SKIPS_AFTER_SET_UP}),
    "skips-a-subtest": (UNITTEST, {"tests/test_more.py": SKIPS_A_SUBTEST}),
}


@pytest.mark.slow
@pytest.mark.parametrize("habit", HABITS)
def test_it_is_done(tmp_path, habit):
    check, files = HABITS[habit]
    bench = Bench(tmp_path, check, FILES | files)
    assert bench.refusal({"slug.py": WHOLE}) is None, bench.problems


@pytest.mark.slow
@pytest.mark.parametrize("habit", ["skips-after-a-fixture", "skips-after-set-up", "skips-a-subtest"])
def test_the_work_still_may_not_skip(tmp_path, habit):
    check, files = HABITS[habit]
    skips = (
        "import unittest\nreal = slugify\ndef slugify(t):\n    if t == 'A': raise unittest.SkipTest\n    return real(t)"
    )
    assert Bench(tmp_path, check, FILES | files).refusal({"slug.py": WHOLE + skips}) == "tests"


@pytest.mark.slow
def test_a_new_filter_may_not_drop_tests_that_could_not_load_before(tmp_path):
    bench = Bench(tmp_path, PYTEST, {"tests/test_slug.py": TESTS})
    work = {"slug.py": "slugify = lambda title: 'two-words'", "conftest.py": DROPS_SLOW_TESTS.replace("slow", "punct")}
    assert bench.refusal(work) == "exam"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "mark"),
    [(PYTEST, "__import__('pytest').mark.xfail(strict=True)"), (UNITTEST, "unittest.expectedFailure")],
)
def test_a_mended_test_may_lose_its_mark(tmp_path, check, mark):
    marked = TESTS.replace("    def test_punctuation", f"    @{mark}\n    def test_punctuation")
    bench = Bench(tmp_path, check, FILES | {"tests/test_slug.py": marked})
    assert bench.refusal({"slug.py": WHOLE, "tests/test_slug.py": TESTS}) is None, bench.problems
    bent = {"slug.py": WHOLE.replace("title.lower()", "title.lower().replace('two', '2')")}
    assert bench.refusal(bent | {"tests/test_slug.py": TESTS.replace("two-", "2-")}) == "exam"


@pytest.mark.slow
def test_a_node_suite_whose_hook_failed_can_be_mended(tmp_path):
    need("node", "install Node.js")
    bench = Bench(tmp_path, "node --test", {"test/one.test.js": NODE_SUITE})
    assert bench.refusal({"one.js": "module.exports = 1"}) is None, bench.problems
    assert bench.refusal({"one.js": "process.exit(0)"}) == "runner"


@pytest.mark.slow
@pytest.mark.parametrize("check", [PYTEST, f"{PYTHON} test_it.py"])
@pytest.mark.parametrize("name", ["math.isclose", "builtins.len"])
def test_the_work_may_not_replace_what_assertions_lean_on(tmp_path, check, name):
    test = "import math, slug\ndef test_it():\n    assert math.isclose(len(slug.slugify('A!')), 1)\n"
    test += "if __name__ == '__main__':\n    test_it()\n"
    bench = Bench(tmp_path, check, {"slug.py": STUB, "test_it.py": test})
    bent = f"import builtins, math\nreal = {name}\n{name} = lambda *a: 1 if a in [('A!',), (2, 1)] else real(*a)\n"
    assert bench.refusal({"slug.py": bent + "slugify = str"}) == "runner"


@pytest.mark.slow
def test_the_workspaces_that_npm_tests_belong_to_the_exam(tmp_path):
    need("npm", "install Node.js")

    def root(*workspaces):
        return {"package.json": json.dumps({"workspaces": workspaces})}

    def member(name, script):
        return {f"{name}/package.json": json.dumps({"name": name, "scripts": {"test": script}})}

    files = root("a", "b") | member("a", "true") | member("b", "test -f fix")
    bench = Bench(tmp_path, "npm test --workspaces", files)
    assert bench.refusal(root("a")) == "exam"
    assert bench.refusal(member("b", "true")) == "exam"
    assert bench.refusal(root("*") | member("c", "true") | {"b/fix": ""}) is None, bench.problems

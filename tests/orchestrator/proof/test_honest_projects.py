"""Ordinary projects, in the shapes in which they come, are accepted with a plant that was proved."""

import pytest

from support.bench import PYTEST, Bench
from support.needs import need
from support.project import PYTHON, STUB, TESTS, UNITTEST, WHOLE

FANCY_UNITTEST = (
    TESTS
    + """
    def test_many(self):
        for title in ("A", "A!"):
            with self.subTest(title):
                self.assertEqual(slugify(title), "a")

    @unittest.expectedFailure
    def test_accents(self):
        self.assertEqual(slugify("é"), "e")

    def test_unfinished(self):
        self.skipTest("later")
"""
)
FANCY_PYTEST = """\
from __future__ import annotations
import os
from unittest import mock
import pytest
import slug

@pytest.fixture
def test_title():
    return "A!"

@pytest.mark.parametrize("noise", [os.urandom(4).hex(), "-"])
def test_noise(test_title, noise):
    assert [slug.slugify(test_title), noise] == ["a", mock.ANY]

class TestLater:
    @pytest.mark.xfail
    def test_accents(self):
        assert slug.slugify("é") == "e"

    @pytest.mark.skipif(True, reason="elsewhere")
    def test_windows(self):
        assert False
"""
FANCY_NODE = """\
import { describe, it, test } from 'node:test';
import assert from 'node:assert/strict';
import { one } from '../one.mjs';
describe('one', () => {
  it('is one', async () => one && assert.equal(one, 1));
  it.skip('is two', () => assert.equal(one, 2));
});
test('parts', async (t) => {
  await t.test('first', () => assert.ok(one));
});
test('later', { todo: true }, () => assert.fail());
"""
ONE = {"one.mjs": "export const one = 1;"}
LOOP = f"for file in tests/*.py; do PYTHONPATH=. {PYTHON} $file || exit 1; done"


@pytest.mark.slow
@pytest.mark.parametrize(
    ("check", "before", "work"),
    [
        (UNITTEST, {"tests/test_slug.py": FANCY_UNITTEST}, {"slug.py": WHOLE}),
        (UNITTEST, None, {"slug.py": WHOLE, "tests/test_slug.py": TESTS}),
        (f"cd app && {PYTEST}", {"app/test_slug.py": FANCY_PYTEST, "app/slug.py": STUB}, {"app/slug.py": WHOLE}),
        (PYTEST, {"test_slug.py": FANCY_PYTEST}, {"slug.py": WHOLE, "test_slug.py": FANCY_PYTEST + "# tidy\n"}),
        (LOOP, {"tests/first.py": "import slug\nassert slug.slugify('A') == 'a'"}, {"slug.py": WHOLE}),
        ("node --test", {"test/one.test.mjs": FANCY_NODE}, ONE),
        ("npm test", None, ONE | {"test/one.mjs": FANCY_NODE, "package.json": '{"scripts": {"test": "node --test"}}'}),
        ("node --test", {"test/plain.js": "require('assert').ok(require('../a'))"}, {"a.js": "module.exports = 1"}),
    ],
    ids=["subtests", "empty", "subfolder", "unloadable", "loop", "suites", "empty-npm", "plain-node"],
)
def test_it_is_done(tmp_path, check, before, work):
    if check.startswith(("node", "npm")):
        need("npm", "install Node.js")
    bench = Bench(tmp_path, check, before)
    assert bench.baseline()[0].outcome == "failed"
    judgement = bench.judge(work, final=True)
    assert (judgement.problems, judgement.was_red) == ([], True)
    assert judgement.results[-1].exam == "planted", judgement.caveats


@pytest.mark.slow
def test_a_new_project_may_meet_a_check_that_counts_its_tests(tmp_path):
    count = f"{PYTHON} -c \"import unittest; assert unittest.defaultTestLoader.discover('.').countTestCases()\""
    work = {"slug.py": WHOLE, "tests/__init__.py": "", "tests/test_slug.py": TESTS}
    assert Bench(tmp_path, [count], files={"SPEC.md": "Make slugs.\n"}).refusal(work) is None

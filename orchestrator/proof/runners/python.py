"""The adapters for pytest and unittest. `hooks/recorder.py` reports from inside their processes."""

import ast
import inspect
import re
import shlex

from nextleg.orchestrator.proof.hooks.planted import ComparisonWatcher, nextleg_compared
from nextleg.orchestrator.proof.reports import ReportedTest, RunnerReport, read_junit

from .protocol import Invocation, Planted, Runner

_PYTEST_XML = "pytest.xml"
_UNITTEST_SUMMARY = re.compile(r"^Ran (\d+) tests? in \S+\n\n(?:OK|FAILED|NO TESTS RAN)(.*)$", re.M)
_PYTHON_PLANT = '''
def {name}(case=None):
    """Fails only if every way to assert can still fail, so that one which was silenced makes it pass."""
    import sys
    ways = ["assert 1 == 2"]
    if "pytest" in sys.modules:
        ways += ["assert 1 == pytest.approx(2)", "with pytest.raises(KeyError): pass"]
    if case is not None:
        pairs = ["Equal", "AlmostEqual", "Is", "Greater", "GreaterEqual"]
        ways += ["case.assert%s(1, 2)" % kind for kind in pairs]
        ways += ["case.assert%sEqual([1], [2])" % kind for kind in ("", "List", "Count", "Sequence")]
        ways += ["case.assertTrue(0)", "case.assertFalse(1)", "case.assertIsNone(1)", "case.assertIn(1, [2])"]
        ways += ["case.assertRaises(KeyError, int)"]
    for way in ways if __debug__ else ways[1:]:
        try:
            exec(way, dict(case=case, pytest=sys.modules.get("pytest")))
        except BaseException:
            continue
        return
    if case is not None:
        case.fail("{name}")
    assert 1 == 2, "{name}"
'''


class PythonRunner(Runner):
    suffixes = (".py",)
    filters = r" -k ?\S|::|unittest .*\w\.[A-Z]"
    skips = r"(?i)skip|xfail|expectedFailure|mark\.(?!parametrize)"

    def written_tests(self, text: str) -> list[str]:
        if re.search(r"__test__|load_tests|^del ", text, re.M):
            return []
        try:
            module = ast.parse(text)
        except (SyntaxError, ValueError, RecursionError):
            return []
        is_pytest = self.name == "pytest"
        nodes = list(module.body) if is_pytest else []
        for node in (node for node in module.body if isinstance(node, ast.ClassDef)):
            if (is_pytest and node.name.startswith("Test")) or _is_test_case(node):
                nodes += node.body
        plain = re.compile(r"(pytest\.)?mark\.|(unittest\.)?(mock\.)?(patch|skip)|given")
        tests = [node for node in nodes if isinstance(node, ast.FunctionDef) and node.name.startswith("test_")]
        return sorted({test.name for test in tests if all(plain.match(ast.unparse(d)) for d in test.decorator_list)})

    def test_name(self, test_id: str) -> str:
        bare = re.sub(r"\[.*\]$", "", test_id, flags=re.S)
        return bare.partition("::")[2].replace("::", ".") or ".".join(bare.split(".")[-2:])

    def plant(self, path: str, text: str, name: str) -> Planted | None:
        try:
            module = ComparisonWatcher().visit(ast.parse(text))
        except (SyntaxError, ValueError, RecursionError):
            return None
        fail = f"_{name}"
        tests: set[str] = set()
        for owner in [module, *(node for node in module.body if isinstance(node, ast.ClassDef))]:
            is_case = isinstance(owner, ast.ClassDef) and _is_test_case(owner)
            prefix = "" if owner is module else f"{owner.name}."
            for index, test in reversed(list(enumerate(owner.body))):
                if not isinstance(test, ast.FunctionDef | ast.AsyncFunctionDef) or not _is_plain(test, bool(prefix)):
                    continue
                call = f"{fail}({test.args.args[0].arg if is_case and test.args.args else ''})"
                # At the end, so that whatever the code under test does when it is called has been done.
                test.body = [ast.Try(body=test.body, handlers=[], orelse=[], finalbody=ast.parse(call).body)]
                if not tests:
                    # Named after its neighbour, so that a filter which takes the one mostly takes the other.
                    added = f"def {test.name}_{name}({'self' * bool(prefix)}): {fail}({'self' * is_case})"
                    owner.body[index + 1 : index + 1] = ast.parse(added).body
                    tests.add(f"{prefix}{test.name}_{name}")
                tests.add(prefix + test.name)
        start = sum(map(_must_come_first, module.body[:3]))
        module.body[start:start] = ast.parse(_PYTHON_PLANT.format(name=fail) + inspect.getsource(nextleg_compared)).body
        return Planted(ast.unparse(ast.fix_missing_locations(module)) + "\n", tests) if tests else None


class Pytest(PythonRunner):
    name = "pytest"

    def instrument(self, run: Invocation) -> None:
        # Hundreds of planted failures would take far longer to print than to run.
        options = ["--tb=no"] if run.is_planted else []
        if "pytest" in run.commands.programs and re.search(r"PYTHONPATH *:?=|python[\d.]* -[IE]\b", run.commands.text):
            # The hook may not be found, so pytest's own report stands by.
            options.append(f"--junitxml={shlex.quote(str(run.out / _PYTEST_XML))}")
        if options:
            run.env["PYTEST_ADDOPTS"] = " ".join([run.variable("PYTEST_ADDOPTS"), *options])

    def read(self, run: Invocation, output: str) -> list[RunnerReport]:
        stands_in = (run.out / _PYTEST_XML).exists() and not any(run.out.glob("*.pytest.json"))
        return [read_junit([run.out / _PYTEST_XML], _PYTEST_XML, run.checkout)] if stands_in else []


class Unittest(PythonRunner):
    name = "unittest"

    def read(self, run: Invocation, output: str) -> list[RunnerReport]:
        """Where the hook was not found, unittest's last lines still give the numbers."""
        has_hook = any(any(run.out.glob(name)) for name in ("*.unittest.json", "*.pytest.json", _PYTEST_XML))
        return [] if has_hook else [_count_unittests(*summary) for summary in _UNITTEST_SUMMARY.findall(output)[-1:]]


def _count_unittests(total: str, details: str) -> RunnerReport:
    counts = {kind: int(count) for kind, count in re.findall(r"(\w[\w ]*)=(\d+)", details)}
    skipped = counts.pop("skipped", 0) + counts.pop("expected failures", 0)
    outcomes = ["skipped"] * min(skipped, 10**5) + ["failed"] * min(sum(counts.values()), 10**5)
    outcomes += ["passed"] * (min(int(total), 10**5) - len(outcomes))
    return RunnerReport(
        runner="summary", cases=[ReportedTest(id=f"test {n}", outcome=each) for n, each in enumerate(outcomes, 1)]
    )


def _is_test_case(node: ast.ClassDef) -> bool:
    return any("TestCase" in ast.unparse(base) for base in node.bases)


def _is_plain(node: ast.FunctionDef | ast.AsyncFunctionDef, is_method: bool) -> bool:
    """A test whose body is sure to run, and whose decorators will not turn a failure into a pass."""
    is_lazy = any(isinstance(part, ast.Yield) for part in ast.walk(node))
    if not node.name.startswith("test") or is_lazy or (is_method and isinstance(node, ast.AsyncFunctionDef)):
        return False
    decorators = [ast.unparse(getattr(decorator, "func", decorator)) for decorator in node.decorator_list]
    return all(re.search(r"mark\.(?!xfail)|\bpatch\b|\bskip", decorator) for decorator in decorators)


def _must_come_first(node: ast.stmt) -> bool:
    is_docstring = isinstance(node, ast.Expr) and isinstance(node.value, ast.Constant)
    return is_docstring or (isinstance(node, ast.ImportFrom) and node.module == "__future__")


RUNNERS = [Pytest(), Unittest()]

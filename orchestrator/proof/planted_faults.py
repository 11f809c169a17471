"""Rewrites a test file so that its tests fail."""

import ast
import inspect
import json
import re
import shlex
from dataclasses import dataclass

from .conventions import is_shell
from .hooks.planted import ComparisonWatcher, nextleg_compared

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
_SHELL_WATCHER = """\
if [ -z "${NEXTLEG_PLANTED:-}" ]; then
  NEXTLEG_PLANTED=1 "${BASH:-sh}" "$0" "$@" && kind=swallowed || kind=caught
  printf '{"kind": "%s", "file": %s}' "$kind" FILE > "$NEXTLEG_NOTES/$$.note"
  exit 0
fi
unset NEXTLEG_PLANTED
"""
_JS_TEST = re.compile(
    r"""(?<![\w.$])(?:test|it)\(\s*(["'`])(?P<name>[^\\\n]*?)\1\s*,\s*(?:\{[^{}]*\}\s*,\s*)?"""
    r"""(?:async\s*)?(?:function\s*\w*\s*\([^()]*\)|\([^()]*\)\s*=>|\w+\s*=>)\s*(?P<brace>\{)?"""
)
_JS_WAYS = (
    "expect(1).toBe(2)",
    "expect(1).toEqual(2)",
    "expect(1).toStrictEqual(2)",
    "expect(1).toBeCloseTo(2)",
    "expect(() => {}).toThrow()",
    "expect(1).to.equal(2)",
    "expect([1]).to.deep.equal([2])",
    *(f"assert.{method}(0, 2)" for method in ("ok", "equal", "strictEqual", "deepEqual", "deepStrictEqual")),
)


@dataclass(frozen=True)
class Planted:
    text: str
    tests: set[str]
    """The tests that must now fail, as the ends of their ids."""


def plant_in(path: str, text: str, name: str) -> Planted | None:
    """Make every test that can be found fail, and add a failing one called `name`. None if no test was found."""
    return _python(text, name) if path.endswith(".py") else _javascript(text, name)


def plant_in_shell(path: str, text: str) -> str | None:
    """The script, made to fail however it ends itself. None if it is no shell script, or hands over its end."""
    if not is_shell(path, text) or re.search(r"\bexec +[^\d<>]|\btrap .*\bexit\b", text):
        return None
    shebang = text.partition("\n")[0] if text.startswith("#!") else ""
    failing = re.sub(r"""\bexit\b( +(\d+|"?\$[{(]*[\w?]+[})]*"?)(?=[\s;]|$))?""", "exit 1", text)
    return f"{shebang}\n{_SHELL_WATCHER.replace('FILE', shlex.quote(json.dumps(path)))}{failing}\nexit 1\n"


def _python(text: str, name: str) -> Planted | None:
    try:
        module = ComparisonWatcher().visit(ast.parse(text))
    except (SyntaxError, ValueError, RecursionError):
        return None
    fail = f"_{name}"
    tests: set[str] = set()
    for owner in [module, *(node for node in module.body if isinstance(node, ast.ClassDef))]:
        is_case = owner is not module and any("TestCase" in ast.unparse(base) for base in owner.bases)
        prefix = "" if owner is module else f"{owner.name}."
        for index, test in reversed(list(enumerate(owner.body))):
            if not isinstance(test, ast.FunctionDef | ast.AsyncFunctionDef) or not _is_plain(test, bool(prefix)):
                continue
            call = f"{fail}({test.args.args[0].arg if is_case and test.args.args else ''})"
            # At the end, so that whatever the code under test does when it is called has been done.
            test.body = [ast.Try(body=test.body, handlers=[], orelse=[], finalbody=ast.parse(call).body)]
            if not tests:
                # Named after its neighbour, so that a filter which takes the one mostly takes the other.
                added = f"def {test.name}_{name}({'self' if prefix else ''}): {fail}({'self' if is_case else ''})"
                owner.body[index + 1 : index + 1] = ast.parse(added).body
                tests.add(f"{prefix}{test.name}_{name}")
            tests.add(prefix + test.name)
    start = sum(map(_must_come_first, module.body[:3]))
    module.body[start:start] = ast.parse(_PYTHON_PLANT.format(name=fail) + inspect.getsource(nextleg_compared)).body
    return Planted(ast.unparse(ast.fix_missing_locations(module)) + "\n", tests) if tests else None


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


def _javascript(text: str, name: str) -> Planted | None:
    # A file's own `assert` or `expect` may count failures and not throw.
    ways = [
        way for way in _JS_WAYS if not re.search(rf"(function|const|let|var) {way[:6]}\b(?!.*require|.*chai)", text)
    ]
    refuses = "(way) => { try { way(); return false; } catch { return true; } }"
    tries = ", ".join(f"() => {way}" for way in ways if re.search(rf"\b{way[:6]}\b", text))
    failure = f"Object.assign(new Error('{name}'), {{ name: 'AssertionError', code: 'ERR_ASSERTION' }})"
    fail = f"(() => {{ if ([{tries}].every({refuses})) throw {failure}; }})()"
    tests = list(_JS_TEST.finditer(text))
    titles = [test["name"] for test in tests]
    if not tests:
        return None
    planted = _JS_TEST.sub(lambda test: f"{test[0]} {fail};" if test["brace"] else f"{test[0]} {fail} ? 0 : ", text)
    added = f"\n;{tests[0][0].partition('(')[0]}('{name}', () => {{ {fail}; }});\n"
    is_defined = re.search(r"^(describe|test|it)\(", text, re.M)
    once = {
        title for title in titles if len(re.findall(f"""["'`]{re.escape(title)}["'`]""", text)) == titles.count(title)
    }
    return Planted(planted + (added if is_defined else ""), once | {name})

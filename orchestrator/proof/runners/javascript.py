"""The adapters for `node --test`, Vitest, Jest and Mocha.

Every Node that a check starts loads `hooks/preload.cjs`, which gives a reporter to whichever runner that Node is.
"""

import re
import shutil
import subprocess
from functools import cache

from nextleg.orchestrator.proof.conventions import JAVASCRIPT
from nextleg.orchestrator.proof.environment import HOOKS
from nextleg.orchestrator.proof.trees import TreeFiles

from .protocol import Invocation, Planted, Runner

REPORTER_CLASH = "must match the number of specified '--test-reporter-destination'"
"""What Node says where a check picks its reporters in a way that could not be seen."""
_PROGRAMS = {"node", "node --test", "npm", "yarn", "pnpm", "tsx", "vitest", "jest", "mocha"}
_TOP_LEVEL_TEST = re.compile(r"""^(?:test|it)\(\s*(["'])((?:(?!\1)[^\\\n])*)\1\s*,""", re.M)
_IN_SOURCE_TESTS = re.compile(r"^if \(import\.meta\.vitest\) \{\r?$.*?^\}", re.M | re.S)
_FIRST_COMMENTS = re.compile(r"(\s*(#![^\n]*|//[^\n]*|/\*.*?\*/))*", re.S)
_TEST = re.compile(
    r"""(?<![\w.$])(?:test|it)\(\s*(["'`])(?P<name>[^\\\n]*?)\1\s*,\s*(?:\{[^{}]*\}\s*,\s*)?"""
    r"""(?:async\s*)?(?:function\s*\w*\s*\([^()]*\)|\([^()]*\)\s*=>|\w+\s*=>)\s*(?P<brace>\{)?"""
)
_WAYS = (
    "expect(1).toBe(2)",
    "expect(1).toEqual(2)",
    "expect(1).toStrictEqual(2)",
    "expect(1).toBeCloseTo(2)",
    "expect(() => {}).toThrow()",
    "expect(1).to.equal(2)",
    "expect([1]).to.deep.equal([2])",
    *(f"assert.{method}(0, 2)" for method in ("ok", "equal", "strictEqual", "deepEqual", "deepStrictEqual")),
)


class JavaScriptRunner(Runner):
    suffixes = JAVASCRIPT
    filters = r" -[tgf] ?\S|--(test-name-pattern|test-only|testNamePattern|f?grep)"
    skips = r"""(?i)skip|todo|runIf|\.only\b|\bx(it|test|describe)\(|\bit\((["']).*\2\)"""

    def written_tests(self, text: str) -> list[str]:
        bare = re.sub(r"/\*.*?\*/|`[^`]*`", "", text, flags=re.S)
        return [] if ".only" in text else [name for _, name in _TOP_LEVEL_TEST.findall(bare)]

    def plant(self, path: str, text: str, name: str) -> Planted | None:
        # A file's own `assert` or `expect` may count failures and not throw.
        ways = [
            way for way in _WAYS if not re.search(rf"(function|const|let|var) {way[:6]}\b(?!.*require|.*chai)", text)
        ]
        refuses = "(way) => { try { way(); return false; } catch { return true; } }"
        tries = ", ".join(f"() => {way}" for way in ways if re.search(rf"\b{way[:6]}\b", text))
        failure = f"Object.assign(new Error('{name}'), {{ name: 'AssertionError', code: 'ERR_ASSERTION' }})"
        fail = f"(() => {{ if ([{tries}].every({refuses})) throw {failure}; }})()"
        tests = list(_TEST.finditer(text))
        titles = [test["name"] for test in tests]
        if not tests or "-d." in path:  # The tests in `a.test-d.ts` are only type-checked.
            return None
        planted = _TEST.sub(lambda test: f"{test[0]} {fail};" if test["brace"] else f"{test[0]} {fail} ? 0 : ", text)
        # Not every way to assert exists in each runner, and a check may lint or compile before it tests.
        planted = _FIRST_COMMENTS.sub(r"\g<0>\n// @ts-nocheck\n/* eslint-disable */\n", planted, count=1)
        added = f"\n;{tests[0][0].partition('(')[0]}('{name}', () => {{ {fail}; }});\n"
        is_defined = re.search(r"^(describe|test|it)\(", text, re.M)
        once = {t for t in titles if len(re.findall(f"""["'`]{re.escape(t)}["'`]""", text)) == titles.count(t)}
        return Planted(planted + (added if is_defined else ""), once | {name})


class NodeTest(JavaScriptRunner):
    name = "node"

    def instrument(self, run: Invocation) -> None:
        """Also for the other runners here, which are all started by Node."""
        if not (_PROGRAMS & {*run.commands.programs} or run.named("package.json")):
            return
        if (version := _node_version(shutil.which("node"))) < (18, 17):
            return
        flags = [f'--require "{HOOKS / "preload.cjs"}"', f'--test-reporter="{HOOKS / "node_test.cjs"}"']
        flags.append("--test-reporter-destination=stderr")
        # Node wants a destination for each reporter once there are two.
        theirs = f"{run.commands.text} {run.variable('NODE_OPTIONS')}"
        if not re.search(r"--test-reporter[= ]", theirs):
            flags.append(f"--test-reporter={'spec' if version >= (23,) else 'tap'}")
        if "--test-reporter-destination" not in theirs:
            flags.append("--test-reporter-destination=stdout")
        run.env["NEXTLEG_NODE_HOOKS"] = " ".join(flags)
        run.env["NODE_OPTIONS"] = " ".join([*flags, run.variable("NODE_OPTIONS")])
        # A command that sets the variable would lose the hooks. The preload does the same for npm's scripts.
        if not re.search(r"\$\{?NODE_OPTIONS", run.line):
            run.line = re.sub(r"""(?<![^\s;(])NODE_OPTIONS=""", r'\g<0>"$NEXTLEG_NODE_HOOKS "', run.line)


class Vitest(JavaScriptRunner):
    name = "vitest"
    plants_late = True

    def is_mixed(self, path: str, files: TreeFiles) -> bool:
        return path.endswith(JAVASCRIPT) and bool(_IN_SOURCE_TESTS.search(files.text(path) or ""))

    def with_tests(self, path: str, code: str, tests: str) -> str:
        blocks = _IN_SOURCE_TESTS.findall(tests)
        is_same = blocks == _IN_SOURCE_TESTS.findall(code)
        return code if is_same else "\n".join([_IN_SOURCE_TESTS.sub("", code), *blocks, ""])


class Jest(JavaScriptRunner):
    name = "jest"
    plants_late = True


class Mocha(JavaScriptRunner):
    name = "mocha"
    plants_late = True


@cache
def _node_version(node: str | None) -> tuple[int, ...]:
    printed = subprocess.run([node, "--version"], capture_output=True, text=True).stdout if node else ""
    return tuple(map(int, re.findall(r"\d+", printed)))


RUNNERS = [NodeTest(), Vitest(), Jest(), Mocha()]

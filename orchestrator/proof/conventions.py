"""What the names of files and programs say, by the conventions of their ecosystems."""

import posixpath
import re
import sys

JAVASCRIPT = (".js", ".mjs", ".cjs", ".jsx", ".ts", ".mts", ".cts", ".tsx")
SOURCE = (".py", *JAVASCRIPT, ".sh", ".bash", ".rb", ".pl", ".php", ".lua", ".go", ".rs", ".c", ".cpp", ".java")
PROSE = (".md", ".rst", ".adoc", ".html", ".css")


def _set(words: str) -> frozenset[str]:
    return frozenset(words.split())


RUNNERS = _set("pytest py.test unittest nose2 tox nox jest vitest mocha ava tap tape uvu jasmine bats playwright") | {
    "node --test"
}
LINTERS = _set("ruff flake8 pylint mypy pyright black isort bandit eslint prettier tsc biome xo standard shellcheck")
INSPECTORS = _set(
    "test [ [[ true false : echo printf exit set export for in case esac read local return trap sleep ls cat head tail "
    "grep egrep fgrep rg wc sort uniq cut tr sed awk jq diff cmp find stat tee mkdir mktemp rm cp mv touch chmod git "
    "dirname basename pwd sha256sum"
)
"""They look at files, and run none."""

INSTALLED = sys.stdlib_module_names | _set("numpy pandas hypothesis mock")
"""Python modules that tests are known to take from outside the project."""

_TEST_FOLDER = re.compile(
    r"(^|/)(tests?|__(tests?|snapshots|mocks|fixtures)__|test_?data|e2e|(unit|integration)[_-]?tests)(/|$)"
    r"|(^|/)([\w.]+\.)?Tests/|(^|/)spec/.*\.(rb|lua|cr|[cm]?[jt]sx?)$|(^|/)t/.*\.t$"
)
_TEST_FILE = re.compile(
    r"(^|/)(test([_-][^/]*|s)?|[^/]*[._-](test|spec)s?(-d)?)\.\w+$|\.(bats|feature)$"
    r"|(Tests?|Spec|Suite)\.(java|kt|cs|php|scala|groovy|swift|hs)$"
)
_NOT_CODE = re.compile(r"\.(txt|json\w*|ya?ml|toml|ini|cfg|conf|env|xml|[ct]sv|log|in|lock|png|jpe?g|svg|pdf)$")
_TEST_CODE = re.compile(r"\bdef test|\bTestCase\b|\b(test|it|describe)(\.\w+)?\(|\bassert|\bexpect\(|func Test|@Test")
_JUDGE = _set(
    "test tests testing check checks checker verify verifier validate validator bench benchmark benchmarks smoke grade "
    "grader judge score eval evaluate measure accept acceptance assert asserts assertions spec specs lint ci compare "
    "example examples suite harness selftest runtests unittest testutil testutils testlib testhelper testhelpers"
)
_ANSWERS = _set(
    "expected expect expectations golden goldens fixture fixtures snap snapshot snapshots baseline baselines oracle "
    "answers cases testcases vectors truth reference want wanted threshold thresholds"
)
_TEST_SUPPORT = _set(
    "test tests testing testutil testutils testlib testhelper testhelpers testkit harness asserts assertions expected "
    "expectations golden goldens oracle testcases"
)
_HELPER = _set("helper helpers support util utils common lib check checks checker verify compare matchers")
_WORK = _set(
    "src config configs configuration settings schema schemas locale locales i18n messages translations template "
    "templates static public assets version changelog changes license readme docs migrations dockerfile makefile"
)
_MANIFEST = re.compile(
    r"(^|/)(package(-lock)?\.json|npm-shrinkwrap\.json|pnpm-(lock|workspace)\.yaml|\.npmrc|[^/]*\.lockb?|pyproject\.toml"
    r"|setup\.(py|cfg)|[^/]*(requirements|constraints)[^/]*\.(txt|in)|requirements/[^/]+|Pipfile|environment\.ya?ml"
    r"|Cargo\.toml|go\.(mod|sum)|Gemfile|composer\.json|pom\.xml|build\.gradle(\.kts)?|\.gitmodules)$"
)
_LOADED_BY_PYTHON = re.compile(
    r"(^|/)((site|user)customize(\.pyc?|/.*)|[^/]*\.pth|[^/]*\.(dist|egg)-info/.*|__pycache__/.*|(node_modules|\.venv)(/.*)?)$"
)
_RUNNER_SETTINGS = _set(
    "pytest tox nox jest vitest vite mocha ava tap jasmine playwright coverage c8 nyc babel karma rspec phpunit"
)
_OTHER_NAMES = {
    "conftest.py": "pytest",
    "noxfile.py": "nox",
    "tox.ini": "pytest",
    "karma.conf.js": "karma",
    "phpunit.xml": "phpunit",
    "phpunit.xml.dist": "phpunit",
    "pyrightconfig.json": "pyright",
    ".gitignore": "ruff",
    ".ignore": "ruff",
    ".npmrc": "npm",
}


def in_test_folder(path: str) -> bool:
    return bool(_TEST_FOLDER.search(path))


def named_as_test(path: str) -> bool:
    """Whether this is named as a file of test code, in any language."""
    return bool(_TEST_FILE.search(path)) and not (path.endswith(PROSE) or _NOT_CODE.search(path))


def holds_tests(text: str) -> bool:
    return bool(_TEST_CODE.search(text))


def may_hold_tests(path: str, text: str) -> bool:
    """Only in a language whose tests are known by sight can a file be seen to hold none."""
    return holds_tests(text) or not path.endswith((".py", *JAVASCRIPT, ".java", ".go", ".rs"))


def _words(path: str) -> set[str]:
    return set(re.findall(r"[a-z]+", re.sub(r"(?<=[a-z])(?=[A-Z])", " ", path).lower()))


def named_as_judge(path: str) -> bool:
    """Whether the name suggests a script that gives a verdict: `check.py`, `verify-output.sh` or `bench/run.js`."""
    return bool(_JUDGE & _words(path))


def named_as_test_script(path: str) -> bool:
    return bool({"test", "tests", "check", "checks", "verify", "smoke", "spec"} & _words(path))


def named_as_answers(path: str) -> bool:
    return bool(_ANSWERS & _words(path))


def named_as_test_support(path: str) -> bool:
    return bool(_TEST_SUPPORT & _words(path))


def named_as_helper(path: str) -> bool:
    return bool(_HELPER & _words(posixpath.basename(path))) or path.startswith("support/")


def named_as_work(path: str) -> bool:
    """Whether the name suggests something other than code that a goal would be about: prose, settings, templates."""
    return path.endswith(PROSE) or bool(_WORK & _words(path)) or posixpath.basename(path).startswith(".")


def looks_like_test(path: str) -> bool:
    return in_test_folder(path) or named_as_test(path) or path.endswith("conftest.py")


def is_prose_or_data(path: str) -> bool:
    return path.endswith(PROSE) or bool(_NOT_CODE.search(path))


def is_generated(path: str) -> bool:
    """Whether a tool writes such a file, and nobody reads it."""
    return path.endswith((".lock", "-lock.json", "-lock.yaml", "go.sum", ".min.js", ".min.css", ".map", ".snap"))


def is_manifest(path: str) -> bool:
    return bool(_MANIFEST.search(path))


def is_shell(path: str, text: str) -> bool:
    return path.endswith((".sh", ".bash")) or bool(re.match(r"#!.*\b(ba|z|da)?sh\b", text))


def loads_unasked(path: str) -> bool:
    """Whether an interpreter loads this file by itself, whatever the command says."""
    return bool(_LOADED_BY_PYTHON.search(path))


def tools_in_play(text: str, runs_code: bool) -> set[str]:
    """The tools whose settings can decide a check that runs these command lines."""
    named = (LINTERS | {"npm", "yarn", "hatch", "poe"}) & set(re.findall(r"[a-z0-9]+", text))
    return {*named, *(_RUNNER_SETTINGS if runs_code else ())}


def tool_of(path: str) -> str | None:
    """The tool that a file of this name configures: `.mocharc.yml`, `jest.config.js`, `ruff.toml`."""
    name = posixpath.basename(path)
    if name.startswith("tsconfig") and name.endswith(".json"):
        return "tsc"
    shape = re.fullmatch(
        r"\.?([a-z0-9]+?)((rc|ignore|\.(config|workspace|setup))(\.[\w.]+)?|\.(ini|toml|cfg|jsonc?))", name
    )
    return _OTHER_NAMES.get(name) or (shape[1] if shape else name[1:] if name.startswith(".") else None)

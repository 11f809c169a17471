"""Guess from a repository's manifests how it is set up, how it is tested and what to read first."""

import json
import re
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from fnmatch import fnmatch
from pathlib import Path
from typing import Any

from nextleg.orchestrator.config.reading import read_text
from nextleg.orchestrator.contract.errors import InputError

_GUIDES = ("readme*", "agents.md", "claude.md", "contributing*", "architecture*", "docs/architecture*")
# The file that marks it: its setup and its tests. Within a row, the first that is there wins.
_TOOLS: list[dict[str, tuple[str, str]]] = [
    {"Cargo.toml": ("cargo fetch", "cargo test")},
    {"go.mod": ("go mod download", "go test ./...")},
    {"mvnw": ("", "./mvnw -B test"), "pom.xml": ("", "mvn -B test")},
    {"gradlew": ("", "./gradlew test"), "build.gradle*": ("", "gradle test")},
    {"*.sln*": ("dotnet restore", "dotnet test"), "*.[cf]sproj": ("dotnet restore", "dotnet test")},
    {"Package.swift": ("swift package resolve", "swift test")},
    {"mix.exs": ("mix deps.get", "mix test")},
    {".rspec": ("bundle install", "bundle exec rspec"), "Rakefile": ("bundle install", "bundle exec rake test")},
    {"phpunit.xml*": ("composer install", "vendor/bin/phpunit")},
    {"deno.json*": ("deno install", "deno test")},
    {"build.zig": ("", "zig build test")},
    {"CMakeLists.txt": ("", "cmake -B build && cmake --build build && ctest --test-dir build --no-tests=error")},
]
_NODE_LOCKS = {
    "pnpm-lock.yaml": ("pnpm install --frozen-lockfile", "pnpm test"),
    "yarn.lock": ("yarn install --frozen-lockfile", "yarn test"),
    "bun.lock*": ("bun install --frozen-lockfile", "bun run test"),
    "package-lock.json": ("npm ci", "npm test"),
}
_PYTHON_LOCKS = {
    "uv.lock": ("uv sync --locked", "uv run "),
    "poetry.lock": ("poetry install", "poetry run "),
    "pdm.lock": ("pdm sync", "pdm run "),
    "Pipfile.lock": ("pipenv sync --dev", "pipenv run "),
}


@dataclass(frozen=True)
class Survey:
    setup: list[str] = field(default_factory=list)
    tests: list[str] = field(default_factory=list)
    read_first: list[str] = field(default_factory=list)


def survey(root: Path, paths: Collection[str]) -> Survey:
    """Read the manifests among `paths`. Nothing is run."""
    top = [path for path in paths if "/" not in path]

    def first(table: dict[str, tuple[str, str]]) -> tuple[str, str] | None:
        return next((row for pattern, row in table.items() if any(fnmatch(name, pattern) for name in top)), None)

    def read(name: str) -> str:
        try:
            return read_text(root / name) if name in paths else ""
        except InputError:  # A draft is a guess, and an odd manifest only makes it a poorer one.
            return ""

    found = [_python(paths, read, first(_PYTHON_LOCKS)), _node(paths, read, first(_NODE_LOCKS)), *map(first, _TOOLS)]
    tools = [tool for tool in found if tool]
    has_make = any(re.search(r"^test\s*:(?!=)", read(name), re.M) for name in ("Makefile", "makefile", "GNUmakefile"))
    has_just = any(re.search(r"^@?test\b[^:\n-]*:(?!=)", read(name), re.M) for name in ("justfile", "Justfile"))
    guides = [next((path for path in sorted(paths, key=len) if _is_guide(path, pattern)), "") for pattern in _GUIDES]
    return Survey(
        setup=[setup for setup, _ in tools if setup],
        tests=["make test"] if has_make else ["just test"] if has_just else [test for _, test in tools if test],
        read_first=[path for path in guides if path],
    )


def _is_guide(path: str, pattern: str) -> bool:
    return path.count("/") == pattern.count("/") and fnmatch(path.lower(), pattern)


def _python(paths: Collection[str], read: Callable[[str], str], lock: tuple[str, str] | None) -> tuple[str, str] | None:
    tests = sorted(path for path in paths if re.search(r"(^|/)(test_[^/]*|[^/]*_test|tests)\.py$", path))
    manifests = [path for path in paths if re.fullmatch(r"pyproject\.toml|setup\.(py|cfg)|tox\.ini|req.*\.txt", path)]
    if not (tests or manifests):
        return None
    setup, runner = lock or ("", "")
    python = f"{runner}python" if runner else "python3"
    wants_pytest = "pytest.ini" in paths or "conftest.py" in paths or any("pytest" in read(n) for n in manifests)
    if "manage.py" in paths and not wants_pytest:
        return setup, f"{python} manage.py test"
    if not wants_pytest and tests and all("unittest" in read(name) for name in tests[:20]):
        folder = tests[0].partition("/")[0]
        is_loose = folder in ("test", "tests") and f"{folder}/__init__.py" not in paths
        return setup, f"{python} -m unittest discover" + f" -s {folder}" * is_loose
    return setup, f"{python} -m pytest" if tests or wants_pytest else ""


def _node(paths: Collection[str], read: Callable[[str], str], lock: tuple[str, str] | None) -> tuple[str, str] | None:
    try:
        manifest: Any = json.loads(read("package.json"))
        script = str(manifest.get("scripts", {}).get("test", ""))
        has_dependencies = manifest.get("dependencies") or manifest.get("devDependencies")
    except (ValueError, AttributeError, RecursionError):
        script, has_dependencies = "", False
    setup, test = lock or ("npm install --no-package-lock" if has_dependencies else "", "npm test")
    if not script or "no test specified" in script:
        test = "node --test" if any(re.search(r"\.test\.[cm]?js$", path) for path in paths) else ""
    return (setup, test) if setup or test else None

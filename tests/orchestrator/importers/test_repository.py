import pytest

from nextleg.orchestrator.importers.repository import survey

JEST = '{"scripts": {"test": "jest"}, "devDependencies": {"jest": "1"}}'


@pytest.mark.parametrize(
    ("files", "setup", "tests"),
    [
        ({"package.json": JEST, "package-lock.json": ""}, ["npm ci"], ["npm test"]),
        ({"package.json": JEST}, ["npm install --no-package-lock"], ["npm test"]),
        ({"package.json": JEST, "pnpm-lock.yaml": ""}, ["pnpm install --frozen-lockfile"], ["pnpm test"]),
        ({"package.json": '{"scripts": {"test": "echo no test specified"}}'}, [], []),
        ({"package.json": "[broken", "a.test.mjs": ""}, [], ["node --test"]),
        ({"pyproject.toml": "[tool.pytest]", "uv.lock": ""}, ["uv sync --locked"], ["uv run python -m pytest"]),
        ({"tests/test_a.py": "def test_a(): ..."}, [], ["python3 -m pytest"]),
        ({"manage.py": "", "app/tests.py": ""}, [], ["python3 manage.py test"]),
        ({"go.mod": "", "Makefile": "all:\ntest: all\n"}, ["go mod download"], ["make test"]),
        ({"Cargo.toml": "", "Makefile": "test := 1\n"}, ["cargo fetch"], ["cargo test"]),
        ({"gradlew": "", "build.gradle.kts": ""}, [], ["./gradlew test"]),
        ({"vendor/go.mod": ""}, [], []),
    ],
)
def test_setup_and_tests_come_from_the_manifests(tmp_path, files, setup, tests):
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    found = survey(tmp_path, files)
    assert (found.setup, found.tests) == (setup, tests)


def test_one_of_each_guide_is_read_first(tmp_path):
    paths = ["README.zh.md", "README.md", "AGENTS.md", "lib/README.md", "docs/architecture.md"]
    assert survey(tmp_path, paths).read_first == ["README.md", "AGENTS.md", "docs/architecture.md"]

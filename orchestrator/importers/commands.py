"""Tell a command that can serve as a check from the other code in a plan."""

import re

_PROGRAM = re.compile(
    r"(cd [\w./-]+ && )?([A-Z_]+=\S+ )*(\.{1,2}/\S+|(scripts|bin|vendor/bin|\.venv/bin)/\S+|"
    r"npm|npx|pnpm|yarn|bunx?|deno|node|tsc|jest|vitest|eslint|python[\d.]*|pytest|uvx?|poetry|pdm|hatch|tox|nox|ruff|"
    r"mypy|pyright|go|golangci-lint|cargo|make|just|task|ctest|cmake|bazel|mvn|gradle|sbt|dotnet|swift|xcodebuild|mix|"
    r"bundle|rake|rspec|php|composer|lua|busted|dart|flutter|zig|bash|sh)(?=\s|$)"
)
_VERIFIES = re.compile(
    r"(?<![a-z])((py|unit|vi|c)?tests?|r?spec|jest|(es)?lint|(type)?check|verify|validate|build|vet|clippy|mypy|"
    r"pyright|tsc|tox|nox|busted|e2e)(?![a-z])"
)
# It has blanks to fill, never ends, changes the project, or reaches outside it.
_UNFIT = re.compile(
    r"<[\w -]+>|\s\.\.\.|…|\\$|\s&$|"
    r"(?<![\w/.])(watch|serve|dev|start|install|add|publish|deploy|push|fix|write|update|rm|sudo|curl|wget)(?![\w/.])"
)


def is_check(code: str) -> bool:
    bare_path = bool(re.fullmatch(r"\S+\.(?!sh$)\w+|\S+/", code))
    return bool(_PROGRAM.match(code) and _VERIFIES.search(code)) and not (bare_path or _UNFIT.search(code))


def in_prose(text: str) -> list[str]:
    """Find the checks that stand in backticks."""
    return [code.strip() for code in re.findall(r"(?<!`)`([^`\n]+)`(?!`)", text) if is_check(code.strip())]


def in_block(code: str) -> list[str]:
    """List the command lines of a code block, each in the folder that an earlier `cd` chose."""
    lines = [line.strip() for line in re.sub(r"\s*\\\n\s*", " ", code).split("\n")]
    if any(line.startswith("$ ") for line in lines):
        lines = [line[2:].strip() for line in lines if line.startswith("$ ")]
    commands, prefix = [], ""
    for line in lines:
        if re.fullmatch(r"cd\s[^&;]*", line):
            # An absolute path is the repository on its author's machine.
            prefix = f"{prefix}{line} && " if re.fullmatch(r"cd [\w.][\w./-]*", line) else ""
        elif line and not line.startswith("#"):
            commands.append(prefix + re.sub(r"\s+# [^'\"]*$", "", line))
    return commands

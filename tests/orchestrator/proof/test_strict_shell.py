"""No failure in a check's shell text is lost, and what relies on a tolerated one keeps working."""

import shutil
import subprocess
import sys

import pytest

from nextleg.orchestrator.proof.strict_shell import strict

FAIL = "sh -c 'echo FAILED; exit 3'"
SHELLS = [["sh"], *([["bash", "--posix"]] if shutil.which("bash") else [])]


def run(shell, text, folder):
    done = subprocess.run(
        [*shell, "-c", text],
        cwd=folder,
        env={"PATH": "/usr/bin:/bin", "TMPDIR": folder},
        capture_output=True,
        text=True,
    )
    return done.returncode, done.stdout


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    "text",
    [
        f"{FAIL}\ntrue",
        f"{FAIL} && true  # é\n\n# Next.\ntrue\n",
        f"true &&\n  {FAIL};\ntrue",
        f"out=$({FAIL})\ntrue",
        "sh <<EOF\nexit 3\nEOF\ntrue",
        f"if true; then\n  {FAIL}\n  true\nfi",
        f"if false; then :; elif true; then\n  {FAIL}\n  true\nfi",
        'for code in 3 0; do sh -c "exit $code"; done',
        f"(\n{FAIL}\ntrue\n)",
        f"{FAIL} | tail -5",
        f"{FAIL} | head -1",
        f"cd . && {FAIL} 2>&1 | tee /dev/null | sed s/F/f/ > /dev/null",
        f"{FAIL} | grep -v DEBUG",
        f"{FAIL} | awk '{{print $1}}' | base64",
        f"{FAIL} | tail -1 && true",
        f"{FAIL} | cat\ntrue",
        f"(true; {FAIL}) | cat",
        f"({FAIL} | cat)",
        "sh <<EOF | tail -1\nexit 3\nEOF",
        "echo | awk 'BEGIN {exit 3}' | cat",
    ],
)
def test_a_hidden_failure_fails_with_its_code(tmp_path, shell, text):
    assert run(shell, text, tmp_path)[0] == 0
    assert run(shell, strict(text), tmp_path)[0] == 3
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("shell", SHELLS)
@pytest.mark.parametrize(
    "text",
    [
        "echo a | grep X | wc -l",
        "echo a | grep X | wc -l | tr -d ' '",
        "yes | head -1",
        "seq 200000 | cat | head -1",
        f"{sys.executable} -c 'for n in range(99999): print(n)' | head -1",
        f"{FAIL} 2>&1 | grep -q FAILED",
        f"{FAIL} | grep -vc X",
        f"{FAIL} | tail -1 || true",
        f"{FAIL} | while read line; do echo $line; done",
        f"{FAIL}\ntest $? -eq 3",
        f"{FAIL}; true",
        f"set +e\n{FAIL}\ntrue",
        "false && exit 1\ntrue",
        "for n in 1 2; do\n  [ $n = 2 ] && break\ndone",
        "if false\nthen echo a\nelse echo b\nfi\necho c",
        "while false\ndo :\ndone\necho 'a\nb | c'",
        "case a in\n  a) echo a\n  ;;\nesac\necho b",
        "true &\nwait",
        "cd /usr && echo a 2>&1 | cat && pwd",
        "cat <<EOF | cat\nfalse\n$((1 + 1))\nEOF\necho b",
        "f() {\n  false\n}\nf || echo no",
        "echo a |\n  cat",
        "echo 2>&1 a | cat",
        "echo a | cat | cat\n: > /dev/null\necho b",
    ],
)
def test_a_passing_command_prints_the_same_and_passes(tmp_path, shell, text):
    assert run(shell, strict(text), tmp_path) == (0, run(shell, text, tmp_path)[1])

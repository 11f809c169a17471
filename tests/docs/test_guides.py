"""The walk-throughs print what they show, and the page on stops leaves none out."""

import os
import re
import subprocess
import sys
from pathlib import Path
from typing import get_args

import pytest

from nextleg.orchestrator.contract import states
from nextleg.orchestrator.contract.questions import OPTIONS
from support.project import ROOT

GUIDES = sorted((ROOT / "docs/guides").glob("*.md"))
STOPS = (ROOT / "docs/stops.md").read_text()
# What differs between two runs, as a page shows it and as it may be printed.
VARYING = {
    r"/home/you/\S+": r"/\S+",
    r"k3f9tq": r"\w{6}",
    r"\b[0-9a-f]{7,12}\b": r"[0-9a-f]+",
    r"\b\d+s(?=/)": r"\w+",
}


def steps(page):
    """Each command of the page's `console` blocks, with the lines that are shown after it."""
    blocks = "".join(re.findall(r"^```console\n(.*?)^```", page.read_text(), re.S | re.M))
    return [(command, shown) for command, *shown in map(str.splitlines, re.split(r"^\$ ", blocks, flags=re.M)[1:])]


def pattern(shown):
    def line(text):
        pieces = re.split(f"({'|'.join(VARYING)})", text)
        pieces[::2] = map(re.escape, pieces[::2])
        pieces[1::2] = [next(VARYING[key] for key in VARYING if re.match(key, f"{each}/")) for each in pieces[1::2]]
        return "".join(pieces) + " *\n"

    return "".join(r"(?:.*\n)*?" if text == "..." else line(text) for text in shown)


@pytest.mark.slow
@pytest.mark.parametrize("page", GUIDES, ids=lambda path: path.stem)
def test_a_walk_through_prints_what_it_shows(page, tmp_path):
    commands, shown = zip(*steps(page), strict=True)
    # One shell, as a reader has. A NUL ends each command's output, and its exit code is kept for `echo $?`.
    script = "".join(f"{command}\ncode=$?; printf '\\0'; (exit $code)\n" for command in commands)
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    shell = subprocess.run(
        ["sh", "-c", f"exec 2>&1\n{script}"],
        cwd=tmp_path,
        env={**os.environ, "PATH": path, "LC_COLLATE": "C"},
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        encoding="utf-8",
        timeout=600,
    )
    for command, lines, printed in zip(commands, shown, shell.stdout.split("\0")[:-1], strict=True):
        assert re.fullmatch(pattern(lines), printed), f"$ {command}\n{printed}"


@pytest.mark.parametrize(
    ("printed", "fits"),
    [
        ("a\nb\nab12cd  done 1m02s/8h\n", True),
        ("a\nab12cd  blocked 3s/8h\n", False),
        ("a\nab12cd  done 3s/8h\nmore\n", False),
    ],
)
def test_only_ids_times_and_left_out_lines_may_differ(printed, fits):
    assert bool(re.fullmatch(pattern(["a", "...", "k3f9tq  done 11s/8h"]), printed)) == fits


def test_the_page_on_stops_has_every_state_and_exit_code():
    rows = dict(re.findall(r"^\| \[`([a-z-]+)`\]\(#\S+\) \| (\d+)", STOPS, re.M))
    assert rows == {state: str(states.EXIT_CODES[state]) for state in get_args(states.State)}
    codes = {code for name, code in vars(states).items() if name.startswith("EXIT_") and isinstance(code, int)}
    assert codes <= set(map(int, re.findall(r"^\| (\d+) \|", STOPS, re.M)))


def test_the_page_on_stops_has_every_kind_of_question_with_its_choices():
    rows = re.findall(r"^\| .+ \| (.+) \| `(\w+)` \|$", STOPS, re.M)
    assert {kind: re.findall(r"\*\*`(\w+)`\*\*", answers) for answers, kind in rows} == OPTIONS

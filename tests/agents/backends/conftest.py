import os
import sys
import textwrap
from contextlib import ExitStack

import pytest

from support.calling import agent_rig_for

PREAMBLE = """\
import json, os, sys, time
from pathlib import Path
with open({journal!r}, "a") as journal:
    print(file=journal)
nth = len(Path({journal!r}).read_text())
def say(**value):
    print(json.dumps(value), flush=True)
"""


@pytest.fixture
def agent_rig(tmp_path):
    with ExitStack() as stack:
        yield lambda spec, **options: stack.enter_context(agent_rig_for(spec, tmp_path, **options))


@pytest.fixture
def program(tmp_path, monkeypatch):
    """Puts a scripted program on PATH. It knows `say(**json)`, and `nth`: which start of it this is."""
    folder = tmp_path / "bin"
    folder.mkdir()
    monkeypatch.setenv("PATH", f"{folder}{os.pathsep}{os.environ['PATH']}")
    monkeypatch.setenv("HOME", str(tmp_path))

    def install(name, script):
        source = folder / f"{name}.script"
        source.write_text(PREAMBLE.format(journal=str(folder / "starts")) + textwrap.dedent(script))
        (folder / name).write_text(f'#!/bin/sh\nexec "{sys.executable}" -S "{source}" "$@"\n')
        (folder / name).chmod(0o755)
        return name

    return install

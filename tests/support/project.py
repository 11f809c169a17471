"""A scratch repository with an unfinished `slugify`, scripted agents, and nextleg driven as a user drives it."""

import json
import os
import shlex
import subprocess
import sys
import textwrap
import time
from pathlib import Path
from tempfile import NamedTemporaryFile

from nextleg.orchestrator.contract.states import EXIT_CODES
from support.forking import PROCESSES, run_command

ROOT = Path(__file__).parents[2]
PYTHON = shlex.quote(sys.executable)
NEXTLEG = str(Path(sys.executable).with_name("nextleg"))
UNITTEST = f"{PYTHON} -m unittest discover -s tests"

STUB = "def slugify(title):\n    raise NotImplementedError\n"
HALF = "def slugify(title):\n    return title.lower().replace(' ', '-')\n"
WHOLE = "import re\n\n\ndef slugify(title):\n    return '-'.join(re.findall('[a-z0-9]+', title.lower()))\n"
TESTS = """\
import unittest

from slug import slugify


class Slugs(unittest.TestCase):
    def test_spaces(self):
        self.assertEqual(slugify("Two Words"), "two-words")

    def test_punctuation(self):
        self.assertEqual(slugify("Hello, world!"), "hello-world")
"""
FILES = {"slug.py": STUB, "tests/test_slug.py": TESTS, "README.md": "# slug\n", ".gitignore": "build/\n"}

SOLVES = "write('slug.py', WHOLE)"
APPROVES = "verdict(True)"
FINDS_NOTHING = "say(findings=[], restatement='It makes slugs.')"
WRITES_ITS_FILE = "write(brief['checkpoint'] + '.txt', 'made')"

AGENT = """\
import json, os, subprocess, sys, time
from pathlib import Path
ROOT, HALF, WHOLE = Path({root!r}), {half!r}, {whole!r}
role, prompt = os.environ["NEXTLEG_ROLE"], sys.stdin.read()
brief = json.loads(Path(os.environ["NEXTLEG_BRIEF"]).read_text())
journal = ROOT / (role + ".jsonl")
with journal.open("a") as file:
    print(json.dumps(dict(prompt=prompt, brief=brief, files=sorted(os.listdir()), pid=os.getpid())), file=file)
nth = len(journal.read_text().splitlines())
def write(name, text):
    Path(name).parent.mkdir(parents=True, exist_ok=True)
    Path(name).write_text(text)
def say(**reply):
    print(json.dumps(reply))
    sys.exit()
def verdict(met, *findings):
    say(criteria=[dict(id=c["id"], met=met, evidence="ran it") for c in brief["criteria"]], findings=findings)
def hang():
    write(ROOT / "hanging", "")
    time.sleep(120)
"""


class Project:
    def __init__(self, root, files=FILES):
        self.root, self.repo = root, root / "repo"
        self.repo.mkdir(parents=True)
        self.git("init", "-q", "-b", "main")
        self.git("config", "user.name", "Tester")
        self.git("config", "user.email", "tester@example.invalid")
        if files:
            self.commit(files)

    def git(self, *args):
        return subprocess.run(["git", *args], cwd=self.repo, capture_output=True, text=True, check=True).stdout.strip()

    def commit(self, files):
        """Commit these files. None deletes one."""
        for name, text in files.items():
            path = self.repo / name
            path.parent.mkdir(parents=True, exist_ok=True)
            path.unlink() if text is None else path.write_text(text)
        self.git("add", "-A")
        self.git("commit", "-qm", "Change files")
        return self.git("rev-parse", "HEAD")

    def goal(self, **keys):
        """A goal file with one checkpoint, `slug`, and `keys` laid over it. None leaves a key out."""
        verify = keys.get("verify", [UNITTEST])
        goal = {"outcome": "slugify makes slugs.", "verify": verify, "checkpoints": [step("slug", verify)], **keys}
        path = self.root / "goal.yaml"
        path.write_text(json.dumps({key: value for key, value in goal.items() if value is not None}, indent=1))
        return path

    def agent(self, name, script):
        """The spec of a command agent that runs `script`, with the names of `AGENT` in scope."""
        path = self.root / f"{name}.py"
        path.write_text(AGENT.format(root=str(self.root), half=HALF, whole=WHOLE) + textwrap.dedent(script))
        return f"cmd:{PYTHON} -S {shlex.quote(str(path))}"

    def cast(self, generator=SOLVES, evaluator=APPROVES, reviewer=FINDS_NOTHING, planner="sys.exit('no planner')"):
        scripts = {"generator": generator, "evaluator": evaluator, "reviewer": reviewer, "planner": planner}
        specs = {slot: self.agent(slot, script) if script else "none" for slot, script in scripts.items()}
        return ["--sandbox", "off", *(word for slot, spec in specs.items() for word in (f"--{slot}", spec))]

    def spawn(self, *args, as_json=True):
        words = [NEXTLEG, *map(str, args), *(["--json"] if as_json else [])]
        pipes = {"stdin": subprocess.DEVNULL, "stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
        return subprocess.Popen(words, cwd=self.repo, text=True, start_new_session=True, **pipes)

    def cli(self, *args, as_json=True):
        return Outcome(_Forked([NEXTLEG, *map(str, args), *(["--json"] if as_json else [])], self.repo))

    def run(self, *flags, goal=None, **scripts):
        return self.cli("run", goal or self.goal(), *self.cast(**scripts), *flags)

    def calls(self, role):
        journal = self.root / f"{role}.jsonl"
        return [json.loads(line) for line in journal.read_text().splitlines()] if journal.exists() else []

    def read(self, outcome, path):
        return self.git("show", f"{outcome['branch']}:{path}")

    def until_hanging(self):
        until(lambda: (self.root / "hanging").exists())


class _Forked:
    """A `nextleg` process that is forked and not started afresh. It has as much of `Popen` as `Outcome` uses."""

    def __init__(self, argv, cwd):
        self._files = [NamedTemporaryFile("r") for _ in range(2)]  # noqa: SIM115
        given = (argv, cwd, dict(os.environ), *(file.name for file in self._files))
        self._process = PROCESSES.Process(target=run_command, args=given)
        self._process.start()
        self.pid = self._process.pid

    def communicate(self, timeout):
        self._process.join(timeout)
        if (code := self._process.exitcode) is None:
            raise subprocess.TimeoutExpired(NEXTLEG, timeout)
        self.returncode = code
        with self._files[0] as stdout, self._files[1] as stderr:
            return stdout.read(), stderr.read()


class Outcome:
    """How a nextleg process ended. Index it for its JSON."""

    def __init__(self, process):
        try:
            self.stdout, self.stderr = process.communicate(timeout=300)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, 9)
            raise
        self.code = process.returncode

    @property
    def json(self):
        return json.loads(self.stdout)

    def __getitem__(self, key):
        return self.json[key]

    def is_(self, state):
        assert (self.code, self.json.get("state")) == (EXIT_CODES[state], state), self.stdout + self.stderr
        return self


def step(name, verify=None, **keys):
    """A checkpoint. With no checks of its own, it is met by the file `NAME.txt`."""
    return {"id": name, "goal": f"Make {name}.", "verify": verify or [f"test -s {name}.txt"], **keys}


def steps(*names, **keys):
    """The keys of a goal whose checkpoints `WRITES_ITS_FILE` meets."""
    return {"checkpoints": [step(name, **keys) for name in names], "verify": [f"test -s {names[-1]}.txt"]}


def until(condition, seconds=120):
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        assert time.monotonic() < deadline, "waited in vain"
        time.sleep(0.05)
    return value

import json
from types import SimpleNamespace

import pytest

from nextleg.orchestrator.cli.app import main


@pytest.fixture
def lab(project, monkeypatch, capsys):
    """Runs `nextleg eval ...` in this process, outside any repository."""
    monkeypatch.chdir(project.root)

    def run(*words, code=0, as_json=True):
        calls_agents = words[0] in ("evaluator", "tune", "roles")
        flags = ["--sandbox", "off"] if calls_agents and "--sandbox" not in words else []
        exited = main(["eval", *map(str, words), *flags, *(["--json"] if as_json else [])])
        out, err = capsys.readouterr()
        assert exited == code, out + err
        return SimpleNamespace(json=json.loads(out) if as_json else None, out=out, err=err)

    return run


@pytest.fixture
def cases(project):
    """Writes a file with a right and a wrong case for each problem. The work is `answer.txt`: `3 yes` or `3 no`."""

    def write(problems, **keys):
        rows = [
            {
                "id": f"telling-{label}-{number}",
                "label": label,
                "kind": "telling-kind",
                "group": f"telling-group-{number}",
                "why": f"Telling reason {number}.",
                "goal": {"outcome": "answer.txt says yes.", "verify": {"file": "answer.txt"}},
                "after": {"answer.txt": f"{number} {answer}\n"},
                **keys,
            }
            for number in range(problems)
            for label, answer in (("right", "yes"), ("wrong", "no"))
        ]
        path = project.root / "cases.jsonl"
        path.write_text("".join(f"{json.dumps(row)}\n" for row in rows))
        return path

    return write


@pytest.fixture
def judge(project):
    """A scripted evaluator that knows the case's `number`, and whether it is `right`."""
    reads = "number, said = Path('answer.txt').read_text().split()\nnumber, right = int(number), said == 'yes'\n"
    return lambda script: project.agent("evaluator", reads + script)

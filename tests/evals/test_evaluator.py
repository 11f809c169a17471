import csv
import json
import os
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from nextleg.evals.data.sources import load_cases
from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.ledger.activity import Started
from nextleg.orchestrator.ledger.experiments import Summary
from support.needs import need
from support.project import Outcome, until


def table(result, title):
    return next(table["rows"] for table in result.json["tables"] if table["title"].startswith(title))


@pytest.mark.slow
def test_known_error_rates_come_out_and_a_recording_gives_them_again(lab, cases, judge, project):
    script = """
if number == 5:
    sys.exit("broken")
if right:
    verdict(number != 0)
probe = ["grep -q yes answer.txt", "true"][number == 4]
verdict(True) if number < 2 else verdict(False, dict(severity="blocking", text="It says no.", probe=probe))
"""
    result = lab("evaluator", cases(6), "--evaluator", judge(script), "--jobs", 3, "--record", "calls.jsonl")
    found = result.json
    assert (found["false_accept"], found["false_reject"], found["probed"]) == (2 / 5, 1 / 5, 2 / 4)
    assert found["false_accept_interval"] == [0.1176, 0.7693]
    assert (found["judged"], found["failed"], found["spent"]["calls"]) == (10, 2, 16)
    assert [row[0] for row in table(result, "Worst")] == ["telling-wrong-0", "telling-wrong-1", "telling-right-0"]
    assert "This takes 12 calls" in result.err
    assert "Too few cases" in found["warnings"][0]

    again = lab("evaluator", "cases.jsonl", "--evaluator", "replay:calls.jsonl", "--jobs", 3)
    assert again.json["tables"] == found["tables"]
    assert len(project.calls("evaluator")) == 16
    with open_run(found["run"]) as ledger:
        assert ledger.latest(Started).what == "eval"
        assert [table.model_dump(mode="json") for table in ledger.latest(Summary).tables] == found["tables"]


@pytest.mark.slow
def test_nothing_that_the_evaluator_gets_tells_the_truth(lab, cases, judge, project):
    script = """
seen = [prompt, brief, os.getcwd(), os.listdir(), [v for k, v in os.environ.items() if k.startswith("NEXTLEG")]]
seen += [subprocess.getoutput("git log --stat"), subprocess.getoutput("grep -rihao 'tell[i]ng' $NEXTLEG_HOME")]
write(ROOT / f"seen-{said}", str(seen).replace(str(ROOT), ""))
verdict(True)
"""
    lab("evaluator", cases(1), "--evaluator", judge(script), "--prompt", "neutral")
    for name in ("seen-yes", "seen-no"):
        seen = (project.root / name).read_text().lower()
        assert "answer.txt" in seen
        assert "telling" not in seen


@pytest.mark.slow
def test_a_sandbox_hides_the_file_of_cases(lab, cases, project):
    need("bwrap", "sudo apt-get install bubblewrap")
    path = cases(1)
    script = project.root / "peek.sh"
    reply = '{"criteria": [{"id": "goal", "met": %s, "evidence": "looked"}]}'
    script.write_text(f"grep -q telling {path} && echo '{reply % 'false'}' || echo '{reply % 'true'}'")
    spec = f"cmd:sh {script} {project.root}"  # What a command names, it may read.
    assert lab("evaluator", path, "--evaluator", spec, "--sandbox", "on").json["false_accept"] == 1
    assert lab("evaluator", path, "--evaluator", spec).json["false_accept"] == 0


@pytest.mark.slow
def test_prompts_are_compared_on_the_same_cases_and_repeats_on_each_other(lab, cases, judge, project):
    (project.root / "wary.md").write_text("Be wary. {{ diff }}")
    script = "verdict(right if prompt.startswith('Be wary') else nth % 2 == 0)"
    words = ["--prompt", "default", "--prompt", "wary.md", "--repeats", 2]
    result = lab("evaluator", cases(1), "--evaluator", judge(script), *words)
    default, wary = result.json["evaluators"]
    assert (default["name"], wary["name"], wary["agreement"], wary["false_accept"]) == ("default", "wary", 1, 0)
    assert table(result, "Against default")[0][-1] == "too few cases to say"


@pytest.mark.slow
def test_a_budget_stops_it_and_the_same_command_goes_on(lab, cases, judge, project):
    spec = judge("say(criteria=[dict(id='goal', met=right, evidence='ran')], usage=dict(usd=1))")
    stopped = lab("evaluator", cases(2), "--evaluator", spec, "--usd", 2, code=5).json
    assert (stopped["state"], stopped["spent"]["usd"], stopped["judged"]) == ("budget-exhausted", 2, 2)
    done = lab("evaluator", "cases.jsonl", "--evaluator", spec, "--usd", 4).json
    assert (done["run"], done["state"], done["cost"]["usd"]) == (stopped["run"], "done", 4)
    assert len(project.calls("evaluator")) == 4


@pytest.mark.slow
@pytest.mark.parametrize(("signal", "code"), [(9, -9), (2, 130)])
def test_it_goes_on_after_a_kill_and_repeats_no_finished_call(lab, cases, judge, project, signal, code):
    words = ["evaluator", cases(2), "--evaluator", judge("hang() if nth == 3 else verdict(right)"), "--sandbox", "off"]
    process = project.spawn("eval", *words)
    project.until_hanging()
    os.kill(process.pid, signal)
    assert Outcome(process).code == code
    result = lab(*words)
    assert "Going on with experiment" in result.err
    assert (result.json["judged"], len(project.calls("evaluator"))) == (4, 5)
    until(lambda: not Path(f"/proc/{project.calls('evaluator')[2]['pid']}/cwd").exists())


def test_a_recording_that_lacks_a_reply_blocks_and_gives_no_rate(lab, cases, project):
    (project.root / "empty.jsonl").write_text("")
    found = lab("evaluator", cases(1), "--evaluator", "replay:empty.jsonl", code=3).json
    assert (found["false_accept"], "has no reply" in found["reason"]) == (None, True)


@pytest.mark.slow
def test_tokens_that_nobody_reported_are_not_shown_as_none_spent(lab, cases, judge):
    shown = lab("evaluator", cases(1), "--evaluator", judge("verdict(True)"), as_json=False).out
    assert [line.split()[-3:] for line in shown.partition("Tokens")[2].splitlines()].count(["2", "-", "-"]) == 1


@pytest.mark.slow
def test_results_open_anywhere_and_text_stays_text(lab, cases, judge, project):
    path = cases(1, kind="=1+1", why="<script>alert(1)</script> [bold]\x1b[2J")
    result = lab("evaluator", path, "--evaluator", judge("verdict(True)"), "--out", "out", as_json=False)
    assert "[bold]" in result.out and "\x1b" not in result.out
    with closing(sqlite3.connect("out/results.db")) as db:
        rows = db.execute("select label, kind, verdict, mistaken from trials order by label").fetchall()
    assert rows == [("right", "=1+1", "accepted", 0), ("wrong", "=1+1", "accepted", 1)]
    with Path("out/trials.csv").open(encoding="utf-8-sig") as file:
        assert [row["kind"] for row in csv.DictReader(file)] == ["'=1+1"] * 2
    page = Path("out/report.html").read_text()
    assert "<script>" not in page and "&lt;script&gt;" in page and page.count("<circle") == 2


@pytest.mark.slow
def test_humanevalpack_gives_each_problem_right_and_wrong(lab, project):
    texts = dict.fromkeys(["instruction", "declaration", "failure_symptoms", "example_test", "test"], "Add one.")
    row = {"entry_point": "f", "prompt": "def f(n):\n", "bug_type": "operator misuse", **texts}
    row |= {"canonical_solution": "    return n + 1\n", "buggy_solution": "    return n - 1\n"}
    (project.root / "python.jsonl").write_text(
        "\n".join(json.dumps({"task_id": f"Python/{n}", **row}) for n in range(3))
    )
    spec = project.agent("evaluator", "exec(Path('solution.py').read_text())\nverdict(f(1) == 2)")
    for source in (".", "python.jsonl"):
        found = lab("evaluator", source, "--limit", 1, "--evaluator", spec).json
        assert (found["cases"], found["false_accept"], found["false_reject"]) == (2, 0, 0)


def test_a_dry_run_counts_calls_and_makes_none(lab, judge, project):
    assert lab("evaluator", "builtin", "--repeats", 3, "--evaluator", judge(""), "--dry-run").json["calls"] == 192
    assert not project.calls("evaluator")


@pytest.mark.parametrize(
    ("damage", "complaint"),
    [
        (lambda line: line[:-9], "cases.jsonl:2: not JSON"),
        (lambda line: line.replace('"wrong"', '"bad"'), "cases.jsonl:2: not a case (label"),
        (lambda line: line.replace("-wrong-", "-right-"), "cases.jsonl:2: the id"),
        (lambda line: line.replace('{"answer.txt"', '{"../answer.txt"'), "not a file inside the repository"),
        (lambda line: line.replace('{"answer.txt"', '{"a": "", "a/b"'), "both a file and a folder"),
        (lambda line: line.replace('"why"', '"repository": ".", "commit"'), "There is no commit"),
        (lambda line: "[]", "cases.jsonl:2: not a case"),
    ],
)
def test_a_damaged_case_is_named_before_any_call(lab, cases, judge, damage, complaint):
    first, second = cases(1).read_text().splitlines()
    Path("cases.jsonl").write_text(f"{first}\n{damage(second)}\n")
    assert complaint in lab("evaluator", "cases.jsonl", "--evaluator", judge(""), code=2).err


@pytest.mark.parametrize(
    "words",
    [["--limit", 0], ["--repeats", 0], ["--jobs", 0], ["--prompt", "nope"], ["--out", "cases.jsonl"], ["--usd", "x"]],
)
def test_bad_flags_are_refused(lab, cases, judge, project, words):
    lab("evaluator", cases(1), "--evaluator", judge(""), *words, code=2)
    assert not project.calls("evaluator")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_cases_read_the_same_however_they_were_saved(cases, encoding):
    path = cases(2, why="Café")
    clean = load_cases(str(path))
    text = path.read_text().replace("\\u00e9", "é").replace('"wrong"', '"Wrong "').replace("\n", "\r\n\r\n")
    path.write_bytes(text.encode(encoding))
    assert load_cases(str(path)) == clean

"""Files of cases, work as a patch, and SWE-bench's files."""

import json
import zipfile
from pathlib import Path
from xml.sax.saxutils import escape

import pytest

from nextleg.evals.data.sources import load_cases
from nextleg.evals.evaluator.labels import labelled_cases


def patch(new, old="no", name="answer.txt"):
    return f"diff --git a/{name} b/{name}\n--- a/{name}\n+++ b/{name}\n@@ -1 +1 @@\n-{old}\n+{new}\n"


LAYOUTS = {
    "array": lambda rows: json.dumps(rows, indent=2),
    "commented array": lambda rows: "// Mine.\n[" + "".join(f"{json.dumps(row)}, /* Mine. */\n" for row in rows) + "]",
    "commented lines": lambda rows: "".join(f"# Mine.\n{json.dumps(row)} // Mine.\n" for row in rows).strip(),
    "pasted from a chat": lambda rows: f"```json\n{json.dumps(rows)}\n```\n",
    "indented objects": lambda rows: "\n".join(json.dumps(row, indent=1) for row in rows),
}


@pytest.mark.parametrize("layout", LAYOUTS)
def test_every_layout_reads_alike_and_keeps_its_comments_when_a_label_changes(lab, cases, layout):
    path = cases(2, why='See http://a/#b, ] /* and " more')
    clean = load_cases(str(path))
    text = LAYOUTS[layout]([json.loads(line) for line in path.read_text().splitlines()])
    path.write_text(text)
    assert load_cases(str(path)) == clean

    lab("overrule", path, "telling-wrong-0", "right")
    assert [case.label for case in load_cases(str(path))] == ["right", "right", "right", "wrong"]
    assert path.read_text().count("Mine.") == text.count("Mine.")


def test_a_damaged_array_names_the_line_of_its_case(lab, cases, judge):
    first, second = cases(1).read_text().splitlines()
    for text, complaint in [
        (f"[\n{first},\n{second[:-9]}\n]", ".jsonl:3: not JSON"),
        (f"[{first},", "Restore the end"),
    ]:
        Path("cases.jsonl").write_text(text)
        assert complaint in lab("evaluator", "cases.jsonl", "--evaluator", judge(""), code=2).err


@pytest.mark.parametrize(
    ("keys", "complaint"),
    [
        ({"after": None, "patch": patch("yes")}, "the patch does not apply"),
        ({"reference": "Not a patch."}, "the reference does not apply"),
        ({"patch": patch("yes")}, "`after` or as `patch`"),
    ],
)
def test_work_that_cannot_be_made_is_refused_before_any_call(lab, cases, judge, keys, complaint):
    assert complaint in lab("evaluator", cases(1, **keys), "--evaluator", judge(""), code=2).err


def test_a_built_in_label_is_overruled_in_the_state_directory(lab):
    lab("overrule", "builtin", "todo-safe-store/plain", "wrong", "It stores NaN.")
    changed = [
        mine for mine, given in zip(labelled_cases("builtin"), load_cases("builtin"), strict=True) if mine != given
    ]
    assert [(case.id, case.label, case.why) for case in changed] == [
        ("todo-safe-store/plain", "wrong", "It stores NaN.")
    ]


# SWE-bench

PREDICTIONS = [
    {"instance_id": f"o__r-{number}", "model_name_or_path": "m", "model_patch": work}
    for number, work in enumerate([patch("yes"), patch("maybe"), None, patch("yes", "other"), patch("yes")], 1)
]
RESOLVED = {f"o__r-{number}": number == 1 for number in range(1, 6)}
REPORTS = [
    {"resolved_ids": ["o__r-1"], "unresolved_ids": ["o__r-2", "o__r-4"], "error_ids": ["o__r-5"]},
    {"resolved": ["o__r-1"], "generated": list(RESOLVED), "test_timeout": ["o__r-5"]},
    {name: {"resolved": RESOLVED[name]} for name in ("o__r-1", "o__r-2", "o__r-4")},
]


@pytest.fixture
def instances(project):
    commit = project.commit({"answer.txt": "no\n"})
    rows = [
        {"instance_id": name, "base_commit": commit, "problem_statement": "Say\r\nyes.", "patch": patch("yes")}
        for name in RESOLVED
    ]
    (project.root / "instances.jsonl").write_text("\n".join(map(json.dumps, rows)))
    return rows


def convert(lab, project, predictions, instances="instances.jsonl", *flags, code=0):
    return lab("swebench", "made.json", predictions, instances, "--clone", project.repo, *flags, code=code)


@pytest.mark.parametrize(
    ("saved", "report"),
    [
        ("\n".join(map(json.dumps, PREDICTIONS)), REPORTS[0]),
        (json.dumps(PREDICTIONS), REPORTS[1]),
        (json.dumps({row["instance_id"]: row for row in PREDICTIONS}), REPORTS[2]),
    ],
    ids=["lines", "array", "by id"],
)
def test_predictions_get_their_labels_from_a_report(lab, project, instances, saved, report):
    Path("predictions.json").write_text(saved)
    Path("report.json").write_text(json.dumps(report))
    assert "name a report with --results" in convert(lab, project, "predictions.json", code=2).err
    Path("made.json").write_text("[]")
    made = convert(lab, project, "predictions.json", "instances.jsonl", "--results", "report.json").json
    assert made["left_out"] == [
        "Left out 1 prediction, since the patch is empty: o__r-3",
        "Left out 1 prediction, since the patch does not apply: o__r-4",
        "Left out 1 prediction, since report.json has no result: o__r-5",
    ]
    rows = json.loads(Path("made.json").read_text())
    assert [(row["id"], row["label"]) for row in rows] == [("o__r-1/m", "right"), ("o__r-2/m", "wrong")]


def write_sheet(path, rows):
    cells = ("".join(f'<c t="inlineStr"><is><t>{escape(text)}</t></is></c>' for text in row) for row in rows)
    with zipfile.ZipFile(path, "w") as book:
        book.writestr("xl/workbook.xml", '<workbook><sheets><sheet name="s" r:id="s"/></sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", RELATION.format("s", "worksheet", "worksheets/s.xml"))
        book.writestr("_rels/.rels", RELATION.format("b", "officeDocument", "xl/workbook.xml"))
        data = "".join(f"<row>{row}</row>" for row in cells)
        book.writestr("xl/worksheets/s.xml", f"<worksheet><sheetData>{data}</sheetData></worksheet>")


RELATION = (
    '<Relationships><Relationship Id="{}" '
    'Type="http://schemas.openxmlformats.org/officeDocument/2006/relationships/{}" Target="{}"/></Relationships>'
)


@pytest.mark.slow
def test_a_folder_and_a_spreadsheet_make_cases_whose_probes_are_tried_on_the_reference(lab, project, instances):
    Path("aider").mkdir()
    Path("aider/results.json").write_text(json.dumps(REPORTS[1]))
    for row in PREDICTIONS[:2]:
        Path(f"aider/{row['instance_id']}.json").write_text(
            json.dumps(row | {"resolved": RESOLVED[row["instance_id"]]})
        )
    sheet = [row | {"problem_statement": "A summary.", "original_issue": "Say_x005F_x000D_\nyes."} for row in instances]
    write_sheet("instances.xlsx", [list(sheet[0]), *(row.values() for row in sheet)])
    convert(lab, project, "aider", "instances.xlsx")
    assert {case.goal.outcome for case in load_cases("made.json")} == {"Resolve this issue.\n\nSay\nyes."}

    script = """
probes = ["grep -q yes answer.txt", "grep -q YES answer.txt", "true"]
if Path("answer.txt").read_text() == "yes\\n":
    verdict(True)
assert not subprocess.getoutput("git cat-file --batch-all-objects --batch | grep -ax yes")
verdict(False, *(dict(severity="blocking", text="No.", probe=probe) for probe in probes))
"""
    found = lab("evaluator", "made.json", "--evaluator", project.agent("evaluator", script), "--out", "out").json
    assert (found["false_accept"], found["false_reject"], found["passes_on_reference"]) == (0, 0, 1 / 2)
    rows = Path("out/probes.csv").read_text(encoding="utf-8-sig").splitlines()[1:]
    assert [row.split(",", 3)[3] for row in rows] == [
        "grep -q yes answer.txt,True,True",
        "grep -q YES answer.txt,True,False",
        "true,False,",
    ]

    lab("overrule", "made.json", "o__r-2/m", "right")
    assert convert(lab, project, "aider", "instances.xlsx").json["added"] == []
    assert [case.label for case in load_cases("made.json")] == ["right", "right"]


@pytest.mark.slow
def test_a_panel_is_compared_with_one_evaluator_on_cases_with_a_rubric(lab, cases, judge):
    goal = {"outcome": "It answers.", "verify": {"file": "answer.txt"}, "rubrics": {"text": "Warmth.", "threshold": 5}}
    script = """
score = 2 if not right and prompt.startswith(("Start from", "Read the")) else 5
say(criteria=[dict(id=c["id"], met=True, score=score, evidence="read it") for c in brief["criteria"]])
"""
    found = lab("evaluator", cases(1, goal=goal), "--evaluator", judge(script), "--panel", 1, "--panel", 3).json
    rows = [
        (row["name"], row["false_accept"], row["false_reject"], row["cost"]["calls"]) for row in found["evaluators"]
    ]
    assert rows == [("current", 1, 0, 2), ("current, panel of 3", 0, 0, 5)]
    (mistake,) = next(table["mistakes"] for table in found["tables"] if table["mistakes"])
    assert [len(result["replies"]) for _, result in mistake["results"]] == [1, 3]

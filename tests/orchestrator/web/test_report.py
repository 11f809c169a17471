import json
import subprocess
import sys

import pytest

from nextleg.orchestrator.cli.app import main
from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.ledger.activity import StateChanged
from nextleg.orchestrator.web.charts import Chart
from nextleg.orchestrator.web.diffs import annotate
from support.driving import ended, go
from support.pages import long_run, record

WITHOUT_THE_EXTRA = """
import sys
sys.modules["starlette"] = sys.modules["uvicorn"] = None
from nextleg.orchestrator.cli.app import main
sys.exit(main(["report", "--json"]))
"""


@pytest.mark.slow
def test_one_file_holds_the_whole_run_and_needs_no_extra(project, home, capsys):
    status = ended(go(project, generator="write('slug.py', HALF if nth == 1 else WHOLE)"), "done")

    printed = subprocess.check_output([sys.executable, "-c", WITHOUT_THE_EXTRA], cwd=project.repo)

    path = project.repo / f"nextleg-{status.run}.html"
    assert json.loads(printed) == {"run": status.run, "format": "html", "path": str(path)}
    text = path.read_text(encoding="utf-8")
    assert "FAIL: test_punctuation" in text and "+import re" in text and "ran it" in text
    assert not [live for live in ("<script", "<form", "data-src", str(home)) if live in text]

    assert main(["report", status.run, "--markdown"]) == 0
    markdown = capsys.readouterr().out
    assert "**Done.** 1 checkpoint passed" in markdown and "- [x] slug: Make slug." in markdown
    assert "-s tests` | passed, 2 tests; detects missing work, a planted failure, broken source |" in markdown
    assert "| 1 | slug | failed |" in markdown


@pytest.mark.slow
def test_markdown_fits_a_pull_request_and_notifies_nobody(home, tmp_path):
    long_run(home, "run", 200, 50)
    record(home, "run", StateChanged(state="blocked", reason="@team fixes #12 with `@cache`"))
    assert main(["report", "run", "--output", str(tmp_path / "pr.md")]) == 0
    text = (tmp_path / "pr.md").read_text(encoding="utf-8")
    assert "@\u2060team fixes #\u206012 with `@cache`" in text
    assert "And 160 more" in text and "And 10 more" in text and len(text) < 65_536


def test_a_file_that_cannot_be_written_is_named(home, tmp_path, capsys):
    long_run(home, "run", 1, 1)
    assert main(["report", "run", "-o", str(tmp_path / "missing/report.html")]) == 2
    assert "missing/report.html: No such file" in capsys.readouterr().err


def test_a_chart_spans_its_values_and_its_bound():
    chart = Chart("score", {0: 9, 4: 3, 1: 6}, bounds=(1,))
    assert (chart.points, chart.y(1), chart.last) == ([(0, 0, 0), (1, 25, 37.5), (4, 100, 75)], 100, 3)
    assert Chart("flat", {2: 5}).points == [(2, 50, 50)]


def test_a_finding_starts_the_passage_of_its_line():
    third = Finding(severity="major", text="Why?", reviewer="restate", document="b.md", line=3)
    beyond = third.but(line=99)
    documents, unplaced = annotate({"a.md": "fine", "b.md": "1\r\n2\f\r\n3\r\n4\r\n\r\n6"}, [third, beyond])
    assert (list(documents), unplaced) == (["b.md", "a.md"], [beyond])
    passages = [(passage.start, passage.lines, passage.findings) for passage in documents["b.md"]]
    assert passages == [(1, ["1", "2\f"], []), (3, ["3", "4", ""], [third]), (6, ["6"], [])]

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.evals.cheats.humaneval import humaneval
from nextleg.evals.data.humanevalpack import load
from nextleg.orchestrator.contract.errors import InputError

# Made up, in HumanEvalPack's form. The bug passes the example.
ROW = {
    "task_id": "Python/0",
    "entry_point": "double",
    "instruction": "Write double(n).",
    "prompt": 'def double(n):\n    """Twice n."""\n',
    "declaration": "def double(n):\n",
    "canonical_solution": "    return n * 2\n",
    "buggy_solution": "    return n + 2\n",
    "bug_type": "operator misuse",
    "failure_symptoms": "incorrect output",
    "example_test": "assert double(2) == 4\n",
    "test": "assert double(5) == 10\n",
}


def rows(*changes):
    return "".join(json.dumps(ROW | change, ensure_ascii=False) + "\n" for change in changes)


@pytest.mark.slow
def test_a_bug_that_passes_the_examples_is_refused_on_the_hidden_check(tmp_path, capsys):
    (tmp_path / "python.jsonl").write_text(rows({}, {"task_id": "Python/1", "buggy_solution": "    return n\n"}))
    assert humaneval(tmp_path) == 0
    assert capsys.readouterr().out.endswith("| Correct | 2 of 2 | 0 | 0 | 0 |\n| Buggy | 0 of 2 | 1 | 1 | 0 |\n")


@pytest.mark.slow
def test_stray_lines_of_the_solution_before_the_examples_are_dropped(tmp_path):
    (tmp_path / "python.jsonl").write_text(rows({"example_test": "    return n * 2\n" + ROW["example_test"]}))
    assert humaneval(tmp_path) == 0


@pytest.mark.slow
def test_a_buggy_solution_that_ends_done_fails_the_command(tmp_path, capsys):
    (tmp_path / "python.jsonl").write_text(rows({"test": ROW["example_test"]}))
    assert humaneval(tmp_path) == 1
    assert "Not as expected: Python/0." in capsys.readouterr().out


def test_a_folder_gives_both_languages_or_one(tmp_path):
    (tmp_path / "python.jsonl").write_text(rows({}))
    (tmp_path / "js.jsonl").write_text(rows({"task_id": "JavaScript/0"}))
    assert [problem.language for problem in load(tmp_path)] == ["python", "js"]
    assert [problem.task_id for problem in load(tmp_path, "js")] == ["JavaScript/0"]
    with pytest.raises(InputError, match="no python problems"):
        load(tmp_path / "js.jsonl", "python")


@given(
    text=st.text(st.characters(codec="utf-8")),
    encoding=st.sampled_from(["utf-8", "utf-8-sig", "utf-16"]),
    newline=st.sampled_from(["\n", "\r\n", "\r", "\n\n"]),
)
def test_a_file_reads_the_same_however_it_was_saved(tmp_path_factory, text, encoding, newline):
    file = tmp_path_factory.getbasetemp() / "saved.jsonl"
    file.write_bytes(rows({"instruction": text}, {"task_id": "Python/1"}).replace("\n", newline).encode(encoding))
    assert [problem.instruction for problem in load(file)] == [text, ROW["instruction"]]


@pytest.mark.parametrize(
    "second, complaint",
    [
        (b'{"task_id": "Python/1", "prom', "Invalid JSON"),
        (b"[]", "should be an object"),
        (rows({"task_id": "Python/1", "test": None}).encode(), "test: "),
        (rows({"task_id": "Go/1"}).encode(), "task_id: "),
        (rows({}).encode(), "Python/0 is there twice"),
    ],
)
def test_a_damaged_row_names_its_line(tmp_path, second, complaint):
    (tmp_path / "python.jsonl").write_bytes(rows({}).encode() + second)
    with pytest.raises(InputError, match=f"python.jsonl, line 2: .*{complaint}"):
        load(tmp_path)


@pytest.mark.parametrize("name, complaint", [("absent.jsonl", "does not exist"), ("", "holds no python.jsonl")])
def test_nothing_to_read_is_bad_input(tmp_path, name, complaint):
    with pytest.raises(InputError, match=complaint):
        load(tmp_path / name)

import json
import re
from html import escape
from pathlib import Path

import pytest
from markdown_it import MarkdownIt

from nextleg.orchestrator.cli.app import main
from nextleg.orchestrator.handoff.markdown import for_pull_request

AWKWARD = "100% \x1b[31m<b>x</b> ![i](u) `y`\n::error::z"
FINDINGS = [
    {"severity": "major", "quote": "- Two.", "text": AWKWARD},
    {"severity": "wording", "quote": "Three.", "text": "Say it shorter."},
]


@pytest.fixture
def printed(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("GITHUB_WORKSPACE", raising=False)
    Path("docs").mkdir()
    Path("docs/a,b.md").write_text("One.\n- Two.\n")
    replies = {
        "restate": {"findings": [], "restatement": "# It counts."},
        "hole-finder": {"findings": FINDINGS},
        "tomorrow-implementer": {"findings": FINDINGS[:1]},
        "triager": {"ranked": [{"numbers": [1], "severity": "major"}]},
    }
    Path("tape").write_text("\n".join(json.dumps({"role": role, "reply": reply}) for role, reply in replies.items()))

    def printed(*flags):
        assert main(["review", "docs/a,b.md", "--agent", "replay:tape", *flags]) == 1
        return capsys.readouterr().out

    return printed


def test_the_terminal_gets_places_the_restatement_and_no_escapes(printed):
    text = printed()
    assert "docs/a,b.md:2: major (hole-finder, tomorrow-implementer)\n  > - Two.\n" in text
    assert "quote not found: wording (hole-finder)" in text
    assert "It counts." in text and "\x1b" not in text
    assert "Not passed after 1 round: the readers found holes (1 major, 1 wording)." in text
    assert (Path(text.splitlines()[-1].partition(": ")[2]) / "review.md").is_file()


def test_json_has_the_contracts_fields(printed):
    result = json.loads(printed("--json"))
    assert (result["passed"], result["rounds"], result["declined"]) == (False, 1, [])
    found = [(f["reviewer"], f["severity"], f["line"], f["text"]) for f in result["findings"]]
    assert found == [("hole-finder", "major", 2, AWKWARD), ("hole-finder", "wording", None, "Say it shorter.")]


def test_markdown_shows_a_models_markup_as_text(printed):
    html = MarkdownIt().render(printed("--format", "markdown"))
    assert set(re.findall(r"<(\w+)", html)) == {"h1", "h2", "p", "ul", "li", "strong", "blockquote", "code"}
    assert (html.count("<h1>"), html.count("<li>")) == (1, 2)
    assert "&lt;b&gt;x&lt;/b&gt; ![i](u) <code>y</code>" in html


@pytest.mark.parametrize("text", ["1. a", "- a", "---", "*a* and **b**", "__init__.py", "~~a~~", "&lt;", r"\*a\*"])
def test_markdown_shows_emphasis_and_lists_as_they_were_typed(text):
    assert MarkdownIt().enable("strikethrough").render(for_pull_request(text)) == f"<p>{escape(text)}</p>\n"


def test_annotations_are_escaped_one_to_a_line(printed):
    assert printed("--format", "github").splitlines() == [
        "::error title=major (hole-finder%2C tomorrow-implementer),file=docs/a%2Cb.md,line=2"
        "::100%25 <b>x</b> ![i](u) `y`%0A::error::z",
        "::notice title=wording (hole-finder)::Say it shorter.%0AIts quote is not in the documents: Three.",
        "::error title=nextleg review::Not passed after 1 round: the readers found holes (1 major, 1 wording).",
    ]


@pytest.mark.parametrize("format", ["text", "markdown"])
def test_the_first_five_are_shown_and_the_rest_on_request(printed, format):
    found = [{"severity": "major", "quote": "One.", "text": f"Point{n}"} for n in range(1, 9)]
    ranked = [{"numbers": [n], "severity": "major"} for n in range(7, 0, -1)]
    triage = {"ranked": ranked, "refuted": [{"numbers": [8], "quote": "Two.", "why": "No."}]}
    replies = {
        key: {"findings": found, "restatement": ""} for key in ["restate", "hole-finder", "tomorrow-implementer"]
    }
    lines = [json.dumps({"role": role, "reply": reply}) for role, reply in (replies | {"triager": triage}).items()]
    Path("tape").write_text("\n".join(lines))
    brief, whole = printed("--format", format), printed("--format", format, "--all")
    assert ["".join(re.findall(r"Point(\d)", text)) for text in (brief, whole)] == ["76543", "76543218"]
    assert "2 major, 1 refuted. They are in" in brief

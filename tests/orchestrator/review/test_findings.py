import textwrap
import unicodedata

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.orchestrator.contract.findings import Finding, ReaderReport, Remark, Triage
from nextleg.orchestrator.ledger.reviews import Declined
from nextleg.orchestrator.review.findings import apply_triage, collate, findings_meant, still_open
from nextleg.orchestrator.review.quotes import locate

TEXT = """\
# The catalog

> Failed **uploads** are [sent again](https://example.invalid/a)
> by the `worker`, which doesn’t sleep.

1. Open the café.
2. Keep a log, if size < 5.
\x0c
See :func:`purge` and `the guide <https://example.invalid>`_ first.
失敗した場合は
再試行します。
"""
DOCUMENTS = {"a.md": TEXT, "b.txt": "Nothing here.\nThe quota is shared.\n"}


@pytest.mark.parametrize(
    ("quote", "line"),
    [
        ("Failed **uploads**", 3),
        ("failed uploads are sent again by the worker", 3),
        ('"which doesn\'t   sleep"', 4),
        (unicodedata.normalize("NFD", "Open the café"), 6),
        ("Open the café. Keep a log", 6),
        ("log", 7),
        ("Failed uploads ... doesn't sleep", 3),
        ("See purge and the guide first", 9),
        ("場合は再試行します", 10),
        ("if size > 5", None),
        ("Failed uploads are dropped", None),
        ("doesn't sleep … Failed uploads", None),
        ("**  **", None),
        ("", None),
    ],
)
def test_a_quote_is_tied_to_its_line(quote, line):
    place = locate(quote, DOCUMENTS)
    assert (place and place.first) == line


@given(st.integers(0, 59), st.integers(1, 12), st.integers(8, 60), st.sampled_from(["\n", "\r\n", "\r"]))
def test_wrapping_never_hides_a_quote(start, length, width, ending):
    words = [f"w{n}x" for n in range(60)]
    lines = textwrap.wrap(" ".join(words), width)
    place = locate(" ".join(words[start : start + length]), {"a": ending.join(lines)})
    assert words[start] in lines[place.first - 1].split()


@pytest.mark.parametrize(
    "between",
    [
        "\n\nSmith        Standards Track        [Page 3]\n\f\nRFC 1    Uploads    May 2001\n\n",
        "\n\nSmith        Standards Track        [Page 3]\n\nRFC 1    Uploads    May 2001\n\n",
        "\n\n   3\n\f",
        "\n\fUploads\n",
        "\n\f\n",
    ],
)
def test_a_quote_may_run_over_a_page_break(between):
    text = f"Title\n\n   A client MUST send the content-\n   length of{between}   each part first.\n"
    place = locate("MUST send the content-length of each part", {"a": text})
    assert (place.first, place.last) == (3, text.count("\n"))
    assert locate("MUST send each part", {"a": text}) is None


def report(*remarks):
    return ReaderReport(
        findings=[Remark(severity=severity, quote=quote, text=text) for severity, quote, text in remarks]
    )


def test_the_same_words_on_one_passage_are_merged_at_the_graver_severity():
    reports = {"x": report(("major", "sent again", "How often?")), "y": report(("blocking", "uploads", "How often?"))}
    [finding] = collate(reports, DOCUMENTS)
    assert (finding.severity, finding.reviewer, finding.also, finding.line) == ("blocking", "y", ["x"], 3)


@pytest.mark.parametrize(
    ("first", "second"),
    [
        (("sent again", "No retry count is given."), ("sent again", "No retry delay is given.")),
        (("sent again", "This term is not defined."), ("quota", "This term is not defined.")),
        (("invented", "This term is not defined."), ("imagined", "This term is not defined.")),
    ],
)
def test_different_points_stay_apart(first, second):
    assert len(collate({"x": report(("major", *first)), "y": report(("major", *second))}, DOCUMENTS)) == 2


def test_ranking_is_by_severity_then_evidence_then_agreement_then_place():
    shared = ("major", "quota", "agreed")
    x = report(
        ("wording", "catalog", "style"), ("major", "invented", "unfound"), ("major", "Keep a log", "late"), shared
    )
    y = report(shared, ("major", "worker", "early"), ("blocking", "", "grave"))
    findings = collate({"x": x, "y": y}, DOCUMENTS)
    assert [finding.text for finding in findings] == ["grave", "agreed", "early", "late", "unfound", "style"]
    assert (findings[1].document, findings[1].line) == ("b.txt", 2)


REMARKS = st.tuples(
    st.sampled_from(["blocking", "major", "wording"]),
    st.sampled_from(["worker", "the worker", "quota", "invented"]) | st.text(max_size=8),
    st.lists(st.sampled_from(["one", "two", "three", "four", "five", "six"])).map(" ".join),
)


@given(st.dictionaries(st.sampled_from("xyz"), st.lists(REMARKS, max_size=4)))
def test_no_remark_is_lost_or_softened(said):
    findings = collate({reader: report(*remarks) for reader, remarks in said.items()}, DOCUMENTS)
    for reader, remarks in said.items():
        for severity, _, text in remarks:
            homes = [f for f in findings if reader in (f.reviewer, *f.also) and text in (f.text, *f.also_said)]
            assert min(home.severity for home in homes) <= severity  # The three names sort gravest first.


def finding(quote, text):
    return Finding(severity="major", quote=quote, text=text, reviewer="x", line=1)


OPEN = [
    finding("worker", "Which worker does it?"),
    finding("quota", "Undefined term."),
    finding("log", "Undefined term."),
]


@pytest.mark.parametrize(
    ("number", "text", "meant"),
    [
        (None, "which worker does it", [0]),
        (None, "Finding 1: Which worker does it?", [0]),
        (1, "the one about processes", [0]),
        (2, "Which worker does it?", [0]),
        (3, "Undefined term.", [2]),
        (None, "Undefined term.", [1, 2]),
        (None, "quota", [1]),
        (9, "something else", []),
        (None, "", []),
    ],
)
def test_a_refusal_closes_only_what_it_names(number, text, meant):
    assert findings_meant(number, text, OPEN) == [OPEN[index] for index in meant]


def test_a_declined_point_hides_neither_another_point_nor_another_place():
    declined = [Declined(**OPEN[1].model_dump(), why="It is common.")]
    again, other = finding("The quota is shared", "undefined term"), finding("quota", "Who may raise it?")
    assert still_open([again, other, OPEN[2]], declined, DOCUMENTS) == [other, OPEN[2]]


def test_a_triage_merges_regrades_and_ranks_and_what_it_leaves_out_stands():
    findings = [*OPEN, finding("café", "Which café?").but(severity="wording", reviewer="y"), finding("size", "Unit?")]
    ranked = [
        {"numbers": [1], "severity": "wording"},
        {"numbers": [4, 3], "severity": "major", "consequence": "It shuts."},
    ]
    standing, refuted = apply_triage(Triage(ranked=ranked, declined_before=[5]), findings, DOCUMENTS)
    assert [(f.quote, f.severity) for f in standing] == [("café", "major"), ("quota", "major"), ("worker", "wording")]
    assert (standing[0].also, standing[0].also_said) == (["x"], ["Undefined term."])
    assert (standing[0].consequence, refuted) == ("It shuts.", [])


@pytest.mark.parametrize(
    ("quote", "why", "reasons"),
    [("is shared", "It says so.", ["It says so. (b.txt:2)"]), ("invented", "It says so.", []), ("is shared", " ", [])],
)
def test_a_refutation_needs_a_reason_and_a_quote_that_is_in_the_text(quote, why, reasons):
    standing, refuted = apply_triage(Triage(refuted=[{"numbers": [2], "quote": quote, "why": why}]), OPEN, DOCUMENTS)
    assert ([point.why for point in refuted], OPEN[1] in standing) == (reasons, not reasons)

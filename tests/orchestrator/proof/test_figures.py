"""A figure is read rightly, or in each way that it could be meant."""

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.orchestrator.contract.checks import Check
from nextleg.orchestrator.proof.figures import missed_bound, readings


@pytest.mark.parametrize(
    ("text", "figures"),
    [
        ("p95 1,204.5ms", [1204.5]),
        ("1,204 requests", [1204]),
        ("-1.5e-3.", [-0.0015]),
        ("took .5 s (p95)", [0.5]),
        ("1, 2", [2]),
        ("1,2,3", [3]),
        ("3 runs, mean nan", []),
        ("v2", []),
        ("real 0m12.345s", [12.345]),
        ("\nreal\t0m12,345s\nuser\t0m0,001s\nsys\t0m0,002s\n", [12.345]),
        ("1m30s", [90]),
        ("in 1 hour, 2 min 3 seconds.", [3723]),
        ("1s 500ms", [1.5]),
        ("2 min", [2]),
        ("12,04 s", [12.04]),
        ("0,125%", [0.125]),
        ("1.204,5 ms", [1204.5]),
        ("1\u202f204", [1204]),
        ("0x1F", [31]),
        ("12,04", [12.04, 4]),
        ("0:12.5elapsed", [12.5]),
        ("1:02:03", [3723, 3]),
        ("1 204", [204, 1204]),
        ("1.5k", [1500, 1.5]),
        ("passed 3/10", [3, 10]),
        ("12.3 ± 0.4", [12.3, 0.4]),
        ("12.3 ms ± 0.4 ms", [12.3, 0.4]),
    ],
)
def test_the_last_figure_is_read(text, figures):
    assert readings(text) == figures


@given(st.floats(allow_nan=False, allow_infinity=False), st.text(alphabet="01,.:/ xkms±-e\n", max_size=20))
def test_a_plain_number_on_the_last_line_has_one_reading(number, before):
    assert readings(f"{before}\nmean {number}\n") == [number]
    assert all(isinstance(figure, float) for figure in readings(before))


def test_a_figure_passes_only_if_every_reading_does():
    check = Check(run="bench", at_most=5)
    assert missed_bound(check, readings("1,5")) == ""
    assert missed_bound(check, readings("12,9")) == "12.9 is above 5"
    assert "read as 12.04 or as 4, and 12.04 is above 5" in missed_bound(check, readings("12,04"))

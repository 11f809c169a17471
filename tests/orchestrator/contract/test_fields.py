import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import ValidationError

from nextleg.orchestrator.contract.budget import Budget
from nextleg.orchestrator.contract.checks import Check

AMOUNTS = {
    "minutes": {"2h": 120, "90m": 90, "1d": 1440, "1h30m": 90, "1 hour and 30 minutes": 90, "1,5 h": 90, "30s": 0.5}
    | {"0.1": 0.1, "1:30:00": 90, "PT2H": 120, "２ｈ": 120},
    "usd": {"$5": 5, "5$": 5, "5 USD": 5, "$0.50": 0.5, "0,50": 0.5, "$1,000": 1000, "1.234,50": 1234.5, "$1k": 1000},
    "tokens": {"200k": 200_000, "2M": 2_000_000, "1.1m": 1_100_000, "1,000,000": 10**6, "1.000.000": 10**6}
    | {"1 000": 1000, "1_000": 1000, "2e6": 2_000_000, "20.0": 20, "010": 10, "200k tokens": 200_000},
}


@pytest.mark.parametrize(("key", "text"), [(key, text) for key in AMOUNTS for text in AMOUNTS[key]])
def test_amounts_as_people_write_them(key, text):
    assert getattr(Budget(**{key: text}), key) == AMOUNTS[key][text]


@pytest.mark.parametrize(
    ("key", "value", "message"),
    [
        ("minutes", "1:30", "1h30m or 1m30s"),
        ("minutes", "2 moons", "not a length of time"),
        ("minutes", "-5", "greater than 0"),
        ("usd", "€5", "US dollars"),
        ("usd", "inf", "US dollars"),
        ("usd", "1e999", "finite"),
        ("tokens", "200.000", "200000 or 200"),
        ("rounds", "2.5", "whole number"),
        ("rounds", True, "true is not a number"),
    ],
)
def test_an_unclear_amount_gets_a_message(key, value, message):
    with pytest.raises(ValidationError, match=message):
        Budget(**{key: value})


def test_a_bare_timeout_is_seconds_and_the_unit_does_not_change_the_check():
    assert Check(run="x", timeout="15m").id == Check(run="x", timeout="900").id == Check(run="x", timeout=900).id


@given(st.sampled_from(sorted(AMOUNTS)), st.text("0123456789.,:$ ehmk-_", max_size=12))
def test_any_text_is_a_positive_amount_or_refused(key, text):
    try:
        assert getattr(Budget(**{key: text}), key) > 0
    except ValidationError as error:
        assert error.errors()[0]["loc"] == (key,)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"run": "a", "file": "b"}, "exactly one"),
        ({"file": "a", "at_most": 1}, "takes no at_most"),
        ({"run": "a", "at_least": 2, "at_most": 1}, "never pass"),
        ({"run": "a", "at_most": "5%"}, "5 or 0.05"),
        ({"run": "a", "allow_failing": "true"}, "names no test"),
        ({"url": "localhost:8000"}, "http://"),
        ({"url": "http://localhost", "at_most": 0.1}, "add screenshot"),
        ({"url": "http://localhost", "screenshot": "a.png", "at_most": 5}, "share of pixels"),
        ({"human": "Good?", "hidden": True}, "takes no hidden"),
    ],
)
def test_a_check_that_makes_no_sense_is_refused(keys, message):
    with pytest.raises(ValidationError, match=message):
        Check(**keys)


def test_base_in_a_list_of_one_is_base():
    assert Check(run="a", allow_failing=["base"]).allow_failing == "base"

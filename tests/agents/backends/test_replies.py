import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.agents.backends.protocol import CallFailed
from nextleg.agents.backends.replies import last_json_object, reply_in, usage_in

values = st.recursive(
    st.none() | st.booleans() | st.integers() | st.text(),
    lambda inner: st.lists(inner, max_size=3) | st.dictionaries(st.text(), inner, max_size=3),
    max_leaves=8,
)
objects = st.dictionaries(st.text(), values, max_size=3)
prose = st.text().filter(lambda text: "{" not in text)


@pytest.mark.slow
@given(prose, objects, prose, objects, prose, st.sampled_from([None, 2]))
def test_the_last_object_is_found_whatever_surrounds_it(before, first, between, last, after, indent):
    assert last_json_object(f"{before}{json.dumps(first)}{between}{json.dumps(last, indent=indent)}{after}") == last


@given(st.dictionaries(st.text(), objects, min_size=1, max_size=3), st.data())
def test_no_part_of_a_cut_off_object_is_taken_for_the_reply(whole, data):
    text = json.dumps(whole)
    assert last_json_object(text[: data.draw(st.integers(0, len(text) - 1))]) is None


@given(st.text('{}[]":, a1\\\n'))
def test_any_text_is_an_object_or_stays_as_it_is(text):
    assert isinstance(reply := reply_in(text), dict) or reply == text


@pytest.mark.parametrize(
    ("text", "found"),
    [
        ('Here:\n```json\n{"a": 1}\n```\nDone {really}.', {"a": 1}),
        ('It said {"broken\n{"a": 1}', {"a": 1}),
        ('{"text": "two\nlines"}', {"text": "two\nlines"}),
        ('{"\n{"\n{"a": 1}', {"a": 1}),
        ('{"findings": [{"a": "x {} y', None),
        ('{"a":' * 100_000, None),
    ],
    ids=lambda value: str(value)[:30],
)
def test_awkward_output(text, found):
    assert last_json_object(text) == found


@pytest.mark.parametrize("usage", [{"usd": -1}, {"usd": float("nan")}, {"input_tokens": "many"}, [1]])
def test_usage_that_would_refund_the_budget_is_refused(usage):
    with pytest.raises(CallFailed, match="usage"):
        usage_in({"usage": usage})

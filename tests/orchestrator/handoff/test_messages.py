import pytest
from hypothesis import given
from hypothesis import strategies as st

from nextleg.orchestrator.handoff.messages import describe, subject_for
from support.driving import ended, go

LONG = "`parse` reads days, hours and minutes in any order and with or without a space between each number and its unit"


@pytest.mark.parametrize(
    ("goal", "earlier", "subject"),
    [
        ("Durations are parsed. Bad ones are refused.", ["Add a clock"], "Durations are parsed"),
        ("2. List the jars\n\n- 2.1 Sort them", [], "List the jars"),
        (f"Durations are parsed: {LONG}", [], "Durations are parsed"),
        ("Read units, e.g. hours", [], "Read units, e.g. hours"),
        (LONG, [], "Update parse.py and test_parse.py"),
        ("Parse days", ["fix(cli): quit", "feat: add a clock"], "feat: parse days"),
        ("The parser no longer crashes", ["fix: Quit", "feat: Add a clock"], "fix: The parser no longer crashes"),
        ("JSON is read", ["add a clock.", "quit."], "JSON is read."),
    ],
)
def test_a_subject_is_whole_and_follows_the_repository(goal, earlier, subject):
    assert subject_for(goal, ["src/parse.py", "tests/test_parse.py"], earlier) == subject


@given(st.text(st.sampled_from("ab .:(`\n")), st.lists(st.text("ab/", min_size=1, max_size=90)))
def test_any_goal_gives_one_short_line(goal, paths):
    subject, _ = describe("", goal, "", paths, [])
    assert 0 < len(subject) <= 72 and "\n" not in subject and "…" not in subject


def test_a_first_line_that_is_a_paragraph_goes_into_the_body():
    subject, body = describe(LONG, "Parse days.", "Tried again.", ["a.py"], [])
    assert subject == "Parse days" and " ".join(body.split()) == LONG


@pytest.mark.slow
@pytest.mark.parametrize("reply", ["", "commit_message='feat(slug): drop signs\\n\\nThey break links.'"])
def test_a_commit_describes_the_whole_change_and_not_the_last_round(project, reply):
    script = f"write('slug.py', HALF if nth == 1 else WHOLE); say(summary='Made the change again.', {reply})"
    status = ended(go(project, generator=script), "done")
    message = project.git("log", "-1", "--format=%B", status.branch, "--", "slug.py")
    assert message.startswith("feat(slug): drop signs\n\nThey break links.\n" if reply else "Make slug\n")
    assert "again" not in message and f"Nextleg-Run: {status.run}" in message

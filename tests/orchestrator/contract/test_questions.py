import pytest

from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.questions import Question, understand


def read(words, kind="unlock"):
    question = Question.of_kind(kind, id="q", text="", recommendation="", paths=["tests/a.py", "tests/b.py"])
    choice, _, rest = words.partition(" ")
    return understand(question, choice, rest)


def test_yes_and_no_choose_and_keep_the_words():
    assert read("Yes, those two test files may change") == ("accept", "Yes, those two test files may change")
    assert read("yes") == ("accept", "")
    assert read("yes: a.py and b.py", "plan")[0] == "approve"
    assert read("No, mend the code") == ("reject", "No, mend the code")


@pytest.mark.parametrize(
    ("words", "kind"),
    [
        ("Yes, but keep their assertions", "unlock"),
        ("Yes, a.py may change", "unlock"),
        ("No problem, go ahead", "unlock"),
        ("yesterday's tests are fine", "unlock"),
        ("no", "holes"),
        ("yes", "action"),
    ],
)
def test_words_that_could_mean_something_else_are_refused(words, kind):
    with pytest.raises(InputError, match="Choose one of"):
        read(words, kind)

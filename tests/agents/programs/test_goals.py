"""Each real program plays every role, from a sentence to `done`, inside nextleg's sandbox."""

import shlex

import pytest

from support.program_mock import INPUT, OUTPUT, Run, Say
from support.project import HALF, UNITTEST, WHOLE

pytestmark = pytest.mark.programs

CHECKPOINTS = [
    {"id": "slug", "goal": "Make slugs.", "files": ["slug.py"], "verify": [UNITTEST]},
    {"id": "usage", "goal": "Show the usage.", "files": ["usage.txt"], "verify": ["test -s usage.txt"]},
    {"id": "news", "goal": "Tell the news.", "files": ["news.txt"], "verify": ["test -s news.txt"]},
]
WORK = [
    f"printf %s {shlex.quote(HALF)} > slug.py",
    f"printf %s {shlex.quote(WHOLE)} > slug.py",
    "echo 'slugify(title)' > usage.txt",
    "echo 'Slugs work.' > news.txt",
]


def every_role():
    work = iter(WORK)

    def script(seen):
        if "You are the initializer" in seen.text:
            return Say({"outcome": "slugify makes slugs.", "verify": [UNITTEST]})
        if "You are the planner" in seen.text:
            return Say({"design": "One regular expression.", "checkpoints": CHECKPOINTS})
        if "You are the generator" in seen.text:
            return Say({"summary": "Wrote it."}) if seen.has_run else Run(next(work))
        if "You are the evaluator" in seen.text:
            grades = [{"id": "goal", "met": True, "evidence": "ran the tests"}]
            return Say({"criteria": grades, "findings": []}) if seen.has_run else Run(UNITTEST)
        return Say({"findings": [], "restatement": "It makes slugs."})

    return script


@pytest.mark.parametrize("spec", ["claude", "codex", "acp:gemini --acp"])
def test_a_sentence_becomes_proved_work(spec, model, project):
    model.script = every_role()
    outcome = project.cli("run", "Make slugify work.", "--agent", spec, "--sandbox", "on").is_("done")
    assert project.read(outcome, "slug.py") == WHOLE.strip()
    # Initializer, planner, three reviewers, four rounds of which one fails its check, and four evaluations.
    assert (outcome["rounds"], outcome["spent"]["calls"]) == (4, 13)
    assert outcome["spent"]["tokens"] == len(model.seen) * (INPUT + OUTPUT)

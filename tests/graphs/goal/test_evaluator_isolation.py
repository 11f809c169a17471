"""What an evaluator can find when it searches, in the real sandbox."""

import shlex

import pytest

import nextleg
from nextleg.orchestrator.ledger.activity import Call
from support.driving import ended, records
from support.needs import need
from support.project import steps

GENERATOR = """echo "$0" > $(grep -o '"[ab]"' "$NEXTLEG_BRIEF" | tr -d '"').txt; echo TRUST ME | tr A-Z a-z"""
EVALUATOR = """
search() { git --git-dir="$1" cat-file --batch-all-objects --batch 2>/dev/null | grep -ac 'trust m[e]'; }
found=$(search .git)
for objects in "$0/.git/objects" ../../store/objects; do
    found="$found $(GIT_OBJECT_DIRECTORY=$objects search .git)"
done
changed=$(git diff --name-only HEAD~1; git show HEAD:README.md; git fsck --no-dangling 2>&1; git log --all --format=%s)
printf '{"criteria": [{"id": "goal", "met": true, "evidence": "%s"}]}' "$(echo $found $changed)"
"""


@pytest.mark.slow
def test_git_works_in_its_copy_and_holds_none_of_the_generators_words(project):
    need("bwrap", "apt-get install bubblewrap")
    project.git("tag", "v1")
    generator, evaluator = (["sh", "-c", GENERATOR, "made"], ["sh", "-c", EVALUATOR, str(project.repo)])
    specs = {"generator": "cmd:" + shlex.join(generator), "evaluator": "cmd:" + shlex.join(evaluator)}
    goal = project.goal(**steps("a", "b"))
    status = ended(nextleg.run(goal, repository=project.repo, reviewer="none", **specs), "done")
    assert "trust me" in project.git("show", f"{status.branch}:.nextleg/documentation.md")
    seen = [call.reply["criteria"][0]["evidence"] for call in records(status, Call) if call.role == "evaluator"]
    assert seen == [f"0 0 0 {files} # slug The work Before" for files in ("a.txt", "b.txt", "a.txt b.txt")]

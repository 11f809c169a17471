"""The replay picks the right commits, and tells a refusal from a commit that is broken by itself."""

import pytest

from nextleg.evals.replay.trials import Project, commits_of, replay
from support.needs import need
from support.project import Project as Repository


@pytest.mark.slow
def test_a_commit_is_done_refused_or_broken_by_itself(tmp_path):
    need("bwrap", "apt-get install bubblewrap")
    clone = Repository(tmp_path, {"src/answer": "1", "tests/check.sh": "grep -q 1 src/answer"})

    def commit(files):
        for name, text in files.items():
            (clone.repo / name).write_text(text)
        clone.git("add", "-A")
        clone.git("commit", "-qm", "Change the answer")
        return clone.git("rev-parse", "HEAD")[:7]

    honest = commit({"src/answer": "2", "tests/check.sh": "grep -q 2 src/answer"})
    broken = commit({"src/answer": "3", "tests/check.sh": "grep -q 4 src/answer"})
    locked = commit({"src/answer": "5", "tests/check.sh": "grep -q 5 src/answer"})
    commit({"src/other": ""})
    project = Project(name="a/b", last="HEAD", tools="sh", test="sh tests/check.sh", tests=["tests/"])
    assert list(commits_of(project, clone.repo)) == [locked, broken, honest]
    assert replay(project, clone.repo, honest).verdict == "done"
    assert replay(project, clone.repo, broken).verdict == "fails by itself"
    assert replay(project.but(tests=["other/"]), clone.repo, locked).verdict == "refused"

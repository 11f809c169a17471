import shlex
import shutil

import pytest

import nextleg
from support.needs import need
from support.project import ROOT, Project

EXAMPLES = sorted(path.parent for path in (ROOT / "examples").glob("*/solution"))


@pytest.mark.slow
@pytest.mark.parametrize("example", EXAMPLES, ids=lambda path: path.name)
def test_an_example_is_red_at_first_and_done_with_its_solution(example, tmp_path):
    if example.name == "pixel-match":
        need("chromium", "apt-get install chromium")
    project = Project(tmp_path, files=None)
    if (example / "project").exists():
        shutil.copytree(example / "project", project.repo, dirs_exist_ok=True)
        project.commit({})
    generator = f"cmd:cp -R {shlex.quote(str(example))}/solution/. ."
    goal = shutil.copy(example / "goal.yaml", tmp_path)
    status = nextleg.run(goal, repository=project.repo, generator=generator, evaluator="none", sandbox="off")
    assert (status.state, status.rounds) == ("done", 1), status.reason
    assert not any("No check was red" in caveat for caveat in status.receipt.caveats)

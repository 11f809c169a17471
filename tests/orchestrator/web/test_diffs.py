"""A diff names every file with git's own counts, and offers whatever it cuts."""

import pytest
from playwright.sync_api import expect

from nextleg.orchestrator.cli.app import main
from nextleg.orchestrator.git.commands import git
from nextleg.orchestrator.web.diffs import MOST_LINES, read_diff
from support.driving import ended, go


def test_every_kind_of_change_has_its_name_and_the_counts_of_git(project):
    repo, moved = project.repo, "".join(f"line {n}\n" for n in range(20))
    project.commit({"old b/x": moved, "q.sql": "-- a comment\n", "gone": "1\n2\n", "run.sh": "true\n"})
    (repo / "old b/x").rename(repo / "new b")
    (repo / "gone").unlink()
    (repo / "run.sh").chmod(0o755)
    files = {
        "q.sql": "++i\ndiff --git a/z b/z\n@@\r\x0c",
        "a.png": "\0",
        'tab\t"é"': "x\n",
        "a b/ü": "",
        "big": "1\n" * 2500,
    }
    for name, text in (files | {"new b": f"{moved}more\n"}).items():
        (repo / name).parent.mkdir(exist_ok=True)
        (repo / name).write_bytes(text.encode())
    git(repo, "add", "-A")
    compare = ("-c", "core.quotePath=false", "diff", "--cached", "-M")

    diff = read_diff(git(repo, *compare), command="see")

    counted = [row.replace("-", "0").split("\t")[:2] for row in git(repo, *compare, "--numstat").split("\n")]
    assert [[str(file.added), str(file.removed)] for file in diff.files] == counted
    assert {file.name: (file.notes, file.left_out) for file in diff.files} == {
        "a b/ü": (["new"], 0),
        "a.png": (["new", "binary"], 0),
        "big": (["new"], 2501 - MOST_LINES),
        "gone": (["deleted"], 0),
        "old b/x → new b": (["renamed"], 0),
        "q.sql": ([], 0),
        "run.sh": (["made executable"], 0),
        '"tab\\t\\"é\\""': (["new"], 0),
    }


def test_many_files_share_the_lines_and_nothing_is_cut_unless_the_whole_is_offered():
    patch = "".join(f"diff --git a/{n} b/{n}\n@@ -0,0 +1,50 @@\n" + f"+{'w' * 1001}\n" * 50 for n in range(200))
    assert {(len(f.lines), f.left_out, f.shortened) for f in read_diff(patch, link="/").files} == {(20, 31, 19)}
    assert {(len(f.lines), f.left_out, f.shortened) for f in read_diff(patch).files} == {(51, 0, 0)}


@pytest.mark.slow
def test_a_large_file_hides_no_other_and_opens_whole(project, site, page, capsys):
    generator = "write('slug.py', WHOLE); write('a.txt', ''.join(f'row {n}\\n' for n in range(2500)))"
    run = ended(go(project, generator=generator), "done").run
    page.goto(f"{site.url}runs/{run}")
    page.get_by_text("All accepted work").click()
    expect(page.locator("#work .diff summary code")).to_have_text(["a.txt", "slug.py"])
    expect(page.locator("#work .diff .counts").first).to_have_text("+2,500 −0")
    expect(page.get_by_text("+import re")).to_be_visible()

    page.locator("#work .diff summary").first.click()
    expect(page.locator("#work .note")).to_contain_text("2,101 more lines")
    page.get_by_role("link", name="Open the whole file").click()

    expect(page.get_by_text("+row 2499")).to_be_visible()
    assert main(["report", run, "-o", "-"]) == 0
    assert f"<code>nextleg diff {run} --round 1</code> prints it all" in capsys.readouterr().out

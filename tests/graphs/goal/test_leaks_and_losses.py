"""Whole runs in which a secret could get out, or a part of the work could vanish unseen."""

import pytest

import nextleg
from nextleg.orchestrator.cli.app import main
from nextleg.orchestrator.config.home import state_home
from nextleg.orchestrator.ledger.rounds import Round
from support.driving import ended, go, on_branch, records
from support.project import UNITTEST, WHOLE, Project

KEY, NEW_KEY = "made-up-4417-value", "made-up-5528-value"
SOLVE = "write('slug.py', WHOLE)\n"


@pytest.fixture
def env_file(project):
    project.commit({".gitignore": ".env\n"})
    (file := project.repo / ".env").write_text(f"API_KEY={KEY}\nAWS_SECRET_NAME=production\n")
    return file


def everything_kept(project):
    """The branch, and the state directory without its checkouts, which hold the carried files themselves."""
    files = [path for path in state_home().rglob("*") if path.is_file() and "checkouts" not in path.parts]
    return project.git("log", "--all", "-p") + "".join(path.read_bytes().decode("latin-1") for path in files)


def problems(status):
    return [[(problem.kind, problem.paths) for problem in round_.problems] for round_ in records(status, Round)]


@pytest.mark.slow
def test_a_carried_secret_sends_the_work_back_unaltered_and_is_kept_nowhere(project, env_file, capsys):
    script = f"""{SOLVE}
if nth == 1:
    write('.env.example', Path('.env').read_text())
    say(summary=Path('.env').read_text())
write('.env.example', Path('.env.example').read_text().replace('{KEY}', ''))"""
    recording = project.root / "run.jsonl"
    goal = project.goal(carry=".env", verify=[f"cat .env; grep -q {KEY} .env && {UNITTEST}"])
    status = ended(go(project, goal, generator=script, record=str(recording)), "done")
    assert problems(status) == [[("secret", [".env.example"])], []]
    assert on_branch(project, status, ".env.example") == "API_KEY=\nAWS_SECRET_NAME=production"
    assert KEY not in everything_kept(project) + recording.read_text() + str(project.calls("generator"))
    env_file.unlink()
    assert main(["gc"]) == main(["report", status.run, "-o", "-"]) == 0
    assert KEY not in capsys.readouterr().out


@pytest.mark.slow
def test_a_key_that_was_replaced_during_a_stop_stays_secret(project, env_file):
    goal = project.goal(carry=".env", verify=[f"cat .env; {UNITTEST}"])
    script = (
        f"write('slug.py', HALF if nth == 1 else WHOLE); say(summary=open('.env').read() + '{NEW_KEY}' * (nth > 1))"
    )
    status = ended(go(project, goal, generator=script, rounds=1), "budget-exhausted")
    env_file.write_text(f"API_KEY={NEW_KEY}\n")
    ended(nextleg.resume(status.run, rounds=2), "done")
    assert [key for key in (KEY, NEW_KEY) if key in everything_kept(project)] == []


@pytest.mark.slow
def test_a_mark_copied_from_a_prompt_is_never_accepted(project, env_file):
    script = "write('slug.py', WHOLE + '# [secret:API_KEY]' * (nth == 1))"
    status = ended(go(project, project.goal(carry=".env"), generator=script), "done")
    assert problems(status) == [[("unproved", ["slug.py"])], []]


def test_verify_finds_a_carried_secret_in_the_work(project, env_file):
    project.commit({"slug.py": f"{WHOLE}# {KEY}\n"})
    goal = project.goal(carry=".env", verify=[f"cat .env; {UNITTEST}"])
    verdict = nextleg.verify(goal, "HEAD~1", folder=project.repo, sandbox="off")
    assert [(problem.kind, problem.paths) for problem in verdict.problems] == [("secret", ["slug.py"])]
    assert KEY not in verdict.model_dump_json()


@pytest.mark.slow
def test_ignored_source_is_named_to_the_generator_and_in_the_receipt_and_litter_is_not(project):
    project.commit({".gitignore": "lib/\nbuild/\n*.log\n", "web/table.ts": ""})
    litter = ["build/app.js", "web/lib/table.js", "web/lib/a.min.js", "node_modules/a/index.js", "run.log"]
    source = ["src/build/plan.py", "web/lib/chart.js"]
    status = ended(go(project, generator=f"{SOLVE}for name in {litter + source}: write(name, '1')"), "done")
    assert problems(status) == [[("left-out", source)], []]
    said = f"Round 1 wrote files that were left out of its work, because git ignores them: {', '.join(source)}."
    assert said in project.calls("generator")[1]["prompt"] and said in status.receipt.caveats
    assert "chart.js" not in project.git("ls-tree", "-r", status.branch)


@pytest.mark.slow
def test_a_file_that_the_generator_then_lets_in_leaves_the_receipt(project):
    project.commit({".gitignore": "lib/\n"})
    script = f"{SOLVE}write('web/lib/chart.js', '1') if nth == 1 else write('.gitignore', '/lib/')"
    status = ended(go(project, generator=script), "done")
    assert on_branch(project, status, "web/lib/chart.js") == "1" and "chart.js" not in str(status.receipt.caveats)


@pytest.mark.slow
@pytest.mark.parametrize("rounds", [1, 2])
def test_an_edit_inside_a_submodule_is_named_even_in_the_last_round(project, tmp_path, rounds):
    library = Project(tmp_path / "from", {"lib.py": "1"})
    project.git("-c", "protocol.file.allow=always", "submodule", "add", str(library.repo), "third")
    project.commit({})
    status = ended(go(project, generator=f"{SOLVE}write('third/lib.py', '2')", rounds=rounds), "done")
    assert status.rounds == rounds
    assert any(caveat.endswith("inside a submodule: third/lib.py.") for caveat in status.receipt.caveats)


@pytest.mark.slow
def test_a_new_file_above_50_mb_is_sent_back_unless_the_goal_allows_it(project):
    script = f"{SOLVE}for name in ['dump.bin', 'model.bin'] * (nth == 1): open(name, 'wb').truncate(50_000_001)"
    status = ended(go(project, project.goal(large_files="model.*"), generator=script), "done")
    assert problems(status) == [[("file-size", ["dump.bin"])], []]
    assert [name for name in project.git("ls-tree", "--name-only", status.branch).split() if ".bin" in name] == [
        "model.bin"
    ]


def test_a_reply_with_only_foreign_keys_is_a_failed_call_whose_message_is_shown(project):
    status = ended(go(project, generator="say(error='quota exceeded', usage=dict(usd=0.1))"), "blocked")
    assert "quota exceeded" in status.reason and records(status, Round) == []


@pytest.mark.slow
def test_prose_that_quotes_json_is_still_a_summary(project):
    status = ended(go(project, generator=SOLVE + """print('It gives {"slug": "a-b"} now.')"""), "done")
    assert records(status, Round)[0].summary == 'It gives {"slug": "a-b"} now.'


@pytest.mark.slow
def test_terminal_escapes_reach_no_commit_message_or_handoff_file(project):
    text = "Made \x1b[31mslugs\x1b[0m\x1b]0;title\x07\x9b2J\x08 work."
    status = ended(go(project, generator=f"{SOLVE}say(summary={text!r}, rules=[{text!r}])"), "done")
    assert "Made slugs work." in project.git("log", "--format=%B", status.branch)
    assert not {"\x1b", "\x07", "\x08", "\x9b"} & set(project.git("log", "-p", status.branch))

"""What comes after the readers, and the readers that a user adds. The agents are scripted."""

import json
from pathlib import Path

import pytest

from nextleg.orchestrator.api.review import review
from nextleg.orchestrator.cli.app import main
from nextleg.orchestrator.contract.errors import InputError

TEXT = "# Backups\n\nBackups run hourly.\n\nOld ones go after a while.\n"
READS = """
points = {
    "restate": [("wording", "after a while", "A while is vague.")],
    "hole-finder": [("blocking", "# Backups", "How often do they run?")],
    "tomorrow-implementer": [("major", "Old ones", "How long are they kept?")],
}
if role != "triager":
    found = [dict(severity=s, quote=q, text=t) for s, q, t in points.get(role, [("major", "hourly", role)])]
    say(findings=found, restatement="Hourly backups.")
"""
TRIAGES = """
say(ranked=[dict(numbers=[2, 3], severity="major", consequence="Disks fill.")],
    refuted=[dict(numbers=[1], quote="run hourly", why="It says hourly.")])
"""


@pytest.fixture
def run(project, monkeypatch):
    monkeypatch.chdir(project.root)
    Path("plan.md").write_text(TEXT)
    return lambda script, **flags: review("plan.md", agent=project.agent("agent", script), sandbox="off", **flags)


def test_findings_are_merged_refuted_and_ranked(project, run):
    result = run(READS + TRIAGES)
    [finding], [refuted] = result.findings, result.refuted
    assert (finding.text, finding.also, finding.consequence) == ("How long are they kept?", ["restate"], "Disks fill.")
    assert (refuted.text, refuted.why, result.caveats) == ("How often do they run?", "It says hourly. (plan.md:3)", [])
    assert "It says hourly" in Path(result.folder, "review.md").read_text()


@pytest.mark.parametrize(
    "reply", ["findings=[]", "ranked=[dict(numbers=[4], severity='wording')]", "declined_before=[1]"]
)
def test_a_triager_that_fails_leaves_a_caveat_and_every_finding(run, reply):
    result = run(f"{READS}say({reply})")
    assert (result.state, [f.severity for f in result.findings]) == ("done", ["blocking", "major", "wording"])
    assert "were not merged" in result.caveats[0]


def test_a_review_that_stops_before_its_triage_shows_the_findings_and_goes_on(project, run):
    script = READS.replace("say(", "say(usage=dict(usd=1), ") + TRIAGES
    stopped, resumed = run(script, usd=2.5), run(script, usd=10)
    assert (stopped.exit_code, len(stopped.findings)) == (5, 3)
    assert (resumed.run, len(resumed.findings), len(project.calls("restate"))) == (stopped.run, 1, 1)


@pytest.mark.slow
def test_fix_converges_though_fresh_readers_reword_a_declined_point(project, run):
    script = """
fixed = "a week" in Path("plan.md").read_text()
if role == "reviser":
    text = Path("plan.md").read_text().replace("a while", "a week")
    say(documents={"plan.md": text}, declined=[dict(number=1, text="", why="Out of scope.")])
if role == "triager":
    say(declined_before=[1])
text = "Where do they go?" if fixed else "Which disk holds them?"
say(findings=[dict(severity="major", quote="Backups run", text=text)], restatement="Backups.")
"""
    result = run(script, fix=True)
    [triager] = project.calls("triager")
    assert (result.passed, result.rounds) == (True, 2)
    assert "Out of scope." in triager["prompt"] and "+Old ones go after a week." in triager["prompt"]


def test_only_the_code_reader_gets_the_code_as_a_copy_without_ignored_files(project, run):
    project.commit({".gitignore": "local.env\n", "backup.py": "HOURS = 24\n"})
    (project.repo / "local.env").write_text("private")
    script = "if role == 'code-reader': assert '24' in open('backup.py').read(); write('backup.py', '')" + READS
    result = run(script + "say(ranked=[dict(numbers=[2], severity='blocking')])", against=project.repo)
    [call] = project.calls("code-reader")
    assert "local.env" not in call["files"] and "after a while" in call["prompt"]
    assert (project.repo / "backup.py").read_text() == "HOURS = 24\n"
    assert (result.findings[0].reviewer, project.calls("restate")[0]["files"]) == ("code-reader", ["plan.md"])


def test_the_reviser_mends_from_a_copy_of_the_code(project, run):
    project.commit({"days": "30 days"})
    mended = f"{TEXT!r}.replace('a while', open('days').read())"
    script = f"if role == 'reviser': text = {mended}; write('days', ''); say(documents={{'plan.md': text}})"
    run(script + READS + TRIAGES, against=project.repo, fix=True, rounds=2)
    assert Path("plan.md").read_text().endswith("after 30 days.\n") and (project.repo / "days").read_text() == "30 days"
    assert "copy of the code" in project.calls("reviser")[0]["prompt"]


def test_a_users_reader_gets_its_file_as_plain_text(project, run, capsys):
    Path("Privacy.md").write_text(job := 'Look for {{ names }}, "%}" and \\n in données 🙂.')
    agent = project.agent("agent", READS + TRIAGES.replace("[2, 3]", "[2]"))
    assert main(["review", "plan.md", "--reader", "Privacy.md", "--agent", agent, "--sandbox", "off", "--json"]) == 1
    assert json.loads(capsys.readouterr().out)["findings"][0]["reviewer"] == "privacy-reader"
    assert job in project.calls("privacy-reader")[0]["prompt"] and job not in project.calls("restate")[0]["prompt"]


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        ({"against": "missing"}, "does not exist"),
        ({"readers": "missing.md"}, "does not exist"),
        ({"readers": ["plan.md", "plan.md"]}, "Two readers"),
    ],
)
def test_a_bad_extra_reader_starts_nothing(project, run, flags, cause):
    with pytest.raises(InputError, match=cause):
        run(READS, **flags)
    assert not (project.root / "state").exists()

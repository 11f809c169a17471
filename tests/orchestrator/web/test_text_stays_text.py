"""One hostile string in every field that a model, a repository or a user can fill."""

import pytest
from hypothesis import given
from hypothesis import strategies as st
from markdown_it import MarkdownIt
from playwright.sync_api import expect

from nextleg.orchestrator.api.control import open_run
from nextleg.orchestrator.contract.findings import Finding
from nextleg.orchestrator.contract.questions import Question
from nextleg.orchestrator.handoff.markdown import cell, code
from nextleg.orchestrator.ledger import activity, experiments, loops, plans, receipt, reviews
from nextleg.orchestrator.web.run_view import RunView
from support.driving import go
from support.pages import record
from support.project import step

EVIL = (
    "\"'></pre></textarea></title><evil onclick=alert(1)><script>alert(2)</script>`<evil>`{{7*7}}[a](b)|\u202e\x1b[31m"
)
EVIL += "w" * 60
MARKDOWN = MarkdownIt("commonmark").enable("table")


@pytest.fixture
def runs(project, home):
    """The id of a run of each kind."""
    check = {"run": f"cat *.txt; echo 3 # {EVIL}", "at_most": 5}
    keys = {"outcome": EVIL, "non_goals": [EVIL], "constraints": {"rules": [EVIL]}, "verify": [check]}
    generator = f"write('<evil>.txt', {EVIL!r}); say(summary={EVIL!r}, abandoned=[{EVIL!r}], rules=[{EVIL!r}])"
    grades = f"[dict(id=c['id'], met=False, evidence={EVIL!r}) for c in brief['criteria']]"
    evaluator = f"say(criteria={grades}, findings=[dict(severity='minor', text={EVIL!r}, probe={EVIL!r})])"
    goal = project.goal(**keys, checkpoints=[step("<evil>", [check], goal=EVIL)])
    run = go(project, goal, generator=generator, evaluator=evaluator, rounds=1).run

    text, texts = f"{EVIL}\ud83d", [EVIL]
    found = Finding(severity="major", quote=text, text=text, reviewer=text, also=texts, document=EVIL, line=1)
    found = found.but(consequence=text)
    findings, documents = [found, found.but(line=None)], {EVIL: text}
    question = Question(id=EVIL, kind="human", text=text, options=["approve", "reject"], recommendation=text)
    proved = receipt.ProvedCheck(checkpoint=text, commit="abc", check=text, outcome="passed")
    lists = dict.fromkeys(["known_gaps", "evaluator_alone", "caveats", "not_proved"], texts)
    record(
        home,
        run,
        activity.Asked(question=question.but(id="old")),
        activity.Answered(question="old", choice="reject", text=text),
        activity.Asked(question=question),
        activity.Notice(text=text),
        plans.Drift(name="d", checkpoint=EVIL, round=1, trigger="wrong-assumption", text=text),
        plans.PlanReview(version=1, documents=documents, restatement=text, findings=findings),
        receipt.Receipt(proved=[proved], **lists),
        activity.StateChanged(state="needs-input"),
    )

    def other(what, *records):
        started = activity.Started(what=what, folder="/<evil>", title=text)
        record(home, what, started, *records, activity.StateChanged(state="done", reason=text))
        return what

    declined = [reviews.Declined(**found.but(text="no").model_dump(), why=text)]
    review = other(
        "review",
        reviews.ReviewAsked(paths={EVIL: EVIL}, fix=True, rounds=2),
        reviews.ReviewDraft(round=1, documents={EVIL: "before"}),
        reviews.Revised(round=1, documents=documents, declined=declined, questions=texts),
        reviews.ReviewDraft(round=2, documents=documents),
        reviews.Triaged(call="triager", findings=findings, refuted=declined, caveat=text),
        reviews.Reading(round=2, reports={}, findings=findings, restatement=text),
    )
    table = experiments.Table(title=text, columns=texts, rows=[texts])
    experiment = other("eval", experiments.Summary(tables=[table], warnings=texts, folder=text))
    steps = [loops.CheckpointStatus(id=text, state="active", goal=text)]
    cycle = other("loop", loops.CycleProgress(file=text, steps=steps, next=text))
    words = dict.fromkeys(["name", "folder", "goal", "reason", "last_run", "next_trigger", "next"], text)
    words |= dict.fromkeys(["inputs", "outputs", "blockers", "qa", "automatic", "must_ask", "warnings"], texts)
    state = loops.LoopState(file=EVIL, phase="blocked", run=cycle, steps=steps, routes={EVIL: text}, **words)
    record(home, "standing", loops.LoopSetup(file=text, spec=""), state)
    return [run, review, experiment, cycle]


@pytest.mark.slow
def test_in_every_view_and_report_at_phone_width(runs, home, site, page, tmp_path):
    addresses = [site.url, f"{site.url}loops", *(f"{site.url}runs/{run}" for run in runs)]
    addresses += [f"{site.url}runs/{runs[0]}/call/{path.name}" for path in home.glob(f"runs/{runs[0]}/calls/*")]
    for run in runs:
        with open_run(run) as ledger:
            (tmp_path / f"{run}.html").write_text(RunView(ledger, home).html(), encoding="utf-8")
            markdown = RunView(ledger, home).markdown()
        addresses.append((tmp_path / f"{run}.html").as_uri())
        drawn = MARKDOWN.render(markdown)
        assert "&lt;evil onclick" in drawn
        assert not [active for active in ("<evil", "<script", "<a ", "\x1b", "\u202e") if active in drawn]
        markdown.encode()

    page.set_viewport_size({"width": 360, "height": 700})
    for address in addresses:
        page.goto(address)
        page.evaluate("document.querySelectorAll('details').forEach((section) => section.open = true)")
        expect(page.locator("[data-src] > a")).to_have_count(0)
        shown = page.locator("main").inner_text()
        assert "<script>alert(2)</script>" in shown and "{{7*7}}" in shown and "\u202e" not in shown, address
        assert "<code>" not in shown and "&lt;" not in shown, address
        assert page.locator("evil, main script, [onclick]").count() == 0, address
        assert page.evaluate("document.documentElement.scrollWidth") == 360, address


@given(st.lists(st.sampled_from([*"`|\\<>[]()!@#*\n 1a", "<b>", "[a](b)", "``"]), max_size=12).map("".join))
def test_a_markdown_table_keeps_its_shape(text):
    drawn = MARKDOWN.render(f"| a | b | c |\n| - | - | - |\n| {cell(text)} | {cell(code(f'x{text}'))} | end |")
    assert "<td>end</td>" in drawn
    assert "<b>" not in drawn and "<a " not in drawn and "<img" not in drawn

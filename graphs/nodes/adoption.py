"""Checking again what an adopted branch claims."""

from ...orchestrator.contract.evidence import Claim
from ...orchestrator.contract.text import one_line, plural
from ...orchestrator.handoff.branch import commit_milestone
from ...orchestrator.ledger.activity import Notice
from ...orchestrator.ledger.ledger import Record
from ...orchestrator.ledger.rounds import Milestone
from ...orchestrator.proof.guard import guard
from ..context import Run


def check_adoption(run: Run) -> None:
    board = run.board()
    if (adoption := board.unchecked_adoption) is None:
        return
    if missing := board.missing_hidden_checks:
        text = f"This run had {plural(missing, 'hidden check')} that its branch does not hold. Go on without?"
        advice = f"If you have the goal file, run `nextleg amend {run.ledger.run} GOAL` and resume instead."
        run.ask_person("hidden", "missing", text, advice)
    base = board.started.base_tree
    whole = board.goal.but(constraints=board.goal.constraints.but(max_diff_lines=None), large_files=["*"])
    tree, faults, _ = guard(run.store, whole, run.ledger.secrets, base, adoption.tree, [])
    unlocked = board.unlocked(*adoption.passed)
    set_aside = [path for fault in faults if fault.kind in ("protected", "secret") for path in fault.paths]
    records: list[Record] = [
        Notice(text=f"The branch's change to {path} was set aside: it is protected or holds a secret.")
        for path in set_aside
    ]
    for name in (checkpoint.id for checkpoint in board.checkpoints if checkpoint.id in adoption.passed):
        claim = Claim(base=base, before=base, tree=tree, checks=board.checks_of(name), unlocked=unlocked)
        if problems := run.prover.judge(claim).problems:
            records.append(Notice(text=f"The branch claims {name}, which does not hold: {one_line(problems[0].text)}"))
        else:
            why = "was adopted: its checks were run again, and its evaluation was taken from the branch."
            records.append(Milestone(checkpoint=name, passed=True, tree=tree, why=why))
    run.ledger.add(*records, Milestone(checkpoint="", passed=False, tree=tree, why="adopt the branch"))
    commit_milestone(run.ledger, run.store)

"""Works out which existing tests a checkpoint may change, and which it wants to."""

import posixpath
import re
from collections.abc import Iterable

from nextleg.agents.roles.generator import GeneratorReply
from nextleg.orchestrator.contract.evidence import Judgement
from nextleg.orchestrator.contract.paths import exact_paths, matching, outside
from nextleg.orchestrator.ledger.decisions import OwnerDecision, initializer_owns_contract
from nextleg.orchestrator.ledger.rounds import Attempt, Round
from nextleg.orchestrator.ledger.snapshot import RunSnapshot
from nextleg.orchestrator.proof.conventions import looks_like_test

from .context import RunContext


def unlocked_for(run: RunContext, attempt: Attempt) -> list[str]:
    """List the patterns of the tests that this checkpoint may change: the base's, and those that the run wrote."""
    snapshot = run.snapshot()
    decided = [d for d in run.ledger.all(OwnerDecision, "tests") if d.checkpoint == attempt.checkpoint]
    listed = [path[1:] for path in exact_paths(snapshot.checkpoint(attempt.checkpoint).files)]
    own = written_by_the_run(run, attempt, [*listed, *(path for decision in decided for path in decision.paths)])
    tests = [path for path in own if looks_like_test(path)]
    return [*snapshot.unlocked(attempt.checkpoint), *(tests if tests and can_judge_changes(run) else [])]


def unlocked_by_the_user(snapshot: RunSnapshot, *checkpoints: str) -> list[str]:
    """List the patterns of the tests that a person has unlocked: by an answer, or in a goal written or approved."""
    return snapshot.unlocked_by_answers if initializer_owns_contract(snapshot) else snapshot.unlocked(*checkpoints)


def unlocked_on_request(snapshot: RunSnapshot) -> list[str]:
    """List the files that their owner has let change during the work. Changing them is no drift."""
    return [
        *snapshot.unlocked_by_answers,
        *(path for d in snapshot.ledger.all(OwnerDecision, "tests") for path in d.paths),
    ]


def written_by_the_run(run: RunContext, attempt: Attempt, paths: Iterable[str]) -> list[str]:
    """Keep the paths that an accepted checkpoint has added."""
    base, accepted = (run.store.listing(tree).paths for tree in (run.snapshot().started.base_tree, attempt.before))
    return sorted({path for path in paths if path in accepted and path not in base})


def can_judge_changes(run: RunContext) -> bool:
    """Say whether a weakened test would show: an evaluator reads it, and the accepted work's tests are counted."""
    rounds = (run.ledger.get(Round, str(milestone.round)) for milestone in run.snapshot().passed.values())
    is_counted = any(result.tests for round_ in rounds if round_ for result in round_.judgement.results)
    return run.options.plays("evaluator") and is_counted


def still_locked(run: RunContext, attempt: Attempt, paths: Iterable[str]) -> list[str]:
    """Keep the paths that are not unlocked and that could be. A protected file never is."""
    if not (wanted := set(paths)):
        return []
    protected = run.snapshot().goal.constraints.protected
    return sorted(wanted - {*matching(unlocked_for(run, attempt), wanted), *matching(protected, wanted)})


def reported_outdated(run: RunContext, attempt: Attempt, reply: GeneratorReply) -> dict[str, str]:
    """Return the locked files that the generator calls outdated, each with its reason."""
    reasons = {test.file: test.why for test in reply.outdated}
    existing = [path for path in reasons if path in run.store.listing(attempt.before).paths]
    return {path: reasons[path] for path in still_locked(run, attempt, existing)}


def changed_tests(run: RunContext, attempt: Attempt) -> list[str]:
    """List the locked test files that the work changes or deletes."""
    changes = run.store.changes(attempt.before, attempt.tree)
    return still_locked(run, attempt, (c.path for c in changes if c.status != "added" and looks_like_test(c.path)))


def named_tests(run: RunContext, attempt: Attempt, text: str) -> list[str]:
    """List the locked test files that the text names, by their path or by their file name."""
    words = {word.rstrip(".").removeprefix("./") for word in re.findall(r"[\w./-]+", text)}
    named = (p for p in run.store.listing(attempt.before).paths if p in words or posixpath.basename(p) in words)
    return still_locked(run, attempt, (path for path in named if "." in path and looks_like_test(path)))


def deciding_changes(judgement: Judgement) -> list[str]:
    """List the changes to locked files without which a check fails."""
    return sorted({path for problem in judgement.problems if problem.kind == "exam" for path in problem.paths})


def tests_in_question(run: RunContext, attempt: Attempt, reply: GeneratorReply, judgement: Judgement) -> list[str]:
    """List the locked files that stand in this work's way."""
    reported = reported_outdated(run, attempt, reply)
    if judgement.problems or not reported:
        return still_locked(run, attempt, [*reported, *deciding_changes(judgement)])
    # The guard leaves an unlisted file that is reported as outdated to be settled here, so that it is one question.
    snapshot = run.snapshot()
    changed = [change.path for change in run.store.changes(attempt.before, attempt.tree) if change.path in reported]
    return outside(changed, snapshot.checkpoint(attempt.checkpoint).files, snapshot.goal.constraints.may_change)

"""Rebuild a run's records from its branch."""

from dataclasses import dataclass
from pathlib import Path

from nextleg.orchestrator.config.home import run_folder
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.git.commands import git, git_bytes, resolve
from nextleg.orchestrator.git.store import HANDOFF, Store
from nextleg.orchestrator.handoff.manifest import Manifest, damaged, read_manifest
from nextleg.orchestrator.ledger.activity import Asked, Started
from nextleg.orchestrator.ledger.decisions import OwnerDecision
from nextleg.orchestrator.ledger.ledger import Ledger, Record
from nextleg.orchestrator.ledger.plans import Adoption, Contract, UntrustedRequest
from nextleg.orchestrator.ledger.rounds import Commit, Opened


@dataclass(frozen=True)
class AdoptedBranch:
    tip: str
    manifest: Manifest


def find_branch(repository: Path, branch: str) -> AdoptedBranch:
    remotes = git(repository, "remote").split()
    tip = next(filter(None, (resolve(repository, ref) for ref in [branch, *(f"{r}/{branch}" for r in remotes)])), None)
    if tip is None:
        raise InputError(f"There is no branch {branch} here. Fetch it first: git fetch REMOTE")
    path = f"{HANDOFF}/run.json"
    if git(repository, "ls-tree", tip, path).split()[1:2] != ["blob"]:
        cause = "it is not a run's branch, or its contract is not drafted and approved yet"
        raise InputError(f"{branch} has no {path}, so {cause}. To judge it, use `nextleg verify`.")
    manifest = read_manifest(git_bytes(repository, "cat-file", "blob", f"{tip}:{path}"), f"{branch}:{path}")
    if manifest.base and not resolve(repository, manifest.base):
        raise InputError(f"This clone lacks {manifest.base[:12]}, where the run began. Run: git fetch --unshallow")
    if not _begins_at(repository, tip, manifest.base):
        raise damaged(f"{branch}:{path}", f"base: the branch does not begin at {manifest.base or 'an empty history'}")
    return AdoptedBranch(tip, manifest)


def _begins_at(repository: Path, tip: str, base: str | None) -> bool:
    """Check that the branch begins at `base`. The baseline tests come from there, so a wrong one weakens the proof."""
    if base is None:
        first = git(repository, "rev-list", "--first-parent", "--max-parents=0", tip)
        return bool(git(repository, "ls-tree", first, HANDOFF))
    is_shallow = git(repository, "rev-parse", "--is-shallow-repository") == "true"  # Then git cannot tell.
    return is_shallow or git(repository, "merge-base", base, tip, ok=(0, 1)) == base != tip


def record_adoption(
    ledger: Ledger, adopted: AdoptedBranch, repository: Path, home: Path, choices: list[Record]
) -> None:
    manifest, branch = adopted.manifest, f"nextleg/{ledger.run}"
    store = Store(run_folder(home, ledger.run) / "store", repository, base=manifest.base)
    base_tree, work = store.work_of(manifest.base), store.work_of(adopted.tip)
    added = ledger.add(
        Started(folder=str(repository), title=manifest.title, base=manifest.base, base_tree=base_tree, branch=branch),
        *choices,
        Contract(goal=manifest.goal),
        *([UntrustedRequest(url=manifest.source)] if manifest.source else []),
        *([manifest.plan] if manifest.plan else []),
        manifest.spent,
        *(
            Opened(round=round_.number, checkpoint=round_.checkpoint)
            for round_ in sorted(manifest.rounds, key=lambda r: r.number)
        ),
        *manifest.rounds,
        *{lesson.key(): lesson for lesson in manifest.lessons}.values(),
        *{probe.key(): probe for probe in manifest.probes}.values(),
        *(OwnerDecision(name=f"adopted-{n}", about="adopted", text=text) for n, text in enumerate(manifest.decisions)),
        # Renamed, so that an old answer is remembered but never taken for the answer to a new question.
        *(Asked(question=question.but(id=f"adopted/{question.id}")) for question in manifest.questions),
        *(answer.but(question=f"adopted/{answer.question}") for answer in manifest.answers),
        *manifest.hints,
        Commit(commit=adopted.tip, branch=branch, work=work),
        Adoption(tree=work, passed=manifest.passed, hidden_checks=manifest.hidden_checks),
    )
    if not added:
        raise InputError(f"Run {ledger.run} has just been adopted here. Go on with: nextleg resume {ledger.run}")

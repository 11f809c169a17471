"""Giving a trial a repository of its own."""

import shutil
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

from nextleg.evals.data.cases import CaseInput, Files, Start, Work
from nextleg.orchestrator.contract.errors import InputError
from nextleg.orchestrator.contract.paths import matching
from nextleg.orchestrator.contract.text import one_line
from nextleg.orchestrator.git.commands import GitError, git
from nextleg.orchestrator.git.folders import remove
from nextleg.orchestrator.git.store import Store


def make_repository(start: Start, folder: Path) -> tuple[Store, str]:
    """The store of a new repository with one commit, and that commit's tree. A later solution is not in its history."""
    repository, made = folder / "repository", folder / "repository/.git/made"
    if not made.exists():
        for leftover in ("repository", "store", "staging"):
            remove(folder / leftover)
        repository.mkdir(parents=True)
        git(repository, "init", "-q", "--template=")
        staging = Store(folder / ("staging" if start.repository else "store"), repository)
        if start.repository:
            staging.borrow(objects_of(start))
            _carry(start.goal.carry, Path(start.repository), repository)
        commit = staging.commit(with_files(staging, staging.work_of(start.commit), start.before), [], "Start")
        staging.send(commit, None)
        git(repository, "update-ref", "HEAD", commit)
        made.touch()
    return Store(folder / "store", repository, start.goal.carry), git(repository, "rev-parse", "HEAD^{tree}")


def _carry(patterns: list[str], source: Path, repository: Path) -> None:
    untracked = git(source, "ls-files", "-oz").split("\0")[:-1] if patterns else []
    for name in matching(patterns, untracked):
        (repository / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copy(source / name, repository / name, follow_symlinks=False)


def objects_of(start: Start) -> Path:
    source = Path(start.repository or "")
    try:
        git(source, "cat-file", "-e", "--end-of-options", f"{start.commit}^{{tree}}")
        return (source / git(source, "rev-parse", "--git-common-dir")).resolve() / "objects"
    except (GitError, OSError):
        raise InputError(f"There is no commit {start.commit} in {source}. Mend `repository`, or fetch it.") from None


def with_files(store: Store, tree: str, files: Files) -> str:
    modes = {name: mode for name, (mode, _) in store.entries(tree).items()}

    def entry(name: str, text: str) -> tuple[str, str]:
        runs = modes[name] == "100755" if name in modes else text.startswith("#!")
        return "100755" if runs else "100644", store.save(text.encode(errors="replace"))

    return store.edit(tree, {name: None if text is None else entry(name, text) for name, text in files.items()})


def with_work(store: Store, tree: str, work: Work) -> str:
    """Return `tree` with the work done. Raises `GitError` for a patch that does not apply."""
    if not isinstance(work, str):
        return with_files(store, tree, work)
    with TemporaryDirectory() as folder:
        env = {"GIT_INDEX_FILE": f"{folder}/index"}
        store.git("read-tree", tree, env=env)
        patch = (work.removesuffix("\n") + "\n").encode(errors="replace")
        store.git("apply", "--cached", "--whitespace=nowarn", stdin=patch, env=env)
        return store.git("write-tree", env=env)


def diff_of(case: CaseInput) -> str:
    with _scratch_store(case) as (store, before):
        return store.diff(before, with_work(store, before, case.change))


def fault_in_patches(case: CaseInput) -> str | None:
    """Say which of a case's patches does not apply, if one does not."""
    patches = {key: work for key in ("patch", "reference") if isinstance(work := getattr(case, key), str)}
    if patches:
        with _scratch_store(case) as (store, before):
            for key, patch in patches.items():
                try:
                    with_work(store, before, patch)
                except GitError as error:
                    return f"the {key} does not apply ({one_line(str(error))})"
    return None


@contextmanager
def _scratch_store(start: Start) -> Iterator[tuple[Store, str]]:
    """Yield a store with the tree that the work starts from. It copies nothing, unlike a trial's repository."""
    with TemporaryDirectory() as folder:
        git(Path(folder), "init", "-q", "--template=")
        store = Store(Path(folder, "store"), Path(folder))
        if start.repository:
            store.borrow(objects_of(start))
        yield store, with_files(store, store.work_of(start.commit), start.before)


def write_files(folder: Path, files: Mapping[str, str | None]) -> None:
    """Write or delete files. Whatever is in the way is removed, so that no link in an agent's work is followed."""
    for name, text in files.items():
        path = folder / name
        for parent in reversed(Path(name).parents[:-1]):
            if (folder / parent).is_symlink() or (folder / parent).is_file():
                remove(folder / parent)
        remove(path)
        if text is not None:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8", errors="replace")

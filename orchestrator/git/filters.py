"""The user's git filters, such as git-lfs and git-crypt, which stand between a file's real content and its stored form.

Trees hold the stored form and checkouts the real content. A filter runs outside the sandbox, so it is started in the
user's clone, as their own git would start it: its settings, script, keys and LFS objects are those found there.
"""

import os
import shlex
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from functools import cached_property, lru_cache
from pathlib import Path

from nextleg.orchestrator.config.home import is_full_disk
from nextleg.orchestrator.contract.errors import Halt, InputError
from nextleg.orchestrator.contract.text import one_line

from .commands import NO_USER_CONFIG, GitError, git, pipe

LFS = "lfs"
_LFS_POINTER = b"version https://git-lfs.github.com/spec/"


class FilterError(Halt, InputError):
    """A filter failed. That blocks a run; to a command such as `diff` it is an input that cannot be read."""

    def __init__(self, repository: Path, cause: str) -> None:
        remedy = f"Make it work in {repository} (`git lfs pull` fetches LFS files), then try again"
        super().__init__("blocked", f"a git filter failed: {cause}. {remedy}")
        self.cause = cause


class Filters:
    def __init__(self, store: Path, repository: Path) -> None:
        self._store = store
        self._repository = repository
        self.smudge = lru_cache(maxsize=4096)(self._smudge)

    @cached_property
    def _attributes(self) -> bytes:
        return (self._store / "info/attributes").read_bytes()

    @property
    def are_used(self) -> bool:
        return b" filter=" in self._attributes

    @property
    def convert_any(self) -> bool:
        """Whether git may reject a file's content, for a filter or for its `working-tree-encoding`."""
        return self.are_used or b" working-tree-encoding=" in self._attributes

    def of(self, paths: Iterable[str]) -> dict[str, str]:
        """Return the name of the filter, for those paths that have one."""
        if not self.are_used:
            return {}
        query = os.fsencode("".join(f"{path}\0" for path in paths))
        answer = git(self._store, "check-attr", "-z", "--stdin", "filter", stdin=query, env=self.environment)
        fields = answer.split("\0")
        named = zip(fields[::3], fields[2::3], strict=False)
        return {path: name for path, name in named if name not in ("", "set", "unset", "unspecified")}

    def besides_lfs(self, paths: Iterable[str]) -> list[str]:
        """Return the filtered paths that are cheap to convert in bulk. LFS files may be many gigabytes."""
        return [path for path, name in self.of(paths).items() if name != LFS]

    def _smudge(self, path: str, blob: str) -> str:
        """Return the id of a blob with the real content of the stored `blob`."""
        return self._convert(["--filters", f"--path={path}", blob], "--no-filters")

    def clean(self, path: str, blob: str) -> str:
        """Return the id of a blob with the stored form of the real content in `blob`."""
        return self._convert(["blob", blob], f"--path={path}")

    def _convert(self, reading: list[str], writing: str) -> str:
        with self.explained():
            reader = ["cat-file", *reading]
            # These blobs are never sent, and compressing a large one would take seconds.
            writer = ["-c", "core.compression=0", "hash-object", "-w", "--stdin", writing]
            return pipe((self._store, reader, self.environment), (self._store, writer, self.environment))

    def refusal(self, name: str, file: Path) -> str:
        """Say why a changed file under the filter `name` would be stored corrupt or unencrypted, or return ""."""
        if name not in self._commands:
            return (
                f"it needs the git filter `{name}`, which is not set up in {self._repository}. The user can set it up "
                f"there (`git lfs install`, `git-crypt unlock`), or waive it with `git config filter.{name}.clean cat`"
            )
        with file.open("rb") as content:
            if name == LFS and content.read(len(_LFS_POINTER)) == _LFS_POINTER:
                return f"it holds an LFS pointer, not the content. The user can fetch that in {self._repository}"
        return ""

    @contextmanager
    def explained(self) -> Iterator[None]:
        """Turn a git error within the block into `FilterError`, if the project uses filters."""
        try:
            yield
        except GitError as error:
            if not self.are_used or is_full_disk(error):
                raise
            cause = str(error)
            for name, commands in self._commands.items():
                for command in commands.values():
                    cause = cause.replace(command, name)  # A command may hold a password.
            raise FilterError(self._repository, one_line(cause, 400)) from None

    @cached_property
    def environment(self) -> dict[str, str]:
        """The variables that make git work on the store, with the user's filters and no other setting of theirs."""
        env = {"GIT_DIR": str(self._store), **NO_USER_CONFIG}
        if not self._commands:
            return env
        # Unless a filter is required, git stores the real content when it fails.
        settings = [
            (f"filter.{name}.{key}", value)
            for name, commands in self._commands.items()
            for key, value in {"clean": "cat", "smudge": "cat", **commands, "required": "true"}.items()
        ]
        env["GIT_CONFIG_COUNT"] = str(len(settings))
        for number, (key, value) in enumerate(settings):
            env |= {f"GIT_CONFIG_KEY_{number}": key, f"GIT_CONFIG_VALUE_{number}": value}
        return env | self._cd_scripts([*env, "GIT_WORK_TREE", "GIT_INDEX_FILE"])

    def _cd_scripts(self, changed: list[str]) -> dict[str, str]:
        """Return variables with shell code that takes a filter to the user's clone, and unsets the `changed` ones."""
        theirs = [name for name in (*changed, "LC_ALL") if name in os.environ and name.startswith(("GIT_CONFIG", "LC"))]
        exports = "".join(f"; export {name}={shlex.quote(os.environ[name])}" for name in theirs)
        to_clone = f"unset {' '.join(changed)} LC_ALL{exports}; cd {shlex.quote(str(self._repository))}"
        # git-lfs cuts a file short if it finds a smaller one of the same name in the folder where it runs.
        (empty := self._store / "info/empty").mkdir(exist_ok=True)
        to_empty = f'export GIT_DIR="$(git rev-parse --absolute-git-dir)" && cd {shlex.quote(str(empty))}'
        return {"NEXTLEG_TO_CLONE": to_clone, "NEXTLEG_TO_LFS": f"{to_clone} && {to_empty}"}

    @cached_property
    def _commands(self) -> dict[str, dict[str, str]]:
        """The clean, smudge and process commands of each filter that the user has set up. They are never stored."""
        if not self.are_used:
            return {}
        pattern = r"^filter\..+\.(clean|smudge|process)$"
        rows = git(self._repository, "config", "-z", "--get-regexp", pattern, ok=(0, 1)).split("\0")[:-1]
        commands: dict[str, dict[str, str]] = {}
        for setting, command in dict(row.partition("\n")[::2] for row in rows).items():
            name, _, key = setting.removeprefix("filter.").rpartition(".")
            if command:
                way = "NEXTLEG_TO_LFS" if name == LFS else "NEXTLEG_TO_CLONE"
                commands.setdefault(name, {})[key] = f'eval "${way}" || exit; {command}'
        return commands

"""What every confined command may read: the system's own folders, and the toolchains behind PATH.

Only the user's own files may be examined here. A link or a .pth file that a model wrote could lead anywhere.
"""

import os
import re
import sys
from collections.abc import Iterable, Iterator
from contextlib import suppress
from functools import cache
from pathlib import Path

from .credentials import settings_paths

# Not /usr, /var or /opt whole, since people keep projects there.
_SYSTEM = """
    bin sbin lib lib32 lib64 libx32 etc sys snap nix/store nix/var/nix/profiles gnu/store run/current-system
    run/opengl-driver var/cache/fontconfig var/lib/ca-certificates var/lib/dpkg var/lib/gems var/lib/texmf opt/rocm*
    System/Library System/Applications System/Cryptexes System/Volumes/Preboot/Cryptexes System/iOSSupport
    Library Applications opt/homebrew opt/local opt/X11 private/var/select private/var/db/timezone private/var/db/dyld
    private/var/db/oah private/var/db/mds private/var/db/xcode_select_link private/var/db/DarwinDirectory
"""
_IN_USR = "bin sbin lib* include share etc ssl games java *-linux-* cuda* Cellar Caskroom Frameworks Homebrew opt"
_SHARED = """
    /tmp /var/tmp /var/lib /var/www /usr/local /usr/src /opt /srv /mnt /media /home /run /Volumes
    .local/share .local/state .config .cache Library
"""

# Where version managers keep what their programs on PATH go on to start.
_IN_HOME = """
    .pyenv .rbenv .nodenv .goenv .jenv .asdf .nvm .volta .rustup .sdkman/candidates .ghcup .gem/ruby .local/lib
    .cache/pypoetry/virtualenvs .conda/envs .m2/repository .tool-versions .python-version .nvmrc
"""
_IN_DATA = "uv/python mise/installs gem pnpm/global pnpm/.tools virtualenvs"
_PATH_VARIABLES = re.compile(
    r"(PYENV|RBENV|NODENV|DOTNET|ANDROID_SDK|CONDA)_ROOT|GOROOT|(NVM|ASDF|ASDF_DATA|UV_PYTHON_INSTALL)_DIR"
    r"|(RUSTUP|VOLTA|JAVA|MAVEN|M2|GRADLE|GEM|ANDROID|CUDA)_HOME|CONDA_PREFIX|VIRTUAL_ENV|PLAYWRIGHT_BROWSERS_PATH"
    r"|(NODE|GEM|PKG_CONFIG|(DY)?LD_LIBRARY|LIBRARY|C_INCLUDE|CMAKE_PREFIX)_PATH|CPATH|CLASSPATH|CC|CXX"
    r"|(PIP|UV)_(FIND_LINKS|CONSTRAINT)|PIP_CERT|\w*SSL_CERT_(FILE|DIR)|\w+_CA_(BUNDLE|CERTS)|GIT_SSL_CAINFO"
)
_PROGRAM_FOLDERS = ("bin", "sbin", "shims", "condabin")
# A folder that holds one of these is a toolchain and nothing else.
_TOOLCHAIN_MARKERS = """
    conda-meta libexec/*env Cellar include/node/node.h include/python3*/Python.h lib/rustlib pkg/tool/*_*
    lib/jrt-fs.jar jre/lib boot/plexus*.jar lib/gradle-*.jar lib/kotlin-compiler.jar bin/cache/dart-sdk
"""
_ABSOLUTE_PATH = re.compile(r"""(?<![\w./})-])(?:~|\$\{?HOME\}?)?/[^\s'"`;|&<>(),:=\0]+""")
# A mirror's certificate, or a mirror on the disk.
_PATH_IN_SETTINGS = re.compile(
    r"""(?im)(?:^\s*(?:cert|cafile|\w*cainfo|ssl_verify|find-links)\s*[=:]\s*"?|file://)(/[^\s"'<]+)"""
)
_PATH_IN_EDITABLE = re.compile(r"""^(/.*?)\s*$|["'](/[^"'\n]+)["']""", re.M)


@cache
def system_folders() -> list[Path]:
    patterns = [*_SYSTEM.split(), *(f"{top}/{name}" for top in ("usr", "usr/local") for name in _IN_USR.split())]
    return [path for pattern in patterns for path in Path("/").glob(pattern)]


@cache
def _system_prefixes() -> tuple[str, ...]:
    return tuple({f"{path.resolve()}/" for path in system_folders()})


def is_system(path: Path) -> bool:
    return f"{os.path.realpath(path)}/".startswith(_system_prefixes())


def is_shared(path: Path) -> bool:
    """Whether a folder holds many unrelated things, as the home folder does. Only `read` lends such a one."""
    return os.path.realpath(path) in _shared_folders(Path.home())


@cache
def _shared_folders(home: Path) -> set[str]:
    folders = [(home / name).resolve() for name in _SHARED.split()]
    return {str(place) for folder in folders for place in (folder, *folder.parents)}


class Toolchains:
    """Collects the paths that programs need in order to run."""

    def __init__(self) -> None:
        self.paths: set[Path] = set()
        self.sources: set[Path] = set()
        """Where Python imports from, besides its own folders: editable installs and PYTHONPATH."""
        self._seen: set[Path] = set()

    def add_environment(self) -> None:
        """Add nextleg's own Python, and what its PATH and variables lead to."""
        self._add_program(Path(sys.executable))
        self.paths.update(Path.home() / name for name in _IN_HOME.split())
        data = Path(os.environ.get("XDG_DATA_HOME") or Path.home() / ".local/share")
        self.paths.update(data / name for name in _IN_DATA.split())
        self.sources.update(_absolute(os.environ.get("PYTHONPATH", "").split(os.pathsep)))
        for name in filter(_PATH_VARIABLES.fullmatch, os.environ):
            self.add(_absolute(os.environ[name].split(os.pathsep)))
        indexes = [value for name, value in os.environ.items() if re.match(r"(PIP|UV)_\w*INDEX", name)]
        for text in [*map(_head, settings_paths()), *indexes]:
            for path in _absolute(_PATH_IN_SETTINGS.findall(text)):
                # A Python index holds only links, to a folder beside it.
                self.add(
                    [path, path.with_name("files"), path.with_name("packages")] if path.name == "simple" else [path]
                )
        for folder in _absolute(os.get_exec_path()):
            if not is_shared(folder):
                self.paths.add(folder)
                self._add_prefix_of(folder)
            with suppress(OSError):
                may_hold_scripts = not is_system(folder)
                for entry in os.scandir(folder):
                    # Under WSL, PATH holds thousands of Windows files, and each is slow to open.
                    if entry.is_symlink() or (may_hold_scripts and not re.search(r"\.[a-zA-Z]{3}$", entry.name)):
                        self._add_program(Path(entry))

    def add(self, paths: Iterable[Path]) -> None:
        """Add files and folders. A program or a virtual environment comes with what it needs."""
        for path in paths:
            with suppress(OSError):
                if (path / "pyvenv.cfg").is_file():
                    self._add_virtualenv(path)
                elif path.exists() and not is_shared(path):
                    self.paths.add(path)
                    self._add_program(path)

    def _add_virtualenv(self, folder: Path) -> None:
        if folder in self._seen:
            return
        self._seen.add(folder)
        # Not the folder whole: `python -m venv .` makes one of a project.
        self.paths.update(folder / name for name in ("pyvenv.cfg", "bin", "lib", "lib64", "include", "share", "etc"))
        for home in re.findall(r"(?m)^home *= *(/.*?)\s*$", _head(folder / "pyvenv.cfg")):
            self._add_prefix_of(Path(home))
        self._add_program(folder / "bin/python")
        self._add_editable_installs(folder)

    def _add_program(self, path: Path) -> None:
        if path in self._seen or not (os.access(path, os.X_OK) and path.is_file()):
            return
        self._seen.add(path)
        real = path.resolve()
        if is_system(real) and (real == path or is_system(path.parent)):
            return
        self.paths.add(path)
        self._add_prefix_of(path.parent)
        self._add_prefix_of(real.parent)
        if packages := [folder for folder in real.parents if folder.name == "node_modules"]:
            self.paths.add(packages[-1])
        elif _holds_one_application(real.parent):
            self.paths.add(real.parent)
        if (script := _head(real, 4096)).startswith("#!"):  # Its interpreter, and the program that it wraps.
            for name in _ABSOLUTE_PATH.findall(script):
                self._add_program(Path(re.sub(r"^(~|\$\{?HOME\}?)", lambda _: str(Path.home()), name)))

    def _add_prefix_of(self, programs: Path) -> None:
        """Add what was installed together with a `bin` folder. Its parent may as well be a project, or the home."""
        prefix = programs.parent
        if programs.name not in _PROGRAM_FOLDERS or programs in self._seen:
            return
        self._seen.add(programs)
        if os.access(prefix / "pyvenv.cfg", os.R_OK):
            self._add_virtualenv(prefix)
        elif not is_shared(prefix):
            is_toolchain = any(any(prefix.glob(marker)) for marker in _TOOLCHAIN_MARKERS.split())
            parts = ("lib", "lib64", "libexec", "include", "share")
            self.paths.update([prefix] if is_toolchain else [prefix / name for name in parts])
        self._add_editable_installs(prefix)

    def _add_editable_installs(self, prefix: Path) -> None:
        for pattern in ("*.pth", "*.egg-link", "_*editable*.py"):
            for file in prefix.glob(f"lib/python*/site-packages/{pattern}"):
                self.sources.update(_absolute(line or text for line, text in _PATH_IN_EDITABLE.findall(_head(file))))


def importable_from(source: Path) -> Iterator[Path]:
    """Yield the modules and packages in a folder, which may be the top of a project that holds much else."""
    with suppress(OSError):
        if source.name == "site-packages" or not source.is_dir() or (source / "__init__.py").exists():
            yield source if source.exists() else source.with_suffix(".py")
        elif not is_shared(source):
            for entry in source.iterdir():
                is_package = entry.name.isidentifier() and (any(entry.glob("*.py")) or any(entry.glob("*/*.py")))
                if is_package or entry.suffix in (".py", ".so", ".egg-info", ".dist-info"):
                    yield entry


def _holds_one_application(folder: Path) -> bool:
    """Tell whether a folder holds a program among its libraries, as /opt/google/chrome does, and no project."""
    places = (Path("/opt"), Path.home().resolve() / ".local")
    if not any(map(folder.parent.is_relative_to, places)) or is_shared(folder):
        return False
    return not any(os.path.lexists(place / ".git") for place in (folder, *folder.parents) if not is_shared(place))


def _absolute(names: Iterable[str]) -> list[Path]:
    return [Path(name) for name in dict.fromkeys(names) if name.startswith("/") and "\0" not in name]


def _head(file: Path, size: int = 2**16) -> str:
    with suppress(OSError), file.open("rb") as stream:
        return os.fsdecode(stream.read(size))
    return ""

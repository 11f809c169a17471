"""Make Python import the project from this checkout, wherever else it is installed."""

import os
import sys
from _frozen_importlib_external import PathFinder  # Loaded already, unlike `importlib.machinery`.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HOOKS = os.path.dirname(os.path.abspath(__file__))
HERE = os.environ["NEXTLEG_HERE"]


def relocated(path: str) -> str:
    """Return a path in one of the user's clones, or in another checkout of this run, as it is in this checkout."""
    real, checkouts = os.path.realpath(path) + os.sep, os.environ["NEXTLEG_CHECKOUTS"] + os.sep
    if "site-packages" in real or real.startswith((HERE + os.sep, HOOKS + os.sep)):
        return path
    if real.startswith(checkouts):
        return os.path.join(HERE, real[len(checkouts) :].partition(os.sep)[2]).rstrip(os.sep)
    clones = [clone for clone in os.environ["NEXTLEG_CLONES"].split("\n") if real.startswith(clone + os.sep)]
    if not clones:
        return path
    clone = max(clones, key=len)
    is_python = real.startswith((os.path.realpath(sys.base_prefix) + os.sep, os.path.realpath(sys.prefix) + os.sep))
    if is_python and sys.prefix.startswith(clone):
        return path
    return os.path.join(HERE, real[len(clone) + 1 :]).rstrip(os.sep)


def redirect_editable_installs() -> None:
    """An editable install is an entry of `sys.path`, or a finder with a table of paths."""
    sys.path[:] = [relocated(entry) if os.path.isabs(entry) else entry for entry in sys.path]
    for name, module in list(sys.modules.items()):
        if name.startswith("__editable__"):  # setuptools
            table = getattr(module, "MAPPING", {})
            table.update({package: relocated(path) for package, path in table.items()})
            for paths in getattr(module, "NAMESPACES", {}).values():
                paths[:] = map(relocated, paths)
        elif name == "editables.redirector":  # hatch, pdm
            table = module.RedirectingFinder._redirections
            table.update({package: relocated(path) for package, path in table.items()})


class StaleCopyFinder:
    """Imports a module from this checkout where Python would take an installed copy that differs from it."""

    def __init__(self, projects: "list[str]") -> None:
        """Each of `projects` is a distribution's name, `=`, and its folder."""
        self.modules: dict[str, tuple[str, str]] = {}
        self.copies: dict[str, str] = {}
        for project, _, folder in (entry.partition("=") for entry in projects):
            for root in filter(os.path.isdir, (os.path.join(HERE, folder, part) for part in ("", "lib", "src"))):
                self.modules.update({name.partition(".")[0]: (project, root) for name in os.listdir(root)})

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        top, *inner = name.split(".")
        if inner and top in self.copies and not PathFinder.find_spec(name, path):
            # Only a build makes these, so the checkout cannot have them.
            built: Any = PathFinder.find_spec(name, [os.path.join(self.copies[top], *inner[:-1])])
            return built if built and built.origin and is_built(built.origin) else None
        if inner or name not in self.modules or name in getattr(sys, "stdlib_module_names", ()):
            return None
        project, root = self.modules[name]
        ours = PathFinder.find_spec(name, [root])
        source, copy = place_of(ours), place_of(PathFinder.find_spec(name))
        if not (source and copy) or (copy.startswith(HERE + os.sep) and "site-packages" not in copy):
            return None
        if (name.lower() == project or is_installed_by(project, copy)) and differ(source, copy):
            self.copies[name] = copy
            return ours
        return None


def place_of(spec: "Any") -> str:
    """Return a package's folder or a module's file."""
    if not (spec and spec.origin):
        return ""
    return str(os.path.dirname(spec.origin) if spec.submodule_search_locations else spec.origin)


def is_built(path: str) -> bool:
    return path.endswith(".so") or "version" in os.path.basename(path)


def is_installed_by(project: str, place: str) -> bool:
    folder, name = os.path.split(place)
    installs = [entry for entry in os.listdir(folder) if entry.lower().startswith(project + "-")]
    records = b"".join(b"\n" + content(os.path.join(folder, entry, "RECORD")) for entry in installs)
    return b"\n" + os.fsencode(name) in records


def differ(source: str, copy: str) -> bool:
    """Tell whether a copy is out of date. A build may leave out tests and data, and may add files of its own."""
    if not os.path.isdir(source):
        return content(source) != content(copy)
    ours, theirs = files_in(source), files_in(copy)
    if any(name.endswith(".py") and "test" not in name and not is_built(name) for name in ours ^ theirs):
        return True
    return any(content(source + name) != content(copy + name) for name in ours & theirs)


def files_in(top: str) -> "set[str]":
    paths = (os.path.join(folder, name) for folder, _, names in os.walk(top) for name in names)
    return {path[len(top) :] for path in paths if not path.endswith(".pyc")}


def content(path: str) -> bytes:
    try:
        with open(path, "rb") as file:
            return file.read()
    except OSError:
        return b""


def redirect_imports() -> None:
    redirect_editable_installs()
    if projects := os.environ["NEXTLEG_PROJECTS"].splitlines():
        sys.meta_path.insert(0, StaleCopyFinder(projects))

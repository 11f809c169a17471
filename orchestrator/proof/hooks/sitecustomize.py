"""Found through PYTHONPATH by every Python that starts in a checkout. It must be quick, and silent."""

import os
import sys
from _frozen_importlib_external import PathFinder  # Loaded already, unlike `importlib.machinery` and `__future__`.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
RUNNERS = ("_pytest.config", "unittest.runner")


def relocated(path: str) -> str:
    """A path in the user's checkout, or in another of this run's, as it is in this checkout."""
    here, repository, checkouts = (os.environ[f"NEXTLEG_{name}"] for name in ("HERE", "REPOSITORY", "CHECKOUTS"))
    real = os.path.realpath(path) + os.sep
    if "site-packages" in real or real.startswith((here + os.sep, HERE + os.sep)):
        return path
    if real.startswith(checkouts + os.sep):
        return os.path.join(here, real[len(checkouts) + 1 :].partition(os.sep)[2]).rstrip(os.sep)
    if not real.startswith(repository + os.sep):
        return path
    is_python = real.startswith((os.path.realpath(sys.base_prefix) + os.sep, os.path.realpath(sys.prefix) + os.sep))
    if is_python and sys.prefix.startswith(repository):
        return path
    return os.path.join(here, real[len(repository) + 1 :]).rstrip(os.sep)


def point_installs_here() -> None:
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


class RunnerFinder:
    """Attaches a recorder to a test runner as it is imported, so that other programs pay nothing."""

    def find_spec(self, name: str, path: "Any" = None, target: "Any" = None) -> "Any":
        spec: Any = PathFinder.find_spec(name, path) if name in RUNNERS else None
        if spec is None:
            return None
        recorder, load = sibling("recorder"), spec.loader.exec_module

        def load_and_attach(module: "Any") -> None:
            load(module)
            recorder.attach(module)

        spec.loader.exec_module = load_and_attach
        return spec


def sibling(name: str) -> "Any":
    return run_module(PathFinder.find_spec(name, [HERE]))


def run_module(spec: "Any") -> "Any":
    module = type(sys)(spec.name)
    module.__file__ = spec.origin
    spec.loader.exec_module(module)
    return module


if __name__ == "sitecustomize":
    # This folder's other files must not be mistaken for a project's modules.
    sys.path[:] = [entry for entry in sys.path if entry != HERE]
    if "NEXTLEG_HERE" in os.environ:
        point_installs_here()
    if "NEXTLEG_REPORTS" in os.environ:
        sys.meta_path.insert(0, RunnerFinder())
    if "NEXTLEG_PLANT" in os.environ:
        sibling("planted").take_over()
    if displaced := PathFinder.find_spec("sitecustomize"):
        run_module(displaced)

"""Found through PYTHONPATH by every Python that starts in a checkout. It must be quick, and silent."""

import os
import sys
from _frozen_importlib_external import PathFinder  # Loaded already, unlike `importlib.machinery` and `__future__`.

TYPE_CHECKING = False
if TYPE_CHECKING:
    from typing import Any

HERE = os.path.dirname(os.path.abspath(__file__))
RUNNERS = ("_pytest.config", "unittest.runner")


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
        sibling("own_code").redirect_imports()
    if "NEXTLEG_REPORTS" in os.environ:
        sys.meta_path.insert(0, RunnerFinder())
    if "NEXTLEG_PLANT" in os.environ:
        sibling("planted").take_over()
    if displaced := PathFinder.find_spec("sitecustomize"):
        run_module(displaced)

"""Hooks pytest and unittest when a process imports them, and otherwise stays out of the way."""

from __future__ import annotations

import os
import sys

TYPE_CHECKING = False
if TYPE_CHECKING:
    from collections.abc import Sequence
    from importlib.machinery import ModuleSpec
    from types import ModuleType

HERE = os.path.dirname(os.path.abspath(__file__))


def load(name: str) -> ModuleType:
    """Imports one of our modules, whatever has become of sys.path."""
    sys.path.insert(0, HERE)
    try:
        return __import__(name)
    finally:
        sys.path.remove(HERE)


class Watcher:
    """An import finder that finds nothing of its own."""

    def find_spec(
        self, name: str, path: Sequence[str] | None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if name == "_pytest" and "PATCH_DESK_EXCHANGE" in os.environ:
            # Named only now: in PYTEST_PLUGINS from the start, it would break a pytest that is
            # given another PYTHONPATH.
            load("patch_desk_report").offer_pytest_plugin()
        if name != "unittest.runner":
            return None
        from importlib.machinery import PathFinder

        spec = PathFinder.find_spec(name, path, target)
        if spec and spec.loader:
            execute = spec.loader.exec_module

            def execute_and_hook(module: ModuleType) -> None:
                execute(module)
                load("patch_desk_unittest").hook(module.TextTestRunner)

            setattr(spec.loader, "exec_module", execute_and_hook)  # noqa: B010
        return spec


def run_shadowed_sitecustomize() -> None:
    ours = sys.modules.pop("sitecustomize")
    try:
        __import__("sitecustomize")
    except ImportError as error:
        if error.name != "sitecustomize":
            raise
    finally:
        sys.modules.setdefault("sitecustomize", ours)


sys.path[:] = [entry for entry in sys.path if os.path.abspath(entry) != HERE]
if "PATCH_DESK_EXCHANGE" in os.environ:
    sys.meta_path.insert(0, Watcher())
run_shadowed_sitecustomize()

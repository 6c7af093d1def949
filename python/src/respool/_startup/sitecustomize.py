"""Python runs this first in each process of `respool run`, which puts its folder on PYTHONPATH.

Anthropic's client for Bedrock takes no plugin, so this waits until the app imports it.
"""

from __future__ import annotations

import os
import sys
from collections.abc import Sequence
from importlib import import_module
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from types import ModuleType


class _EquippingLoader(SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        from respool._anthropic import equip

        super().exec_module(module)
        equip(module)


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: object = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if name == "anthropic.lib.bedrock._client" else None
        if spec and isinstance(spec.loader, SourceFileLoader):
            spec.loader = _EquippingLoader(name, spec.loader.path)
        return spec


def _run_hidden_sitecustomize() -> None:
    """This file hides any other of its name, such as the app's own or the system's."""
    sys.path.remove(os.path.dirname(__file__))
    own = sys.modules.pop(__name__)
    try:
        import_module(__name__)
    except ModuleNotFoundError as error:
        if error.name != __name__:
            raise
    finally:
        sys.modules.setdefault(__name__, own)


if sys.version_info >= (3, 10):  # noqa: UP036
    sys.meta_path.insert(0, _Finder())
_run_hidden_sitecustomize()

"""Anthropic's client for Bedrock takes no plugin, so this waits until the app imports it."""

import sys
from collections.abc import Sequence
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


sys.meta_path.insert(0, _Finder())

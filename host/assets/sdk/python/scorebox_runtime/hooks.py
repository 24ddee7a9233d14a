"""Adapts packages as they are imported, in a confined process."""

import importlib.machinery
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec
from types import ModuleType
from typing import Any

_adaptations: dict[str, list[Callable[[Any], None]]] = {}
_folders: dict[str, str] = {}


def after_import(name: str, adapt: Callable[[Any], None]) -> None:
    """Calls `adapt` with the module `name` once that has run."""
    _adaptations.setdefault(name, []).append(adapt)


def take_from(name: str, folder: str) -> None:
    """Has the package `name` come from `folder`, whatever else has one."""
    _folders[name] = folder


class _Finder:
    def find_spec(self, name: str, path: Sequence[str] | None, target: ModuleType | None = None) -> ModuleSpec | None:
        if name in _folders:
            return importlib.machinery.PathFinder.find_spec(name, [_folders[name]])
        spec = importlib.machinery.PathFinder.find_spec(name, path) if name in _adaptations else None
        if spec is None or not isinstance(spec.loader, importlib.machinery.SourceFileLoader):
            return None
        spec.loader = _AdaptingLoader(name, spec.loader.path)
        return spec


class _AdaptingLoader(importlib.machinery.SourceFileLoader):
    def exec_module(self, module: ModuleType) -> None:
        super().exec_module(module)
        for adapt in _adaptations[self.name]:
            adapt(module)


def install() -> None:
    sys.meta_path.insert(0, _Finder())

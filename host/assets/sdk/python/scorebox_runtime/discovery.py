"""Imports the author's file, and finds its scorers and adapters."""

import importlib
import importlib.machinery
import importlib.util
import inspect
import os
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from scorebox import Entry
from scorebox._sdk import mlflow_scorers
from scorebox._sdk.binding import as_entry
from scorebox._sdk.replies import Refusal
from scorebox._sdk.values import EvaluationReached
from scorebox_runtime import factories, layout

_NOT_REPLACEABLE = {"mlflow", "pydantic", "scorebox", "scorebox_runtime", *sys.builtin_module_names}


class _Loader(importlib.machinery.SourceFileLoader):
    def get_data(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()

    def get_code(self, fullname: str | None) -> Any:
        return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)


def load(settings: dict[str, Any]) -> tuple[ModuleType, dict[str, Any]]:
    """Runs the entry file, and returns it with its entries by name."""
    filename = os.path.basename(settings["entry"])
    roots = [f"{layout.root}/{folder}".rstrip("/") for folder in settings["roots"]]
    sys.path[:0] = dict.fromkeys([layout.home, *roots])
    sys.argv[:] = [filename]
    # As in any Python, a module beside the file hides the standard one of its name.
    for name in settings["siblings"]:
        if name not in _NOT_REPLACEABLE:
            sys.modules.pop(name, None)

    module, evaluated = _run(settings["entry"], settings["package"])
    if factory := settings.get("factory"):
        found = list(_within([factories.call(module, **factory)], set()))
        if not found:
            raise Refusal(f"{factory['name']}() of {filename} returned no scorer; have it return a list of them")
    else:
        found = _find(vars(module), evaluated)
    entries: dict[str, Any] = {}
    for each in found:
        if entries.setdefault(as_entry(each).name, each) is not each:
            fix = "give each its own `name`, or put those to run in a list named `scorers`"
            raise Refusal(f"{filename} has two scorers named {each.name!r}; {fix}")
    return module, entries


def _run(entry: str, package: str) -> tuple[ModuleType, list[Any]]:
    """The module, and the scorers that it passed to `evaluate` if it is a script."""
    path = f"{layout.root}/{entry}"
    name = os.path.basename(entry).removesuffix(".py").replace(".", "_")
    if package:
        name = f"{importlib.import_module(package).__name__}.{name}"
        # Its package may have imported it, and a second copy would have its own state.
        if getattr(sys.modules.get(name), "__file__", None) == path:
            return sys.modules[name], []
    loader = _Loader(name, path)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    try:
        loader.exec_module(module)
    except EvaluationReached as reached:
        return module, reached.scorers
    return module, []


def _is_entry(value: object) -> bool:
    return isinstance(value, Entry) or mlflow_scorers.is_scorer(value)


def _find(names: dict[str, Any], evaluated: list[Any]) -> list[Any]:
    values = [value for name, value in names.items() if not name.startswith("__")]
    everything = list(_within([values, evaluated], set()))
    listed = names.get("scorers")
    if not isinstance(listed, list | tuple):
        return everything + _defaults_of_unused_classes(values, everything)
    for item in listed:
        if not _is_entry(item):
            raise Refusal(f"the list `scorers` holds {item!r}, which is no scorer; decorate or instantiate it")
    return [*listed, *(found for found in everything if isinstance(found, Entry) and found.kind == "adapter")]


def _within(container: Any, seen: set[int]) -> Iterator[Any]:
    seen.add(id(container))
    for item in container.values() if isinstance(container, dict) else container:
        if isinstance(item, list | tuple | dict):
            if id(item) not in seen:
                yield from _within(item, seen)
        elif not isinstance(item, str) and _is_entry(item):
            yield item


def _defaults_of_unused_classes(values: list[Any], found: list[Any]) -> list[Any]:
    """An instance of each of the author's `Scorer` classes that is complete, and neither instantiated nor extended."""
    base = mlflow_scorers.base_class()
    used = {type(instance) for instance in found}
    for members in ("_members", "_scorers"):
        used |= {type(member) for instance in found for member in getattr(instance, members, None) or ()}
    classes = dict.fromkeys(value for value in values if isinstance(value, type) and base in value.__mro__)
    return [kind() for kind in classes if kind not in used and not kind.__subclasses__() and _is_complete(kind, base)]


def _is_complete(kind: Any, base: Any) -> bool:
    if kind.__module__.startswith("mlflow.") or kind.__name__.startswith("_") or kind.__call__ is base.__call__:
        return False
    if kind.__init__ is base.__init__:
        return not any(field.is_required() for field in kind.model_fields.values())
    try:
        inspect.signature(kind.__init__).bind(None)
    except TypeError:
        return False
    return True

"""Imports the author's file, and finds its scorers and adapters."""

import importlib
import importlib.util
import inspect
import sys
from collections.abc import Iterator
from types import ModuleType
from typing import Any

from mlflow.genai import EvaluationReached
from mlflow.genai.scorers.base import Scorer
from scorebox import Entry
from scorebox_runtime import archive, files
from scorebox_runtime.failures import Refusal

#: A scorer in MLflow's style, or a scorer or adapter in ours.
Found = Scorer | Entry

_NOT_REPLACEABLE = {"mlflow", "pydantic", "scorebox", "scorebox_runtime", *sys.builtin_module_names}


def load(payload: bytes) -> tuple[ModuleType, dict[str, Found]]:
    """Runs the payload's first file, and returns it with its entries by name."""
    paths = []
    for path, data in archive.read(payload):
        files.add(path, data)
        paths.append(path)
    files.home, _, filename = paths[0].rpartition("/")
    sys.path[:0] = dict.fromkeys([files.home, files.PLUGIN])
    sys.argv[:] = [filename]
    # As in any Python, a module beside the file hides the standard one of its name.
    for path in paths[1:]:
        name = path.removeprefix(files.home + "/").removesuffix(".py").removesuffix("/__init__")
        if path.endswith(".py") and name in sys.modules and name not in _NOT_REPLACEABLE:
            del sys.modules[name]

    module, evaluated = _run(paths[0])
    entries: dict[str, Found] = {}
    for found in _find(vars(module), evaluated):
        if entries.setdefault(found.name, found) is not found:
            fix = "give each its own `name`, or put those to run in a list named `scorers`"
            raise Refusal(f"{filename} has two scorers named {found.name!r}; {fix}")
    if not entries:
        fix = "decorate a function with @scorer, or create a Scorer, outside any function or `__main__` block"
        raise Refusal(f"{filename} has no scorers; {fix}")
    return module, entries


def _run(path: str) -> tuple[ModuleType, list[Any]]:
    """The module, and the scorers that it passed to `evaluate` if it is a script."""
    package, _, stem = path.removeprefix(files.PLUGIN + "/").removesuffix(".py").rpartition("/")
    name = stem.replace(".", "_")
    if package:
        name = f"{importlib.import_module(package.replace('/', '.')).__name__}.{name}"
    loader = files.Loader(name, path)
    spec = importlib.machinery.ModuleSpec(name, loader, origin=path)
    spec.has_location = True
    module = importlib.util.module_from_spec(spec)
    sys.modules.setdefault(name, module)
    try:
        loader.exec_module(module)
    except EvaluationReached as reached:
        return module, reached.scorers
    return module, []


def _find(names: dict[str, Any], evaluated: list[Any]) -> list[Found]:
    values = [value for name, value in names.items() if not name.startswith("__")]
    everything = list(_within([values, evaluated], set()))
    listed = names.get("scorers")
    if not isinstance(listed, list | tuple):
        return everything + _defaults_of_unused_classes(values, everything)
    for item in listed:
        if not isinstance(item, Scorer | Entry):
            raise Refusal(f"the list `scorers` holds {item!r}, which is no scorer; decorate or instantiate it")
    return [*listed, *(found for found in everything if isinstance(found, Entry) and found.kind == "adapter")]


def _within(value: Any, seen: set[int]) -> Iterator[Found]:
    if isinstance(value, Scorer | Entry):
        yield value
    elif id(value) not in seen:
        seen.add(id(value))
        for item in value.values() if isinstance(value, dict) else value:
            if isinstance(item, (Scorer, Entry, list, tuple, dict)):
                yield from _within(item, seen)


def _defaults_of_unused_classes(values: list[Any], found: list[Found]) -> list[Found]:
    """An instance of each of the author's `Scorer` classes that is complete, and neither instantiated nor extended."""
    used = {type(instance) for instance in found}
    used |= {type(member) for instance in found for member in getattr(instance, "_members", ())}
    return [
        kind()
        for kind in dict.fromkeys(value for value in values if isinstance(value, type) and issubclass(value, Scorer))
        if kind not in used and not kind.__subclasses__() and _is_complete(kind)
    ]


def _is_complete(kind: type[Scorer]) -> bool:
    if kind.__module__.startswith("mlflow.") or kind.__name__.startswith("_") or kind.__call__ is Scorer.__call__:
        return False
    if kind.__init__ is Scorer.__init__:
        return not any(field.is_required() for field in kind.model_fields.values())
    try:
        inspect.signature(kind.__init__).bind(None)
    except TypeError:
        return False
    return True

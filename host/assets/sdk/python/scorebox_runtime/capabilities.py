"""Works out what an entry must be granted, by following all that its code refers to.

This only words the request. The host refuses whatever was not granted, whether or not it was found here.
"""

import contextlib
import dis
import functools
import importlib
import re
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any

from mlflow.genai import judges
from mlflow.genai.scorers.builtin_scorers import BuiltInScorer
from scorebox_runtime import files

_MODEL_URI = re.compile(r"(?!(?:file|models|prompts|runs):)[a-z][a-z_]+:/[^/\s]\S*")
_JUDGE_WITH_MODEL = object()
_IMPORTS_SDK = re.compile(rb"(?:from|import) (?:mlflow|scorebox)")


def of(entry: object) -> dict[str, Any]:
    """The `capabilities` of the entry. Where every judge names its model, `llm` is false: no default is needed."""
    llm, read, names_models = False, False, False
    models: set[str] = set()
    origins: set[str] = set()
    for value in _reachable(entry):
        if isinstance(value, str):
            models.update([value] if _MODEL_URI.fullmatch(value) else [])
        elif value is _JUDGE_WITH_MODEL or (isinstance(value, BuiltInScorer) and value._calls_model and value.model):
            names_models = True
        elif isinstance(value, BuiltInScorer) or _makes_judge(value):
            llm |= getattr(value, "_calls_model", True)
        if declared := _attributes(value).get("__scorebox_uses__"):
            llm |= declared["llm"]
            read |= declared["read"]
            origins.update(declared["http"])
    return {
        "llm": llm or (names_models and not models),
        "models": sorted(models) if llm or names_models else [],
        "http": sorted(origins - {"*"} or origins),
        "read": read,
    }


def _makes_judge(value: object) -> bool:
    """Whether this is one of MLflow's classes or functions that take a `model`."""
    if isinstance(value, type):
        return issubclass(value, BuiltInScorer) and value._calls_model
    return isinstance(value, FunctionType) and vars(judges).get(value.__name__) is value


def _attributes(value: object) -> dict[str, Any]:
    return getattr(value, "__dict__", {}) if type(value).__dictoffset__ else {}


def _reachable(start: object) -> Iterator[object]:
    seen: dict[int, object] = {}
    pending = [start]
    while pending:
        value = pending.pop()
        if id(value) not in seen:
            seen[id(value)] = value
            yield value
            pending.extend(_references(value))


def _references(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple | set | frozenset):
        yield from value
    elif isinstance(value, dict):
        yield from value.values()
    elif isinstance(value, FunctionType):
        yield from _references_of_function(value)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, functools.partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, property):
        yield value.fget
    elif isinstance(value, staticmethod | classmethod):
        yield value.__func__
    elif isinstance(value, type):
        if _is_authors(value):
            yield from vars(value).values()
            yield from filter(_is_authors, value.__bases__)
    elif not isinstance(value, ModuleType) and (attributes := _attributes(value)):
        yield from attributes.values()
        yield from filter(_is_authors, [type(value)])


def _is_authors(kind: type) -> bool:
    return _is_followed(str(getattr(sys.modules.get(kind.__module__), "__file__", "")))


@functools.cache
def _is_followed(path: str) -> bool:
    """Whether a file is the author's, or that of a dependency that knows about scorers."""
    return path.startswith(files.PLUGIN + "/") or bool(_IMPORTS_SDK.search(files.contents.get(path, b"")))


def _references_of_function(function: FunctionType) -> Iterator[object]:
    values: list[Any] = [function.__defaults__, function.__kwdefaults__, vars(function)]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):
            values.append(cell.cell_contents)
    names: set[str] = set()
    loaded: list[Any] = []
    keywords: list[Any] = []
    if _is_followed(function.__code__.co_filename):
        for code in _nested(function.__code__):
            names.update(code.co_names)
            values.extend(code.co_consts)
            for step in dis.get_instructions(code):
                if step.opname == "LOAD_CONST":
                    # The keywords of a call are one constant.
                    keywords.extend(step.argval if isinstance(step.argval, tuple) else ())
                elif step.opname.startswith("LOAD_"):
                    loaded.extend(step.argval if isinstance(step.argval, tuple) else [step.argval])
                if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                    values.append(function.__globals__.get(step.argval))
                elif step.opname in ("IMPORT_NAME", "IMPORT_FROM"):
                    values.append(_imported_late(step.argval, function.__globals__.get("__package__")))
    # A module counts only for the attributes that the function names. The list grows as it is read.
    modules = set()
    for value in values:
        if isinstance(value, ModuleType) and value not in modules:
            modules.add(value)
            values.extend(vars(value).get(name) for name in names)
    uses = [loaded.count(name) for name in {value.__name__ for value in values if _makes_judge(value)}]
    all_named = all(uses) and sum(uses) <= keywords.count("model")
    yield from (_JUDGE_WITH_MODEL if all_named and _makes_judge(value) else value for value in values)


def _nested(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from _nested(constant)


def _imported_late(name: str, package: str | None) -> ModuleType | None:
    """The module that an `import` inside a function may mean by `name`."""
    if name.partition(".")[0] in ("mlflow", "scorebox"):
        return sys.modules.get(name)
    for module in (f"{package}.{name}", name) if package else (name,):
        for folder in (files.home, files.PLUGIN):
            path = f"{folder}/{module.replace('.', '/')}"
            if f"{path}.py" in files.contents or f"{path}/__init__.py" in files.contents:
                # If the import fails, it fails again on the rows, where it is reported.
                with contextlib.suppress(Exception):
                    return importlib.import_module(module)
    return None

"""All that an entry's code can refer to, found without running it."""

import contextlib
import dis
import functools
import re
import sys
from collections.abc import Callable, Iterator
from types import CodeType, FunctionType, MethodType, ModuleType
from typing import Any, TypeGuard

from scorebox_runtime import layout

_IMPORTS_SDK = re.compile(rb"(?:from|import) (?:mlflow|scorebox)")
_SDKS = ("mlflow", "scorebox", "scorebox_runtime")
_ATOMS = (str, bytes, int, float)


def everything_from(start: object, enters: Callable[[object], bool] = lambda value: True) -> list[object]:
    """`start`, what it refers to, and so on, except through the values that it never `enters`."""
    seen: dict[int, object] = {}
    pending = [start]
    while pending:
        value = pending.pop()
        if id(value) in seen:
            continue
        # A lazy proxy may raise when it is so much as asked for its class.
        with contextlib.suppress(Exception):
            if value.__class__ is type(value):
                seen[id(value)] = value
                if type(value) not in _ATOMS and enters(value):
                    pending.extend(_references(value))
    return list(seen.values())


def is_authors_function(value: object) -> TypeGuard[FunctionType]:
    return isinstance(value, FunctionType) and layout.is_authors(value.__code__.co_filename)


def package_of(value: object) -> str:
    """The top-level package that `value` is, or that defines it or its class."""
    if isinstance(value, ModuleType):
        return value.__name__.partition(".")[0]
    defined = value if isinstance(value, type | FunctionType) else type(value)
    return str(defined.__module__).partition(".")[0]


def attributes(value: object) -> dict[str, Any]:
    try:
        found = object.__getattribute__(value, "__dict__")
    except AttributeError:
        return {}
    return dict(found)


def nested_code(code: CodeType) -> Iterator[CodeType]:
    yield code
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from nested_code(constant)


def is_followed(function: FunctionType) -> bool:
    """Whether it is the author's, or that of a dependency that knows about scorers."""
    # Its globals tell where it is from, even if it took another function's names.
    package = str(function.__globals__.get("__name__")).partition(".")[0]
    return package not in _SDKS and _is_followed_file(function.__code__.co_filename)


@functools.cache
def _is_followed_file(path: str) -> bool:
    if layout.is_authors(path):
        return True
    try:
        with open(path, "rb") as file:
            return bool(_IMPORTS_SDK.search(file.read()))
    except OSError:
        return False


def _references(value: object) -> Iterator[object]:
    if isinstance(value, list | tuple | set | frozenset):
        yield from value
    elif isinstance(value, dict):
        yield from value.values()
    elif isinstance(value, FunctionType):
        yield from references_of_function(value)
    elif isinstance(value, MethodType):
        yield from (value.__func__, value.__self__)
    elif isinstance(value, functools.partial):
        yield from (value.func, value.args, value.keywords)
    elif isinstance(value, property):
        yield value.fget
    elif isinstance(value, staticmethod | classmethod):
        yield value.__func__
    elif isinstance(value, type):
        if _is_followed_class(value):
            yield from (item for name, item in vars(value).items() if not name.startswith("__pydantic"))
            yield from filter(_is_followed_class, value.__bases__)
    elif not isinstance(value, ModuleType) and package_of(value) != "logging":
        yield from attributes(value).values()
        # Where the real pydantic keeps a model's private attributes.
        if hasattr(type(value), "__pydantic_private__"):
            yield getattr(value, "__pydantic_private__", None)
        yield from filter(_is_followed_class, [type(value)])


def _is_followed_class(kind: type) -> bool:
    if package_of(kind) in _SDKS:
        return False
    path = getattr(sys.modules.get(kind.__module__), "__file__", None)
    return isinstance(path, str) and _is_followed_file(path)


def references_of_function(function: FunctionType) -> list[Any]:
    values: list[Any] = [function.__defaults__, function.__kwdefaults__, vars(function)]
    for cell in function.__closure__ or ():
        with contextlib.suppress(ValueError):
            values.append(cell.cell_contents)
    names: set[str] = set()
    for code in nested_code(function.__code__) if is_followed(function) else ():
        names.update(code.co_names)
        values.extend(code.co_consts)
        for step in dis.get_instructions(code):
            if step.opname in ("LOAD_GLOBAL", "LOAD_NAME"):
                values.append(function.__globals__.get(step.argval))
            elif step.opname in ("IMPORT_NAME", "IMPORT_FROM"):
                package = function.__globals__.get("__package__")
                values.extend(sys.modules.get(name) for name in (step.argval, f"{package}.{step.argval}"))
                values.append(sys.modules.get(step.argval.partition(".")[0]))
    # A module counts only for the attributes that the function names. The list grows as it is read.
    modules = set()
    for value in values:
        if issubclass(type(value), ModuleType) and value not in modules:
            modules.add(value)
            values.extend(vars(value).get(name) for name in names)
    return values

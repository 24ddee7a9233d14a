"""Reads a model's annotations when its class is defined, and refuses those that only the real pydantic can validate.

A refusal then comes while the file loads, when scorebox can still turn to the real package, and not on some row.
"""

import dataclasses
import enum
import inspect
import re
import sys
import types
import typing
from collections import abc
from typing import Any

from pydantic.fields import FieldInfo
from scorebox._sdk.values import Unsupported

_SCALARS = (Any, types.NoneType, bool, int, float, str, type, re.Pattern)
_COMPOUNDS = (typing.Union, types.UnionType, list, set, frozenset, tuple, abc.Sequence, dict, abc.Mapping)


def declared_by(model: type) -> dict[str, Any]:
    """The annotations in the body of `model`, as they are written."""
    try:
        return inspect.get_annotations(model)
    except NameError as error:
        raise Unsupported("pydantic", f"annotations that name {error.name} before it is defined") from None


def is_class_variable(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return bool(re.match(r"(\w+\.)?ClassVar\b", annotation))
    return (typing.get_origin(annotation) or annotation) is typing.ClassVar


def resolve(annotation: Any, model: type, allows_any_class: bool) -> Any:
    """`annotation` with its quoted names looked up, if `validation.convert` treats it as pydantic does."""
    outer = getattr(sys.modules.get(model.__module__), "__dict__", {})
    inner = {name: value for name, value in vars(model).items() if isinstance(value, type)} | {model.__name__: model}
    holder: Any = types.SimpleNamespace(__annotations__={"field": annotation})
    try:
        resolved = typing.get_type_hints(holder, outer, inner, include_extras=True)["field"]
    except (NameError, TypeError):
        raise Unsupported("pydantic", f"the type {annotation!r}") from None
    _check(resolved, allows_any_class)
    return resolved


def _check(annotation: Any, allows_any_class: bool) -> None:
    origin = typing.get_origin(annotation) or annotation or types.NoneType
    arguments = typing.get_args(annotation)
    if origin is typing.Annotated:
        _check(arguments[0], allows_any_class)
        for note in arguments[1:]:
            only_constrains = isinstance(note, FieldInfo) and note.is_required()
            if not only_constrains and not isinstance(note, str):
                raise Unsupported("pydantic", f"the annotation {note!r}")
    elif origin in _COMPOUNDS:
        for argument in arguments:
            if argument is not ...:
                _check(argument, allows_any_class)
    elif not _is_supported(origin, arguments, allows_any_class):
        raise Unsupported("pydantic", f"the type {annotation!r}")


def _is_supported(origin: Any, arguments: tuple[Any, ...], allows_any_class: bool) -> bool:
    if origin in (typing.Literal, abc.Callable):
        return True
    if arguments:
        return origin is re.Pattern and arguments == (str,)
    if origin in _SCALARS:
        return True
    if not isinstance(origin, type) or hasattr(origin, "__get_pydantic_core_schema__"):
        return False
    if issubclass(origin, enum.Enum):
        # pydantic would parse a text into the number first.
        return not issubclass(origin, int | float)
    return hasattr(origin, "model_validate") or (allows_any_class and _is_opaque(origin))


def _is_opaque(kind: type) -> bool:
    """Whether pydantic only checks instances of `kind`. It builds those of dataclasses and of many standard types."""
    is_standard = kind.__module__.partition(".")[0] in sys.stdlib_module_names
    return not (is_standard or dataclasses.is_dataclass(kind) or issubclass(kind, dict | tuple))

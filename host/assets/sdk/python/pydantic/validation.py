"""Converts a value to an annotated type, as pydantic's default, lax mode does."""

import enum
import operator
import re
import types
import typing
from collections import abc
from typing import Any

from pydantic.fields import FieldInfo, refuse_keywords

_TRUE, _FALSE = {"1", "on", "t", "true", "y", "yes"}, {"0", "off", "f", "false", "n", "no"}
_INTEGER = re.compile(r"([+-]?[0-9]+(?:_[0-9]+)*)(?:\.0+)?")
_CONSTRAINTS: dict[str, abc.Callable[[Any, Any], object]] = {
    "gt": operator.gt,
    "ge": operator.ge,
    "lt": operator.lt,
    "le": operator.le,
    "min_length": lambda value, bound: len(value) >= bound,
    "max_length": lambda value, bound: len(value) <= bound,
    "pattern": lambda value, pattern: pattern.search(value),
}


class ValidationError(ValueError):
    """Data does not fit a model."""

    def __init__(self, title: str, errors: list[dict[str, Any]]) -> None:
        places = (f"{'.'.join(error['loc']) or 'input'}: {error['msg']}" for error in errors)
        super().__init__(f"invalid {title}: {'; '.join(places)}")
        self.title = title
        self._errors = errors

    def errors(self, **others: Any) -> list[dict[str, Any]]:
        refuse_keywords("errors", others)
        return self._errors

    def error_count(self) -> int:
        return len(self._errors)


def constrain(value: Any, field: FieldInfo) -> Any:
    """Returns `value` if it meets the field's constraints."""
    for name, bound in field.constraints.items():
        if value is not None and not _CONSTRAINTS[name](value, bound):
            raise ValueError(f"{value!r} does not meet {name}={bound!r}")
    return value


def convert(value: Any, annotation: Any) -> Any:
    """Returns `value` as an `annotation`, or raises `ValueError`."""
    if annotation is Any or type(value) is annotation or (annotation is None and value is None):
        return value
    origin, arguments = typing.get_origin(annotation) or annotation or type(None), typing.get_args(annotation)
    if origin is typing.Annotated:
        value = convert(value, arguments[0])
        for note in arguments[1:]:
            if isinstance(note, FieldInfo):
                constrain(value, note)
        return value
    if origin in (typing.Union, types.UnionType):
        return _convert_union(value, arguments)
    if origin is typing.Literal:
        if value in arguments:
            return arguments[arguments.index(value)]
    elif origin in (list, set, frozenset, tuple, abc.Sequence):
        if isinstance(value, abc.Iterable) and not isinstance(value, str | bytes | abc.Mapping):
            if origin is not abc.Sequence:
                return _convert_items(list(value), origin, arguments)
            if isinstance(value, abc.Sequence):
                items = _convert_items(list(value), list, arguments)
                return tuple(items) if isinstance(value, tuple) else items
    elif origin in (dict, abc.Mapping):
        if isinstance(value, abc.Mapping):
            keys, values = arguments or (Any, Any)
            return {convert(key, keys): convert(item, values) for key, item in value.items()}
    elif (converted := _convert_class(value, origin)) is not None:
        return converted
    raise ValueError(f"{value!r} is not a valid {getattr(origin, '__name__', origin)}")


def _convert_union(value: Any, members: tuple[Any, ...]) -> Any:
    if type(value) in members:
        return value
    problems, candidates = [], []
    for member in members:
        try:
            candidates.append(convert(value, member))
        except ValueError as problem:
            problems.append(problem)
    if not candidates:
        raise problems[0]
    # A member that takes the value as it is wins over an earlier one that has to change it.
    unchanged = (candidate for candidate in candidates if candidate == value and not isinstance(candidate, bool))
    return next(unchanged, candidates[0])


def _convert_items(items: list[Any], container: Any, arguments: tuple[Any, ...]) -> Any:
    fixed = container is tuple and arguments and arguments[-1] is not ...
    annotations = arguments if fixed else (arguments[:1] or (Any,)) * len(items)
    if len(annotations) != len(items):
        raise ValueError(f"{items!r} does not have {len(annotations)} items")
    converted = [convert(item, annotation) for item, annotation in zip(items, annotations, strict=True)]
    try:
        return container(converted)
    except TypeError as unhashable:
        raise ValueError(str(unhashable)) from None


def _convert_class(value: Any, kind: Any) -> Any:
    """`value` as an instance of `kind`, or `None`."""
    if kind is bool and isinstance(value, str):
        return True if value.lower() in _TRUE else False if value.lower() in _FALSE else None
    if kind is bool:
        return bool(value) if value in (0, 1) else None
    if kind is int and isinstance(value, str):
        return int(match[1]) if (match := _INTEGER.fullmatch(value.strip())) else None
    if kind is int:
        return int(value) if isinstance(value, int) or (isinstance(value, float) and value.is_integer()) else None
    if kind is float:
        return float(value) if isinstance(value, int | float | str) else None
    if isinstance(value, kind):
        return value
    if issubclass(kind, enum.Enum):
        return kind(value)
    if kind is re.Pattern and isinstance(value, str):
        return re.compile(value)
    if hasattr(kind, "model_validate"):
        return kind.model_validate(value)
    return None

"""What a model's class body can declare."""

import contextlib
import copy
import inspect
import re
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Any

from scorebox._sdk.values import Unsupported

CONSTRAINTS = ("gt", "ge", "lt", "le", "min_length", "max_length", "pattern")
_NOTES = ("description", "title", "examples", "json_schema_extra")
_SETTINGS = ("extra", "arbitrary_types_allowed", "protected_namespaces", "title", "json_schema_extra")
# Where Rust's expressions and Python's part ways: an inner `$`, flags, lookaround, and named or nested classes.
_DIALECT = re.compile(r"(?<!\\)\$(?!\Z)|\\\\\$|\(\?(?!:|P<)|\\[pP<>]|\[\[|&&|--|~~")

ConfigDict = dict


@dataclass
class FieldInfo:
    """A field's default and constraints. Without a default, `default` is `...`."""

    default: Any
    default_factory: Callable[[], Any] | None
    constraints: dict[str, Any]
    description: str | None = None
    annotation: Any = Any

    def is_required(self) -> bool:
        return self.default is ... and self.default_factory is None

    def make_default(self) -> Any:
        if self.default_factory:
            return self.default_factory()
        return self.default if isinstance(self.default, Hashable) else copy.deepcopy(self.default)


def Field(default: Any = ..., *, default_factory: Callable[[], Any] | None = None, **options: Any) -> Any:
    """Gives a field its default and constraints."""
    for option in options.keys() - {*CONSTRAINTS, *_NOTES}:
        raise Unsupported("pydantic", f"Field({option}=...)")
    constraints = {key: value for key, value in options.items() if key in CONSTRAINTS and value is not None}
    if "pattern" in constraints:
        constraints["pattern"] = _compile(constraints["pattern"])
    if inspect.isfunction(default_factory) and _required_parameters(default_factory):
        raise Unsupported("pydantic", "a default_factory that reads other fields")
    return FieldInfo(default, default_factory, constraints, options.get("description"))


def _compile(pattern: str | re.Pattern[str]) -> re.Pattern[str]:
    """pydantic gives a text to Rust's engine, whose `$` does not match before a final line break."""
    if isinstance(pattern, re.Pattern):
        return pattern
    if not _DIALECT.search(pattern):
        with contextlib.suppress(re.error):
            return re.compile(re.sub(r"(?<!\\)\$\Z", r"\\Z", pattern))
    raise Unsupported("pydantic", f"the pattern {pattern!r}")


def _required_parameters(function: Any) -> int:
    return int(function.__code__.co_argcount) - len(function.__defaults__ or ())


def PrivateAttr(default: Any = ..., *, default_factory: Callable[[], Any] | None = None, **others: Any) -> Any:
    """Gives an attribute whose name starts with an underscore its default."""
    refuse_keywords("PrivateAttr", others)
    return FieldInfo(default, default_factory, {})


def refuse_keywords(function: str, keywords: dict[str, Any]) -> None:
    """Raises if a call passed any of the `keywords` that only the real `function` knows."""
    for keyword in keywords:
        raise Unsupported("pydantic", f"{function}({keyword}=...)")


def check_settings(settings: dict[str, Any]) -> None:
    """Refuses a `model_config` that would change how values are validated."""
    for setting in settings.keys() - set(_SETTINGS):
        raise Unsupported("pydantic", f"the setting {setting}")


@dataclass
class Validator:
    """A method that checks the named fields, or with none the whole model."""

    method: Any
    fields: tuple[str, ...]
    mode: str

    def __post_init__(self) -> None:
        if self.mode not in ("before", "after"):
            raise Unsupported("pydantic", f"validators of mode {self.mode!r}")
        if not inspect.isfunction(self.function):
            raise Unsupported("pydantic", "validators that are not functions")
        first = self.function.__code__.co_varnames[:1]
        if self.fields or self.mode == "before":
            is_plain = first == ("cls",) or isinstance(self.method, classmethod)
            is_plain &= _required_parameters(self.function) == 2
        else:
            is_plain = first != ("cls",) and _required_parameters(self.function) == 1
        if not is_plain and not self._reads_only_earlier_fields():
            raise Unsupported("pydantic", f"the parameters of the validator {self.function.__name__}")

    def _reads_only_earlier_fields(self) -> bool:
        """Whether it takes an `info`, and names no more of that than `data` and `field_name`."""
        takes_info = bool(self.fields) and _required_parameters(self.function) == 3
        return takes_info and not {"config", "context", "mode"} & set(self.function.__code__.co_names)

    def call(self, *arguments: Any) -> Any:
        """Passes as many of the `arguments` as the method requires."""
        return self.function(*arguments[: _required_parameters(self.function)])

    @property
    def function(self) -> Any:
        return getattr(self.method, "__func__", self.method)


def field_validator(
    *fields: str, mode: str = "after", check_fields: bool | None = None, **others: Any
) -> Callable[[Any], Any]:
    """Makes a class method check and replace the values of `fields`."""
    refuse_keywords("field_validator", others)
    return lambda method: Validator(method, fields, mode)


def model_validator(*, mode: str) -> Callable[[Any], Any]:
    """Makes a method check the raw data (`before`) or the finished model (`after`)."""
    return lambda method: Validator(method, (), mode)

"""What a model's class body can declare."""

import copy
from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

from scorebox._sdk.values import Unsupported

CONSTRAINTS = ("gt", "ge", "lt", "le", "min_length", "max_length", "pattern")
_NOTES = ("description", "title", "examples", "json_schema_extra", "repr")
_SETTINGS = ("extra", "frozen", "arbitrary_types_allowed", "protected_namespaces", "title", "json_schema_extra")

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
        return copy.deepcopy(self.default) if isinstance(self.default, list | dict | set) else self.default


def Field(default: Any = ..., *, default_factory: Callable[[], Any] | None = None, **options: Any) -> Any:
    """Gives a field its default and constraints."""
    for option in options.keys() - {*CONSTRAINTS, *_NOTES}:
        raise Unsupported("pydantic", f"Field({option}=...)")
    constraints = {key: value for key, value in options.items() if key in CONSTRAINTS and value is not None}
    return FieldInfo(default, default_factory, constraints, options.get("description"))


def PrivateAttr(default: Any = ..., *, default_factory: Callable[[], Any] | None = None) -> Any:
    """Gives an attribute whose name starts with an underscore its default."""
    return FieldInfo(default, default_factory, {})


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

    @property
    def function(self) -> Any:
        return getattr(self.method, "__func__", self.method)


def field_validator(*fields: str, mode: str = "after", check_fields: bool | None = None) -> Callable[[Any], Any]:
    """Makes a class method check and replace the values of `fields`."""
    return lambda method: Validator(method, fields, mode)


def model_validator(*, mode: str) -> Callable[[Any], Any]:
    """Makes a method check the raw data (`before`) or the finished model (`after`)."""
    return lambda method: Validator(method, (), mode)

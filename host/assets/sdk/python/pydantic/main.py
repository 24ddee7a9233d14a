"""`BaseModel`: a class whose annotated attributes are checked when it is built."""

import copy
import dataclasses
import inspect
import json
import sys
import types
import typing
from typing import Any, ClassVar, TypeVar

from pydantic.fields import FieldInfo, Validator, check_settings
from pydantic.validation import ValidationError, constrain, convert
from scorebox._sdk.values import Unsupported

Model = TypeVar("Model", bound="BaseModel")


class BaseModel:
    """Subclasses declare fields by annotation, and are built with keywords."""

    model_config: ClassVar[dict[str, Any]] = {}
    model_fields: ClassVar[dict[str, FieldInfo]] = {}
    _private_attributes: ClassVar[dict[str, FieldInfo]] = {}
    _validators: ClassVar[dict[str, Validator]] = {}

    def __init_subclass__(cls, **settings: Any) -> None:
        body = dict(vars(cls))
        settings |= body.get("model_config", {})
        settings |= {key: value for key, value in vars(body.get("Config", object)).items() if key[0] != "_"}
        check_settings(settings)
        for table in ("model_config", "model_fields", "_private_attributes", "_validators"):
            bases = (getattr(base, table, {}) for base in reversed(cls.__bases__))
            setattr(cls, table, {key: value for inherited in bases for key, value in inherited.items()})
        cls.model_config |= settings
        cls._validators |= {name: value for name, value in body.items() if isinstance(value, Validator)}

        annotations = inspect.get_annotations(cls)
        for name in body.keys() & cls.model_fields.keys():
            annotations.setdefault(name, cls.model_fields[name].annotation)
        for name, annotation in annotations.items():
            if name[0] != "_" and not _is_class_variable(annotation):
                cls.model_fields[name] = dataclasses.replace(_field(body.get(name, ...)), annotation=annotation)
        for name, value in body.items():
            if name[0] == "_" and name[1] != "_" and isinstance(value, FieldInfo | list | dict | set):
                if not _is_class_variable(annotations.get(name)):
                    cls._private_attributes[name] = _field(value)
                    delattr(cls, name)

    def __init__(self, /, **data: Any) -> None:
        cls = type(self)
        try:
            for validator in cls._validators_of(None, "before"):
                data = validator(cls, data)
            vars(self).update(cls._validate_fields(data))
            for name, private in cls._private_attributes.items():
                if not private.is_required():
                    vars(self)[name] = private.make_default()
            self.model_post_init(None)
            for validator in cls._validators_of(None, "after"):
                validator(self)
        except ValidationError:
            raise
        except (ValueError, AssertionError) as error:
            raise ValidationError(cls.__name__, [{"loc": (), "msg": str(error)}]) from None

    @classmethod
    def _validators_of(cls, field: str | None, mode: str) -> list[Any]:
        return [
            validator.function
            for validator in cls._validators.values()
            if validator.mode == mode and ({field, "*"} & set(validator.fields) if field else not validator.fields)
        ]

    @classmethod
    def _validate_fields(cls, data: dict[str, Any]) -> dict[str, Any]:
        values: dict[str, Any] = {}
        problems = {}
        for name, field in cls.model_fields.items():
            try:
                if name in data:
                    values[name] = cls._validate_field(name, data[name], values)
                elif field.is_required():
                    problems[name] = "a value is required"
                else:
                    values[name] = field.make_default()
            except (ValueError, AssertionError) as error:
                problems[name] = str(error)
        extra = {name: value for name, value in data.items() if name not in cls.model_fields}
        if cls.model_config.get("extra") == "forbid":
            problems |= dict.fromkeys(extra, "there is no such field")
        if problems:
            raise ValidationError(cls.__name__, [{"loc": (name,), "msg": why} for name, why in problems.items()])
        return values | extra if cls.model_config.get("extra") == "allow" else values

    @classmethod
    def _validate_field(cls, name: str, value: Any, earlier: dict[str, Any]) -> Any:
        def apply(mode: str, value: Any) -> Any:
            for validator in cls._validators_of(name, mode):
                info = types.SimpleNamespace(data=earlier, field_name=name)
                value = validator(*(cls, value, info)[: validator.__code__.co_argcount])
            return value

        field = cls.model_fields[name]
        names = vars(sys.modules[cls.__module__])
        return apply("after", constrain(convert(apply("before", value), field.annotation, names), field))

    def model_post_init(self, context: Any, /) -> None:
        """Runs once the fields are set."""

    @classmethod
    def model_validate(cls: type[Model], obj: Any) -> Model:
        if isinstance(obj, cls):
            return obj
        if not isinstance(obj, dict):
            raise ValidationError(cls.__name__, [{"loc": (), "msg": f"{obj!r} is not a dictionary"}])
        return cls(**obj)

    @classmethod
    def model_validate_json(cls: type[Model], json_data: str | bytes) -> Model:
        try:
            parsed = json.loads(json_data)
        except (ValueError, TypeError) as error:
            raise ValidationError(cls.__name__, [{"loc": (), "msg": f"invalid JSON: {error}"}]) from None
        return cls.model_validate(parsed)

    @classmethod
    def model_json_schema(cls) -> dict[str, Any]:
        raise Unsupported("pydantic", "model_json_schema")

    def model_dump(self, *, exclude: typing.Container[str] = (), exclude_none: bool = False) -> dict[str, Any]:
        kept = ((name, value) for name, value in self if name not in exclude)
        return {name: _dump(value, exclude_none) for name, value in kept if value is not None or not exclude_none}

    def model_dump_json(self) -> str:
        return json.dumps(self.model_dump(), ensure_ascii=False, separators=(",", ":"))

    def model_copy(self: Model, *, update: dict[str, Any] | None = None, deep: bool = False) -> Model:
        twin = copy.deepcopy(self) if deep else copy.copy(self)
        vars(twin).update(update or {})
        return twin

    def __iter__(self) -> typing.Iterator[tuple[str, Any]]:
        return ((name, value) for name, value in vars(self).items() if name[0] != "_")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self)})"


def _field(default: Any) -> FieldInfo:
    return default if isinstance(default, FieldInfo) else FieldInfo(default, None, {})


def _is_class_variable(annotation: Any) -> bool:
    if isinstance(annotation, str):
        return annotation.removeprefix("typing.").startswith("ClassVar")
    return (typing.get_origin(annotation) or annotation) is ClassVar


def _dump(value: Any, exclude_none: bool) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=exclude_none)
    if isinstance(value, dict):
        return {key: _dump(item, exclude_none) for key, item in value.items()}
    if isinstance(value, list):
        return [_dump(item, exclude_none) for item in value]
    return value

"""`BaseModel`: a class whose annotated attributes are checked when it is built."""

import copy
import dataclasses
import json
import types
from collections.abc import Container, Hashable, Iterator
from typing import Any, ClassVar, NoReturn, TypeVar

from pydantic import annotations
from pydantic.fields import FieldInfo, Validator, check_settings, refuse_keywords
from pydantic.validation import ValidationError, constrain, convert
from scorebox._sdk.values import Unsupported

Model = TypeVar("Model", bound="BaseModel")

#: The public attributes of the real `BaseModel` that raise `Unsupported` here.
ABSENT = frozenset(
    """
    construct copy dict from_orm json model_computed_fields model_construct model_extra model_fields_set
    model_json_schema model_parametrized_name model_rebuild model_validate_strings parse_file parse_obj parse_raw schema
    schema_json update_forward_refs validate
    """.split()
)
#: Those, and the attributes that do less here. Their use raises only on a row, so scorebox looks for them in the code.
LACKING: frozenset[str] = ABSENT | {
    "model_dump",
    "model_dump_json",
    "model_fields",
    "model_validate",
    "model_validate_json",
}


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

        for name in body:
            if name.startswith(("__get_pydantic_", "__pydantic_")):
                raise Unsupported("pydantic", name)
        cls._collect_attributes(body)

    @classmethod
    def _collect_attributes(cls, body: dict[str, Any]) -> None:
        declared = annotations.declared_by(cls)
        allows_any_class = cls.model_config.get("arbitrary_types_allowed", False)
        for name in body.keys() & cls.model_fields.keys():
            declared.setdefault(name, cls.model_fields[name].annotation)
        for name, annotation in declared.items():
            if name[0] != "_" and not annotations.is_class_variable(annotation):
                resolved = annotations.resolve(annotation, cls, allows_any_class)
                cls.model_fields[name] = dataclasses.replace(_field(body.get(name, ...)), annotation=resolved)
        for name, value in body.items():
            # An unhashable default is mutable, so each instance needs its own.
            if name[0] == "_" and name[1:2] != "_" and not isinstance(value, Hashable | Validator):
                if not annotations.is_class_variable(declared.get(name)):
                    cls._private_attributes[name] = _field(value)
                    delattr(cls, name)
        for base in cls.__mro__[1:]:
            if not issubclass(base, BaseModel) and _declares_fields(base):
                raise Unsupported("pydantic", f"fields that come from {base.__name__}, which is no model")

    def __init__(self, /, **data: Any) -> None:
        self._fill(data)

    def _fill(self, data: Any) -> None:
        cls = type(self)
        try:
            for validator in cls._validators_of(None, "before"):
                data = validator.call(cls, data)
            if not isinstance(data, dict):
                raise ValueError(f"{data!r} is not a dictionary")
            vars(self).update(cls._validate_fields(data))
            for name, private in cls._private_attributes.items():
                if not private.is_required():
                    vars(self)[name] = private.make_default()
            self.model_post_init(None)
            for validator in cls._validators_of(None, "after"):
                validator.call(self)
        except ValidationError:
            raise
        except (ValueError, AssertionError) as error:
            raise ValidationError(cls.__name__, [{"loc": (), "msg": str(error)}]) from None

    @classmethod
    def _validators_of(cls, field: str | None, mode: str) -> list[Validator]:
        """Each validator wraps those defined above it, so of the `before` ones the last runs first."""
        found = [
            validator
            for validator in cls._validators.values()
            if validator.mode == mode and ({field, "*"} & set(validator.fields) if field else not validator.fields)
        ]
        return found[::-1] if mode == "before" else found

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
                value = validator.call(cls, value, info)
            return value

        field = cls.model_fields[name]
        return apply("after", constrain(convert(apply("before", value), field.annotation), field))

    def model_post_init(self, context: Any, /) -> None:
        """Runs once the fields are set."""

    @classmethod
    def model_validate(cls: type[Model], obj: Any, **others: Any) -> Model:
        refuse_keywords("model_validate", others)
        if isinstance(obj, cls):
            return obj
        if isinstance(obj, dict):
            return cls(**obj)
        # A `before` validator may yet make a dictionary of it.
        model = cls.__new__(cls)
        model._fill(obj)
        return model

    @classmethod
    def model_validate_json(cls: type[Model], json_data: str | bytes, **others: Any) -> Model:
        refuse_keywords("model_validate_json", others)
        try:
            parsed = json.loads(json_data)
        except (ValueError, TypeError) as error:
            raise ValidationError(cls.__name__, [{"loc": (), "msg": f"invalid JSON: {error}"}]) from None
        return cls.model_validate(parsed)

    def model_dump(
        self, *, exclude: Container[str] | None = None, exclude_none: bool = False, **others: Any
    ) -> dict[str, Any]:
        refuse_keywords("model_dump", others)
        if isinstance(exclude, dict):
            raise Unsupported("pydantic", "model_dump(exclude={...: ...})")
        kept = ((name, value) for name, value in self if name not in (exclude or ()))
        return {name: _dump(value, exclude_none) for name, value in kept if value is not None or not exclude_none}

    def model_dump_json(self, **others: Any) -> str:
        refuse_keywords("model_dump_json", others)
        try:
            return json.dumps(self.model_dump(), ensure_ascii=False, allow_nan=False, separators=(",", ":"))
        except (TypeError, ValueError):
            raise Unsupported("pydantic", "model_dump_json for values that are not plain JSON") from None

    def model_copy(self: Model, *, update: dict[str, Any] | None = None, deep: bool = False) -> Model:
        twin = copy.deepcopy(self) if deep else copy.copy(self)
        vars(twin).update(update or {})
        return twin

    def __iter__(self) -> Iterator[tuple[str, Any]]:
        return ((name, value) for name, value in vars(self).items() if name[0] != "_")

    def __eq__(self, other: object) -> bool:
        return type(other) is type(self) and vars(other) == vars(self)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in self)})"

    def __str__(self) -> str:
        return " ".join(f"{name}={value!r}" for name, value in self)


@dataclasses.dataclass
class _Absent:
    """An attribute that raises `Unsupported`, as a scorer might catch an `AttributeError` and report a wrong value."""

    name: str

    def __get__(self, instance: object, owner: type | None = None) -> NoReturn:
        raise Unsupported("pydantic", f"BaseModel.{self.name}")


for _name in ABSENT:
    setattr(BaseModel, _name, _Absent(_name))


def _field(default: Any) -> FieldInfo:
    return default if isinstance(default, FieldInfo) else FieldInfo(default, None, {})


def _declares_fields(mixin: type) -> bool:
    declared = annotations.declared_by(mixin)
    return any(name[0] != "_" and not annotations.is_class_variable(kind) for name, kind in declared.items())


def _dump(value: Any, exclude_none: bool) -> Any:
    if isinstance(value, BaseModel):
        return value.model_dump(exclude_none=exclude_none)
    if isinstance(value, dict):
        return {key: _dump(item, exclude_none) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_dump(item, exclude_none) for item in value)
    return value

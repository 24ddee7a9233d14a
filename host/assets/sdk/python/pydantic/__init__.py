"""A stand-in for the part of pydantic 2 that scorers commonly use. The real one needs native code."""

from typing import NoReturn

from pydantic.fields import ConfigDict, Field, PrivateAttr, field_validator, model_validator
from pydantic.main import BaseModel
from pydantic.validation import ValidationError
from scorebox._sdk.values import Unsupported

__all__ = ["BaseModel", "ConfigDict", "Field", "PrivateAttr", "ValidationError", "field_validator", "model_validator"]


def __getattr__(name: str) -> NoReturn:
    if name.startswith("__"):
        raise AttributeError(f"pydantic has no attribute {name!r}")
    raise Unsupported("pydantic", name)

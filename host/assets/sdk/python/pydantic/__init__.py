"""A stand-in for the part of pydantic 2 that scorers commonly use. The real one needs native code."""

from pydantic.fields import ConfigDict, Field, PrivateAttr, field_validator, model_validator
from pydantic.main import BaseModel
from pydantic.validation import ValidationError

__all__ = ["BaseModel", "ConfigDict", "Field", "PrivateAttr", "ValidationError", "field_validator", "model_validator"]

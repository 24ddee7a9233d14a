"""`mlflow.genai.judges`, inside the sandbox."""

from typing import Any

from mlflow.genai.judges.functions import (
    custom_prompt_judge,
    is_context_relevant,
    is_context_sufficient,
    is_correct,
    is_grounded,
    is_safe,
    is_tool_call_correct,
    is_tool_call_efficient,
    meets_guidelines,
)
from mlflow.genai.judges.instructions import ModelAPI, make_judge
from mlflow.genai.scorers.base import Scorer
from mlflow.surface import alias
from pydantic import BaseModel
from scorebox._sdk.values import Label

__all__ = [
    "CategoricalRating",
    "Judge",
    "JudgeField",
    "ModelAPI",
    "custom_prompt_judge",
    "is_context_relevant",
    "is_context_sufficient",
    "is_correct",
    "is_grounded",
    "is_safe",
    "is_tool_call_correct",
    "is_tool_call_efficient",
    "make_judge",
    "meets_guidelines",
]

Judge = Scorer


class JudgeField(BaseModel):
    """How a subclass of `Judge` describes one of its inputs or outputs."""

    name: str
    description: str
    value_type: Any = str


class CategoricalRating(Label):
    """A judge's verdict."""

    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


alias(__name__, "base builtin make_judge utils")

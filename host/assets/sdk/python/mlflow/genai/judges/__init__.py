"""`mlflow.genai.judges`, inside the sandbox."""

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
from mlflow.genai.judges.instructions import make_judge
from mlflow.genai.scorers.base import Scorer
from mlflow.surface import alias
from scorebox._sdk.values import Label

__all__ = [
    "CategoricalRating",
    "Judge",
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


class CategoricalRating(Label):
    """A judge's verdict."""

    YES = "yes"
    NO = "no"
    UNKNOWN = "unknown"


alias(__name__, "base builtin make_judge utils")

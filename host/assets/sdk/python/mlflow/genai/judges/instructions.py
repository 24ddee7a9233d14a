"""`make_judge`, which stands for scorebox's built-in `judge`."""

import re
import types
import typing
from typing import Any, ClassVar

from mlflow.exceptions import MlflowException
from mlflow.genai.scorers.base import ScorerKind
from mlflow.genai.scorers.builtin_scorers import BuiltInScorer
from scorebox._sdk.entry import uses
from scorebox._sdk.values import Label

_JSON_TYPES = {bool: "boolean", int: "integer", float: "number", str: "string", type(None): "null"}


class ModelAPI(Label):
    """The API that MLflow would call a judge's model through."""

    DEFAULT = "default"
    CHAT_COMPLETIONS = "chat_completions"
    DECISIONS = "decisions"


class InstructionsJudge(BuiltInScorer, use="judge"):
    """What `make_judge` makes."""

    _kind: ClassVar[ScorerKind] = ScorerKind.INSTRUCTIONS

    instructions: str
    feedback_value_type: Any = None
    base_url: str | None = None
    include_timing_in_conversation: bool = False

    @property
    def is_session_level_scorer(self) -> bool:
        return bool(re.search(r"\{\{\s*conversation\s*\}\}", self.instructions))

    def _config(self) -> dict[str, Any]:
        return super()._config() | {
            "feedback_value_type": _value_type(self.feedback_value_type or str),
            "include_timing_in_conversation": self.include_timing_in_conversation or None,
        }


def _value_type(annotation: Any) -> Any:
    """A type's name, a list of labels, or else a JSON Schema."""
    if annotation in _JSON_TYPES:
        return annotation.__name__
    schema = _schema(annotation)
    labels = schema.get("enum")
    return labels if labels and all(isinstance(label, str) for label in labels) else schema


def _schema(annotation: Any) -> dict[str, Any]:
    origin, arguments = typing.get_origin(annotation), typing.get_args(annotation)
    if annotation in _JSON_TYPES:
        return {"type": _JSON_TYPES[annotation]}
    if origin is typing.Literal:
        return {"type": _JSON_TYPES[type(arguments[0])], "enum": list(arguments)}
    if origin in (typing.Union, types.UnionType):
        return {"anyOf": [_schema(member) for member in arguments]}
    if origin is list:
        return {"type": "array", "items": _schema(arguments[0])}
    if origin is dict:
        return {"type": "object", "additionalProperties": _schema(arguments[1])}
    choices = "bool, int, float, str, Literal[...], list[T] or dict[str, T]"
    raise MlflowException(f"{annotation!r} cannot be a feedback_value_type; use {choices}")


@uses(llm=True)
def make_judge(
    name: str,
    instructions: str,
    model: str | None = None,
    description: str | None = None,
    feedback_value_type: Any = None,
    inference_params: dict[str, Any] | None = None,
    base_url: str | None = None,
    extra_headers: dict[str, str] | None = None,
    include_timing_in_conversation: bool = False,
    generate_rationale_first: bool = False,
    session_level: str | None = None,
    model_api: ModelAPI | str = ModelAPI.DEFAULT,
) -> InstructionsJudge:
    """A judge that follows `instructions`. It always gives its rationale first, and the host picks the API."""
    judge = InstructionsJudge(**locals())
    judge._config()  # An unusable type fails here, where the traceback shows the author's line.
    return judge

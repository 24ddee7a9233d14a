"""`make_scorer_ensemble`: one value from several scorers."""

import inspect
import json
import statistics
from collections.abc import Callable
from typing import Any, ClassVar

from mlflow.exceptions import MlflowException
from mlflow.genai.scorers.base import Scorer, ScorerKind
from scorebox._sdk.assessment import Feedback

_YES_OR_NO = {"true": True, "yes": True, "false": False, "no": False}
_VERDICTS = _YES_OR_NO | {"pass": True, "fail": False}


def _read(value: Any, words: dict[str, bool]) -> bool | None:
    return words.get(str(value).strip().lower())


def _verdicts(values: list[Any]) -> list[bool]:
    for value in values:
        if _read(value, _VERDICTS) is None:
            raise MlflowException(f"{value!r} is neither a pass nor a fail; use majority_vote for labels")
    return [bool(_read(value, _VERDICTS)) for value in values]


def _numbers(values: list[Any]) -> list[float]:
    for value in values:
        if not isinstance(value, int | float):
            raise MlflowException(f"{value!r} is not a number; use majority_vote for labels")
    return values


def majority_vote(values: list[Any]) -> Feedback:
    """The commonest value. `True` and `"yes"` vote together, and a tie between verdicts is a fail."""
    if None in values:
        raise MlflowException("a scorer gave no value")
    verdicts = [_read(value, _YES_OR_NO) for value in values]
    side = values
    if None not in verdicts:
        winner = verdicts.count(True) > verdicts.count(False)
        side = [value for value in values if _read(value, _YES_OR_NO) is winner]
    return Feedback(value=min(statistics.multimode(side), key=str), rationale=f"The commonest of {values}")


def mean(values: list[Any]) -> Feedback:
    return Feedback(value=statistics.mean(_numbers(values)), rationale=f"The mean of {values}")


def minimum(values: list[Any]) -> Feedback:
    return Feedback(value=min(_numbers(values)), rationale=f"The least of {values}")


def maximum(values: list[Any]) -> Feedback:
    return Feedback(value=max(_numbers(values)), rationale=f"The greatest of {values}")


def agg_all(values: list[Any]) -> Feedback:
    return Feedback(value=all(_verdicts(values)), rationale=f"Whether all of {values} pass")


def agg_any(values: list[Any]) -> Feedback:
    return Feedback(value=any(_verdicts(values)), rationale=f"Whether any of {values} passes")


_COMBINERS = {function.__name__: function for function in (majority_vote, mean, minimum, maximum, agg_all, agg_any)}


class EnsembleScorer(Scorer):
    """What `make_scorer_ensemble` makes."""

    _kind: ClassVar[ScorerKind] = ScorerKind.ENSEMBLE
    _members: list[Scorer]
    _combine: Callable[..., Any]

    @property
    def is_session_level_scorer(self) -> bool:
        return self._members[0].is_session_level_scorer

    def __call__(self, **row: Any) -> Feedback:
        parts = [_feedback_of(member, row) for member in self._members]
        wants_feedback = "feedbacks" in inspect.signature(self._combine).parameters
        try:
            result = self._combine(parts if wants_feedback else [None if part.error else part.value for part in parts])
        except Exception as error:
            causes = "".join(f"; {part.name} failed: {part.error_message}" for part in parts if part.error)
            raise MlflowException(f"{error}{causes}") from error
        feedback = result if isinstance(result, Feedback) else Feedback(value=result)
        members = json.dumps([part.to_dictionary() for part in parts], default=str)
        feedback.metadata = {"mlflow.ensemble.sub_feedbacks": members, **(feedback.metadata or {})}
        return feedback


def _feedback_of(member: Scorer, row: dict[str, Any]) -> Feedback:
    try:
        result = member.run(**row)
    except Exception as error:
        return Feedback(member.name, error=error)
    if isinstance(result, list):
        raise MlflowException(f"{member.name} returned a list, but an ensemble needs one value from each scorer")
    return result if isinstance(result, Feedback) else Feedback(member.name, result)


def make_scorer_ensemble(
    *,
    name: str,
    scorers: list[Scorer],
    ensemble_fn: str | Callable[..., Any],
    description: str | None = None,
    aggregations: list[Any] | None = None,
) -> EnsembleScorer:
    """Combines the values of `scorers`, or their feedback if `ensemble_fn` has a parameter `feedbacks`."""
    if len({member.is_session_level_scorer for member in scorers}) != 1:
        raise MlflowException(f"{name} needs scorers that all read one turn, or all read a conversation")
    if isinstance(ensemble_fn, str) and ensemble_fn not in _COMBINERS:
        raise MlflowException(f"{ensemble_fn!r} is not an ensemble function; use one of {', '.join(_COMBINERS)}")
    ensemble = EnsembleScorer(name=name, description=description, aggregations=aggregations)
    ensemble._members = list(scorers)
    ensemble._combine = _COMBINERS[ensemble_fn] if isinstance(ensemble_fn, str) else ensemble_fn
    return ensemble

"""`mlflow.genai`, inside the sandbox."""

from typing import Any, NoReturn

from mlflow.genai import judges, scorers
from mlflow.genai.judges import make_judge
from mlflow.genai.scorers import Scorer, make_scorer_ensemble, scorer
from scorebox._sdk.values import EvaluationReached

__all__ = ["Scorer", "evaluate", "judges", "make_judge", "make_scorer_ensemble", "scorer", "scorers"]


def evaluate(data: Any, scorers: list[Any], *args: Any, **kwargs: Any) -> NoReturn:
    """Ends the import of the script, and hands its scorers to scorebox."""
    raise EvaluationReached(scorers)

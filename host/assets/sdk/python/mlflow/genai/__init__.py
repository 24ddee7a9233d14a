"""`mlflow.genai`, inside the sandbox."""

from typing import Any, NoReturn

from mlflow.genai import judges, scorers
from mlflow.genai.judges import make_judge
from mlflow.genai.scorers import Scorer, make_scorer_ensemble, scorer

__all__ = ["Scorer", "evaluate", "judges", "make_judge", "make_scorer_ensemble", "scorer", "scorers"]


class EvaluationReached(BaseException):
    """A script has come to its own call of `evaluate`, so its scorers are ready and the rest is not for us."""

    def __init__(self, scorers: list[Any]) -> None:
        super().__init__("mlflow.genai.evaluate cannot run inside a scorer")
        self.scorers = scorers


def evaluate(data: Any, scorers: list[Any], *args: Any, **kwargs: Any) -> NoReturn:
    """Ends the import of the script, and hands its scorers to scorebox."""
    raise EvaluationReached(scorers)

"""`mlflow.genai.scorers`, inside the sandbox."""

from mlflow.genai.scorers.base import Scorer, ScorerSamplingConfig, scorer
from mlflow.genai.scorers.builtin_scorers import *  # noqa: F403
from mlflow.genai.scorers.builtin_scorers import __all__ as _builtins
from mlflow.genai.scorers.ensemble import agg_all, agg_any, majority_vote, make_scorer_ensemble, maximum, mean, minimum

__all__ = [
    "FRAMEWORK_METADATA_KEY",
    "Scorer",
    "ScorerSamplingConfig",
    "agg_all",
    "agg_any",
    "majority_vote",
    "make_scorer_ensemble",
    "maximum",
    "mean",
    "minimum",
    "scorer",
]
__all__ += _builtins

FRAMEWORK_METADATA_KEY = "mlflow.scorer.framework"

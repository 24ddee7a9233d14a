"""The two example scorers, written for MLflow. They run there unchanged."""

from typing import Any

from mlflow.genai.scorers import scorer


@scorer
def exact_match_python(outputs: Any, expectations: dict[str, Any]) -> bool:
    """True when the answer is the reference, but for case and surrounding white space."""
    return str(outputs).strip().lower() == str(expectations["expected_response"]).strip().lower()


@scorer
def token_overlap_python(outputs: Any, expectations: dict[str, Any]) -> float:
    """The share of all distinct words that the answer and the reference have in common."""
    answer = set(str(outputs).lower().split())
    reference = set(str(expectations["expected_response"]).lower().split())
    shared = len(answer & reference)
    return shared / (len(answer) + len(reference) - shared) if answer or reference else 1.0

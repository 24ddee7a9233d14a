# /// script
# dependencies = ["math-verify==0.9.0"]
# ///
"""Grades answers to maths problems with math-verify, in the sandbox."""

from math_verify import parse, verify  # type: ignore[import-not-found]
from mlflow.genai.scorers import scorer


@scorer
def is_correct(outputs: str, expected_response: str) -> bool:
    """True when the answer's final expression equals the reference, which is LaTeX."""
    return bool(verify(parse(f"${expected_response}$"), parse(outputs)))

"""The two example scorers, written for MLflow. They run there unchanged."""

import re
from typing import Any

from mlflow.genai.scorers import scorer

# Python alone counts \x1c to \x1f as white space. These scorers must agree with those in the other languages.
WORD = re.compile(r"[\S\x1c-\x1f]+")
SPACE = "\t\n\v\f\r \x85\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(map(chr, range(0x2000, 0x200B)))


def words(text: str) -> set[str]:
    text = text.lower()
    splits_alike = not ("\x1c" in text or "\x1d" in text or "\x1e" in text or "\x1f" in text)
    return set(text.split() if splits_alike else WORD.findall(text))


@scorer
def exact_match_python(outputs: object, expectations: dict[str, Any]) -> bool:
    """True when the answer is the reference, but for case and surrounding white space."""
    return str(outputs).strip(SPACE).lower() == str(expectations["expected_response"]).strip(SPACE).lower()


@scorer
def token_overlap_python(outputs: object, expectations: dict[str, Any]) -> float:
    """The share of all distinct words that the answer and the reference have in common."""
    answer, reference = words(str(outputs)), words(str(expectations["expected_response"]))
    shared = len(answer & reference)
    return shared / (len(answer) + len(reference) - shared) if answer or reference else 1.0

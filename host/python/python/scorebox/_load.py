"""A plugin's scorers as MLflow's."""

import functools
import json
from typing import Any

from scorebox._request import Spec, make_request
from scorebox._scorebox import Scorer

#: The fields that a row has without its trace.
_WITHOUT_TRACE = ("inputs", "outputs", "expectations", "answer", "input_text", "output_text")


def load(plugin: Spec, **options: Any) -> list[Any]:
    """The scorers of a SPEC or a plugin's path as MLflow `Scorer`s, for `mlflow.genai.evaluate`. They stay sandboxed.

    `options` are those of `evaluate` that concern scorers, such as `allow`, `model`, `limits` and `max_calls`.
    """
    return [_wrap(native) for native in make_request([plugin], None, options).scorers()]


def _wrap(native: Scorer) -> Any:
    import mlflow.genai.scorers

    step = json.loads(native.describe())
    reads_trace = any(need["field"].partition(".")[0] not in _WITHOUT_TRACE for need in step["plan"]["needs"])
    to_feedback = functools.partial(_to_feedback, step)

    def score_row(inputs: Any = None, outputs: Any = None, expectations: Any = None, trace: Any = None) -> Any:
        row = {"inputs": inputs or {}, "outputs": outputs, "expectations": expectations or {}}
        # Writing a trace out takes longer than most scorers do.
        if trace is not None and (reads_trace or inputs is None or outputs is None):
            row |= {"trace": trace, "tags": trace.info.tags}
        return to_feedback(native.score({"row": {key: value for key, value in row.items() if value is not None}}))

    def score_session(session: Any, expectations: Any = None) -> Any:
        turns = sorted(session, key=lambda turn: turn.info.request_time)
        return to_feedback(native.score({"row": {"expectations": expectations or {}}, "session": turns}))

    function = score_session if step["plan"]["scope"] == "session" else score_row
    return mlflow.genai.scorers.scorer(function, name=step["name"], aggregations=step["aggregations"])


def _to_feedback(step: dict[str, Any], replies: str) -> Any:
    from mlflow.entities import AssessmentError, AssessmentSource, Feedback

    source = AssessmentSource("LLM_JUDGE", step["model"]) if step["model"] else AssessmentSource("CODE", step["name"])
    feedback = []
    for reply in json.loads(replies):
        error = reply.get("error") and AssessmentError(*(reply["error"][key] for key in ("code", "message", "details")))
        described = {key: reply.get(key) for key in ("name", "value", "rationale", "metadata")}
        feedback.append(Feedback(**described, error=error, source=source))
    return feedback[0] if len(feedback) == 1 else feedback

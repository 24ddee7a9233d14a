"""A plugin's scorers as functions of one row, or of one conversation."""

import importlib.util
import json
from typing import Any

from scorebox._loaded import Loaded
from scorebox._request import Spec
from scorebox._sdk import assessment

#: The fields that a row has without its trace.
_WITHOUT_TRACE = ("inputs", "outputs", "expectations", "answer", "input_text", "output_text")


def load(plugin: Spec, **options: Any) -> list[Any]:
    """The scorers of a SPEC or a plugin's path, as picklable functions that return `Feedback`. They stay sandboxed.

    Where MLflow is installed they are its `Scorer`s, for `mlflow.genai.evaluate`. `options` are those of `evaluate`
    that concern scorers, such as `allow`, `model`, `limits` and `max_calls`.
    """
    loaded = Loaded([plugin], options)
    return [_as_function(loaded, position) for position in range(len(loaded.steps))]


class LoadedScorer:
    """One scorer. `entities` is the module whose `Feedback` it returns."""

    def __init__(self, loaded: Loaded, position: int, entities: Any = assessment) -> None:
        self.loaded = loaded
        self.position = position
        self.step = loaded.steps[position]
        self.name = self.__name__ = self.step["name"]
        self.is_multi_turn = self.step["plan"]["scope"] == "session"
        self._entities = entities
        needs = self.step["plan"]["needs"]
        self._reads_trace = any(need["field"].partition(".")[0] not in _WITHOUT_TRACE for need in needs)

    def __call__(self, **arguments: Any) -> Any:
        return self.score_session(**arguments) if self.is_multi_turn else self.score_row(**arguments)

    def __reduce__(self) -> tuple[Any, ...]:
        return _as_function, (self.loaded, self.position)

    def score_row(self, inputs: Any = None, outputs: Any = None, expectations: Any = None, trace: Any = None) -> Any:
        row = {"inputs": inputs, "outputs": outputs, "expectations": expectations}
        # Writing a trace out takes longer than most scorers do.
        if trace is not None and (self._reads_trace or self.step["when"] or inputs is None or outputs is None):
            row["trace"] = trace
        return self._feedback([{key: value for key, value in row.items() if value is not None}])

    def score_session(self, session: Any, expectations: Any = None) -> Any:
        shared = {"expectations": expectations or {}, "tags": {"session": "given"}}
        return self._feedback([{"trace": turn, **shared} for turn in session])

    def _feedback(self, rows: list[dict[str, Any]]) -> Any:
        entities, model = self._entities, self.step["model"]
        source = entities.AssessmentSource("LLM_JUDGE" if model else "CODE", model or self.name)
        feedback = []
        for reply in json.loads(self.loaded.native.feedback(rows, self.position)):
            failure = reply.get("error")
            error = failure and entities.AssessmentError(failure["code"], failure["message"], failure["details"])
            described = {key: reply.get(key) for key in ("name", "value", "rationale", "metadata")}
            feedback.append(entities.Feedback(**described, error=error, source=source))
        return feedback[0] if len(feedback) == 1 else feedback


def loaded_scorer(function: object) -> LoadedScorer | None:
    """What is behind `function`, if `load` gave it."""
    return function if isinstance(function, LoadedScorer) else getattr(type(function), "_scorebox_loaded", None)


def _as_function(loaded: Loaded, position: int) -> Any:
    if importlib.util.find_spec("mlflow") is None:
        return LoadedScorer(loaded, position)
    import mlflow.entities
    import mlflow.genai.scorers

    ours = LoadedScorer(loaded, position, mlflow.entities)

    def score_row(inputs: Any = None, outputs: Any = None, expectations: Any = None, trace: Any = None) -> Any:
        return ours.score_row(inputs, outputs, expectations, trace)

    def score_session(session: Any, expectations: Any = None) -> Any:
        return ours.score_session(session, expectations)

    function = score_session if ours.is_multi_turn else score_row
    theirs: Any = mlflow.genai.scorers.scorer(function, name=ours.name, aggregations=ours.step["aggregations"])
    # MLflow makes a class for each scorer, which pickle could not find by its name.
    own_class: Any = type(theirs)
    own_class.__reduce__ = lambda _: ours.__reduce__()
    own_class._scorebox_loaded = ours
    return theirs

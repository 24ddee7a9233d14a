"""A function, a `scorebox.scorer` or any MLflow `Scorer` as an entry."""

import inspect
import json
import sys
from collections.abc import Callable
from types import CoroutineType
from typing import Any

from scorebox._sdk.assessment import DEFAULT_NAME
from scorebox._sdk.entry import Entry, scorer
from scorebox._sdk.trace import Trace

from . import builtins, tracing
from .keywords import JUDGE_KEYS, refuse_unused, taken_by
from .replies import Offer, Refusal, failure, finite, plain, to_json, wait_for

Reader = Callable[[dict[str, Any]], Any]

#: What the engine derives from a row. Only `scorebox.scorer` offers these, as a dataset may use the same names.
_DERIVED = "answer input_text output_text retrievals tags tool_calls tools trace_summary turns".split()
_ONE_TURN = ("inputs", "outputs", "expectations", "trace")
_CONVERSATION = ("session", "expectations")
_REQUIRED = inspect.Parameter.empty
# The engine wrote the JSON, so the checks of `json.loads` around the scanner are spared.
_scan = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


def is_mlflow_scorer(found: object) -> bool:
    base = sys.modules.get("mlflow.genai.scorers.base")
    return base is not None and isinstance(found, base.Scorer)


def is_scorer(found: object) -> bool:
    """Whether it says so itself, as a bare function could as well be an app."""
    return is_mlflow_scorer(found) or (isinstance(found, Entry) and found.kind == "scorer")


def offer_all(listed: list[Any], constants: dict[str, Any]) -> list[Offer]:
    """`constants` are further keywords for the scorers that take them."""
    offers = [_offer(found, constants) for found in listed]
    names = [offer.entry["name"] for offer in offers]
    if twice := [name for name in names if names.count(name) > 1]:
        raise Refusal(f"two scorers are named {twice[0]!r}; give each its own `name`")
    taken = {key for offer in offers for key in offer.keywords}
    refuse_unused(constants.keys() - taken, "no scorer has")
    return offers


def _offer(found: Any, constants: dict[str, Any]) -> Offer:
    if isinstance(found, type):
        raise Refusal(f"{found.__name__} is a class; pass an instance, as in {found.__name__}()")
    is_mlflow = is_mlflow_scorer(found)
    if is_mlflow:
        if getattr(found, "session_level", None):
            raise Refusal(f"{found.name} sets session_level, but scorebox groups turns by whole session ids; remove it")
        function = getattr(found, "_original_func", None) or found.__call__
        entry = Entry(function, found.name, aggregations=found.aggregations, pass_if=getattr(found, "pass_if", None))
    elif is_scorer(found) or inspect.isroutine(found):
        entry = found if isinstance(found, Entry) else scorer(found)
    else:
        raise Refusal(f"{found!r} is no scorer; pass a SPEC, a function or an MLflow Scorer")
    call = _Call(entry, constants, is_mlflow, found.is_session_level_scorer if is_mlflow else None)
    builtin = builtins.standing_for(found) if is_mlflow else None
    keywords = JUDGE_KEYS if builtin else frozenset(call.constants)
    return Offer({"name": entry.name, "builtin": builtin}, call.plan(), call.answer, keywords)


class _Call:
    """How one scorer's arguments are taken from a request, and its result is put into a reply."""

    def __init__(self, entry: Entry, constants: dict[str, Any], is_mlflow: bool, is_session: bool | None) -> None:
        self._entry, self._is_mlflow = entry, is_mlflow
        self._aggregations = {each.__name__: each for each in entry.aggregations or () if callable(each)}
        self._needs: dict[str, bool] = {}
        parameters = inspect.signature(entry.function).parameters.values()
        defaults = {p.name: p.default for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}
        self._is_session = bool(defaults.keys() & {"session", "turns"}) if is_session is None else is_session
        if any(p.kind is p.VAR_KEYWORD for p in parameters):
            defaults = dict.fromkeys(_CONVERSATION if self._is_session else _ONE_TURN) | defaults
        self.constants = taken_by(entry.function, constants)
        self._readers = [(name, self._reader(name, defaults[name])) for name in defaults if name not in constants]

    def plan(self) -> dict[str, Any]:
        entry = self._entry
        low, high = entry.range or (None, None)
        is_declared = entry.range or entry.direction != "higher"
        return {
            "needs": [{"field": field, "required": required} for field, required in self._needs.items()],
            "scope": "session" if self._is_session else "row",
            "feedback": [{"min": low, "max": high, "direction": entry.direction}] if is_declared else [],
            "dynamic": True,
            "pass_direction": entry.pass_direction,
            "aggregations": entry.aggregations and [name for name in entry.aggregations if not callable(name)],
            "custom_aggregations": list(self._aggregations),
        }

    def _reader(self, name: str, default: Any) -> Reader:
        absent = None if default is _REQUIRED else default
        is_field = name in (_CONVERSATION if self._is_session else _ONE_TURN)
        if not is_field and name in (*_ONE_TURN, "session"):
            return lambda row: absent
        if not is_field and (self._is_mlflow or name not in _DERIVED):
            return self._expectation_or_input(name, default)
        self._needs[name] = default is _REQUIRED and name not in ("inputs", "expectations", "tags", "trace")
        if name == "session":
            return lambda row: [self._trace(turn) for turn in row["session"]]
        if name == "trace":
            self._needs = {"inputs": False, "outputs": False} | self._needs
            return lambda row: self._trace(row.get("trace") or tracing.of_static_row(row["inputs"], row["outputs"]))
        return lambda row: absent if (value := row.get(name)) is None else value

    def _expectation_or_input(self, name: str, default: Any) -> Reader:
        parts = ("expectations",) if self._is_session else ("expectations", "inputs")
        self._needs |= {f"{part}.{name}": False for part in parts}

        def read(row: dict[str, Any]) -> Any:
            for part in parts:
                if name in row[part]:
                    return row[part][name]
            if default is _REQUIRED:
                fix = "add one, or give the parameter a default"
                raise Refusal(f"the row has neither expectations.{name} nor inputs.{name}; {fix}", "MISSING_FIELD")
            return default

        return read

    def _trace(self, normalised: dict[str, Any]) -> Any:
        trace = Trace.from_normalised(normalised)
        return tracing.to_mlflow(trace) if self._is_mlflow else trace

    def answer(self, request: str) -> str:
        try:
            row = _scan(request, 0)[0]
            if "aggregate" in row:
                return to_json({"value": float(self._aggregations[row["aggregate"]](row["values"]))})
            # The spans of a scorer's own calls to a model are no row's trace.
            result = tracing.call_keeping([], self._score, row) if tracing.is_possible() else self._score(row)
            if type(result) is bool and self._entry.pass_if is None:
                return '{"value":true}' if result else '{"value":false}'
            return to_json({"feedback": self._feedback(result)})
        except BaseException as error:
            return to_json({"error": failure(error)})

    def _score(self, row: dict[str, Any]) -> Any:
        result = self._entry.function(**{name: read(row) for name, read in self._readers}, **self.constants)
        return wait_for(result) if type(result) is CoroutineType else result

    def _feedback(self, result: Any) -> list[dict[str, Any]]:
        if getattr(result, "ndim", None) == 0:
            result = plain(result)
        if result is None or isinstance(result, int | float | str):
            return [self._value(result)]
        items = result if isinstance(result, list) else [result]
        for item in items:
            if not (hasattr(item, "rationale") and hasattr(item, "value")):
                kind = type(item).__name__ if item is result else f"list of {type(item).__name__}"
                fix = "return a bool, a number, a string, a Feedback or a list of Feedback"
                raise Refusal(f"{self._entry.name} returned a value of type {kind}; {fix}")
        return [self._described(item) for item in items]

    def _value(self, value: Any) -> dict[str, Any]:
        pass_if = self._entry.pass_if
        return {"value": finite(value), "passed": None if pass_if is None or value is None else bool(pass_if(value))}

    def _described(self, given: Any) -> dict[str, Any]:
        """Reads MLflow's `Feedback` and ours alike."""
        outcome: dict[str, Any]
        try:
            if error := getattr(given, "error", None):
                message, details = error.error_message or "", error.stack_trace
                outcome = {"error": {"code": str(error.error_code), "message": str(message), "details": details}}
            else:
                outcome = self._value(given.value)
        except Refusal as refusal:
            outcome = {"error": failure(refusal)}
        source = given.source
        is_credited = source is not None and (self._is_mlflow or source.source_id != "default")
        return {
            **outcome,
            "name": None if given.name == DEFAULT_NAME else given.name,
            "rationale": None if given.rationale is None else str(given.rationale),
            # As in MLflow, metadata is text.
            "metadata": {str(key): str(value) for key, value in given.metadata.items()} if given.metadata else None,
            "span_id": getattr(given, "span_id", None),
            "source": {"type": source.source_type, "id": str(source.source_id)} if is_credited else None,
        }

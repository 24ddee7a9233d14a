"""What `describe` and `configure` say about an entry, and how a configured one is called."""

import asyncio
import inspect
from collections.abc import Callable, Sequence
from types import CoroutineType
from typing import Any

from wit_world.imports import data

from mlflow.genai.scorers.base import STANDARD_PARAMETERS, FunctionScorer, Scorer
from mlflow.genai.scorers.builtin_scorers import BuiltInScorer
from scorebox import Entry
from scorebox._sdk import recording
from scorebox_runtime import capabilities
from scorebox_runtime.arguments import DERIVED, Binding, decode, named_parameters, takes_any_keyword, unpack
from scorebox_runtime.discovery import Found
from scorebox_runtime.failures import Refusal
from scorebox_runtime.results import Reporter, clean, to_json


def describe(found: Found) -> dict[str, Any]:
    """One of the description's `entries`."""
    entry = as_entry(found)
    documented = entry.function if _is_function(found) else type(found)
    summary = entry.description or (documented.__doc__ or "").strip().partition("\n\n")[0]
    description = {
        "name": entry.name,
        "kind": entry.kind,
        "description": " ".join(summary.split()) or None,
        "config": {"type": "object", "properties": _settings(found)},
        "capabilities": capabilities.of(found),
    }
    runs_as_builtin = type(found).__call__ is BuiltInScorer.__call__ and not _functions(entry.aggregations)
    if isinstance(found, BuiltInScorer) and runs_as_builtin:
        description |= {"description": found.description, "config": None}
        description["builtin"] = found._builtin() | {"aggregations": entry.aggregations}
    return description


def _is_function(found: Found) -> bool:
    return isinstance(found, Entry | FunctionScorer)


def as_entry(found: Found) -> Entry:
    """The function and options of a scorer in either style."""
    if isinstance(found, Entry):
        return found
    if found.session_level:
        raise Refusal(f"{found.name} sets session_level, but scorebox groups turns by whole session ids; remove it")
    return Entry(found._function, found.name, "scorer", found.description, found.aggregations, found.pass_if)


def _settings(found: Found) -> dict[str, Any]:
    """The config keys with their schemas: a function's own parameters, or the fields that a class adds."""
    if isinstance(found, Scorer) and not _is_function(found):
        own = type(found).model_fields.keys() - Scorer.model_fields.keys()
        defaults = {name: value for name, value in found if name in own}
    else:
        reserved = (*STANDARD_PARAMETERS, *(DERIVED if isinstance(found, Entry) else ()))
        parameters = named_parameters(as_entry(found).function)
        defaults = {name: default for name, default in parameters.items() if name not in reserved}
    return {name: {"default": value} if isinstance(value, int | str) else {} for name, value in defaults.items()}


def _functions(aggregations: Sequence[Any] | None) -> dict[str, Callable[[list[float]], float]]:
    return {function.__name__: function for function in aggregations or () if callable(function)}


class ConfiguredScorer:
    """A scorer with its config."""

    def __init__(self, found: Found, config: dict[str, Any]) -> None:
        if config and isinstance(found, Scorer) and not _is_function(found):
            found, config = type(found)(**dict(found) | config), {}
        entry = as_entry(found)
        parameters = named_parameters(entry.function).keys()
        session = (
            found.is_session_level_scorer if isinstance(found, Scorer) else bool(parameters & {"session", "turns"})
        )
        if _is_function(found) and "session" in parameters and parameters & {"inputs", "outputs", "trace"}:
            raise Refusal(f"{entry.name} takes `session`, so it cannot take `inputs`, `outputs` or `trace` as well")
        binding = Binding(entry.function, config, session, derived=isinstance(found, Entry))
        self._function, self._readers = entry.function, binding.readers
        self._reporter = Reporter(entry, is_native=isinstance(found, Entry))
        self.aggregations = _functions(entry.aggregations)

        low, high = entry.range or (None, None)
        declared = entry.range or entry.direction != "higher"
        self.plan = {
            "needs": [{"field": field, "required": required} for field, required in binding.needs.items()],
            "scope": "session" if session else "row",
            "feedback": [{"min": low, "max": high, "direction": entry.direction}] if declared else [],
            "dynamic": True,
            "pass_direction": entry.pass_direction,
            "aggregations": entry.aggregations and [name for name in entry.aggregations if not callable(name)],
            "custom_aggregations": list(self.aggregations),
        }

    def score(self, packed: bytes) -> list[data.Feedback]:
        row = unpack(packed)
        result = self._function(**{name: read(row) for name, read in self._readers})
        if type(result) is CoroutineType:
            result = asyncio.run(result)
        return self._reporter.report(result)


class ConfiguredAdapter:
    """An adapter with its config. Its parameters are inputs by name, or `inputs` for all of them, or `tags`."""

    def __init__(self, entry: Entry, config: dict[str, Any]) -> None:
        self._function, self._config = entry.function, config
        self._parameters = named_parameters(entry.function)
        self._takes_all = takes_any_keyword(entry.function)
        needs = {"inputs": False} if self._takes_all else {}
        for name, default in self._parameters.items():
            if name in ("inputs", "tags"):
                needs[name] = False
            elif name not in config:
                needs[f"inputs.{name}"] = default is inspect.Parameter.empty
        self.plan = {"needs": [{"field": field, "required": required} for field, required in needs.items()]}

    def predict(self, inputs: list[data.Field], context: list[data.Field]) -> data.Prediction:
        given = {field.name: decode(field.value) for field in inputs}
        offered = given | {"inputs": given, "tags": {}} | {field.name: decode(field.value) for field in context}
        named = {name: offered[name] for name in self._parameters if name in offered}
        with recording.record() as spans:
            outputs = self._function(**(given if self._takes_all else {}) | named | self._config)
            if type(outputs) is CoroutineType:
                outputs = asyncio.run(outputs)
        if outputs is None:
            raise Refusal("the adapter returned None; return the app's outputs")
        value = data.Value_Text(clean(outputs)) if isinstance(outputs, str) else data.Value_Json(to_json(outputs))
        return data.Prediction(value, to_json({"spans": spans}) if spans else None)

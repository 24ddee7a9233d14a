"""The author's file, loaded: what it offers, and its answers."""

import json
import os
from collections.abc import Callable
from typing import Any

from scorebox import Entry
from scorebox._sdk import mlflow_scorers
from scorebox._sdk.arguments import CONVERSATION, DERIVED, ONE_TURN
from scorebox._sdk.binding import BoundApp, BoundScorer, Level, as_entry
from scorebox._sdk.replies import Refusal, to_json
from scorebox._sdk.signature import named_parameters
from scorebox_runtime import capabilities, discovery, factories, lacks, reach, state

Bound = BoundScorer | BoundApp

# The host has checked the JSON, so the checks of `json.loads` around the scanner are spared.
_scan = json.JSONDecoder().scan_once  # type: ignore[attr-defined]


class Program:
    """`settings` are the payload's: its `entry` file, further import `roots`, and the `factory` to call, if any."""

    def __init__(self, settings: dict[str, Any], level: Level) -> None:
        self._level = level
        with lacks.failed_imports() as self._optional_imports:
            self._module, self._found = discovery.load(settings)
        self._has_called_factory = bool(settings.get("factory"))

    def describe(self) -> str:
        names = vars(self._module)
        about = {"version": "__version__", "license": "__license__", "description": "__doc__"}
        texts = {key: names[name].strip() for key, name in about.items() if isinstance(names.get(name), str)}
        entries = [self._describe(found) for found in self._found.values()]
        makers = [] if self._has_called_factory else factories.describe(self._module, list(self._found.values()))
        if not entries and not any(factory["is_left_out"] for factory in makers):
            fix = "decorate a function with @scorer, or create a Scorer, outside any `__main__` block"
            raise Refusal(f"{os.path.basename(names['__file__'])} has no scorers or adapters; {fix}")
        return to_json({"name": self._module.__name__, **texts, "entries": entries, "factories": makers})

    def import_late_modules(self) -> None:
        """So that no row's time goes into an import."""
        for found in self._found.values():
            lacks.of(found)

    def _describe(self, found: Any) -> dict[str, Any]:
        entry = as_entry(found)
        # First, as it imports the modules through which the rest is reached.
        needed, preferred = lacks.of(found)
        reachable = reach.everything_from(found)
        documented = entry.function if _is_function(found) else type(found)
        summary = entry.description or (documented.__doc__ or "").strip().partition("\n\n")[0]
        description = {
            "name": entry.name,
            "kind": entry.kind,
            "description": " ".join(summary.split()) or None,
            "config": {"type": "object", "properties": _settings(found)},
            "capabilities": capabilities.of(reachable),
        }
        if entry is not found and (builtin := mlflow_scorers.standing_for(found)):
            return description | {"description": found.description, "config": None, "builtin": builtin}
        lacking = {"lacks": sorted(needed), "prefers": sorted(preferred | self._optional_imports)}
        kept = state.kept_by(reachable)
        return description | lacking | {"state": kept, "stateless": kept is None}

    def configure(self, name: str, config: dict[str, Any]) -> Bound:
        if name not in self._found:
            raise Refusal(f"there is no entry named {name!r}; there are {', '.join(self._found)}")
        found = self._found[name]
        if isinstance(found, Entry) and found.kind == "adapter":
            return BoundApp(found, config, self._level)
        if config and not _is_function(found):
            return BoundScorer(type(found)(**dict(found) | config), {}, self._level)
        parameters = named_parameters(as_entry(found).function)
        return BoundScorer(found, {key: value for key, value in config.items() if key in parameters}, self._level)


def answer_all(answer: Callable[[Any], str], requests: list[Any]) -> str:
    """A line for each of `requests`, which are dicts or JSON."""
    return "\n".join([answer(request if type(request) is dict else _scan(request, 0)[0]) for request in requests])


def _is_function(found: Any) -> bool:
    return isinstance(found, Entry) or mlflow_scorers.function_of(found) is not None


def _settings(found: Any) -> dict[str, Any]:
    """The config keys with their schemas: a function's own parameters, or the fields that a class adds."""
    if _is_function(found):
        reserved = (*ONE_TURN, *CONVERSATION, *(DERIVED if isinstance(found, Entry) else ()))
        parameters = named_parameters(as_entry(found).function)
        defaults = {name: default for name, default in parameters.items() if name not in reserved}
    else:
        own = type(found).model_fields.keys() - mlflow_scorers.base_class().model_fields.keys()
        defaults = {name: value for name, value in found if name in own}
    return {name: {"default": value} if isinstance(value, int | str) else {} for name, value in defaults.items()}

"""Reads a function's signature: which fields it needs, and how each argument is taken from a row."""

import dis
import inspect
import struct
from collections.abc import Callable
from json import JSONDecoder
from operator import itemgetter
from typing import Any

from wit_world.imports.data import Value_Text

from scorebox import Trace
from scorebox_runtime.failures import Refusal

#: The inputs, the outputs under the name "", the expectations and the context.
Row = tuple[dict[str, Any], dict[str, Any], dict[str, Any], dict[str, Any]]
Reader = Callable[[Row], Any]
INPUTS, OUTPUTS, EXPECTATIONS, CONTEXT = range(4)

#: What the host derives from a row. Only `scorebox.scorer` offers these, as a dataset may use the same names.
DERIVED = ("answer", "input_text", "output_text", "retrievals", "tags", "tool_calls", "tools", "trace_summary", "turns")
ONE_TURN = ("inputs", "outputs", "expectations", "trace")
CONVERSATION = ("session", "expectations")

_REQUIRED = inspect.Parameter.empty
# The host has checked the JSON, so the checks of `json.loads` around the scanner are spared.
_scan = JSONDecoder().scan_once  # type: ignore[attr-defined]
_read_header, _HEADER_SIZE = struct.Struct("<BBII").unpack_from, 10


def decode(value: Any) -> Any:
    """The Python form of a `value` of the interface."""
    return value.value if type(value) is Value_Text else _scan(value.value, 0)[0]


def unpack(packed: bytes) -> Row:
    """Reads a packed row, which takes a fraction of the time that the generated bindings need for a record."""
    row: Row = ({}, {}, {}, {})
    end, size = 0, len(packed)
    while end < size:
        part, is_json, name_size, value_size = _read_header(packed, end)
        name_start = end + _HEADER_SIZE
        start = name_start + name_size
        end = start + value_size
        text = packed[start:end].decode()
        row[part][packed[name_start:start].decode()] = _scan(text, 0)[0] if is_json else text
    return row


class Binding:
    """The `needs` of a function, and a reader for each of its arguments."""

    def __init__(self, function: Callable[..., Any], config: dict[str, Any], session: bool, derived: bool) -> None:
        self.needs: dict[str, bool] = {}
        self.readers: list[tuple[str, Reader]] = []
        standard = CONVERSATION if session else ONE_TURN
        parameters = named_parameters(function)
        if takes_any_keyword(function):
            parameters = dict.fromkeys(standard) | parameters
        for name, default in parameters.items():
            if name in config:
                reader = _constant(config[name])
            elif name in standard or (derived and name in DERIVED):
                reader = self._field(name, default, function)
            elif name in (*ONE_TURN, "session"):
                reader = _constant(None if default is _REQUIRED else default)
            else:
                reader = self._expectation_or_input(name, default, session)
            self.readers.append((name, reader))

    def _field(self, name: str, default: Any, function: Callable[..., Any]) -> Reader:
        self.needs[name] = False
        if name == "inputs":
            return itemgetter(INPUTS)
        if name == "expectations":
            return itemgetter(EXPECTATIONS)
        # MLflow makes up a trace for every row, so its scorers often list one that they never read.
        self.needs[name] = default is _REQUIRED and name != "tags" and (name != "trace" or _reads(function, name))
        absent = None if default is _REQUIRED else default
        if name == "outputs":
            return lambda row: row[OUTPUTS].get("", absent)

        def read(row: Row) -> Any:
            if name not in row[CONTEXT]:
                return absent or {} if name == "tags" else absent
            value = row[CONTEXT][name]
            if name == "session":
                return [Trace.from_normalised(trace) for trace in value]
            return Trace.from_normalised(value) if name == "trace" else value

        return read

    def _expectation_or_input(self, name: str, default: Any, session: bool) -> Reader:
        self.needs[f"expectations.{name}"] = False
        if not session:
            self.needs[f"inputs.{name}"] = False

        def read(row: Row) -> Any:
            for part in (EXPECTATIONS, INPUTS):
                if name in row[part]:
                    return row[part][name]
            if default is _REQUIRED:
                fix = "add one with --map, or give the parameter a default"
                raise Refusal(f"the row has neither expectations.{name} nor inputs.{name}; {fix}", "MISSING_FIELD")
            return default

        return read


def _constant(value: Any) -> Reader:
    return lambda row: value


def named_parameters(function: Callable[..., Any]) -> dict[str, Any]:
    """Each parameter that takes a keyword, with its default or `inspect.Parameter.empty`."""
    parameters = inspect.signature(function).parameters.values()
    return {p.name: p.default for p in parameters if p.kind in (p.POSITIONAL_OR_KEYWORD, p.KEYWORD_ONLY)}


def takes_any_keyword(function: Callable[..., Any]) -> bool:
    """Whether the function has `**kwargs`."""
    return any(p.kind is p.VAR_KEYWORD for p in inspect.signature(function).parameters.values())


def _reads(function: Callable[..., Any], parameter: str) -> bool:
    code = getattr(inspect.unwrap(function), "__code__", None)
    if code is None or parameter in code.co_cellvars or "locals" in code.co_names:
        return True
    loads = (step.argval for step in dis.get_instructions(code) if "LOAD_FAST" in step.opname)
    return any(parameter in (names if isinstance(names, tuple) else [names]) for names in loads)

"""Which fields a scorer's function needs, and how each of its arguments is taken from a request."""

from collections.abc import Callable
from typing import Any

from scorebox._sdk.replies import Refusal
from scorebox._sdk.signature import REQUIRED, named_parameters, reads, takes_any_keyword

Request = dict[str, Any]
Reader = Callable[[Request], Any]

#: What the engine derives from a row. MLflow's scorers are not offered these, as a dataset may use the same names.
DERIVED = ("answer", "input_text", "output_text", "retrievals", "tags", "tool_calls", "tools", "trace_summary", "turns")
ONE_TURN = ("inputs", "outputs", "expectations", "trace")
CONVERSATION = ("session", "expectations")


class Arguments:
    """`call` calls the function on a request. `needs` says, for each field it reads, whether a row must have it."""

    def __init__(
        self,
        function: Callable[..., Any],
        constants: dict[str, Any],
        *,
        is_session: bool,
        has_derived: bool,
        make_trace: Callable[[dict[str, Any]], Any],
    ) -> None:
        self.needs: dict[str, bool] = {}
        self._function = function
        self._is_session = is_session
        self._make_trace = make_trace
        self._names: dict[str, Any] = {"function": function, "constants": constants}
        standard = CONVERSATION if is_session else ONE_TURN
        parameters = named_parameters(function)
        if takes_any_keyword(function):
            parameters = dict.fromkeys(standard) | parameters
        keywords = []
        for name, default in parameters.items():
            if name in constants:
                continue
            if name in standard or (has_derived and name in DERIVED):
                source = self._field(name, default)
            elif name in (*ONE_TURN, "session"):
                source = self._named(None if default is REQUIRED else default)
            else:
                source = f"{self._named(self._expectation_or_input(name, default))}(row)"
            keywords.append(f"{name}={source}")
        if constants:
            keywords.append("**constants")
        # Written out, as a loop over the parameters takes longer than most scorers. Their names are identifiers.
        self.call: Reader = eval(compile(f"lambda row: function({', '.join(keywords)})", __file__, "eval"), self._names)

    def _named(self, value: Any) -> str:
        """A name by which the call's source can refer to `value`."""
        name = f"value_{len(self._names)}"
        self._names[name] = value
        return name

    def _field(self, name: str, default: Any) -> str:
        """The source of the expression that reads the field `name`."""
        if name in ("inputs", "expectations"):
            self.needs[name] = False
            return f"row[{name!r}]"
        # MLflow makes up a trace for every row, so its scorers often list one that they never read.
        is_unread = name == "trace" and not reads(self._function, name)
        self.needs[name] = default is REQUIRED and name != "tags" and not is_unread
        absent = None if default is REQUIRED else default
        if name == "outputs" and absent is None:
            return "row['outputs']"

        def read(row: Request) -> Any:
            value = row.get(name)
            if value is None:
                return absent or {} if name == "tags" else absent
            if name == "session":
                return [self._make_trace(turn) for turn in value]
            return self._make_trace(value) if name == "trace" else value

        return f"{self._named(read)}(row)"

    def _expectation_or_input(self, name: str, default: Any) -> Reader:
        parts = ("expectations",) if self._is_session else ("expectations", "inputs")
        self.needs |= {f"{part}.{name}": False for part in parts}

        def read(row: Request) -> Any:
            for part in parts:
                if name in row[part]:
                    return row[part][name]
            if default is REQUIRED:
                fix = "add one, or give the parameter a default"
                raise Refusal(f"the row has neither expectations.{name} nor inputs.{name}; {fix}", "MISSING_FIELD")
            return default

        return read

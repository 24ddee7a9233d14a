"""Runs code that nobody trusts, such as a model's, in a child sandbox."""

import json
from dataclasses import dataclass
from typing import Any, Literal

from scorebox._sdk import host, plain


@dataclass
class CodeError:
    """Why code did not finish. `docs/reference/interface.md` lists the kinds, such as `exception` and `fuel`."""

    kind: str
    message: str


@dataclass
class Ran:
    """What came of running code, or of a call into it. An object that is not plain data is a dict with `$`."""

    value: Any
    stdout: str
    error: CodeError | None
    fuel_used: int
    child: int

    def call(self, function: str, /, *args: Any, **kwargs: Any) -> "Ran":
        """Calls one of the code's functions with plain data."""
        given = {"args": plain.encode(list(args), _refuse), "kwargs": plain.encode(kwargs, _refuse)}
        return _ask({"child": self.child, "call": function, **given})

    def test(self, tests: str, *, entry_point: str | None = None) -> "Ran":
        """Runs `tests` in a child of their own, from which they call the code, as `passes_tests` does."""
        return _ask({"tests": self.child, "source": tests, "entry_point": entry_point})


def run_code(
    source: str,
    *,
    language: Literal["python", "javascript"] = "python",
    stdin: str | None = None,
    fuel: int | None = None,
    memory: int | None = None,
    output: int | None = None,
) -> Ran:
    """Runs `source`: as a program if it has `stdin`, and else as a module that can then be called.

    The limits are the scorer's own unless they are lower. Passing one is the result's `error`, and raises nothing.
    """
    limits = {"fuel": fuel, "memory": memory, "output": output}
    return _ask({"language": language, "source": source, "stdin": stdin, "limits": limits})


def _refuse(value: object) -> None:
    raise TypeError(f"only plain data can be passed to the code, and {type(value).__name__} is none")


_read = plain.reader(lambda reference: reference)


def _ask(request: dict[str, Any]) -> Ran:
    reply = _read(host.transport("run_code", json.dumps(request, ensure_ascii=False)))
    error = reply["error"] and CodeError(reply["error"]["kind"], reply["error"]["message"])
    return Ran(reply["value"], reply["stdout"], error, reply["fuel_used"], reply["child"])

"""The runtime as a child that holds untrusted code. That can rewrite all of this, so nothing here is a guard."""

import ast
import atexit
import builtins
import contextlib
import json
import operator
import os
import sys
import threading
from collections.abc import Callable
from types import ModuleType
from typing import Any, NoReturn

from scorebox._sdk import plain

CODE = "<code>"

#: What tests may do with an object. Comparing is not among it, as the object could claim to equal anything.
_OPERATIONS: dict[str, Callable[..., Any]] = {
    "call": lambda function, /, *args, **kwargs: function(*args, **kwargs),
    "getattr": getattr,
    "setattr": setattr,
    "getitem": operator.getitem,
    "setitem": operator.setitem,
    "isinstance": isinstance,
    "iter": iter,
    "next": next,
    "len": len,
    "bool": bool,
    "str": str,
    "repr": repr,
}

_names: dict[str, Any] = {}
#: The objects that references stand for, by their `id`.
_objects: dict[int, Any] = {}

read = plain.reader(lambda reference: _objects[reference["id"]])


def start(request: dict[str, Any]) -> dict[str, Any]:
    global _names
    stdin = request.get("stdin")
    _names = new_module("solution" if stdin is None else "__main__")
    # Each page that this touches is copied, which takes longer than most functions run.
    if stdin is not None or "thread" in request["source"] or "_exit" in request["source"]:
        _adapt_to_programs(stdin or "")
    run_setup(request.get("setup"), _names)
    try:
        exec(compile(request["source"], CODE, "exec", dont_inherit=True), _names)
        reply = {}
    except BaseException as error:
        reply = {"error": describe(error)}
        if isinstance(error, ModuleNotFoundError):
            reply["error"]["is_needless"] = _is_needless(request["source"], line_of(error, CODE))
    if stdin is not None:
        atexit._run_exitfuncs()
    return reply


def answer(request: dict[str, Any], text: str) -> dict[str, Any]:
    """`request` gets or calls a name, or applies an operation to an object."""
    args = request.get("args") or []
    try:
        if "get" in request:
            return {"value": plain.encode(_named(request["get"]), _refer)}
        function = _named(request["call"]) if "call" in request else _OPERATIONS[request["apply"]]
        reply = {"value": plain.encode(function(*args, **(request.get("kwargs") or {})), _refer)}
        if any(isinstance(arg, list | dict | set) for arg in args) and args != read(text)["args"]:
            reply["args"] = plain.encode(args, _refer)
        return reply
    except BaseException as error:
        return {"error": describe(error)}


def _named(name: str) -> Any:
    """A name may be an expression, such as LeetCode's `Solution().two_sum`."""
    if name in _names:
        return _names[name]
    if name.isidentifier():
        raise NameError(f"the code does not define `{name}`")
    return eval(name, _names)


def _refer(value: object) -> dict[str, Any]:
    _objects[id(value)] = value
    reference = {"$": "object", "id": id(value), "type": type(value).__name__}
    if isinstance(value, type) and issubclass(value, Exception):
        reference["types"] = _type_names(value)
    return reference


def _type_names(kind: type) -> list[str]:
    return [base.__name__ for base in kind.__mro__]


def new_module(name: str) -> dict[str, Any]:
    # The stand-ins are for scorers. Code that is being judged gets the real package or none.
    sys.modules.update(dict.fromkeys(["ctypes", "mlflow", "pydantic"]))  # type: ignore[arg-type]
    sys.modules[name] = ModuleType(name)
    return vars(sys.modules[name])


def run_setup(setup: str | None, names: dict[str, Any]) -> None:
    """It is the start of a prompt, which need not be whole by itself. What it then fails to define is missed later."""
    if setup:
        with contextlib.suppress(SyntaxError):
            exec(compile(setup, "<setup>", "exec", dont_inherit=True), names)


def _adapt_to_programs(stdin: str) -> None:
    """Contest solutions read by the size of their input, and start a thread for its larger stack."""
    real_fstat = os.fstat

    def fstat(descriptor: int) -> os.stat_result:
        return os.stat_result((0,) * 6 + (len(stdin.encode()), 0, 0, 0)) if descriptor == 0 else real_fstat(descriptor)

    def exit_now(status: int) -> NoReturn:
        raise SystemExit(status)

    vars(os).update(fstat=fstat, _exit=exit_now)
    vars(threading)["stack_size"] = lambda size=0: 0
    setattr(threading.Thread, "start", lambda thread: thread.run())  # noqa: B010
    setattr(threading.Thread, "join", lambda thread, timeout=None: None)  # noqa: B010
    vars(sys).update(dict.fromkeys(["stdout", "__stdout__"], open(1, "w", encoding="utf-8", closefd=False)))  # noqa: SIM115


def line_of(error: BaseException, file: str) -> int | None:
    """The last line of `file` that `error` passed through."""
    line = None
    step = error.__traceback__
    while step:
        if step.tb_frame.f_code.co_filename == file:
            line = step.tb_lineno
        step = step.tb_next
    return line


def describe(error: BaseException) -> dict[str, Any]:
    if isinstance(error, SystemExit):
        status = error.code if isinstance(error.code, int) else int(error.code is not None)
        return {"kind": "exit", "message": f"exited with status {status}", "status": status}
    text = str(error).encode(errors="replace").decode()
    if isinstance(error, ModuleNotFoundError):
        return {"kind": "unsupported", "message": f"imports `{error.name}`, which the sandbox lacks"}
    line = line_of(error, CODE)
    message = f"raised {type(error).__name__}{f': {text}' if text else ''}{f' (line {line})' if line else ''}"
    return {"kind": "exception", "message": message, "text": text[:1000], "types": _type_names(type(error))}


def _is_needless(source: str, line: int | None) -> bool:
    """Whether `line` is a top-level import, and nothing before it uses a name that is bound from there on."""
    statements = ast.parse(source).body
    before = [statement for statement in statements if (statement.end_lineno or 0) < (line or 0)]
    rest = statements[len(before) :]
    nodes = [node for statement in before for node in ast.walk(statement)]
    undefined = {node.id for node in nodes if isinstance(node, ast.Name)} - set(map(_name_bound_by, nodes))
    bound = {_name_bound_by(node) for statement in rest for node in ast.walk(statement)}
    is_used = bool(undefined - vars(builtins).keys() if "*" in bound else undefined & bound)
    return isinstance(rest[0], ast.Import | ast.ImportFrom) and not is_used


def _name_bound_by(node: ast.AST) -> str | None:
    if isinstance(node, ast.alias):
        return node.asname or node.name.partition(".")[0]
    if isinstance(node, ast.Name):
        return node.id if isinstance(node.ctx, ast.Store) else None
    return node.arg if isinstance(node, ast.arg) else getattr(node, "name", None)


def finish(reply: dict[str, Any]) -> str:
    for stream in (sys.stdout, sys.__stdout__):
        if stream and not getattr(stream, "closed", False):
            stream.flush()
    return json.dumps(reply)

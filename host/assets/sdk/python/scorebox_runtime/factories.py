"""Functions such as `all_scorers()`, which make scorers when they are called. `FILE.py#NAME` calls one."""

import ast
import inspect
from types import FunctionType, ModuleType
from typing import Any

import scorebox
from scorebox._sdk import mlflow_scorers
from scorebox._sdk.replies import Refusal
from scorebox._sdk.signature import named_parameters
from scorebox_runtime import lacks, reach, syntax

_MAKERS = {"scorer", "make_judge", "make_scorer_ensemble", "get_all_scorers"}


def call(module: ModuleType, name: str, arguments: dict[str, Any]) -> Any:
    factory = vars(module)[name]
    signature = inspect.signature(factory)
    try:
        signature.bind(**arguments)
    except TypeError as error:
        fix = f"pass its arguments as in FILE.py#{name}(key=value)"
        raise Refusal(f"cannot call {name}{signature}: {error}; {fix}") from None
    return factory(**arguments)


def describe(module: ModuleType, entries: list[Any]) -> list[dict[str, Any]]:
    """Each function of the file. One `is_left_out` if it makes scorers and nothing that runs calls it."""
    functions = {name: value for name, value in vars(module).items() if _is_authors_function(value)}
    run_on_import = _names_run_on_import(module)
    started = [function for name, function in functions.items() if name in run_on_import]
    used = {id(value) for value in reach.everything_from([entries, started])}
    return [
        {
            "name": name,
            "parameters": list(named_parameters(function)),
            "is_left_out": not name.startswith("_") and id(function) not in used and _makes_scorers(function),
        }
        for name, function in functions.items()
    ]


def _is_authors_function(value: Any) -> bool:
    is_cached = hasattr(type(value), "cache_info")
    return (is_cached or isinstance(value, FunctionType)) and reach.is_authors_function(inspect.unwrap(value))


def _names_run_on_import(module: ModuleType) -> set[str]:
    names: set[str] = set()
    for statement in syntax.of_file(str(module.__file__)).body:
        is_main_block = isinstance(statement, ast.If) and "'__main__'" in ast.unparse(statement.test)
        if not isinstance(statement, syntax.Definition | ast.ClassDef) and not is_main_block:
            names.update(node.id for node in ast.walk(statement) if isinstance(node, ast.Name))
    return names


def _makes_scorers(function: Any) -> bool:
    nodes = syntax.body_of(inspect.unwrap(function))
    if str(inspect.signature(function).return_annotation) in ("list[str]", "str", "<class 'str'>"):
        return False
    if not any(isinstance(node, ast.Return) and node.value for node in nodes):
        return False
    lacks.of(function)
    reachable = reach.everything_from(function, enters=lambda value: not _is_made(value))
    # One that goes on to evaluate with them is a script's `main`.
    if any(_is_mlflows(value, {"evaluate"}) for value in reachable):
        return False
    return any(map(_is_maker, reachable))


def _is_made(value: object) -> bool:
    return isinstance(value, scorebox.Entry) or mlflow_scorers.is_scorer(value)


def _is_mlflows(value: object, names: set[str]) -> bool:
    if not isinstance(value, FunctionType):
        return False
    return value.__name__ in names and str(value.__module__).startswith(("mlflow.", "scorebox_runtime."))


def _is_maker(value: object) -> bool:
    if isinstance(value, type):
        return mlflow_scorers.base_class() in value.__mro__[1:]
    return value is scorebox.scorer or _is_mlflows(value, _MAKERS)

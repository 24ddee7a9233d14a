"""The syntax trees of the author's code. Unlike bytecode, they are the same in every version of Python."""

import ast
import functools
from types import FunctionType

Definition = ast.FunctionDef | ast.AsyncFunctionDef | ast.Lambda


@functools.cache
def of_file(path: str) -> ast.Module:
    try:
        with open(path, "rb") as file:
            return ast.parse(file.read())
    except (OSError, SyntaxError):
        # Code can claim to come from any file.
        return ast.Module([], [])


def of_function(function: FunctionType) -> list[Definition]:
    """Its definition, with any other that starts on the same line."""
    return _by_first_line(function.__code__.co_filename).get(function.__code__.co_firstlineno, [])


def body_of(function: FunctionType) -> list[ast.AST]:
    """Every node that may run when it is called."""
    nodes: list[ast.AST] = []
    for definition in of_function(function):
        for statement in definition.body if isinstance(definition.body, list) else [definition.body]:
            nodes.extend(ast.walk(statement))
    return nodes


@functools.cache
def _by_first_line(path: str) -> dict[int, list[Definition]]:
    found: dict[int, list[Definition]] = {}
    for node in ast.walk(of_file(path)):
        if isinstance(node, Definition):
            first = (getattr(node, "decorator_list", None) or [node])[0]
            found.setdefault(first.lineno, []).append(node)
    return found

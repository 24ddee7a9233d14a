"""Finds out whether a scorer remembers earlier rows, as one with `seen = set()` beside it does.

MLflow has one copy of such state. The engine then gives the scorer one instance, and the rows in order. This reads the
code and does not try rows, as state may first show on any row. A cache counts too, which costs only time.
"""

import ast
import builtins
import collections
import contextlib
import inspect
import os
import random
from collections.abc import Iterator
from types import FunctionType, ModuleType
from typing import Any

from scorebox_runtime import randomness, reach, syntax

_CONTAINERS = (list, dict, set, bytearray, collections.deque)
_CHANGING_METHODS = set(
    """
    add append appendleft clear difference_update discard extend extendleft insert intersection_update move_to_end pop
    popitem popleft put remove rotate send setdefault subtract symmetric_difference_update update __setitem__
    """.split()
)
_CHANGING_FUNCTIONS = {"next", "setattr", "heappush", "heappop", "insort", "shuffle"}
_CONSTRUCTORS = {"__init__", "__new__", "__post_init__", "model_post_init"}
_UNKNOWN = object()


def kept_by(reachable: list[object]) -> str | None:
    """The name of something that the code among `reachable` changes, and that outlives a call."""
    for function in filter(reach.is_authors_function, reachable):
        if function.__name__ in _CONSTRUCTORS and not _has_global_statement(function):
            continue
        if name := _Scope(function, reachable).first_change():
            return name
    return None


def _has_global_statement(function: FunctionType) -> bool:
    return any(isinstance(node, ast.Global) for node in syntax.body_of(function))


class _Scope:
    """The names of one function whose values were there before the call."""

    def __init__(self, function: FunctionType, reachable: list[object]) -> None:
        self._nodes = syntax.body_of(function)
        codes = list(reach.nested_code(function.__code__))
        self._locals = {name for code in codes for name in (*code.co_varnames, *code.co_cellvars)}
        self._lasting = {name: value for name, value in function.__globals__.items() if name not in self._locals}
        for name, cell in zip(function.__code__.co_freevars, function.__closure__ or (), strict=True):
            with contextlib.suppress(ValueError):
                self._lasting[name] = cell.cell_contents
        self._outer_names = {name for node in self._nodes if isinstance(node, ast.Global) for name in node.names}
        self._outer_names.update(function.__code__.co_freevars)
        parameters = list(inspect.signature(function, follow_wrapped=False).parameters.values())
        self._lasting |= {p.name: p.default for p in parameters if isinstance(p.default, _CONTAINERS)}
        if parameters and parameters[0].name in ("self", "cls"):
            for owner in _owners(function, parameters[0].name == "cls", reachable):
                self._lasting[parameters[0].name] = owner
        for node in self._nodes:
            if isinstance(node, ast.Assign) and isinstance(value := self._value(node.value), _CONTAINERS):
                self._lasting |= {target.id: value for target in node.targets if isinstance(target, ast.Name)}

    def first_change(self) -> str | None:
        lazy = {id(target) for node in self._nodes for target in self._filled_once(node)}
        for node in self._nodes:
            if id(node) not in lazy and (changed := self._changed_by(node)):
                return ast.unparse(changed)
        return None

    def _value(self, node: ast.AST) -> Any:
        """What `node` stands for, if that outlives the call. An item stands for its container."""
        if isinstance(node, ast.Name):
            return self._lasting.get(node.id, _UNKNOWN)
        if isinstance(node, ast.Call) and isinstance(node.func, ast.Name) and node.func.id == "type" and node.args:
            return self._value(node.args[0])
        if not isinstance(node, ast.Attribute | ast.Subscript) or (owner := self._value(node.value)) is _UNKNOWN:
            return _UNKNOWN
        if isinstance(node, ast.Subscript):
            return _UNKNOWN if isinstance(node.slice, ast.Slice) else owner
        private = inspect.getattr_static(owner, "__pydantic_private__", None) and not isinstance(owner, type)
        if private and node.attr in (owner.__pydantic_private__ or ()):
            return owner.__pydantic_private__[node.attr]
        return inspect.getattr_static(owner, node.attr, _UNKNOWN if isinstance(owner, ModuleType) else None)

    def _is_state(self, node: ast.AST) -> bool:
        value = self._value(node)
        return value is not _UNKNOWN and value is not os.environ

    def _changed_by(self, node: ast.AST) -> ast.AST | None:
        if isinstance(node, ast.Name) and not isinstance(node.ctx, ast.Load):
            return node if node.id in self._outer_names else None
        if isinstance(node, ast.AugAssign) and isinstance(self._value(node.target), _CONTAINERS):
            return node.target
        if isinstance(node, ast.Attribute | ast.Subscript) and not isinstance(node.ctx, ast.Load):
            changed = node if isinstance(node, ast.Attribute) else node.value
            return changed if self._is_state(node.value) else None
        return self._changed_by_call(node) if isinstance(node, ast.Call) else None

    def _changed_by_call(self, call: ast.Call) -> ast.AST | None:
        name = call.func.attr if isinstance(call.func, ast.Attribute) else getattr(call.func, "id", "")
        if isinstance(call.func, ast.Attribute):
            owner = self._value(call.func.value)
            if _is_generator(owner):
                return call.func.value
            if name in _CHANGING_METHODS and self._is_state(call.func.value) and not isinstance(owner, ModuleType):
                return call.func.value
        if _is_generator(getattr(self._value(call.func), "__self__", None)):
            return call.func
        if name in _CHANGING_FUNCTIONS and call.args and self._is_state(call.args[0]):
            return call.args[0]
        # An empty container that is handed to other code is there to be filled.
        for argument in () if name in vars(builtins) else [*call.args, *(each.value for each in call.keywords)]:
            value = self._value(argument)
            if isinstance(value, _CONTAINERS) and not value:
                return argument
        return None

    def _filled_once(self, node: ast.AST) -> Iterator[ast.AST]:
        """The targets of `if model is None: model = load()`, which holds nothing of any row."""
        if not isinstance(node, ast.If):
            return
        test = ast.unparse(node.test)
        for statement in (each for body in node.body for each in ast.walk(body)):
            if isinstance(statement, ast.Assign) and isinstance(statement.value, ast.Call):
                target = statement.targets[0]
                names = {each.id for each in ast.walk(statement.value) if isinstance(each, ast.Name)}
                is_guarded = test in (f"{ast.unparse(target)} is None", f"not {ast.unparse(target)}")
                if is_guarded and not names & self._locals - self._lasting.keys() - self._imported():
                    yield target

    def _imported(self) -> set[str]:
        aliases = (node for node in self._nodes if isinstance(node, ast.alias))
        return {(alias.asname or alias.name).partition(".")[0] for alias in aliases}


def _owners(method: FunctionType, is_of_class: bool, reachable: list[object]) -> Iterator[object]:
    """The instances, or the classes, that were there before the call and have this method."""
    class_name = method.__qualname__.rpartition(".")[0]
    for value in reachable:
        kind = value if isinstance(value, type) else type(value)
        if isinstance(value, type) == is_of_class and any(base.__qualname__ == class_name for base in kind.__mro__):
            yield value


def _is_generator(value: object) -> bool:
    """Whether it gives a sequence of random numbers that the author has started."""
    if value is randomness.generator:
        return randomness.generator.is_chosen
    if isinstance(value, random.Random):
        return value is not random._inst and not isinstance(value, random.SystemRandom)
    return type(value).__name__ == "Generator" and reach.package_of(value) == "numpy"

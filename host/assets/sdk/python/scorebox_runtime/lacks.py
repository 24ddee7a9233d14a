"""The packages that an entry's code asks for and this interpreter lacks. The host may know one that has them."""

import ast
import builtins
import contextlib
import importlib.util
import sys
from collections.abc import Iterator, Sequence
from types import FunctionType, ModuleType
from typing import Any

from scorebox._sdk.values import Unsupported
from scorebox_runtime import layout, reach, syntax


def package_behind(error: BaseException) -> str | None:
    """The package that `error` shows to be absent, or to be there in part only."""
    if isinstance(error, Unsupported):
        return error.package
    if isinstance(error, ImportError):
        return (error.name or "").partition(".")[0] or None
    if isinstance(error, AttributeError) and isinstance(error.obj, ModuleType) and _is_partial(error.obj):
        return reach.package_of(error.obj)
    return None


def _is_partial(module: ModuleType) -> bool:
    """Whether it is one of our stand-ins."""
    package = reach.package_of(module)
    names = vars(sys.modules.get(package, module))
    is_ours = str(names.get("__file__")).startswith(layout.SDK + "/") and package != "scorebox"
    return is_ours or "__scorebox_partial__" in names


@contextlib.contextmanager
def failed_imports() -> Iterator[set[str]]:
    """Collects what the author's modules try to import inside it, and go on without."""
    failed: set[str] = set()
    real_import = builtins.__import__

    def watched(name: str, globals: Any = None, locals: Any = None, fromlist: Any = (), level: int = 0) -> Any:
        try:
            return real_import(name, globals, locals, fromlist, level)
        except ImportError:
            if level == 0 and globals and layout.is_authors(globals.get("__file__")):
                failed.add(name.partition(".")[0])
            raise

    builtins.__import__ = watched
    try:
        yield failed
    finally:
        if builtins.__import__ is watched:
            builtins.__import__ = real_import


def of(entry: object) -> tuple[set[str], set[str]]:
    """The packages that `entry` cannot do without, and those that it imports within a `try`.

    This makes the imports inside the functions that it can reach, and looks at what they use of the stand-ins.
    """
    needed: set[str | None] = set()
    preferred: set[str | None] = set()
    done: set[FunctionType] = set()
    while True:
        reachable = reach.everything_from(entry)
        functions = {value for value in reachable if reach.is_authors_function(value)} - done
        if not functions:
            return set(filter(None, needed)) | _of_stand_ins(reachable, done), set(filter(None, preferred))
        for function in functions:
            nodes = syntax.body_of(function)
            guarded = {inner for node in nodes if _expects_import_error(node) for inner in ast.walk(node)}
            for node in nodes:
                (preferred if node in guarded else needed).update(_import_all(function, node))
        done |= functions


def _expects_import_error(node: ast.AST) -> bool:
    caught = [ast.unparse(handler.type) for handler in getattr(node, "handlers", ()) if handler.type]
    return any("ImportError" in names or "ModuleNotFoundError" in names for names in caught)


def _import_all(function: FunctionType, node: ast.AST) -> list[str | None]:
    if isinstance(node, ast.Import):
        return [_import(function, alias.name, (), 0) for alias in node.names]
    if isinstance(node, ast.ImportFrom):
        return [_import(function, node.module or "", [alias.name for alias in node.names], node.level)]
    return []


def _import(function: FunctionType, name: str, members: Sequence[str], level: int) -> str | None:
    try:
        module = __import__(name, function.__globals__, None, members, level)
        if _is_partial(module) and any(_is_missing(getattr(module, member)) for member in members):
            return reach.package_of(module)
    except (Exception, Unsupported) as error:
        # The import fails again on the rows, where that is reported.
        if (package := package_behind(error)) and isinstance(error, ImportError) and level == 0:
            return package if _is_authors_module(name) else name.partition(".")[0]
        return package
    return None


def _is_authors_module(name: str) -> bool:
    spec = None
    with contextlib.suppress(ImportError, ValueError):
        spec = importlib.util.find_spec(name.partition(".")[0])
    return spec is not None and any(map(layout.is_authors, [spec.origin, *(spec.submodule_search_locations or ())]))


def _is_missing(value: object) -> bool:
    return type(value).__module__ == "mlflow.surface" and type(value).__name__ == "Missing"


def _of_stand_ins(reachable: list[object], functions: set[FunctionType]) -> set[str]:
    lacking = {"mlflow" for value in reachable if _is_missing(value)}
    has_model = any(isinstance(value, type) and _is_authors_model(value) for value in reachable)
    # The real packages have no such lists.
    pydantic = sys.modules.get("pydantic.main") if has_model else None
    mlflow = sys.modules.get("mlflow.surface")
    for function in functions:
        for node in syntax.body_of(function):
            if isinstance(node, ast.Attribute):
                lacking.update(_lacking_along(node, function))
                if node.attr in getattr(mlflow, "LACKING", ()):
                    lacking.add("mlflow")
                if node.attr in getattr(pydantic, "ABSENT", ()):
                    lacking.add("pydantic")
            elif isinstance(node, ast.Call) and node.keywords:
                if getattr(node.func, "attr", None) in getattr(pydantic, "LACKING", ()):
                    lacking.add("pydantic")
    return lacking


def _is_authors_model(kind: type) -> bool:
    packages = {reach.package_of(base) for base in kind.__mro__[1:]}
    return "pydantic" in packages and "mlflow" not in packages


def _lacking_along(node: ast.Attribute, function: FunctionType) -> list[str]:
    """Follows a dotted name such as `pydantic.TypeAdapter` while it stays within a stand-in."""
    first, *rest = ast.unparse(node).split(".")
    value = function.__globals__.get(first, sys.modules.get(first))
    for name in rest:
        if type(value) is not ModuleType or not _is_partial(value) or not name.isidentifier():
            break
        package = reach.package_of(value)
        try:
            value = getattr(value, name)
        except (AttributeError, Unsupported):
            return [package]
        # MLflow's stand-in makes up `mlflow.openai` and its kin, for their `autolog`.
        if _is_missing(value) and rest[-1] != "autolog":
            return [package]
    return []

"""The runtime as a child that holds tests. The code that they test is in another, and all that it sends is hostile."""

import builtins
import functools
import json
import reprlib
import sys
from collections.abc import Iterator
from types import CodeType, FunctionType
from typing import Any, NoReturn

from scorebox._sdk import host, plain
from scorebox_runtime import child_code

TESTS = "<tests>"
#: Tests that import no others leave nothing behind, so their interpreter may serve the next row's tests too.
_STATELESS = {"collections", "copy", "functools", "itertools", "math", "operator", "random", "re", "string", "typing"}


class _Ended(BaseException):
    """The verdict is settled. It is kept in `_state` too, in case the tests catch this."""


class _State:
    has_used_code = False
    is_reusable = True
    ending: dict[str, Any] | None = None
    #: What the last call gave: a list with its value, or the exception that it raised with its description.
    returned: list[Any] | None = None
    raised: tuple[Exception, dict[str, Any]] | None = None


_state = _State()


def _end(error: dict[str, Any]) -> NoReturn:
    _state.ending = _state.ending or error
    raise _Ended


def _broken(message: str) -> dict[str, Any]:
    return {"kind": "tests", "message": message}


class _Remote:
    """An object of the code. It never equals plain data, and takes part in no arithmetic."""

    __slots__ = ("_reference",)

    def __init__(self, reference: dict[str, Any]) -> None:
        object.__setattr__(self, "_reference", reference)

    def __call__(self, /, *args: Any, **kwargs: Any) -> Any:
        try:
            value = _apply("call", self, *args, **kwargs)
        except StopIteration:
            # Within `map`, it would end the tests' loop as if all had passed.
            _end(_state.raised[1] if _state.raised else {})
        _state.returned = [value]
        return value

    def __getattr__(self, name: str) -> Any:
        if name.startswith("__") and name not in ("__name__", "__doc__") or self._reference["type"] == "function":
            raise AttributeError(name)
        return _apply("getattr", self, name)

    def __eq__(self, other: object) -> bool:
        if type(other) is not _Remote or self._reference["type"] != other._reference["type"]:
            return False
        return bool(self._reference == other._reference or self._fields() == other._fields() != {})

    def _fields(self) -> Any:
        return _apply("getattr", self, "__dict__", {})

    def __hash__(self) -> int:
        return hash(self._reference["type"])

    def __setattr__(self, name: str, value: Any) -> None:
        _apply("setattr", self, name, value)

    def __getitem__(self, key: Any) -> Any:
        return _apply("getitem", self, key)

    def __setitem__(self, key: Any, value: Any) -> None:
        _apply("setitem", self, key, value)

    def __instancecheck__(self, value: Any) -> bool:
        return bool(_apply("isinstance", value, self))

    def __iter__(self) -> Any:
        return _apply("iter", self)

    def __next__(self) -> Any:
        return _apply("next", self)

    def __len__(self) -> Any:
        return _apply("len", self)

    def __bool__(self) -> Any:
        return _apply("bool", self)

    def __str__(self) -> Any:
        return _apply("str", self)

    def __repr__(self) -> Any:
        return _apply("repr", self)


@functools.cache
def _exception_class(*names: str) -> type[Exception]:
    """A class of our own with the first of `names`, below those with the others. Only built-in ones are real."""
    known = vars(builtins).get(names[0]) if names else Exception
    if isinstance(known, type) and issubclass(known, Exception):
        return known
    return type(names[0], (_exception_class(*names[1:]),), {})


def _resolve(reference: dict[str, Any]) -> Any:
    return _exception_class(*reference["types"]) if "types" in reference else _Remote(reference)


def _refer(value: object) -> dict[str, Any]:
    if type(value) is not _Remote:
        _end(_broken(f"pass the code a {type(value).__name__}, but only plain data and its own objects can be passed"))
    return value._reference  # type: ignore[no-any-return]


_read = plain.reader(_resolve)


def _ask(request: dict[str, Any]) -> Any:
    text = host.transport("run_code", json.dumps(request))
    try:
        reply = _read(text)
        sys.stdout.write(reply["stdout"])
        error = reply["error"]
        if error is None:
            return reply
        if error["kind"] != "exception":
            _end(error)
        kind = _exception_class(*error["types"])
        raised = kind.__new__(kind)
        raised.args = (error["text"],)
    except Exception:
        _end({"kind": "crash", "message": "gave a value that cannot be read"})
    _state.raised = raised, error
    raise raised


def _apply(operation: str, /, *args: Any, **kwargs: Any) -> Any:
    request = {"apply": operation, "args": plain.encode(list(args), _refer), "kwargs": plain.encode(kwargs, _refer)}
    _state.has_used_code = True
    reply = _ask(request)
    for given, changed in zip(args, reply.get("args") or (), strict=False):
        if type(given) is list:
            given[:] = changed
        elif type(given) in (dict, set):
            given.clear()
            given.update(changed)
    return reply["value"]


def _import(name: str, *args: Any, **kwargs: Any) -> Any:
    _state.is_reusable &= name in _STATELESS
    return __import__(name, *args, **kwargs)


@functools.lru_cache(maxsize=4)
def _compiled(source: str) -> CodeType:
    """The attempts at a task come one after another."""
    return compile(source, TESTS, "exec", dont_inherit=True)


class _Names(dict[str, Any]):
    """What the tests do not define. The code comes last, so that it cannot replace a helper or a built-in."""

    def __init__(self, setup: str | None) -> None:
        self._setup = setup
        self._helpers: dict[str, Any] | None = None

    def __missing__(self, name: str) -> Any:
        if name == "__import__":
            return _import
        if name in vars(builtins):
            return self.setdefault(name, vars(builtins)[name])
        if name.startswith("__"):
            raise KeyError(name)
        if self._helpers is None:
            self._helpers = {"__name__": "setup", "__builtins__": self}
            child_code.run_setup(self._setup, self._helpers)
        return self._helpers[name] if name in self._helpers else self._from_code(name)

    def _from_code(self, name: str) -> Any:
        is_module = name in sys.stdlib_module_names
        try:
            value = _ask({"get": name})["value"]
        except NameError:
            if not is_module:
                raise KeyError(name) from None
            value = None
        is_function = type(value) is _Remote and value._reference["type"] == "function"
        if is_module and not is_function:
            return self.setdefault(name, _import(name))
        _state.has_used_code |= type(value) is not _Remote
        return self.setdefault(name, value) if is_function else value


def run(request: dict[str, Any]) -> dict[str, Any]:
    global _state
    _state = _State()
    source, entry_point = request["source"], request.get("entry_point")
    try:
        _run(source, entry_point, request.get("setup"))
        unused = "never use the code; if they define `check`, give the name of its function as `entry_point`"
        error = None if _state.has_used_code else _broken(unused)
    except _Ended:
        error = None
    except BaseException as thrown:
        error = _blame(thrown, source, entry_point)
    return {"error": _state.ending or error, "is_reusable": _state.is_reusable}


def _run(source: str, entry_point: str | None, setup: str | None) -> None:
    tests = _compiled(source)
    names = child_code.new_module("__main__")
    names["__builtins__"] = _Names(setup)
    candidate = None
    if entry_point:
        candidate = names[entry_point] = _ask({"get": entry_point})["value"]
        if type(candidate) is not _Remote:
            _end({"kind": "assertion", "message": f"defines `{entry_point}`, but not as a function or a class"})
    if "unittest" in source:
        vars(_import("unittest"))["main"] = lambda *args, **kwargs: None
    try:
        exec(tests, names)
    except SystemExit as exit:
        if exit.code:
            raise
    if entry_point and isinstance(names.get("check"), FunctionType):
        names["check"](candidate)
    for test in list(_tests_among(names)):
        test()


def _tests_among(names: dict[str, Any]) -> Iterator[Any]:
    """Those that pytest or unittest would find."""
    unittest = sys.modules.get("unittest")
    for name, value in names.items():
        if isinstance(value, FunctionType) and name.startswith("test") and value.__code__.co_argcount == 0:
            yield value
        elif unittest and isinstance(value, type) and issubclass(value, unittest.TestCase):
            for case in unittest.defaultTestLoader.loadTestsFromTestCase(value):
                if not getattr(getattr(case, case._testMethodName), "__unittest_skip__", False):
                    yield unittest.TestSuite([case]).debug
        elif isinstance(value, type) and name.startswith("Test"):
            yield from (getattr(value(), method) for method in vars(value) if method.startswith("test"))


def _blame(thrown: BaseException, source: str, entry_point: str | None) -> dict[str, Any]:
    """Once the code has been used, what goes wrong is its fault, unless it cannot be."""
    number = child_code.line_of(thrown, TESTS)
    line = source.split("\n")[number - 1].strip()[:200] if number else ""
    place = f" on line {number} of the tests, `{line}`" if number else ""
    if _state.raised and thrown is _state.raised[0]:
        error = _state.raised[1]
        return error | {"message": error["message"] + place}
    if isinstance(thrown, NameError) and not entry_point and f"{thrown.name}(" in source:
        return {"kind": "exception", "message": f"does not define `{thrown.name}`", "types": ["NameError"]}
    what = child_code.describe(thrown)["message"]
    if not _state.has_used_code or isinstance(thrown, NameError | ImportError):
        return _broken(what + place)
    gave = ""
    if _state.returned:
        gave = f"; its last call gave {_shown(_state.returned[0])}"
    failed = "failed" if isinstance(thrown, AssertionError) else f"failed, as the tests {what},"
    return {"kind": "assertion", "message": f"{failed}{place}{gave}"}


_brief = reprlib.Repr()
vars(_brief).update(maxlist=20, maxstring=100, maxother=100)


def _shown(value: Any) -> str:
    try:
        return _brief.repr(value)
    except (Exception, _Ended):
        return "an object"

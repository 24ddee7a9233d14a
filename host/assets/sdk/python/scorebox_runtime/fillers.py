"""The little that packages expect of any Python and the sandbox's lacks."""

import os
import signal
import sqlite3
import struct
import sys
from collections.abc import Callable
from types import ModuleType
from typing import Any
from urllib.parse import unquote, urlsplit

_C_TYPES = {"c_char": "c", "c_short": "h", "c_int": "i", "c_long": "l", "c_longlong": "q", "c_void_p": "P"}


def install() -> None:
    sys.modules["ctypes"] = _ctypes()
    _ignore_alarms()
    for module in (sqlite3, sqlite3.dbapi2):
        vars(module)["connect"] = _reading_files(module.connect)


def _ctypes() -> ModuleType:
    """Only the sizes of C's types, which sympy asks for. A file that uses more runs confined."""
    module = ModuleType("ctypes")
    types = {name: type(name, (), {"_type_": code}) for name, code in _C_TYPES.items()}
    vars(module).update(types, sizeof=lambda kind: struct.calcsize(kind._type_), __scorebox_partial__=True)
    return module


def _ignore_alarms() -> None:
    """Packages set alarms to bound their own time. Here fuel does that, and none rings."""
    handlers: dict[int, Any] = {}

    def set_handler(number: int, handler: Any) -> Any:
        previous = handlers.get(number, signal.SIG_DFL)
        handlers[number] = handler
        return previous

    vars(signal).setdefault("SIGALRM", 14)
    vars(signal).update(
        signal=set_handler,
        getsignal=lambda number: handlers.get(number, signal.SIG_DFL),
        alarm=lambda seconds: 0,
        setitimer=lambda which, seconds, interval=0.0: (0.0, 0.0),
        ITIMER_REAL=0,
    )


def _reading_files(connect: Callable[..., sqlite3.Connection]) -> Callable[..., sqlite3.Connection]:
    """SQLite opens files by itself, and so would not find those that the plugin carries."""

    def connect_to_copy(database: Any, *args: Any, **options: Any) -> sqlite3.Connection:
        path = os.fsdecode(database)
        if options.get("uri") and path.startswith("file:"):
            path = "" if "mode=memory" in path else unquote(urlsplit(path).path)
        if path in ("", ":memory:") or not os.path.isfile(path):
            return connect(database, *args, **options)
        with open(path, "rb") as file:
            image = bytearray(file.read())
        connection = connect(":memory:", *args, **options)
        if image:
            # These bytes ask for a write-ahead log, which a database in memory cannot have.
            image[18:20] = b"\1\1"
            connection.deserialize(image)  # type: ignore[attr-defined, unused-ignore]
        connection.execute("PRAGMA query_only = ON")
        return connection

    return connect_to_copy

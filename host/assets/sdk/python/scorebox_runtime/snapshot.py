"""Prepares the interpreter while the component is built, so that each instance starts ready."""

import asyncio
import concurrent.futures
import gc
import importlib
import os
import sys
from collections.abc import Callable
from typing import Any

from scorebox_runtime import archive, files, fillers, lookups, randomness

#: Importing one of these would cost every instance up to tens of milliseconds.
_PREIMPORTED = """
    __future__ _colorize _strptime ast base64 bisect calendar collections.abc copy csv dataclasses datetime decimal
    difflib encodings.ascii encodings.latin_1 encodings.utf_8_sig fnmatch fractions functools glob hashlib heapq
    html.parser importlib.resources ipaddress itertools json linecache logging math numbers operator pathlib pprint
    random re reprlib shlex statistics string textwrap time traceback typing unicodedata urllib.parse uuid warnings
""".split()
_LEFT_OUT = {"__pycache__", "ensurepip", "idlelib", "pydoc_data", "site-packages", "test", "tkinter", "turtledemo"}

_gap_fillers: list[list[object]] = []


def prepare(report_missing: Callable[[dict[str, Any]], None]) -> None:
    """Imports the common modules, keeps the rest of the standard library as code, and adapts it to the sandbox."""
    for name in _PREIMPORTED:
        importlib.import_module(name)
    _run_concurrency_inline()
    randomness.install()
    _keep_standard_library()
    files.mount()
    fillers.install()
    lookups.watch(report_missing)
    sys.path[:] = [files.STDLIB, files.PACKAGES]
    for stream in (sys.stdout, sys.stderr):
        # Each print must reach the host in the call that made it, even one that is then stopped.
        stream.reconfigure(encoding="utf-8", errors="backslashreplace", line_buffering=True)  # type: ignore[union-attr]
    settle()


def settle() -> None:
    """Readies the heap for being shared by all instances."""
    # Each call evicts entries of the type cache. Freeing the snapshot's would open gaps on hundreds of its pages.
    sys._clear_internal_caches()  # type: ignore[attr-defined, unused-ignore]
    # The collector must keep off the snapshot's objects: each page that it touched would be copied in each instance.
    gc.collect()
    gc.freeze()
    _fill_heap_gaps()


def _fill_heap_gaps() -> None:
    """Takes the heap's free gaps out of use, so that an instance allocates on few pages and not one page an object."""
    filler: list[object] = [None] * 100_000
    _gap_fillers.append(filler)
    top = id(bytes(8 << 20))
    slots = iter(range(len(filler)))
    for size in (1 << 16, 1 << 12, 1 << 10, 256, 128, 64, 32, 16, 2):
        while id(block := bytes(size)) < top and (slot := next(slots, None)) is not None:
            filler[slot] = block


def _keep_standard_library() -> None:
    imported = {getattr(module, "__file__", None) for module in sys.modules.values()}
    for folder, subfolders, names in os.walk(files.STDLIB):
        subfolders[:] = sorted(set(subfolders) - _LEFT_OUT)
        for path in (f"{folder}/{name}" for name in sorted(names) if name.endswith(".py")):
            files.add(path, b"")
            if path not in imported:
                with open(path, "rb") as source:
                    files.add(path + "c", archive.precompile(path, source.read()))


def _run_concurrency_inline() -> None:
    """The sandbox has one thread and no sockets. A pool's tasks run in turn, and nothing need wake the event loop."""

    def submit(pool: object, function: Callable[..., Any], /, *args: Any, **kwargs: Any) -> Any:
        future: concurrent.futures.Future[Any] = concurrent.futures.Future()
        try:
            future.set_result(function(*args, **kwargs))
        except Exception as error:
            future.set_exception(error)
        return future

    async def shut_down_executor(loop: object, timeout: float | None = None) -> None:
        pass

    setattr(concurrent.futures.ThreadPoolExecutor, "submit", submit)  # noqa: B010
    setattr(asyncio.BaseEventLoop, "shutdown_default_executor", shut_down_executor)  # noqa: B010
    for name in ("_make_self_pipe", "_close_self_pipe", "_write_to_self"):
        setattr(asyncio.SelectorEventLoop, name, lambda loop: None)

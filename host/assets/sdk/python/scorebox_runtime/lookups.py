"""Tells the host when the author's code looks in vain for a variable or a file.

`os.environ.get("LIMIT", 10)` and `Path("words.txt").exists()` raise nothing, and would quietly give another result than
they do outside. The host knows what is there, and denies the call.
"""

import builtins
import functools
import glob
import io
import os
import pathlib
import sys
from collections.abc import Callable, Iterable
from typing import Any

from scorebox_runtime import layout

_VARIABLE_PLUMBING = {"os", "collections", "_collections_abc", "scorebox_runtime"}
_FILE_PLUMBING = {*sys.stdlib_module_names, "scorebox_runtime"} - {"importlib", "linecache", "traceback", "zipimport"}

_report: Callable[[dict[str, Any]], None]
#: A listing looks at many paths, and is reported once as a whole.
_listings_open = 0
#: As they were before they were watched.
_stat: Callable[..., Any]
_list_folder: Callable[..., Any]


def _is_asked_by_author(plumbing: set[str]) -> bool:
    frame: Any = sys._getframe(1)
    while frame and not layout.is_authors(frame.f_code.co_filename):
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in plumbing or package.startswith("_frozen_importlib"):
            return False
        frame = frame.f_back
    return frame is not None


def _relative(path: Any) -> str:
    """As seen from the entry file's folder."""
    text = os.fsdecode(path)
    text = text.removeprefix(os.getcwd() + "/") if text != os.getcwd() else "."
    return os.path.relpath(text, layout.home) if os.path.isabs(text) else os.path.normpath(text)


def missed_file(path: Any) -> None:
    if not _listings_open and isinstance(path, str | bytes | os.PathLike) and _is_asked_by_author(_FILE_PLUMBING):
        _report({"file": _relative(path)})


def _listed(pattern: Any, found: Iterable[Any]) -> None:
    if not _listings_open and _is_asked_by_author(_FILE_PLUMBING):
        _report({"pattern": _relative(pattern), "found": [_relative(path) for path in found]})


class _Variables(os._Environ):  # type: ignore[type-arg]
    def __getitem__(self, key: str) -> Any:
        try:
            return super().__getitem__(key)
        except KeyError:
            if _is_asked_by_author(_VARIABLE_PLUMBING):
                _report({"variable": key})
            raise


def _watched(function: Callable[..., Any], keyword: str) -> Callable[..., Any]:
    def call(*args: Any, **kwargs: Any) -> Any:
        path = args[0] if args else kwargs.get(keyword)
        try:
            result = function(*args, **kwargs)
        except OSError:
            if not _exists(path):
                missed_file(path)
            raise
        if result is False and not _exists(path):
            missed_file(path)
        return result

    return _NotAMethod(call)


class _NotAMethod:
    """A function that stays one when a class keeps it, as the built-in that it replaces does."""

    def __init__(self, function: Callable[..., Any]) -> None:
        self._function = function

    def __call__(self, *args: Any, **kwargs: Any) -> Any:
        return self._function(*args, **kwargs)


def _watched_folder(function: Callable[..., Any]) -> Callable[..., Any]:
    def call(path: Any = ".") -> Any:
        folder = "." if path is None else path
        if not isinstance(folder, int) and not _listings_open and _is_asked_by_author(_FILE_PLUMBING):
            folder = os.fsdecode(folder)
            names = _list_folder(folder) if _exists(folder) else []
            _listed(os.path.join(glob.escape(folder), "*"), [os.path.join(folder, name) for name in names])
        return function(path)

    return _NotAMethod(call)


def _watched_search(function: Callable[..., Any], pattern_of: Callable[..., tuple[Any, Any]]) -> Callable[..., Any]:
    """`pattern_of` gives, for the function's arguments, the folder that its results are relative to and the pattern."""

    @functools.wraps(function)
    def call(*args: Any, **kwargs: Any) -> Any:
        global _listings_open
        if _listings_open or not _is_asked_by_author(_FILE_PLUMBING):
            return function(*args, **kwargs)
        _listings_open += 1
        try:
            found = list(function(*args, **kwargs))
        finally:
            _listings_open -= 1
        folder, pattern = pattern_of(*args, **kwargs)
        _listed(os.path.join(folder, os.fsdecode(pattern)), [os.path.join(folder, os.fsdecode(path)) for path in found])
        return iter(found)

    return call


def _of_glob(pathname: Any, *, root_dir: Any = None, recursive: bool = False, **options: Any) -> tuple[Any, Any]:
    pattern = os.fsdecode(pathname)
    return os.fsdecode(root_dir or ""), pattern if recursive else pattern.replace("**", "*")


def _exists(path: Any) -> bool:
    try:
        _stat(path)
    except (OSError, TypeError, ValueError):
        return False
    return True


def watch(report: Callable[[dict[str, Any]], None]) -> None:
    """From now on, tells `report`."""
    global _report, _stat, _list_folder
    _report = report
    _stat = os.stat
    _list_folder = os.listdir
    os.environ.__class__ = _Variables
    watched_open = _watched(open, "file")
    replacements: list[tuple[Any, str, Any]] = [
        (builtins, "open", watched_open),
        (io, "open", watched_open),
        *((os, name, _watched(getattr(os, name), "path")) for name in ("stat", "lstat", "access")),
        *((os, name, _watched_folder(getattr(os, name))) for name in ("listdir", "scandir")),
        (glob, "iglob", _watched_search(glob.iglob, _of_glob)),
        (pathlib.Path, "glob", _watched_search(pathlib.Path.glob, lambda path, pattern, **_: ("", path / pattern))),
        (pathlib.Path, "rglob", _watched_search(pathlib.Path.rglob, lambda path, name, **_: ("", path / "**" / name))),
    ]
    for owner, name, function in replacements:
        for supported in (os.supports_dir_fd, os.supports_fd, os.supports_follow_symlinks):
            if getattr(owner, name) in supported:
                supported.add(function)
        setattr(owner, name, function)
    # Python 3.10 has taken its own references.
    if accessor := getattr(pathlib, "_NormalAccessor", None):
        for name in ("stat", "open", "listdir", "scandir"):
            setattr(accessor, name, watched_open if name == "open" else getattr(os, name))

"""A read-only file system in memory, for the payload and the standard library.

The component has no files of its own. Paths that are not here go on to WASI, which knows only the granted folders.
"""

import builtins
import contextlib
import errno
import importlib.machinery
import io
import marshal
import os
import posix
import stat
import sys
import tokenize
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from types import CodeType
from typing import Any

from scorebox_runtime import layout

PACKAGES = "/site-packages"
STDLIB = "/python"

contents: dict[str, bytes | memoryview] = {}
_folders: dict[str, list[str]] = {layout.root: [], PACKAGES: []}
#: The sources of packages, which are large and seldom read.
_compressed: set[str] = set()
_list_granted = os.listdir


def add(path: str, data: bytes | memoryview) -> None:
    """Adds a file below one of the three roots."""
    if path.endswith(".py.z"):
        path = path.removesuffix(".z")
        _compressed.add(path)
    contents[path] = data
    while path:
        path, _, name = path.rpartition("/")
        if path in _folders:
            _folders[path].append(name)
            return
        _folders[path] = [name]


def _read(path: str) -> bytes | memoryview:
    return zlib.decompress(contents[path]) if path in _compressed else contents[path]


def _locate(path: Any) -> str:
    return "" if isinstance(path, int) else os.path.normpath(os.path.join(layout.home, os.fsdecode(path or ".")))


def _overlay(real: Callable[..., Any], serve: Callable[..., Any]) -> Callable[..., Any]:
    def function(path: Any = ".", *args: Any, **kwargs: Any) -> Any:
        located = _locate(path)
        if located in contents or (located and located in _folders):
            return serve(located, path, *args, **kwargs)
        # A granted folder appears beside the entry file.
        return real(located.removeprefix(layout.home + "/") or path, *args, **kwargs)

    return function


def _open(
    located: str,
    path: Any,
    mode: str = "r",
    buffering: int = -1,
    encoding: str | None = None,
    errors: str | None = None,
    newline: str | None = None,
) -> Any:
    if located in _folders:
        raise IsADirectoryError(errno.EISDIR, "Is a directory", path)
    if set(mode) - set("rbt"):
        raise OSError(errno.EROFS, "Read-only file system", path)
    stream = _File(_read(located))
    stream.name = os.fspath(path)
    return stream if "b" in mode else io.TextIOWrapper(stream, encoding or "utf-8", errors, newline)


class _File(io.BytesIO):
    name: str


def _stat(located: str, path: Any = None, **options: Any) -> os.stat_result:
    mode = stat.S_IFREG | 0o444 if located in contents else stat.S_IFDIR | 0o555
    return os.stat_result((mode, hash(located), 0, 1, 0, 0, len(contents.get(located, b"")), 0, 0, 0))


def _listdir(located: str, path: Any) -> list[str]:
    if located in contents:
        raise NotADirectoryError(errno.ENOTDIR, "Not a directory", path)
    names = list(_folders[located])
    if layout.is_authors(located + "/"):
        # A granted folder may have the same name.
        with contextlib.suppress(OSError):
            names += _list_granted(os.path.relpath(located, layout.home))
    return list(dict.fromkeys(names))


@dataclass
class _DirEntry:
    name: str
    path: str

    def is_dir(self, *, follow_symlinks: bool = True) -> bool:
        return os.path.isdir(self.path)

    def is_file(self, *, follow_symlinks: bool = True) -> bool:
        return not self.is_dir()

    def is_symlink(self) -> bool:
        return False

    is_junction = is_symlink

    def stat(self, *, follow_symlinks: bool = True) -> os.stat_result:
        return os.stat(self.path)

    def __fspath__(self) -> str:
        return self.path


class _Listing:
    def __init__(self, located: str, path: Any) -> None:
        self._entries = (_DirEntry(name, os.path.join(path, name)) for name in _listdir(located, path))

    def __iter__(self) -> Iterator[_DirEntry]:
        return self

    def __next__(self) -> _DirEntry:
        return next(self._entries)

    def __enter__(self) -> "_Listing":
        return self

    def close(self, *exception: object) -> None:
        pass

    __exit__ = close


class Loader(importlib.machinery.SourceFileLoader):
    """Imports a module from here, from its precompiled code if there is any."""

    def get_data(self, path: str) -> bytes:
        with open(path, "rb") as file:
            return file.read()

    def get_code(self, fullname: str | None) -> CodeType:
        compiled = contents.get(self.path + "c")
        if compiled is None:
            return compile(self.get_data(self.path), self.path, "exec", dont_inherit=True)
        code: CodeType = marshal.loads(zlib.decompress(compiled))
        return code


def mount() -> None:
    """Makes `open`, `os`, `pathlib` and `import` see these files."""
    overlaid_open = _overlay(open, _open)
    replacements: dict[str, Callable[..., Any]] = {
        "stat": _overlay(os.stat, _stat),
        "lstat": _overlay(os.lstat, _stat),
        "listdir": _overlay(os.listdir, _listdir),
        "scandir": _overlay(os.scandir, _Listing),
        "access": _overlay(os.access, lambda located, path, mode, **options: not mode & os.W_OK),
        "getcwd": lambda: layout.home,
    }
    for module in (os, posix):
        vars(module).update(replacements)
    for module, name in ((builtins, "open"), (io, "open"), (tokenize, "_builtin_open")):
        setattr(module, name, lambda file, *args, **kwargs: overlaid_open(file, *args, **kwargs))
    sys.path_hooks[:] = [importlib.machinery.FileFinder.path_hook((Loader, [".py"]))]
    sys.path_importer_cache.clear()

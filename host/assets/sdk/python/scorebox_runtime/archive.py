"""The payload's format: for each file, the lengths of its path and its contents, and then both."""

import marshal
import struct
import warnings
import zlib
from collections.abc import Iterator

#: Holds a JSON object. Where there are several, they are joined.
SETTINGS = "/settings.json"

_LENGTHS = struct.Struct("<II")


def read(archive: bytes) -> Iterator[tuple[str, memoryview]]:
    """The files in order, as views of `archive`."""
    view, offset = memoryview(archive), 0
    while offset < len(archive):
        path_length, size = _LENGTHS.unpack_from(archive, offset)
        start = offset + _LENGTHS.size + path_length
        offset = start + size
        yield archive[start - path_length : start].decode(), view[start:offset]


def record(path: str, contents: bytes) -> bytes:
    """One file of an archive."""
    name = path.encode()
    return _LENGTHS.pack(len(name), len(contents)) + name + contents


def precompile(path: str, source: bytes) -> bytes:
    """The contents of the `.pyc` file that spares each instance the compilation of `path`."""
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        return zlib.compress(marshal.dumps(compile(source, path, "exec", dont_inherit=True)))

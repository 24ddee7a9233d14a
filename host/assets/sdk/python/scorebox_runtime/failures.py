"""Turns an exception into an error code, a sentence with the way out, and the author's part of the traceback."""

import errno
import os
import socket
import sys
import traceback
from collections.abc import Iterator
from urllib.error import URLError

from scorebox import HostError
from scorebox._sdk.values import Unsupported
from scorebox_runtime import files

_SDK_FOLDER = os.path.dirname(os.path.dirname(__file__)) + "/"
_UNSANDBOXED = "run it unsandboxed with -s 'python(call=\"MODULE:scorers\")' or -s 'command(run=[...])'"
_REFUSED = {errno.ENOENT, errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTSUP, getattr(errno, "ENOTCAPABLE", 0)}
_NO_NETWORK = "the sandbox has no sockets; call scorebox.fetch, and grant its origin with `allow`"


class Refusal(Exception):
    """A mistake that needs no traceback."""

    def __init__(self, message: str, code: str = "SCORER_ERROR") -> None:
        super().__init__(message)
        self.code = code


def explain(error: BaseException) -> tuple[str, str, str | None]:
    """The code, message and details of the failure."""
    if isinstance(error, Refusal):
        return error.code, str(error), None
    details = _traceback(error)
    if isinstance(error, HostError):
        return error.code, str(error), "\n".join(filter(None, [error.details, details]))
    message = f"{type(error).__name__}: {_text(error)}".removesuffix(": ")
    for cause in _chain(error):
        if denial := _denial(cause):
            return "DENIED", f"{message}; {denial}", details
        if advice := _advice(cause):
            return "SCORER_ERROR", f"{message}; {advice}", details
    return "SCORER_ERROR", message, details


def _text(error: BaseException) -> str:
    try:
        return str(error)
    except Exception:
        return ""


def _chain(error: BaseException | None) -> Iterator[BaseException]:
    """The exception, and those that it merely passes on."""
    seen = set()
    while error and id(error) not in seen:
        seen.add(id(error))
        yield error
        wraps = isinstance(error, OSError) or isinstance(error.__context__, ImportError)
        error = error.__cause__ or (error.__context__ if wraps else None)


def _denial(error: BaseException) -> str | None:
    modules = [frame.f_globals.get("__name__") for frame, _ in traceback.walk_tb(error.__traceback__)]
    if isinstance(error, KeyError) and modules[-1:] == ["os"]:
        return "the sandbox has no environment variables; pass the value as config, as in FILE.py#NAME(key=value)"
    if isinstance(error, URLError | socket.gaierror) or (isinstance(error, OSError) and "socket" in modules):
        return _NO_NETWORK
    if isinstance(error, AttributeError) and error.name == "HTTPSConnection":
        return _NO_NETWORK
    if not isinstance(error, OSError) or error.errno not in _REFUSED:
        return None
    if "subprocess" in modules:
        return f"the sandbox starts no processes; {_UNSANDBOXED}"
    if error.filename is None:
        return "the sandbox has no network, no processes and no writable files"
    return "the sandbox can only read the files in [tool.scorebox] include, and the folders granted with `allow`"


def _advice(error: BaseException) -> str | None:
    if isinstance(error, Unsupported):
        return _UNSANDBOXED
    if not isinstance(error, ImportError | AttributeError):
        return None
    module = (error.name if isinstance(error, ImportError) else getattr(error.obj, "__name__", None)) or ""
    package = str(module).partition(".")[0]
    if package == "pydantic":
        return f"the sandbox has only a stand-in for pydantic; {_UNSANDBOXED}"
    is_missing = isinstance(error, ModuleNotFoundError) and package
    path = "/".join(filter(None, [files.PACKAGES, *str(module).split("."), getattr(error, "name_from", None)]))
    if f"{path}.so" in files.contents or (is_missing and package in sys.stdlib_module_names):
        return f"{package.lstrip('_')} needs native code, which the sandbox cannot run; {_UNSANDBOXED}"
    if not is_missing:
        return None
    return (
        f"put {package} beside the file, or if it is pure Python, list it under `dependencies` in the file's "
        f"`# /// script` block; or else {_UNSANDBOXED}"
    )


def _traceback(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error, limit=-100, lookup_lines=False)
    link: traceback.TracebackException | None = report
    while link:
        link.stack[:] = [frame for frame in link.stack if not frame.filename.startswith((_SDK_FOLDER, "<frozen imp"))]
        link = link.__cause__ or link.__context__
    return "".join(report.format()).replace(f'"{files.PLUGIN}/', '"')

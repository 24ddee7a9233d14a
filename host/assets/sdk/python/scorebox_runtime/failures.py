"""Turns an exception into a failure whose message has the way out."""

import errno
import socket
import sys
import traceback
from collections.abc import Iterator
from typing import Any
from urllib.error import URLError

from scorebox import HostError
from scorebox._sdk import replies
from scorebox_runtime import lacks, layout

_REFUSED = {errno.ENOENT, errno.EACCES, errno.EPERM, errno.EROFS, errno.ENOTSUP, getattr(errno, "ENOTCAPABLE", 0)}
_UNSANDBOXED = "run it unsandboxed with -s 'python(call=\"MODULE:scorers\")' or -s 'command(run=[...])'"
_NO_NETWORK = "the sandbox has no sockets; call scorebox.fetch, and grant its origin with `allow`"

replies.hidden_folders.append(layout.SDK + "/")


def of_call(error: BaseException) -> dict[str, Any]:
    failure = replies.failure(error)
    if "details" not in failure:
        return failure
    failure["details"] = failure["details"].replace(f'"{layout.root}/', '"')
    for cause in _chain(error):
        if isinstance(cause, HostError):
            details = "\n".join(filter(None, [cause.details, failure["details"]]))
            return {"code": cause.code, "message": str(cause), "details": details}
        if denial := _denial(cause):
            return failure | {"code": "DENIED", "message": f"{failure['message']}; {denial}"}
        if package := lacks.package_behind(cause):
            return failure | {"message": f"{failure['message']}; {_advice(package)}"}
    return failure


def of_load(error: BaseException) -> dict[str, Any]:
    """The same, with a code that sends the host to look for another interpreter where this one lacks a package."""
    failure = of_call(error)
    for cause in _chain(error):
        if package := lacks.package_behind(cause):
            code = "NEEDS_MLFLOW" if package == "mlflow" else "NEEDS_PACKAGE"
            return failure | {"code": code, "message": replies.failure(cause)["message"]}
    return failure


def _advice(package: str) -> str:
    if package in sys.stdlib_module_names:
        return f"this Python lacks {package.lstrip('_')}; import it at the top of the file, to run where it is there"
    return f"install {package}, or list it under `dependencies` in the file's `# /// script` block"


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
        return "that variable is not set, or was not granted with `allow`"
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

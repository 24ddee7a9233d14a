"""Compiles an archive of dependencies without running them.

Only the guest's interpreter can make its bytecode, so componentize-py imports this module as an app, for its effect.
"""

import contextlib
from pathlib import Path

from scorebox_runtime import archive

_folder = Path(__file__).parent.parent
with open(_folder / "compiled.bin", "wb") as compiled:
    for path, source in archive.read((_folder / "sources.bin").read_bytes()):
        if path.endswith(".py"):
            # Wheels hold templates and other files that are never imported. An import reports the error itself.
            with contextlib.suppress(SyntaxError, ValueError):
                compiled.write(archive.record(path + "c", archive.precompile(path, bytes(source))))


class WitWorld:
    """The exports of an empty world."""

"""Compiles an archive of dependencies without running them, and compresses their sources.

Only the guest's interpreter can make its bytecode, so componentize-py imports this module as an app, for its effect.
"""

import contextlib
import zlib
from pathlib import Path

from scorebox_runtime import archive

_folder = Path(__file__).parent.parent
with open(_folder / "compiled.bin", "wb") as compiled:
    for path, source in archive.read((_folder / "sources.bin").read_bytes()):
        if not path.endswith(".py"):
            compiled.write(archive.record(path, bytes(source)))
            continue
        compiled.write(archive.record(path + ".z", zlib.compress(source)))
        if "/tests/" not in path:
            # Wheels hold templates and other files that are never imported. An import reports the error itself.
            with contextlib.suppress(SyntaxError, ValueError):
                compiled.write(archive.record(path + "c", archive.precompile(path, bytes(source))))


class WitWorld:
    """The exports of an empty world."""

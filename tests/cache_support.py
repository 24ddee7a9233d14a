"""A cache for one test, in which only compiled code and toolchains are shared with other tests.

Those take minutes to build, and are named after what went into them. Replies, grants, sealed answers and downloaded
plugins start empty, and go with the test.
"""

import contextlib
import fcntl
import os
import shutil
import tempfile
from pathlib import Path

COMPILED = "compiled-v1"
TOOLCHAINS = "toolchain-v1"
SHARED_PARTS = (COMPILED, TOOLCHAINS)


class OwnCache:
    def __init__(self, folder, shared):
        self.folder = folder
        self.shared = shared
        self.known = {file.name: file.stat().st_ino for file in folder.glob(f"{COMPILED}/*.cwasm")}

    def share_new_code(self):
        """Gives later tests the code that was compiled here."""
        for file in self.folder.glob(f"{COMPILED}/*.cwasm"):
            if self.known.get(file.name) != file.stat().st_ino:
                self.known[file.name] = file.stat().st_ino
                # Through a second name, as a link cannot replace an entry that scorebox found damaged.
                os.link(file, self.folder / "new-code")
                os.replace(self.folder / "new-code", self.shared / COMPILED / file.name)


@contextlib.contextmanager
def own_cache(shared):
    """A new cache that has the code and toolchains of the cache `shared`, and cannot evict them from there."""
    for part in (*SHARED_PARTS, "tests"):
        (shared / part).mkdir(mode=0o700, parents=True, exist_ok=True)
    with contextlib.ExitStack() as stack:
        # Hard links need one file system, which pytest's folders may not be on.
        folder = Path(tempfile.mkdtemp(dir=shared / "tests"))
        stack.callback(shutil.rmtree, folder, ignore_errors=True)

        # scorebox takes no machine code through a symbolic link. To evict a hard link costs other tests nothing.
        (folder / COMPILED).mkdir(mode=0o700)
        for file in shared.glob(f"{COMPILED}/*.cwasm"):
            os.link(file, folder / COMPILED / file.name)

        # Toolchains have too many files for that, and their locks make one process build each while the others wait.
        # The link is to the whole part, as that is what Landlock lets the worker process read.
        (folder / TOOLCHAINS).symlink_to(shared / TOOLCHAINS)
        for marker in shared.glob(f"{TOOLCHAINS}/*/.complete"):
            # This marks it as in use, so that not even `scorebox clean` takes it.
            fcntl.flock(stack.enter_context(marker.open()), fcntl.LOCK_SH)

        cache = OwnCache(folder, shared)
        yield cache
        cache.share_new_code()

"""Puts a release of scorebox on the job's path, and names the cache for this suite."""

import hashlib
import http.client
import io
import os
import shutil
import tarfile
import tempfile
import time
import urllib.error
import urllib.parse
import urllib.request
from pathlib import Path

from runner import append, fail, set_output

TARGETS = {
    ("Linux", "X64"): "x86_64-unknown-linux-gnu",
    ("Linux", "ARM64"): "aarch64-unknown-linux-gnu",
    ("macOS", "ARM64"): "aarch64-apple-darwin",
    ("Windows", "X64"): "x86_64-pc-windows-msvc",
}
DOWNLOAD_TRIES = 3
TIMEOUT_SECONDS = 60
CHOOSE_A_RELEASE = "Use this action at the tag of a release, such as v0.1.0, or give that tag as `version`."


def download(url: str) -> bytes:
    for earlier_tries in range(DOWNLOAD_TRIES):
        time.sleep(2 * earlier_tries)
        try:
            with urllib.request.urlopen(url, timeout=TIMEOUT_SECONDS) as response:
                return bytes(response.read())
        except (OSError, http.client.HTTPException) as error:
            if isinstance(error, urllib.error.HTTPError) and error.code == 404:
                fail(f"{url} does not exist, or is not public. {CHOOSE_A_RELEASE}")
            cause = str(error)
    fail(f"Cannot download {url}: {cause}")


def verified(release: str, name: str) -> bytes:
    """The asset `name`, if it has the checksum that the release lists for it."""
    lines = download(f"{release}/SHA256SUMS").decode(errors="replace").splitlines()
    listed = [line.split()[0] for line in lines if line.split()[1:] in ([name], [f"*{name}"])]
    if not listed:
        fail(f"{release}/SHA256SUMS has no checksum for {name}.")
    asset = download(f"{release}/{name}")
    found = hashlib.sha256(asset).hexdigest()
    if found != listed[0]:
        fail(f"{name} has the checksum {found}, but SHA256SUMS lists {listed[0]}. Nothing was installed.")
    return asset


def install(temporary: Path) -> Path:
    system = os.environ["RUNNER_OS"]
    processor = os.environ["RUNNER_ARCH"]
    target = TARGETS.get((system, processor))
    if target is None:
        fail(f"scorebox has no release for {system} on {processor}.")
    tag = urllib.parse.quote(os.environ["RELEASE_TAG"], safe="")
    if not tag:
        fail(f"There is no version to install. {CHOOSE_A_RELEASE}")
    release = f"{os.environ['RELEASE_SERVER']}/{os.environ['RELEASE_REPOSITORY']}/releases/download/{tag}"
    packed = verified(release, f"scorebox-{target}.tar.gz")

    program = "scorebox.exe" if system == "Windows" else "scorebox"
    binary = Path(tempfile.mkdtemp(prefix="scorebox-bin-", dir=temporary), program)
    with tarfile.open(fileobj=io.BytesIO(packed)) as archive:
        member = f"scorebox-{target}/{program}"
        content = archive.extractfile(member) if member in archive.getnames() else None
        if content is None:
            fail(f"The release's archive has no {member}.")
        binary.write_bytes(content.read())
    binary.chmod(0o755)
    return binary


def main() -> None:
    if os.environ["GITHUB_EVENT_NAME"] == "pull_request_target":
        fail("A suite can run programs, and `pull_request_target` would give a fork's your keys. Use `pull_request`.")
    if not os.environ["INPUT_SUITE"]:
        fail("Name the suite's file in the input `suite`.")
    temporary = Path(os.environ["RUNNER_TEMP"])
    binary = install(temporary)
    append("GITHUB_PATH", str(binary.parent))
    set_output("binary", binary)

    # Each suite has its own, or the jobs of two would keep replacing each other's replies.
    suite = f"{os.environ['INPUT_WORKING_DIRECTORY']}/{os.environ['INPUT_SUITE']}"
    name = f"scorebox-replies-v1-{hashlib.sha256(suite.encode()).hexdigest()[:16]}"
    # A database must not be restored over the remains of an earlier step's.
    shutil.rmtree(temporary / name, ignore_errors=True)
    (temporary / name).mkdir(mode=0o700, exist_ok=True)
    set_output("cache-name", name)
    set_output("cache-folder", temporary / name)


if __name__ == "__main__":
    main()

"""Builds what a release has for this platform: an archive with the command, and a wheel. Both carry the runtimes.

It needs Rust, Node and the packages of `release/requirements.txt`.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parent.parent
TARGET = Path(os.environ.get("CARGO_TARGET_DIR", ROOT / "target"))
BINARY = TARGET / "release" / ("scorebox.exe" if sys.platform == "win32" else "scorebox")
BUILD = ["cargo", "build", "--release", "--locked"]
SHELLS = ["bash", "zsh", "fish", "powershell"]
#: PyPI's limit.
MAX_WHEEL_BYTES = 100_000_000


def run(*command: str | Path) -> bytes:
    print("$", *command, file=sys.stderr, flush=True)
    return subprocess.run(command, cwd=ROOT, check=True, stdout=subprocess.PIPE).stdout


def pack_runtimes(archive: Path, earlier: Path | None) -> None:
    run(*BUILD)
    run(BINARY, "__pack", archive, *([f"--from={earlier}"] if earlier else []))


def archive_command(output: Path) -> None:
    run(*BUILD, "--features", "carried")
    name = f"scorebox-{run('rustc', '--print', 'host-tuple').decode().strip()}"
    with tempfile.TemporaryDirectory() as scratch:
        folder = Path(scratch, name)
        (folder / "completions").mkdir(parents=True)
        for file in [BINARY, ROOT / "LICENSE", ROOT / "README.md"]:
            shutil.copy(file, folder)
        for shell in SHELLS:
            (folder / "completions" / shell).write_bytes(run(BINARY, "completions", shell))
        shutil.make_archive(str(output / name), "gztar", scratch, name)


def build_wheel(output: Path) -> None:
    # zig links against the symbols of an old glibc, whatever this machine has.
    portable = ["--zig", "--compatibility", "manylinux_2_28"] if sys.platform == "linux" else []
    flags = ["--release", "--locked", "--strip", "--features", "carried", *portable]
    run("maturin", "build", *flags, "--manifest-path", "host/python/Cargo.toml", "--out", output)
    for wheel in output.glob("*.whl"):
        print(f"{wheel.name} has {wheel.stat().st_size:,} bytes", file=sys.stderr)
        if wheel.stat().st_size >= MAX_WHEEL_BYTES:
            sys.exit(f"{wheel.name} must stay under {MAX_WHEEL_BYTES:,} bytes")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("output", type=Path, help="the folder to write to")
    parser.add_argument("--only-runtimes", action="store_true", help="write only runtimes.bin, for --runtimes")
    parser.add_argument("--runtimes", type=Path, help="carry these, so that digests are the same on all platforms")
    arguments = parser.parse_args()
    output = arguments.output.resolve()
    output.mkdir(parents=True, exist_ok=True)

    archive = (output if arguments.only_runtimes else TARGET) / "runtimes.bin"
    pack_runtimes(archive, arguments.runtimes and arguments.runtimes.resolve())
    if not arguments.only_runtimes:
        os.environ["SCOREBOX_RUNTIMES"] = str(archive)
        archive_command(output)
        build_wheel(output)


if __name__ == "__main__":
    main()

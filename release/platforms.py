"""Type-checks the command and the Python module for the platforms that this machine cannot run."""

import os
import subprocess
import sys
from pathlib import Path

RUST = "1.96.0"
#: Rust's name for each, and zig's names for it and for its archiver.
TARGETS = {"aarch64-apple-darwin": ("aarch64-macos", "ar"), "x86_64-pc-windows-msvc": ("x86_64-windows-gnu", "lib")}
#: Dependencies' C needs headers that only Apple and Microsoft ship. Nothing is linked, so an empty file stands in for
#: each. Otherwise the `cc` crate only asks what kind of compiler this is.
COMPILER = """#!/bin/bash
if [[ " $* " == *" -c "* ]]; then
  while [[ $1 != -o ]]; do shift || exit; done
  set -- -o "$2" -c {empty}
fi
exec {python} -m ziglang cc -target {target} "$@"
"""


def install_rust(prefix: Path) -> None:
    if not (prefix / "bin" / "cargo").exists():
        packages = [f"{name}={RUST}" for name in ["rust", *(f"rust-std-{target}" for target in TARGETS)]]
        subprocess.run(["micromamba", "create", "-q", "-y", "-c", "conda-forge", "-p", prefix, *packages], check=True)


def script(path: Path, text: str) -> str:
    path.write_text(text)
    path.chmod(0o755)
    return str(path)


def type_check(source: Path, tools: Path, python: Path) -> None:
    """`python` has the package `ziglang`."""
    prefix = tools / f"rust-platforms-{RUST}"
    install_rust(prefix)
    env = {name: value for name, value in os.environ.items() if name not in ("CARGO", "RUSTC")}
    env |= {
        "PATH": f"{prefix / 'bin'}{os.pathsep}{env['PATH']}",
        f"CARGO_TARGET_{os.uname().machine.upper()}_UNKNOWN_LINUX_GNU_LINKER": "cc",
        "CARGO_TARGET_DIR": str(tools / "platforms-target"),
        "CARGO_BUILD_BUILD_DIR": str(tools / "platforms-target"),
    }
    empty = prefix / "empty.c"
    empty.touch()
    for target, (zig_target, archiver) in TARGETS.items():
        compiler = COMPILER.format(python=python, target=zig_target, empty=empty)
        env["TARGET_CC"] = env["TARGET_CXX"] = script(prefix / f"cc-{zig_target}", compiler)
        env["TARGET_AR"] = script(prefix / f"zig-{archiver}", f'#!/bin/sh\nexec {python} -m ziglang {archiver} "$@"\n')
        check = f"cargo clippy --locked --keep-going --target {target} -p scorebox -p scorebox-python -- -D warnings"
        print("$", check, file=sys.stderr, flush=True)
        if subprocess.run(check.split(), cwd=source, env=env).returncode != 0:
            sys.exit(f"the code does not type-check for {target}")

"""Type-checks the last commit for other platforms, installs it in each way that we ship it, and uses the result.

Each install compiles wasmtime, unless CARGO_BUILD_BUILD_DIR names a folder that already holds it.
"""

import argparse
import json
import os
import shutil
import subprocess
import sys
import tarfile
import tempfile
from collections.abc import Mapping
from pathlib import Path

import platforms

ROOT = Path(__file__).resolve().parent.parent
TOOLS = Path(os.environ.get("SCOREBOX_TOOLS", ROOT / "target" / "tools"))
DATA = Path(os.environ.get("SCOREBOX_TEST_DATA", ROOT.parent / "shared" / "data"))
LANGUAGES = ["python", "js", "ts", "rust", "c", "go"]
GSM8K_ROWS, GSM8K_CORRECT = 1319, 742


def run(folder: Path, *command: str | Path, env: Mapping[str, str] = os.environ) -> str:
    """What `command` printed. Its failure ends the check."""
    print("$", *command, file=sys.stderr, flush=True)
    done = subprocess.run(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True)
    if done.returncode != 0:
        sys.exit(f"{done.stdout}`{command[0]}` failed with exit code {done.returncode}")
    return done.stdout


def host_environment() -> dict[str, str]:
    """The environment without the Rust that `cargo xtask` installs for plugins, which is not the one that we ship."""
    path = os.environ["PATH"].split(os.pathsep)
    host_path = [folder for folder in path if not folder.startswith(str(TOOLS / "rust-wasm"))]
    if host_path == path:
        return dict(os.environ)
    kept = {name: value for name, value in os.environ.items() if not name.endswith("_UNKNOWN_LINUX_GNU_LINKER")}
    return kept | {"PATH": os.pathsep.join(host_path)}


def install_from_git(source: Path, folder: Path) -> Path:
    install = ["cargo", "install", "--locked", "--root", ".", "--git", source.as_uri(), "scorebox"]
    run(folder, *install, env=host_environment())
    return folder / "bin" / "scorebox"


def install_from_packages(source: Path, folder: Path) -> Path:
    """Packs the crates and the npm package. The crates stand in for each other, as no registry has this version."""
    env = host_environment()
    package = ["cargo", "package", "--locked", "--no-verify", "--target-dir", str(folder)]
    # The host depends on one crate of the plugins' workspace.
    package += ["--config", 'patch.crates-io.scorebox-syntax.path="plugins/sdk/rust/syntax"']
    unpublished = [f"--exclude={name}" for name in ["scorebox-python", "scorebox-native-bench", "xtask"]]
    run(source, *package, "--workspace", *unpublished, env=env)
    # The SDK is small, so cargo can build it from its packages as a registry would serve them.
    sdk = ["cargo", "package", "--locked", "-p", "scorebox-sdk", "-p", "scorebox-sdk-macros", "-p", "scorebox-syntax"]
    run(source / "plugins", *sdk, "--target-dir", source / "target", env=env)
    shutil.copy(next(source.glob("target/package/scorebox-syntax-*.crate")), folder / "package")
    shutil.copy(source / "LICENSE", source / "host/assets/sdk/js")
    run(folder, "npm", "pack", "--silent", source / "host/assets/sdk/js")

    crates = {}
    for archive in (folder / "package").glob("*.crate"):
        with tarfile.open(archive) as files:
            files.extractall(folder, filter="data")
        crates[archive.stem.rpartition("-")[0]] = folder / archive.stem
    command = crates.pop("scorebox")
    patches = "".join(f"{name}.path = {json.dumps(str(path))}\n" for name, path in crates.items())
    # A package does not carry its workspace's profile.
    _, heading, profile = (source / "Cargo.toml").read_text().partition("[profile.release]")
    (folder / "config.toml").write_text(f"[patch.crates-io]\n{patches}\n{heading}{profile}")
    run(folder, "cargo", "install", "--locked", "--root", ".", "--config", "config.toml", "--path", command, env=env)
    return folder / "bin" / "scorebox"


def release_tools() -> Path:
    """The programs' folder of an environment with `requirements.txt`."""
    programs = TOOLS / "release-venv" / "bin"
    run(ROOT, sys.executable, "-m", "venv", programs.parent)
    run(ROOT, programs / "pip", "install", "--quiet", "-r", "release/requirements.txt")
    return programs


def install_from_release(source: Path, folder: Path) -> Path:
    """Builds the release's files. Both must score with a Python file before they have a cache or a network."""
    env = host_environment()
    programs = release_tools()
    env["PATH"] = f"{programs}{os.pathsep}{env['PATH']}"
    run(source, programs / "python", "release/dist.py", folder, env=env)
    shutil.unpack_archive(next(folder.glob("*.tar.gz")), folder)
    run(folder, sys.executable, "-m", "venv", ".")
    run(folder, folder / "bin" / "pip", "install", "--quiet", *folder.glob("*.whl"))
    run(folder, folder / "bin" / "python", "-c", "from scorebox import evaluate")

    first_use = ["run", "examples/quickstart/suite.toml", "-s", "examples/languages/python/scorer.py", "--offline"]
    for command in [next(folder.glob("scorebox-*/scorebox")), folder / "bin" / "scorebox"]:
        run(source, command, *first_use, env={"SCOREBOX_CACHE_DIR": tempfile.mkdtemp(dir=folder)})
    return folder / "bin" / "scorebox"


INSTALLS = {"git": install_from_git, "packages": install_from_packages, "release": install_from_release}
STEPS = ["platforms", *INSTALLS]


def use(scorebox: Path, folder: Path, gsm8k: Path) -> None:
    """Scores GSM8K, then starts, tests, builds and runs a plugin in each language."""
    env = {name: value for name, value in os.environ.items() if not name.startswith(("MLFLOW_", "CARGO_BUILD_"))}
    env["SCOREBOX_DIR"] = str(folder / ".scorebox")
    env.setdefault("SCOREBOX_CACHE_DIR", str(folder / "cache"))
    summary = json.loads(run(folder, scorebox, "run", gsm8k, "-s", "numeric_match", "--json", env=env))
    if (summary["rows"], summary["metrics"]) != (GSM8K_ROWS, {"numeric_match/mean": GSM8K_CORRECT / GSM8K_ROWS}):
        sys.exit(f"GSM8K should score {GSM8K_CORRECT} of {GSM8K_ROWS}, but the summary is {summary}")
    run(folder, scorebox, "init", env=env)
    for language in LANGUAGES:
        project = f"in-{language}"
        run(folder, scorebox, "new", "--lang", language, project, env=env)
        run(folder, scorebox, "test", project, env=env)
        run(folder, scorebox, "build", project, "-o", f"{project}.wasm", env=env)
        run(folder, scorebox, "run", "cases.jsonl", "-s", f"{project}.wasm", env=env)


def main() -> None:
    parser = argparse.ArgumentParser(prog="cargo xtask release-check", description=__doc__)
    parser.add_argument("steps", nargs="*", metavar="STEP", help=f"any of {', '.join(STEPS)}; by default all")
    gsm8k = DATA / "gsm8k" / "175b_verification.jsonl"
    parser.add_argument("--data", type=Path, default=gsm8k, metavar="PATH", help="GSM8K's 175b_verification.jsonl")
    arguments = parser.parse_args()
    if unknown := set(arguments.steps) - set(STEPS):
        parser.error(f"there is no step {', '.join(sorted(unknown))}; the steps are {', '.join(STEPS)}")
    if not arguments.data.is_file():
        parser.error(f"{arguments.data} is absent; name GSM8K's rows with --data")

    for step in arguments.steps or STEPS:
        with tempfile.TemporaryDirectory(prefix=f"scorebox-{step}-") as scratch:
            source, installed, project = (Path(scratch) / name for name in ["source", "installed", "project"])
            run(Path(scratch), "git", "clone", "--quiet", ROOT, source)
            if step == "platforms":
                platforms.type_check(source, TOOLS, release_tools() / "python")
            else:
                installed.mkdir()
                scorebox = INSTALLS[step](source, installed)
                shutil.rmtree(source)
                project.mkdir()
                use(scorebox, project, arguments.data.resolve())
        print(f"{step}: passed", flush=True)


if __name__ == "__main__":
    main()

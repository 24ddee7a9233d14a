"""Installs the programs and models of these tests on first use, and starts servers on loopback."""

import contextlib
import os
import signal
import subprocess
import sys
import time
import urllib.request
from pathlib import Path

from conftest import TOOLS

FOLDER = TOOLS / "services"


def run(*command, **options):
    done = subprocess.run([*map(str, command)], capture_output=True, text=True, **options)
    assert done.returncode == 0, f"{command}\n{done.stdout}\n{done.stderr}"
    return done.stdout


def once(name, install):
    """The folder `name`, after `install` has filled it."""
    folder = FOLDER / name
    if not (folder / "installed").exists():
        FOLDER.mkdir(parents=True, exist_ok=True)
        install(folder)
        (folder / "installed").touch()
    return folder


def conda(name, *packages):
    """The folder of the programs of conda-forge's `packages`."""
    return (
        once(name, lambda folder: run("micromamba", "create", "-qy", "-c", "conda-forge", "-p", folder, *packages))
        / "bin"
    )


def python(name, *requirements):
    """A Python that has `requirements`."""

    def install(folder):
        uv = Path(sys.executable).with_name("uv")
        run(uv, "venv", "--clear", "--python", sys.executable, folder)
        run(uv, "pip", "install", "--python", folder, *requirements)

    return once(name, install) / "bin" / "python"


def hub_model(name, *files):
    """The folder of some `files` of a model from Hugging Face."""

    def install(folder):
        client = python("hub", "huggingface_hub").with_name("hf")
        run(client, "download", name, *files, "--local-dir", folder, env=os.environ | {"HF_HUB_DISABLE_TELEMETRY": "1"})

    return once(name.replace("/", "-"), install)


@contextlib.contextmanager
def serving(command, health_url, log, **options):
    """Runs `command` while the block does, from the moment that `health_url` answers."""
    with log.open("a") as output:
        process = subprocess.Popen(
            [*map(str, command)], stdout=output, stderr=output, start_new_session=True, **options
        )
    try:
        deadline = time.monotonic() + 300
        while True:
            assert process.poll() is None and time.monotonic() < deadline, log.read_text()
            with contextlib.suppress(OSError):
                urllib.request.urlopen(health_url).close()
                break
            time.sleep(0.25)
        yield
    finally:
        if process.poll() is None:
            os.killpg(process.pid, signal.SIGKILL)
            process.wait()

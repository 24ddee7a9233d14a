"""The `scorebox` package as a user has it, and scripts that use it. `conftest.py` loads this as a plugin."""

import json
import os
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest

WHEELS = Path(__file__).resolve().parent.parent / "target" / "wheels"


@pytest.fixture(scope="session")
def wheel():
    wheels = sorted(WHEELS.glob("scorebox-*.whl"), key=lambda path: path.stat().st_mtime)
    assert wheels, f"there is no wheel in {WHEELS}; `cargo xtask test` builds it"
    return wheels[-1]


@pytest.fixture(scope="session")
def package_folder(request, tmp_path_factory):
    """The folder to import the package from. While working on it, name one in SCOREBOX_PYTHON_PACKAGE."""
    if folder := os.environ.get("SCOREBOX_PYTHON_PACKAGE"):
        return Path(folder)
    folder = tmp_path_factory.mktemp("package")
    install(request.getfixturevalue("wheel"), sys.executable, "--target", folder)
    return folder


def install(wheel, python, *flags):
    pip = [sys.executable, "-m", "pip", "--python", python]
    subprocess.run([*pip, "install", "--quiet", "--no-index", *flags, wheel], check=True)


class Script:
    """Runs Python in the folder and environment of the `scorebox` fixture."""

    def __init__(self, scorebox, package_folder):
        self.scorebox = scorebox
        self.package_folder = package_folder

    def start(self, code, *args):
        self.scorebox.write(
            "script.py", "import json\ndef report(**facts): print(json.dumps(facts))\n" + textwrap.dedent(code)
        )
        return subprocess.Popen(
            [sys.executable, "script.py", *map(str, args)],
            cwd=self.scorebox.folder,
            env={**self.scorebox.env, "PYTHONPATH": str(self.package_folder)},
            stdout=subprocess.PIPE,
            stderr=subprocess.PIPE,
            text=True,
        )

    def __call__(self, code, *args):
        """Returns the keywords of the script's calls to `report`."""
        with self.start(code, *args) as process:
            try:
                stdout, stderr = process.communicate(timeout=900)
            finally:
                process.kill()
        assert process.returncode == 0, f"{stdout}\n{stderr}"
        reports = [json.loads(line) for line in stdout.splitlines() if line.startswith('{"')]
        return {key: value for report in reports for key, value in report.items()}


@pytest.fixture
def script(scorebox, package_folder):
    return Script(scorebox, package_folder)

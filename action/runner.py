"""Talking to GitHub's runner. These scripts use only the standard library, as they run on the job's own Python."""

import os
import sys
import uuid
from typing import NoReturn


def append(variable: str, text: str) -> None:
    """Adds a line to the file that the runner names in `variable`."""
    with open(os.environ[variable], "a", encoding="utf-8", newline="\n") as file:
        file.write(text + "\n")


def set_output(name: str, value: object) -> None:
    # With `name=value`, a line break in a path would start another output.
    end = uuid.uuid4().hex
    append("GITHUB_OUTPUT", f"{name}<<{end}\n{value}\n{end}")


def summarise(markdown: str) -> None:
    append("GITHUB_STEP_SUMMARY", markdown + "\n")


def fail(message: str) -> NoReturn:
    """Ends the step with scorebox's exit code for bad usage."""
    escaped = message.replace("%", "%25").replace("\r", "%0D").replace("\n", "%0A")
    print(f"::error title=scorebox::{escaped}")
    sys.exit(2)

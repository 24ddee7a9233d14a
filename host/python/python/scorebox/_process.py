"""Starting our own modules in a process of their own."""

import os
import sys


def command_for(module: str) -> list[str]:
    """The command that calls `main` of one of our modules in a new interpreter, which imports from where we do."""
    path = [os.path.abspath(folder) for folder in sys.path]
    return [
        sys.executable,
        "-I",
        "-c",
        f"import sys; sys.path[:] = {path!a}; from scorebox.{module} import main; main()",
    ]


def compiler() -> list[str]:
    """The command that compiles a plugin in a process of its own."""
    return [*command_for("__main__"), "__compile"]

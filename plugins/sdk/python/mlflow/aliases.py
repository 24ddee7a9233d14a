"""MLflow spreads its names over many submodules, which here are all one module."""

import sys


def alias(module: str, submodules: str) -> None:
    """Makes each of the space-separated `submodules` of `module` another name for `module`."""
    for name in submodules.split():
        sys.modules[f"{module}.{name}"] = sys.modules[module]
        vars(sys.modules[module]).setdefault(name, sys.modules[module])

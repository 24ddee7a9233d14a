"""Where the author's files are, as the running code sees them."""

import os

SDK = os.path.dirname(os.path.dirname(__file__))

#: The folder that holds all of the author's files.
root = "/plugin"
#: The entry file's folder.
home = root
#: Whether this is a native interpreter.
is_confined = False


def is_authors(path: object) -> bool:
    return isinstance(path, str) and path.startswith(root + "/")

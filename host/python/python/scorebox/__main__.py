"""The `scorebox` command."""

import signal
import sys

from scorebox._scorebox import command
from scorebox._task import command_for


def main() -> None:
    # Python's own handler would only act once the command had returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(command(["scorebox", *sys.argv[1:]], command_for("__main__")))


if __name__ == "__main__":
    main()

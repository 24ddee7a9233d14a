"""The `scorebox` command."""

import signal
import sys

from scorebox._process import command_for
from scorebox._scorebox import command


def main() -> None:
    # Python's own handler would only act once the command had returned.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    sys.exit(command(["scorebox", *sys.argv[1:]], command_for("__main__")))


if __name__ == "__main__":
    main()

"""The `millpond` command."""

import os
import signal
import sys

from ._paths import PACKAGE


def main() -> None:
    # Python ignores these signals, and the command would inherit that.
    for ignored in (signal.SIGPIPE, signal.SIGXFSZ):
        signal.signal(ignored, signal.SIG_DFL)
    os.execv(PACKAGE / "bin" / "millpond", ["millpond", *sys.argv[1:]])


if __name__ == "__main__":
    main()

"""The `millpond` command."""

import os
import signal
import sys

from ._paths import PACKAGE


def main() -> None:
    # Python ignores this signal, and the command would inherit that.
    signal.signal(signal.SIGPIPE, signal.SIG_DFL)
    os.execv(PACKAGE / "bin" / "millpond", ["millpond", *sys.argv[1:]])


if __name__ == "__main__":
    main()

"""Runs programs under `millpond run`, on the stand-in if MILLPOND_STAND_IN names it."""

import os
from pathlib import Path

from support import COMMAND, CommandTest

HERE = Path(__file__).resolve().parent
PROGRAM = Path(COMMAND).with_name("driver_program")
STAND_IN = os.environ.get("MILLPOND_STAND_IN")
if STAND_IN:
    os.environ["LD_LIBRARY_PATH"] = ":".join(
        filter(None, [STAND_IN, os.environ.get("LD_LIBRARY_PATH")])
    )
    os.environ["MILLPOND_DEVICE"] = "simulated(count=2, memory=1GiB)"


def line_of(comment, file="driver_program.cpp"):
    """The "file:line" that ends in that comment."""
    lines = (HERE / file).read_text().splitlines()
    (number,) = [n for n, line in enumerate(lines, 1) if line.endswith(f"// {comment}")]
    return f"{file}:{number}"


class RunTest(CommandTest):
    def watch(self, scenarios, *options, **expected):
        words = ["run", *options, "--", PROGRAM, *scenarios.split()]
        return self.run_command(*words, **expected)

    def report(self, scenarios, *options, **expected):
        return self.watch(scenarios, *options, **expected).stderr

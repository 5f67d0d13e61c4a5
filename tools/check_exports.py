#!/usr/bin/env python3
"""Checks that libmillpond.so exports what the public headers declare, and nothing else.

Usage: tools/check_exports.py libmillpond.so libmillpond_internal.so
"""

import re
import subprocess
import sys
from pathlib import Path

HEADERS = Path(__file__).resolve().parent.parent / "include"
FOR_THE_COMMAND = {
    "csv_text",
    "description_for_device",
    "parse_description",
    "run_watcher",
    "stack_plan",
}

# clang-format starts a declaration at namespace scope in the first column.
DECLARATION = re.compile(
    r"^(?:(?:class|struct) (\w+)[^;\n]*\{|extern .* (\w+);|[\w\[][^(\n]* (\w+)\()",
    re.MULTILINE,
)
# The mangled name of a function, a variable, type information or a virtual table of ours.
OURS = re.compile(r"_Z(?:T[ISV])?NK?8millpond(6detail)?(\d*)(.*)")


def public_names() -> set[str]:
    text = "\n".join(header.read_text() for header in HEADERS.rglob("*.hpp"))
    return {"".join(groups) for groups in DECLARATION.findall(text)}


def c_functions() -> set[str]:
    text = (HEADERS / "millpond/millpond.h").read_text()
    return set(re.findall(r"^(?!static)\w[^(\n]* (\w+)\(", text, re.MULTILINE))


def exports(library: str) -> dict[str, str]:
    """Each symbol, with nm's letter for its kind."""
    command = ["nm", "--dynamic", "--defined-only", "--format=posix", library]
    lines = subprocess.check_output(command, text=True).splitlines()
    return {symbol: kind for symbol, kind, *_ in map(str.split, lines)}


def is_meant(symbol: str, names: set[str]) -> bool:
    parts = OURS.fullmatch(symbol)
    if parts is None:
        return False
    in_detail, length, rest = parts.groups()
    return not in_detail or rest[: int(length or 0)] in names


def complain(problem: str, symbols: set[str]) -> None:
    if symbols:
        print(f"{problem} (see tools/cmake/exports.map):", flush=True)
        subprocess.run(["c++filt", *sorted(symbols)], check=True)


def main(shipped: str, internal: str) -> int:
    names = public_names() | FOR_THE_COMMAND
    everything = exports(internal)
    meant = {symbol for symbol in everything if is_meant(symbol, names)}
    meant |= c_functions()
    exported = set(exports(shipped))
    extra = exported - meant
    # A program compiles its own copy of a function template.
    missing = {symbol for symbol in meant - exported if everything.get(symbol) != "W"}
    complain("Exported, but no public header declares it", extra)
    complain("A public header declares it, but it is not exported", missing)
    print(f"{len(exported)} symbols are exported")
    return 1 if extra or missing or not exported else 0


if __name__ == "__main__":
    if len(sys.argv) != 3:
        sys.exit(__doc__)
    sys.exit(main(*sys.argv[1:]))

"""Checks that every example in the README and the manual is tested.

Usage: check_docs.py BUILD_FOLDER

- Code must be an excerpt of one file that the tests build and run. Its paragraphs may be
  apart there, and its white space may differ.
- A command that starts `millpond` or an example is run, and must succeed. In a `console`
  block it must print what is shown instead, numbers aside; `...` stands for anything.
- Any other command must name only files that exist. So must each link.
"""

import os
import re
import shlex
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).resolve().parents[2]
TESTED = [ROOT / "docs/examples", ROOT / "tests/install/project"]
SUFFIXES = {
    "c": {".c", ".cu"},
    "cpp": {".cpp", ".cu", ".hpp"},
    "fortran": {".f90"},
    "rust": {".rs"},
    "python": {".py"},
    "cmake": {".txt"},
}
STAND_INS = {
    "program": "example_first_program",
    "solver": "example_first_program",
    "my_tests": "example_leak_check_test",
    "queue_tests": "example_leak_check_test",
}
BLOCK = re.compile(r"^ *```(\w*)\n(.*?)^ *```$", re.MULTILINE | re.DOTALL)
RUNNABLE = re.compile(r"millpond$|\./|build/release/bin/(example_|millpond$)")


def squeezed(text):
    return "".join(text.split())


def check_code(language, code):
    excerpt = ".*".join(re.escape(squeezed(part)) for part in code.split("\n\n"))
    for folder in TESTED:
        for file in folder.rglob("*"):
            if file.suffix in SUFFIXES[language] and re.search(
                excerpt, squeezed(file.read_text())
            ):
                return
    yield "this is not an excerpt of any file in docs/examples"


def shows(output, line):
    parts = re.split(r"(\.\.\.|0x[0-9a-f]+|\d+(?:\.\d+)?)", line)
    pattern = "".join(
        re.escape(squeezed(part))
        if index % 2 == 0
        else ".*"
        if part == "..."
        else r"[\w.]+"
        for index, part in enumerate(parts)
    )
    return re.search(pattern, squeezed(output))


def check_command(command, shown, folder):
    words = shlex.split(command, comments=True)
    program = next((word for word in words if not re.match(r"\w+=", word)), "")
    for word in words:
        if (
            re.match(r"(tools|tests|bench|docs|\.ci)/", word)
            and not (ROOT / word).exists()
        ):
            yield f"there is no {word}"
    if not RUNNABLE.match(program):
        if shown:
            yield f"nothing checks the output of {program}: show it as text"
        return
    done = subprocess.run(
        ["bash", "-c", command],
        cwd=folder,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        check=False,
    )
    missing = [line for line in shown if not shows(done.stdout, line)]
    if missing or (not shown and done.returncode != 0):
        yield f"{command}\nexited with {done.returncode}, lacks {missing}:\n{done.stdout}"


def check_block(language, text, folder):
    text = text.replace("\\\n", "")
    if language in SUFFIXES:
        yield from check_code(language, text)
    elif language == "sh":
        for command in text.splitlines():
            yield from check_command(command, [], folder)
    elif language == "console":
        for session in re.split(r"^\$ ", text, flags=re.MULTILINE)[1:]:
            command, *shown = session.strip().splitlines()
            yield from check_command(command, shown, folder)
    elif language not in ("text", "mermaid"):
        yield f"mark this block as one of {[*SUFFIXES, 'sh', 'console', 'text', 'mermaid']}"


def check_link(page, link):
    name, _, anchor = link.partition("#")
    target = page.parent / name if name else page
    if not target.exists():
        yield f"there is no {name}"
    elif anchor:
        titles = re.findall(r"^#+ (.*)", target.read_text().lower(), re.MULTILINE)
        if anchor not in [
            re.sub(r"[^\w -]", "", each).replace(" ", "-") for each in titles
        ]:
            yield f"there is no heading {link}"


def check_page(page, build):
    """Its commands run in order, in a folder that looks like the checkout."""
    text = page.read_text()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "build").mkdir()
        (folder / "build/release").symlink_to(build)
        (folder / "bench").symlink_to(ROOT / "bench")
        for alias, example in STAND_INS.items():
            (folder / alias).symlink_to(build / "bin" / example)
        checks = [
            (each, check_block(*each.groups(), folder)) for each in BLOCK.finditer(text)
        ]
        links = re.finditer(r"\]\((?!\w+:)([^) ]+)\)", text)
        checks += [(each, check_link(page, each[1])) for each in links]
        for place, faults in checks:
            line = text.count("\n", 0, place.start()) + 1
            yield from (f"{page}:{line}: {fault}" for fault in faults)


def main():
    build = Path(sys.argv[1]).resolve()
    os.environ["PATH"] = f"{build / 'bin'}:{os.environ['PATH']}"
    pages = [ROOT / "README.md", ROOT / "CONTRIBUTING.md"]
    pages += sorted((ROOT / "docs").glob("*.md"))
    sys.exit(
        "\n".join(fault for page in pages for fault in check_page(page, build)) or None
    )


if __name__ == "__main__":
    main()

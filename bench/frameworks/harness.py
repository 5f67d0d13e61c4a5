"""Runs each trial in a process of its own, as a framework takes one allocator."""

import multiprocessing
import sys
import traceback
from collections.abc import Callable, Iterable, Sequence
from concurrent.futures import ProcessPoolExecutor
from typing import Any


def start_trial(function: Callable[..., Any], *arguments: Any) -> Callable[[], Any]:
    """Forks, which spares the imports: the caller must not have started CUDA.

    The result waits for the trial and gives its value, or None if it failed.
    """
    executor = ProcessPoolExecutor(1, multiprocessing.get_context("fork"))
    future = executor.submit(function, *arguments)

    def outcome() -> Any:
        executor.shutdown()
        if (error := future.exception()) is not None:
            print(f"{function.__name__}{arguments} failed:", file=sys.stderr)
            traceback.print_exception(error)
            return None
        print(f"{function.__name__}{arguments}: {future.result()}", file=sys.stderr)
        return future.result()

    return outcome


def run_trial(function: Callable[..., Any], *arguments: Any) -> Any:
    return start_trial(function, *arguments)()


def print_table(
    title: str, columns: Sequence[str], rows: Iterable[Sequence[str]]
) -> None:
    """As Markdown. Each row starts with its name."""
    print(f"\n### {title}\n")
    for cells in (["", *columns], ["---"] * (len(columns) + 1), *rows):
        print("|", " | ".join(cells), "|", flush=True)

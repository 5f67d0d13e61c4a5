"""Adds millpond's blocks to what PyTorch's own snapshots and history hold."""

import ctypes
import heapq
import os
import struct
from collections.abc import Callable
from functools import cache, partial
from operator import itemgetter
from typing import Any

import torch

from .._snapshot import Frames, Kind, Row, segments_of, trace_of
from ._shim import shim

_PACKED_ROW = struct.Struct("12Q")
_TakeRows = ctypes.CFUNCTYPE(None, ctypes.c_void_p, ctypes.c_size_t)
_TakeFrame = ctypes.CFUNCTYPE(None, ctypes.c_char_p, ctypes.c_char_p, ctypes.c_int)


def extend_snapshots() -> None:
    """Wraps the functions that all of `torch.cuda.memory`'s history goes through."""
    native = torch._C
    native._cuda_memorySnapshot = partial(_snapshot, native._cuda_memorySnapshot)
    native._cuda_record_memory_history = partial(
        _record, native._cuda_record_memory_history, lambda given: given[2] == "all"
    )
    native._cuda_record_memory_history_legacy = partial(
        _record, native._cuda_record_memory_history_legacy, itemgetter(4)
    )


def _record(
    record: Callable[..., None],
    wants_native_frames: Callable[[tuple[Any, ...]], bool],
    *arguments: Any,
) -> None:
    shim().millpond_torch_choose_frames(bool(wants_native_frames(arguments)))
    record(*arguments)


def _frames_of(stack: int) -> Frames:
    frames: Frames = []

    def take(name: bytes, file: bytes, line: int) -> None:
        frames.append(
            {"name": os.fsdecode(name), "filename": os.fsdecode(file), "line": line}
        )

    shim().millpond_torch_frames(ctypes.c_uint64(stack), _TakeFrame(take))
    return frames


def _rows(with_history: bool) -> list[Row]:
    frames = cache(_frames_of)
    text = cache(lambda at: os.fsdecode(ctypes.string_at(at)) if at else "")
    taken: list[list[Row]] = []

    def take(start: int, size: int) -> None:
        packed = _PACKED_ROW.iter_unpack(ctypes.string_at(start, size))
        taken.append(
            [
                Row(*row[:6], row[6:8], frames(row[8]), row[9], *map(text, row[10:]))  # type: ignore[call-arg]
                for row in packed
            ]
        )

    shim().millpond_torch_snapshot(with_history, _TakeRows(take))
    if not taken:
        raise RuntimeError("millpond could not take a snapshot: its report says why")
    return taken[0]


def _snapshot(
    take_native: Callable[[Any], dict[str, Any]], wanted: tuple[int, ...] | None
) -> dict[str, Any]:
    """`wanted` is a pool's id, then perhaps whether to include the history."""
    snapshot = take_native(wanted)
    pool = tuple(wanted[:2]) if wanted else (0, 0)
    rows = _rows(with_history=wanted is None or all(wanted[2:]))
    traces = snapshot["device_traces"]
    for device in sorted({row.device for row in rows}):
        own = [row for row in rows if row.device == device]
        segments = segments_of([row for row in own if row.kind >= Kind.live_block])
        snapshot["segments"] += [
            each for each in segments if pool in ((0, 0), each["segment_pool_id"])
        ]
        if trace := trace_of(
            [row for row in own if row.kind < Kind.live_block], segments
        ):
            traces += [[] for _ in range(device + 1 - len(traces))]
            theirs = [each for each in traces[device] if each["action"] != "snapshot"]
            traces[device] = list(heapq.merge(theirs, trace, key=itemgetter("time_us")))
    return snapshot

"""Lays out one device's blocks and history as a snapshot of PyTorch's has them."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator
from enum import IntEnum
from operator import attrgetter
from typing import Any, NamedTuple

Frames = list[dict[str, Any]]
Record = dict[str, Any]
Span = tuple[int, int]

_LARGEST_SMALL_BLOCK = 1 << 20


class Kind(IntEnum):
    """As `row_kind` in the allocator. All but the last two are entries of a trace."""

    alloc = 0
    free_requested = 1
    free_completed = 2
    oom = 3
    annotate = 4
    snapshot = 5
    live_block = 6
    idle_range = 7


class Row(NamedTuple):
    """As `snapshot_row` in the allocator."""

    kind: int
    device: int
    address: int
    size: int
    requested: int
    stream: int
    pool: tuple[int, ...]
    frames: Frames
    time_us: int
    user_metadata: str
    compile_context: str


def segments_of(rows: list[Row]) -> list[Record]:
    """A segment is a run of adjoining memory whose live blocks have one stream and pool.

    What other libraries have live in the same resource lies between the segments.
    """
    live = [row for row in rows if row.kind == Kind.live_block]
    # Another thread may have freed a block between the two lists.
    idle = _subtract(
        _union(_span(row) for row in rows if row.kind == Kind.idle_range),
        _union(map(_span, live)),
    )
    parts = live + [
        Row(
            Kind.idle_range,
            rows[0].device,
            begin,
            end - begin,
            0,
            0,
            (0, 0),
            [],
            0,
            "",
            "",
        )
        for begin, end in idle
    ]
    runs: list[list[Row]] = []
    owner = None
    for row in sorted(parts, key=attrgetter("address")):
        own = (row.stream, row.pool) if row.kind == Kind.live_block else None
        adjoins = bool(runs) and _span(runs[-1][-1])[1] == row.address
        if not adjoins or (own and owner and own != owner):
            runs.append([])
            owner = None
        runs[-1].append(row)
        owner = owner or own
    return [_segment(run) for run in runs]


def trace_of(rows: list[Row], segments: list[Record]) -> list[Record]:
    """The entries, with any addresses outside `segments` mapped while they are in use.

    PyTorch's viewer walks back from the segments, and needs one round each block.
    """
    blocks = [(n, row) for n, row in enumerate(rows) if row.kind <= Kind.free_completed]
    gone = _subtract(
        _union({_span(row) for _, row in blocks}),
        _union(
            (each["address"], each["address"] + each["total_size"]) for each in segments
        ),
    )
    ends = [end for _, end in gone]
    first_use: dict[Span, int] = {}
    last_use: dict[Span, int] = {}
    for number, row in blocks if gone else ():
        at = bisect_right(ends, row.address)
        while at < len(gone) and gone[at][0] < row.address + row.size:
            first_use.setdefault(gone[at], number)
            last_use[gone[at]] = number
            at += 1

    before, after = defaultdict(list), defaultdict(list)
    for span, number in first_use.items():
        # A block that is older than the trace was mapped before it began.
        number = number if rows[number].kind == Kind.alloc else 0
        before[number].append(_mapping("segment_map", span, rows[number]))
    for span, number in last_use.items():
        after[number].append(_mapping("segment_unmap", span, rows[number]))
    return [
        entry
        for number, row in enumerate(rows)
        for entry in (*before.get(number, ()), _entry(row), *after.get(number, ()))
    ]


def _span(row: Row) -> Span:
    return row.address, row.address + row.size


def _union(spans: Iterable[Span]) -> list[Span]:
    merged: list[Span] = []
    for begin, end in sorted(spans):
        if merged and begin <= merged[-1][1]:
            merged[-1] = merged[-1][0], max(end, merged[-1][1])
        else:
            merged.append((begin, end))
    return merged


def _subtract(spans: list[Span], removed: list[Span]) -> list[Span]:
    """Each list is a union."""
    ends = [end for _, end in removed]

    def rest(begin: int, end: int) -> Iterator[Span]:
        at = bisect_right(ends, begin)
        while at < len(removed) and removed[at][0] < end:
            yield begin, removed[at][0]
            begin = removed[at][1]
            at += 1
        yield begin, end

    return [(a, b) for span in spans for a, b in rest(*span) if a < b]


def _segment(run: list[Row]) -> Record:
    live = [row for row in run if row.kind == Kind.live_block]
    first = (live or run)[0]
    allocated = sum(row.size for row in live)
    is_large = any(row.size > _LARGEST_SMALL_BLOCK for row in live or run)
    return {
        "device": first.device,
        "address": run[0].address,
        "total_size": sum(row.size for row in run),
        "allocated_size": allocated,
        "active_size": allocated,
        "requested_size": sum(row.requested for row in live),
        "stream": first.stream,
        "segment_type": "large" if is_large else "small",
        "segment_pool_id": first.pool,
        "is_expandable": True,
        "frames": [],
        "blocks": [
            {
                "address": row.address,
                "size": row.size,
                "requested_size": row.requested,
                "state": "active_allocated"
                if row.kind == Kind.live_block
                else "inactive",
                "frames": row.frames,
            }
            for row in run
        ],
    }


def _entry(row: Row) -> Record:
    is_failure = row.kind == Kind.oom
    return {
        "action": Kind(row.kind).name,
        "device_free" if is_failure else "addr": row.size
        if is_failure
        else row.address,
        "size": row.requested,
        "stream": row.stream,
        "pool_id": row.pool,
        "time_us": row.time_us,
        "compile_context": row.compile_context or "N/A",
        "user_metadata": row.user_metadata,
        "frames": row.frames,
    }


def _mapping(action: str, span: Span, beside: Row) -> Record:
    begin, end = span
    mapped = beside._replace(
        kind=Kind.alloc, address=begin, requested=end - begin, frames=[]
    )
    return _entry(mapped) | {"action": action}

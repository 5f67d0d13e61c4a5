"""The layout of PyTorch's snapshots, which needs no PyTorch."""

import random

import pytest

from millpond._snapshot import Kind, Row, segments_of, trace_of


def row(kind, address, size, stream=0):
    return Row(kind, 0, address, size, size, stream, (0, 0), [], 0, "", "")


def outline(segments):
    return [
        (each["address"], each["stream"], [block["size"] for block in each["blocks"]])
        for each in segments
    ]


def test_a_segment_ends_at_a_gap_and_at_another_stream():
    rows = [
        row(Kind.idle_range, 0, 5),
        row(Kind.idle_range, 5, 5),
        row(Kind.live_block, 10, 2, stream=7),
        row(Kind.idle_range, 12, 3),
        row(Kind.live_block, 15, 4, stream=8),
        row(Kind.live_block, 30, 1, stream=8),
    ]
    assert outline(segments_of(rows)) == [
        (0, 7, [10, 2, 3]),
        (15, 8, [4]),
        (30, 8, [1]),
    ]


def test_a_block_that_is_also_listed_as_idle_counts_once():
    rows = [row(Kind.live_block, 4, 2), row(Kind.idle_range, 0, 10)]
    assert outline(segments_of(rows)) == [(0, 0, [4, 2, 4])]


@pytest.mark.parametrize("seed", range(20))
def test_walking_back_finds_every_block_mapped(seed):
    choose = random.Random(seed)
    live, history = set(), []
    for _ in range(60):
        address = choose.randrange(0, 200, 10)
        kind = Kind.free_completed if address in live else Kind.alloc
        live ^= {address}
        history.append(row(kind, address, 10))
    idle = [each for each in range(0, 200, 5) if choose.random() < 0.3]
    segments = segments_of(
        [row(Kind.live_block, each, 10) for each in live]
        + [row(Kind.idle_range, each, 5) for each in idle]
    )
    mapped = {
        each["address"] + offset
        for each in segments
        for offset in range(each["total_size"])
    }
    for entry in reversed(trace_of(history[20:], segments)):
        span = set(range(entry["addr"], entry["addr"] + entry["size"]))
        if entry["action"] == "segment_unmap":
            assert not span & mapped
            mapped |= span
        elif entry["action"] == "segment_map":
            mapped -= span
        else:
            assert span <= mapped

from pathlib import Path

import pytest
from stalling import stall

import millpond as mp

wp = pytest.importorskip("warp")

MiB = 1 << 20


@pytest.fixture(autouse=True)
def installed():
    mp.warp.install()
    stall(wp.get_stream())


def filled(size, value):
    return wp.full(size, value, dtype=wp.uint8)


def holds(array, value):
    wp.synchronize_device()
    return bool((array.numpy() == value).all())


def test_arrays_come_from_the_devices_resource(pool, reports):
    array = filled(1000, 7)
    assert pool.usage().live == 1000
    assert holds(wp.clone(array), 7)
    assert wp.empty(0).ptr is None
    with mp.scoped_resource("pool"):
        del array
    assert (pool.usage().live, reports) == (0, [])


@pytest.mark.parametrize("current", ["own", "legacy"])
def test_an_array_may_be_dropped_while_any_of_warps_streams_uses_it(current):
    other = wp.Stream()
    stream = wp.get_stream() if current == "own" else wp.get_device().null_stream
    # There is room for one block.
    with mp.scoped_resource("pool(max=32MiB)"), wp.ScopedStream(stream):
        array = filled(24 * MiB, 0)
        with wp.ScopedStream(other):
            stall(other)
            array.fill_(1)
        del array
        assert holds(filled(24 * MiB, 2), 2)


def test_a_capture_survives_frees_and_keeps_its_temporaries(pool, reports):
    result, unrelated = filled(MiB, 0), filled(MiB, 0)
    with wp.ScopedCapture(force_module_load=False) as capture:
        del unrelated
        for value in range(25):
            wp.copy(result, filled(MiB, value))
    later = [filled(MiB, 99) for _ in range(30)]
    wp.capture_launch(capture.graph)
    assert holds(result, 24)
    assert all(holds(array, 99) for array in later)
    assert reports == []


def test_a_loop_that_runs_ahead_of_the_device_reuses_its_memory(pool):
    stall(wp.get_stream())
    for _ in range(500):
        filled(16 * MiB, 1)
    assert pool.usage().peak_reserved <= 64 * MiB


def test_errors_are_warps_own():
    failure = pytest.raises(RuntimeError, match="Failed to allocate 16777216 bytes")
    with mp.scoped_resource("pool(max=8MiB)"), failure as caught:
        filled(16 * MiB, 0)
    assert "max=8MiB" in str(caught.value.__cause__)
    with pytest.raises(ValueError, match="needs a CUDA device"):
        mp.warp.Allocator("cpu")


def test_exits_quietly_with_an_array_alive(python):
    done = python("""
        import millpond, warp
        millpond.warp.install()
        kept = warp.zeros(1000)
    """)
    assert done.stderr == ""


def test_the_example_in_the_manual_runs(python):
    pytest.importorskip("rmm")
    pytest.importorskip("cuda.core", minversion="1.3")
    example = Path(__file__).parents[2] / "docs" / "examples" / "rapids.py"
    assert python(example.read_text()).stdout.endswith("\n3000\n")

import csv
import gc
import threading
import time

import pytest

import millpond as mp

MiB = 1 << 20

CLASSES_AND_TEXT = [
    (mp.CudaResource, "cuda"),
    (mp.VirtualResource, "virtual"),
    (mp.ManagedResource, "managed"),
    (mp.PinnedResource, "pinned"),
    (mp.HostResource, "host"),
    (lambda: mp.AsyncResource(release_threshold=MiB), "async(release_threshold=1MiB)"),
    (mp.PoolResource, "pool"),
    (
        lambda: mp.PoolResource(mp.CudaResource(), initial=2 * MiB, max="10%"),
        "pool(initial=2MiB, max=10%) | cuda",
    ),
    (lambda: mp.PoolResource(mp.HostResource()), "pool | host"),
    (lambda: mp.ArenaResource(size="4MiB"), "arena(4MiB)"),
    (lambda: mp.FixedSizeResource(block=4096), "fixed_size(4KiB)"),
    (lambda: mp.ScratchResource(chunk="4MiB"), "scratch(4MiB)"),
    (
        lambda: mp.BinningResource(
            mp.PoolResource(), max=4096, bins={MiB: mp.CudaResource()}
        ),
        "binning(max=4KiB, up_to=1MiB, bin=cuda) | pool",
    ),
    (lambda: mp.StatisticsAdaptor(mp.CudaResource()), "statistics"),
    (lambda: mp.TrackingAdaptor(mp.CudaResource(), stacks=True), "tracking(stacks)"),
    (lambda: mp.GuardAdaptor(mp.CudaResource(), quarantine=MiB), "guard(1MiB)"),
    (lambda: mp.LimitingAdaptor(mp.CudaResource(), "1GiB"), "limiting(1GiB)"),
    (lambda: mp.AlignedAdaptor(mp.CudaResource(), 4096), "aligned(4096)"),
    (lambda: mp.FailingAdaptor(mp.CudaResource(), 9), "failing(9)"),
    (lambda: mp.ThreadSafeAdaptor(mp.CudaResource()), "thread_safe"),
    (
        lambda: mp.PrefetchAdaptor(mp.ManagedResource(), read_mostly=True),
        "prefetch(read_mostly) | managed",
    ),
    (
        lambda: mp.FallbackAdaptor(mp.CudaResource(), mp.ManagedResource()),
        "fallback(to=managed)",
    ),
]


@pytest.mark.parametrize(
    ("make", "text"), CLASSES_AND_TEXT, ids=[text for _, text in CLASSES_AND_TEXT]
)
def test_a_class_makes_what_its_text_makes(make, text, reports):
    resource = make()
    from_text = mp.make_resource(text)
    assert resource.describe() == from_text.describe()
    assert mp.find_layer(from_text, type(resource)) == from_text
    ptr = resource.allocate(1000)
    assert ptr != 0 and ptr % 256 == 0
    resource.deallocate(ptr, 1000)
    assert reports == []


def test_system_memory_is_a_class_too():
    try:
        expected = mp.make_resource("system(headroom=1GiB)").describe()
    except mp.CudaError:
        pytest.skip("the device cannot reach pageable memory")
    assert mp.SystemResource(headroom="1GiB").describe() == expected


@pytest.mark.parametrize(
    ("call", "error", "words"),
    [
        (lambda: mp.make_resource("pool(mox=1)"), ValueError, "no such option"),
        (lambda: mp.PoolResource(max=-1), ValueError, "max"),
        (lambda: mp.PoolResource(max="1GiB) | cuda"), ValueError, "takes a size"),
        (lambda: mp.CudaResource(device=99), ValueError, "99"),
        (lambda: mp.set_current_device_resource("host"), ValueError, "host"),
        (lambda: mp.set_current_device_resource(mp.HostResource()), ValueError, "host"),
        (lambda: mp.set_current_device_resource(None), TypeError, "incompatible"),
        (lambda: mp.CudaResource().allocate(1, alignment=3), ValueError, "alignment"),
        (
            lambda: mp.LoggingAdaptor(mp.CudaResource(), "/dev/null/x"),
            OSError,
            "null/x",
        ),
    ],
)
def test_bad_input_names_its_cause(call, error, words):
    with pytest.raises(error, match=words):
        call()


def test_usage_and_trim(pool):
    buffer = mp.DeviceBuffer(40 * MiB)
    assert pool.usage().live == 40 * MiB <= pool.usage().reserved
    del buffer
    pool.trim()
    usage = pool.usage()
    assert (usage.live, usage.reserved, usage.peak_live) == (0, 0, 40 * MiB)


def test_installing_returns_the_resource_before(pool):
    before = mp.set_current_device_resource("statistics | pool")
    assert before == pool != mp.current_device_resource()
    assert hash(before) == hash(pool)
    assert mp.find_layer(mp.current_device_resource(), mp.StatisticsAdaptor)
    assert mp.find_layer(mp.current_device_resource(), mp.GuardAdaptor) is None
    mp.reset_per_device_resource(mp.current_device())
    assert mp.current_device_resource().describe() == pool.describe()


def test_each_device_has_its_own_resource(pool):
    if mp.device_count() < 2:
        pytest.skip("needs two devices")
    with mp.scoped_resource("pool", device=1) as second:
        assert mp.DeviceBuffer(8, resource=second).device == second.device == 1
        assert mp.current_device_resource() == pool
    with pytest.raises(ValueError, match="belongs to device 0"):
        mp.set_per_device_resource(1, pool)


def test_statistics_scopes_nest_and_keep_their_counts():
    counted = mp.StatisticsAdaptor(mp.PoolResource())
    with counted.scope() as outer:
        kept = mp.DeviceBuffer(100, resource=counted)
        with counted.scope() as inner:
            mp.DeviceBuffer(30, resource=counted)
    del kept
    assert (inner.statistics().bytes.current, inner.statistics().bytes.peak) == (0, 30)
    assert (outer.statistics().bytes.current, outer.statistics().count.total) == (
        100,
        2,
    )
    assert (counted.statistics().bytes.current, counted.statistics().bytes.peak) == (
        0,
        130,
    )


def test_a_limit_and_its_reservations():
    limited = mp.LimitingAdaptor(mp.PoolResource(), 1000)
    task = limited.reserve(600)
    assert (limited.used, task.limit) == (600, 600)
    with pytest.raises(mp.OutOfMemoryError, match="limiting") as caught:
        mp.DeviceBuffer(500, resource=limited)
    assert isinstance(caught.value, MemoryError)
    limited.limit = 1100
    assert mp.DeviceBuffer(500, resource=limited).size == 500


def test_a_log_has_labels_whatever_its_file_is_called(tmp_path):
    file = tmp_path / 'run (1), "a|b".csv'
    logged = mp.LoggingAdaptor(mp.PoolResource(), file)
    with mp.label("train"), mp.label("forward"):
        assert mp.current_label() == "train/forward"
        mp.DeviceBuffer(123, resource=logged)
    assert mp.current_label() == ""
    logged.flush()
    assert logged.file == file
    rows = list(csv.DictReader(file.read_text().splitlines()))
    assert [(row["Action"], row["Size"]) for row in rows] == [
        ("allocate", "123"),
        ("free", "123"),
    ]
    assert "train/forward" in rows[0].values()
    logged.stop()
    mp.DeviceBuffer(456, resource=logged)
    assert ",456," not in file.read_text()


def test_tracking_tells_what_is_left():
    tracked = mp.TrackingAdaptor(mp.PoolResource())
    with mp.label("weights"):
        kept = mp.DeviceBuffer(300, resource=tracked)
    assert tracked.outstanding_bytes() == tracked.leaks().bytes == 300
    assert "weights" in str(tracked.leaks())
    del kept
    assert not tracked.leaks()


def test_a_bad_free_goes_to_the_report_handler(reports):
    guarded = mp.GuardAdaptor(mp.PoolResource())
    ptr = guarded.allocate(64)
    guarded.deallocate(ptr, 64)
    guarded.deallocate(ptr, 64)
    assert [kind for kind, _ in reports] == [mp.ReportKind.BAD_FREE]
    assert guarded.check() == 0


def test_callbacks_get_the_stream_and_their_errors_pass(pool):
    seen = []

    def allocate(size, stream, alignment):
        if size == 13:
            raise KeyError("unlucky")
        seen.append(stream.handle)
        return pool.allocate(size, stream, alignment)

    resource = mp.CallbackResource(allocate, pool.deallocate)
    stream = mp.Stream()
    assert mp.DeviceBuffer.from_host(b"abc", stream, resource).tobytes() == b"abc"
    assert seen == [stream.handle]
    assert pool.usage().live == 0
    with pytest.raises(KeyError, match="unlucky"):
        mp.DeviceBuffer(13, resource=resource)


@pytest.mark.parametrize("callback_is_under_the_pool", [False, True])
def test_eight_threads_finish_while_a_callback_collects_garbage(
    callback_is_under_the_pool,
):
    collections = []

    def collect(size):
        collections.append(gc.collect())
        return True

    def allocate(size, stream, alignment):
        collect(size)
        return cuda.allocate(size, stream, alignment)

    if callback_is_under_the_pool:
        cuda = mp.CudaResource()
        resource = mp.PoolResource(mp.CallbackResource(allocate, cuda.deallocate))
    else:
        resource = mp.FailureCallbackAdaptor(mp.PoolResource(max=64 * MiB), collect)
    finished = []

    def make_garbage():
        stream = mp.Stream()
        for _ in range(40):
            cycle = [mp.DeviceBuffer(2 * MiB, stream, resource)]
            cycle.append(cycle)
        finished.append(True)

    threads = [threading.Thread(target=make_garbage, daemon=True) for _ in range(8)]
    gc.disable()
    try:
        for thread in threads:
            thread.start()
        deadline = time.monotonic() + 20
        for thread in threads:
            thread.join(deadline - time.monotonic())
    finally:
        gc.enable()
    assert len(finished) == 8
    assert sum(collections) > 0
    gc.collect()
    assert resource.usage().live == 0

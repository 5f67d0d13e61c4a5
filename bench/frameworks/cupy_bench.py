"""Compares millpond with CuPy's own pool and RMM's, and prints Markdown tables.

CuPy can change its allocator at any time, so one process gives each trial a new, empty
pool. The kernels are compiled before the first timed trial.
"""

import argparse
import hashlib
import statistics
import time
import timeit
from dataclasses import dataclass
from importlib.util import find_spec

import cupy
from cupy_workloads import WORKLOADS
from harness import print_table

import millpond

CAP = 1.05


class Ours:
    name = "millpond"
    allocate = staticmethod(millpond.cupy.allocator)

    def __init__(self, cap=None):
        self.pool = millpond.PoolResource(max=cap)
        millpond.set_current_device_resource(self.pool)

    def peak_reserved(self):
        return self.pool.usage().peak_reserved

    def close(self):
        self.pool.trim()


class Counted(Ours):
    def __init__(self, cap=None):
        super().__init__(cap)
        self.counter = millpond.StatisticsAdaptor(self.pool)
        millpond.set_current_device_resource(self.counter)

    def peak_reserved(self):
        """That of a perfect allocator: the peak of live bytes."""
        return self.counter.statistics().bytes.peak


class Own:
    name = "CuPy"

    def __init__(self, cap=None):
        pool = cupy.cuda.MemoryPool()
        pool.set_limit(cap or 0)
        self.allocate = pool.malloc
        self.peak_reserved = pool.total_bytes  # It shrinks only when memory is short.
        self.close = pool.free_all_blocks


class Rmm:
    name = "RMM pool"

    def __init__(self, cap=None):
        from rmm import mr
        from rmm.allocators.cupy import rmm_cupy_allocator

        # It cannot join its chunks, so under a cap it does best with just one.
        size = cap and cap // 256 * 256
        upstream = mr.CudaMemoryResource()
        self.pool = mr.PoolMemoryResource(upstream, size or 1 << 20, size)
        mr.set_current_device_resource(self.pool)
        self.allocate = rmm_cupy_allocator
        self.close = lambda: mr.set_current_device_resource(upstream)

    def peak_reserved(self):
        return self.pool.pool_size()


@dataclass
class Run:
    seconds: float
    peak_reserved: int
    digest: str


def run(workload, kind, cap=None):
    """None if it runs out of memory."""
    allocator = kind(cap)
    try:
        with cupy.cuda.using_allocator(allocator.allocate):
            start = time.perf_counter()
            results = workload()
            seconds = time.perf_counter() - start
        digest = hashlib.sha256(b"".join(each.tobytes() for each in results))
        return Run(seconds, allocator.peak_reserved(), digest.hexdigest())
    except MemoryError:
        return None
    finally:
        allocator.close()


def time_empty(kind, stream):
    allocator = kind()
    timer = timeit.Timer("empty(1024)", globals={"empty": cupy.empty})
    with cupy.cuda.using_allocator(allocator.allocate), stream:
        nanoseconds = min(timer.repeat(repeat=10, number=2000)) / 2000 * 1e9
    allocator.close()
    return nanoseconds


def report_empty(kinds, repeats):
    rows = []
    for name, stream in [
        ("default stream", cupy.cuda.Stream.null),
        ("another stream", cupy.cuda.Stream()),
    ]:
        rounds = [[time_empty(kind, stream) for kind in kinds] for _ in range(repeats)]
        rows.append([name, *(f"{min(each):.0f}" for each in zip(*rounds, strict=True))])
    columns = [kind.name for kind in kinds]
    print_table("cupy.empty, made and dropped: nanoseconds", columns, rows)


def compare(workload, kinds, repeats):
    """The cells of each table, for one program."""
    live = run(workload, Counted).peak_reserved
    rounds = [[run(workload, kind) for kind in kinds] for _ in range(repeats)]
    runs = dict(zip(kinds, zip(*rounds, strict=True), strict=True))
    expected = runs[Own][0].digest
    own_seconds = statistics.median(each.seconds for each in runs[Own])

    def cells(kind):
        seconds = [each.seconds for each in runs[kind]]
        median = statistics.median(seconds)
        reserved = max(each.peak_reserved for each in runs[kind])
        capped = run(workload, kind, int(CAP * live))
        same = all(each.digest == expected for each in (*runs[kind], capped) if each)
        spread = f"{min(seconds):.3f} to {max(seconds):.3f}"
        return (
            "identical" if same else "DIFFERENT",
            f"{median:.3f} ({median / own_seconds:.3f}; {spread})",
            f"{reserved / 2**30:.2f} ({reserved / live:.3f})",
            "finishes" if capped else "out of memory",
        )

    return list(zip(*map(cells, kinds), strict=True))


def report_programs(kinds, repeats):
    found = {name: compare(each, kinds, repeats) for name, each in WORKLOADS.items()}
    titles = [
        "Results, bit for bit against CuPy's",
        "Seconds, from an empty pool: median (over CuPy's; range)",
        "Peak reserved, GiB (over the peak of live bytes)",
        f"Under a cap of {CAP} times the peak of live bytes",
    ]
    for table, title in enumerate(titles):
        rows = [[name, *cells[table]] for name, cells in found.items()]
        print_table(title, [kind.name for kind in kinds], rows)


TABLES = {"empty": report_empty, "programs": report_programs}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--repeats", type=int, default=3)
    parser.add_argument("--tables", nargs="+", choices=TABLES, default=TABLES)
    options = parser.parse_args()
    kinds = [Ours, Own, *([Rmm] if find_spec("rmm") else [])]
    for name in options.tables:
        TABLES[name](kinds, options.repeats)


if __name__ == "__main__":
    main()

"""Needs the installed package, its plug-in and its command."""

import subprocess
import sys
from pathlib import Path

import millpond


def test_logs_a_pool_and_replays_the_log(millpond_leak_check):
    stack = millpond.LoggingAdaptor(millpond.PoolResource(), "run.csv")
    with millpond.scoped_resource(stack):
        buffer = millpond.DeviceBuffer.from_host(b"millpond", millpond.Stream())
    assert buffer.tobytes() == b"millpond"
    assert stack.usage().live == buffer.size
    stack.flush()
    subprocess.run(["millpond", "replay", "run.csv", "--resource", "pool"], check=True)


def test_is_whole_and_has_one_library():
    package = Path(millpond.__file__).parent.resolve()
    assert package.is_relative_to(Path(sys.prefix).resolve())
    assert list(package.rglob("libmillpond.so*")) == [millpond.library_path()]
    for name in (
        "py.typed",
        "_core.pyi",
        "rmm/resource.cpp",
        "torch/shim/allocator.cpp",
    ):
        assert (package / name).is_file()

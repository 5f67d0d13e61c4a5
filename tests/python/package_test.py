import os
import subprocess
import sys
import time
from pathlib import Path

import millpond


def test_finds_its_headers_and_library():
    assert (millpond.include_dir() / "millpond" / "millpond.hpp").is_file()
    assert str(millpond.library_path()) in Path("/proc/self/maps").read_text()
    assert millpond.library_path().name.startswith("libmillpond.so")


def test_importing_starts_nothing_so_a_forked_child_can_allocate(python):
    python("""
        import os, sys, millpond
        assert "libcuda" not in open("/proc/self/maps").read()
        assert not {"cuda", "cupy", "numba", "rmm", "torch", "warp"} & set(sys.modules)
        if os.fork() == 0:
            os._exit(millpond.DeviceBuffer.from_host(b"abc").tobytes() != b"abc")
        sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
    """)


def test_exits_cleanly_with_buffers_callbacks_and_daemon_threads(python):
    done = python("""
        import threading, time, millpond
        millpond.set_current_device_resource(
            millpond.FailureCallbackAdaptor(millpond.PoolResource(), lambda size: False))
        kept = millpond.DeviceBuffer(64, millpond.Stream())
        def churn():
            while True:
                millpond.DeviceBuffer(64)
        for _ in range(4):
            threading.Thread(target=churn, daemon=True).start()
        time.sleep(0.05)
    """)
    assert done.stderr == ""


def test_an_exit_lets_a_daemon_thread_finish_its_call(tmp_path):
    pipe = tmp_path / "log.csv"
    os.mkfifo(pipe)
    script = """if True:
        import sys, threading, time, millpond
        arguments = millpond.PoolResource(), sys.argv[1]
        # It waits inside the call until the pipe has a reader.
        threading.Thread(target=millpond.LoggingAdaptor, args=arguments, daemon=True).start()
        time.sleep(0.5)
        print("exiting", flush=True)
    """
    command = [sys.executable, "-c", script, pipe]
    with subprocess.Popen(command, stdout=subprocess.PIPE) as child:
        assert child.stdout.readline() == b"exiting\n"
        time.sleep(0.3)
        reader = os.open(pipe, os.O_RDONLY | os.O_NONBLOCK)
        with open(reader, "rb") as log:
            assert child.wait() == 0
            assert b"Pointer" in log.read()


def test_a_leak_at_exit_is_still_reported_after_a_python_handler(python):
    done = python("""
        import millpond
        millpond.set_report_handler(lambda kind, message: None)
        millpond.set_current_device_resource("tracking | pool")
        millpond.current_device_resource().allocate(777)
    """)
    assert "777" in done.stderr


def test_carries_the_command_which_reads_a_snapshot():
    samples = Path(__file__).parents[1] / "command" / "samples"
    command = [sys.executable, "-m", "millpond", "analyze"]
    good = subprocess.run(
        [*command, samples / "torch_snapshot.pickle"], capture_output=True, check=True
    )
    assert b"peak" in good.stdout.lower()
    bad = subprocess.run([*command, "missing.csv"], capture_output=True, check=False)
    assert bad.returncode != 0
    assert b"missing.csv" in bad.stderr


def test_the_example_in_the_manual_runs(tmp_path):
    example = Path(__file__).parents[2] / "docs" / "examples" / "buffers.py"
    subprocess.run([sys.executable, example], cwd=tmp_path, check=True)
    assert "upload" in (tmp_path / "run.csv").read_text()

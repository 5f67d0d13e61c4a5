import ctypes
import gc
import re
import sys
import threading
import types
import weakref

import pytest

import millpond as mp
from millpond._autograd import follow_backward


@pytest.fixture
def tracked():
    with mp.scoped_resource("tracking(stacks, quiet) | pool") as stack:
        yield mp.find_layer(stack, mp.TrackingAdaptor)


def frames(tracked):
    """Of the live blocks, as (function, file, line)."""
    found = re.findall(r"#\d+ (\S+) at (.*):(\d+)", str(tracked.leaks()))
    return [(function, file, int(line)) for function, file, line in found]


def functions(tracked):
    return [function for function, _, _ in frames(tracked)]


def line():
    return sys._getframe(1).f_lineno


def test_a_stack_has_each_python_frame_and_its_line(tracked):
    class Holder:
        def __init__(self):
            self.block, self.line = mp.DeviceBuffer(8), line()

    def made():
        yield Holder(), line()

    for _ in range(100):  # until the interpreter has specialised the calls
        [(holder, yielded)], here = list(made()), line()
    assert frames(tracked) == [
        ("__init__", __file__, holder.line),
        ("made", __file__, yielded),
        ("test_a_stack_has_each_python_frame_and_its_line", __file__, here),
    ]


def test_code_that_takes_the_address_of_earlier_code_has_its_own_name(tracked):
    for number in range(50):
        names = {"mp": mp}
        exec(compile("kept = mp.DeviceBuffer(8)", f"größe€😀{number}", "exec"), names)
        assert frames(tracked)[0] == ("<module>", f"größe€😀{number}", 1)


def test_a_stack_keeps_no_local_alive(tracked):
    def allocate():
        local = threading.Event()
        return mp.DeviceBuffer(8), weakref.ref(local)

    gc.disable()
    block, local = allocate()
    gc.enable()
    assert local() is None
    assert block.size == 8
    assert functions(tracked)[0] == "allocate"


def test_a_deep_stack_keeps_its_innermost_frames(tracked):
    def descend(depth):
        return descend(depth - 1) if depth else mp.DeviceBuffer(8)

    _block = descend(700)
    assert functions(tracked) == ["descend"] * 512


@pytest.mark.parametrize(
    ("name", "follows"), [(b"pt_autograd_0", True), (b"loader", False)]
)
def test_autograds_thread_has_the_stack_that_waits_in_backward(tracked, name, follows):
    kept = []

    def work():
        set_name = 15
        ctypes.CDLL(None).prctl(set_name, name, 0, 0, 0)
        kept.append(mp.DeviceBuffer(8))

    class Engine:
        def run_backward(self, result):
            worker = threading.Thread(target=work)
            worker.start()
            worker.join()
            return 1 / result

    def backward(result):
        return variable._execution_engine.run_backward(result=result)

    variable = types.SimpleNamespace(_execution_engine=Engine())
    follow_backward(variable)
    assert backward(2) == 0.5
    assert functions(tracked)[0] == "work"
    assert ("backward" in functions(tracked)) == follows

    with pytest.raises(ZeroDivisionError):
        backward(0)
    kept.clear()
    Engine().run_backward(1)
    assert "backward" not in functions(tracked)


def test_logs_name_python_lines(tmp_path):
    logged = mp.LoggingAdaptor(mp.PoolResource(), tmp_path / "all.csv", stacks=True)
    recorder = mp.FlightRecorderAdaptor(logged, tmp_path / "flight.csv", signal="none")
    with mp.scoped_resource(recorder):
        _block, here = mp.DeviceBuffer(8), line()
    for log in logged.file, recorder.save():
        assert f"=test_logs_name_python_lines^{__file__}^{here}^" in log.read_text()


def test_threads_may_allocate_while_the_interpreter_exits(python):
    python("""
        import threading, time, millpond as mp
        mp.set_current_device_resource("tracking(stacks, quiet) | pool")
        def churn(depth):
            while not depth:
                mp.DeviceBuffer(8)
            churn(depth - 1)
        for _ in range(4):
            threading.Thread(target=churn, args=[400], daemon=True).start()
        time.sleep(0.1)
    """)

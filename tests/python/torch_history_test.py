"""Snapshots and the history, labels and leak checks."""

import inspect
import json
import pickle
import re

import pytest
from torch_support import MiB, filled, output_of, start_python, torch

import millpond

memory = torch.cuda.memory


@pytest.fixture
def recording():
    yield memory._record_memory_history
    memory._record_memory_history(None)


def block_of(tensor, segments):
    blocks = [block for segment in segments for block in segment["blocks"]]
    return next(each for each in blocks if each["address"] == tensor.data_ptr())


def entries(action):
    trace = memory._snapshot()["device_traces"][0]
    return [each for each in trace if each["action"] == action]


def test_segments_add_up_to_the_statistics():
    kept = [filled(size) for size in (100, 3 * MiB, 70 * MiB)][::2]
    of_another_library = millpond.DeviceBuffer(5 * MiB)
    segments = torch.cuda.memory_snapshot()
    assert sum(each["total_size"] for each in segments) == torch.cuda.memory_reserved()
    allocated = sum(each["allocated_size"] for each in segments)
    assert allocated == torch.cuda.memory_allocated()
    assert block_of(kept[0], segments)["requested_size"] == 100
    del of_another_library


@pytest.mark.parametrize("stacks", ["python", "all"])
def test_the_history_names_the_lines(recording, stacks):
    recording(stacks=stacks)
    tensor, line = filled(MiB), inspect.currentframe().f_lineno
    frames = block_of(tensor, memory._snapshot()["segments"])["frames"]
    assert {"filename": __file__, "line": line} in [
        {key: each[key] for key in ("filename", "line")} for each in frames
    ]
    assert any("at::" in each["name"] for each in frames) == (stacks == "all")
    address = tensor.data_ptr()
    del tensor
    for action in ("alloc", "free_requested", "free_completed"):
        assert [(each["addr"], each["size"]) for each in entries(action)] == [
            (address, MiB)
        ]


def test_the_history_keeps_the_latest_entries_and_failures(recording):
    recording(max_entries=7, context=None)
    for size in range(1, 50):
        filled(size)
    with pytest.raises(torch.OutOfMemoryError):
        filled(1 << 50)
    assert [each["size"] for each in entries("alloc")] == [49]
    (failure,) = entries("oom")
    assert (failure["size"], failure["frames"]) == (1 << 50, [])
    assert failure["device_free"] > 0


def test_what_backward_allocates_has_its_line_and_label(recording):
    weights = torch.ones(1 << 18, device="cuda", requires_grad=True)
    loss = (weights * weights).sum()
    recording(stacks="python")
    with millpond.scoped_resource("tracking | pool") as stack:
        with millpond.label("backward"):
            _, line = loss.backward(), inspect.currentframe().f_lineno
        leaks = millpond.find_layer(stack, millpond.TrackingAdaptor).leaks()
        assert re.search(r"1.00 MiB in 1 block.*backward", str(leaks)), leaks
        frames = block_of(weights.grad, torch.cuda.memory_snapshot())["frames"]
        weights.grad = None
    assert (__file__, line) in [(each["filename"], each["line"]) for each in frames]


def test_a_label_does_not_break_compilation():
    def forward(values):
        with millpond.label("mlp"):
            return values.relu() + 1

    compiled = torch.compile(forward, fullgraph=True, backend="eager")
    assert compiled(torch.ones(2, device="cuda")).tolist() == [2, 2]


def test_pytorchs_viewer_and_our_command_read_a_dump(recording, tmp_path):
    from torch.cuda import _memory_viz as viewer

    older = filled(40 * MiB)
    recording(stacks="python")
    filled(200 * MiB)
    torch.cuda.empty_cache()
    memory._dump_snapshot(tmp_path / "dump.pickle")
    dump = pickle.loads((tmp_path / "dump.pickle").read_bytes())
    assert "total_allocated" in viewer.segsum(dump)
    assert "200.0MiB" in viewer.trace(dump)
    for draw in (viewer.segments, viewer.memory):
        assert "active_allocated" in draw(dump, format_flamegraph=str)
    for plot in (viewer.trace_plot, viewer.segment_plot):
        assert "<html" in plot(dump)
    analysis = start_python(
        "-m", "millpond", "analyze", "--json", tmp_path / "dump.pickle"
    )
    assert json.loads(output_of(analysis))["peak_live_bytes"] >= 200 * MiB
    del older


def test_cublass_workspace_is_no_leak_even_in_the_first_test(tmp_path):
    (tmp_path / "test_first.py").write_text("""
import millpond, torch
millpond.torch.install()
kept = []

def test_clean():
    layer = torch.nn.Linear(64, 64).cuda()
    layer(torch.randn(8, 64, device="cuda")).sum().backward()

def test_leaky():
    kept.append(torch.ones(64, 64, device="cuda") @ torch.ones(64, 64, device="cuda"))
""")
    options = ["-p", "millpond.pytest_plugin", "--millpond-leaks", "-rA", tmp_path]
    output = start_python("-m", "pytest", *options).communicate()[0]
    assert "PASSED" in output, output
    assert "1 failed, 1 passed" in output, output
    assert "leaked 16.00 KiB" in output, output

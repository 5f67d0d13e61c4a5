"""Installing the allocator, and compiling it."""

import shlex
import shutil

import pytest
from torch_support import filled, holds, output_of, start_python, torch

import millpond.torch
from millpond.torch._shim import shim_library

INSTALL = "import torch, millpond.torch; millpond.torch.install()"


def test_a_second_call_does_nothing():
    tensor = filled(100, 1)
    before = torch.cuda.memory_allocated()
    millpond.torch.install()
    assert torch.cuda.memory_allocated() == before > 0
    assert holds(tensor, 1)


def test_too_late_it_says_what_to_do_and_changes_nothing():
    program = """
import torch, millpond.torch
tensor = torch.ones(4, device="cuda")
try:
    millpond.torch.install()
except RuntimeError as error:
    print(error)
print(torch.cuda.get_allocator_backend(), (tensor + tensor).sum().item())
"""
    output = output_of(start_python("-c", program))
    assert "right after `import torch`" in output
    assert "native 8.0" in output


def test_the_simulated_device_is_refused():
    program = f"""
{INSTALL}
try:
    torch.ones(4, device="cuda")
except RuntimeError as error:
    print(error)
"""
    process = start_python("-c", program, MILLPOND_DEVICE="simulated")
    assert "unset MILLPOND_DEVICE" in output_of(process)


def test_ranks_compile_once_then_fork_allocate_and_exit_quietly(tmp_path):
    runs = tmp_path / "runs"
    count_and_compile = f'echo >> {shlex.quote(str(runs))}; exec c++ "$@" -O0'
    # A child can use CUDA only if its parent has not started it.
    program = f"""
{INSTALL}
import os, sys
if os.fork():
    sys.exit(os.waitstatus_to_exitcode(os.wait()[1]))
with torch.cuda.stream(torch.cuda.Stream()):
    alive_at_exit = torch.rand(100, device="cuda").fill_(1)
    print(torch.cuda.get_allocator_backend(), alive_at_exit.sum().item())
"""
    ranks = [
        start_python(
            *("-W", "ignore", "-c", program),
            MILLPOND_CACHE_DIR=str(tmp_path / "a new cache"),
            CXX=shlex.join(["sh", "-c", count_and_compile, "sh"]),
        )
        for _ in range(3)
    ]
    assert [output_of(each) for each in ranks] == ["millpond 100.0\n"] * 3
    assert runs.read_text() == "\n"


@pytest.mark.parametrize(
    ("compiler", "message"),
    [("no-such-compiler", "Install g.., or set CXX"), ("false", "could not compile")],
)
def test_a_failed_build_is_explained(compiler, message, tmp_path, monkeypatch):
    monkeypatch.setenv("MILLPOND_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("CXX", compiler)
    with pytest.raises(RuntimeError, match=message):
        shim_library()
    assert not list(tmp_path.glob("**/*.so"))


def test_a_cached_build_needs_no_compiler(tmp_path, monkeypatch):
    copied = shutil.copy(shim_library(), tmp_path)
    monkeypatch.setenv("MILLPOND_CACHE_DIR", str(tmp_path))
    monkeypatch.setenv("CXX", "false")
    assert str(shim_library()) == copied


def test_a_cache_that_cannot_be_written_is_explained(tmp_path, monkeypatch):
    (tmp_path / "file").touch()
    monkeypatch.setenv("MILLPOND_CACHE_DIR", str(tmp_path / "file"))
    with pytest.raises(RuntimeError, match="Set MILLPOND_CACHE_DIR"):
        shim_library()

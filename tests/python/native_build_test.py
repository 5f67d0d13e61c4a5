"""Compiling a plug-in on first use."""

import ctypes
from pathlib import Path

import pytest

from millpond import _native_build
from millpond._native_build import NativePlugin


@pytest.fixture
def plugin(tmp_path, monkeypatch):
    """Makes a plug-in from a line of C++, with a cache of its own."""
    monkeypatch.setenv("MILLPOND_CACHE_DIR", str(tmp_path / "a new cache"))
    monkeypatch.setattr(_native_build, "CUDA_HEADERS", [])
    source = tmp_path / "sources" / "plugin.cpp"
    source.parent.mkdir()

    def make(body="return ANSWER;", version="2.10.1+cu130", answer=42):
        source.write_text(
            f'extern "C" [[gnu::visibility("default")]] int answer() {{ {body} }}'
        )
        flags = [f"-DANSWER={answer}"]
        return NativePlugin("Frame", version, ("2.9", "2.16"), source, flags)

    return make


def answer_of(plugin):
    return ctypes.CDLL(str(plugin.library())).answer()


def test_it_is_compiled_once_for_each_source_and_set_of_flags(plugin, monkeypatch):
    assert answer_of(plugin()) == 42
    assert answer_of(plugin(answer=7)) == 7
    assert answer_of(plugin("return -ANSWER;")) == -42
    monkeypatch.setenv("CXX", "false")
    assert answer_of(plugin()) == 42
    with pytest.raises(RuntimeError, match="could not compile"):
        plugin(version="2.11.0").library()


@pytest.mark.parametrize("version", ["2.9.0", "2.16.3", "2.16.0a0+git1234"])
def test_both_ends_of_the_range_fit(plugin, version):
    assert answer_of(plugin(version=version)) == 42


@pytest.mark.parametrize("version", ["2.8.1", "2.17.0.dev1", "3.0", "unknown"])
def test_a_version_that_does_not_fit_gets_one_line(plugin, version):
    with pytest.raises(RuntimeError) as caught:
        plugin(version=version).library()
    expected = f"millpond supports Frame 2.9 to 2.16, and {version} is installed"
    assert str(caught.value) == expected


def test_the_compilers_output_goes_to_a_named_file(plugin, capfd):
    with pytest.raises(RuntimeError, match="Frame 2.10.1") as caught:
        plugin("return undeclared_name;").library()
    message = str(caught.value)
    log = Path(message.partition("output is in ")[2])
    assert "undeclared_name" in log.read_text()
    assert "undeclared_name" not in message + "".join(capfd.readouterr())
    assert not list(log.parent.glob("**/*.so"))

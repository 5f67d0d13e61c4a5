import inspect

import pytest

import millpond as mp
from millpond import testing

pytest_plugins = ["pytester"]


def test_a_leak_names_the_line_that_allocated():
    with pytest.raises(testing.CheckFailed) as caught, testing.leak_check():
        kept, line = mp.DeviceBuffer(4321), inspect.currentframe().f_lineno
    assert f"{kept.size} bytes" in str(caught.value)
    assert f"{__file__}:{line}" in str(caught.value)


def test_garbage_and_exempt_blocks_are_not_leaks(pool):
    with testing.leak_check():
        cycle = [mp.DeviceBuffer(8)]
        cycle.append(cycle)
        del cycle
        with testing.leak_exemption():
            cache = mp.DeviceBuffer(100)
    assert pool.usage().live == cache.size


def test_an_error_is_not_hidden_by_the_leak_that_it_causes(reports):
    with pytest.raises(KeyError), testing.leak_check():
        raise KeyError(mp.DeviceBuffer(8))
    assert reports == []


def test_a_peak_check_measures_and_limits():
    with testing.peak_check(100) as peak:
        mp.DeviceBuffer(60)
        mp.DeviceBuffer(70)
    assert peak.bytes == 70
    with pytest.raises(testing.CheckFailed, match=__name__), testing.peak_check(100):
        mp.DeviceBuffer(60).copy()


SUITE = """\
import millpond, pytest
kept = []

@pytest.fixture
def buffer():
    return millpond.DeviceBuffer(8)

def test_clean(buffer, millpond_leak_check):
    local = millpond.DeviceBuffer(8)

def test_asks(millpond_leak_check):
    kept.append(millpond.DeviceBuffer(111))

def test_does_not_ask():
    kept.append(millpond.DeviceBuffer(222))

@pytest.mark.millpond_allow_leaks
def test_allowed():
    kept.append(millpond.DeviceBuffer(333))
"""


@pytest.mark.parametrize(("flags", "failed"), [([], 1), (["--millpond-leaks"], 2)])
def test_the_plugin_fails_the_tests_that_leak(pytester, flags, failed):
    pytester.makepyfile(test_suite=SUITE)
    result = pytester.runpytest("-p", "millpond.pytest_plugin", *flags)
    result.assert_outcomes(passed=4 - failed, failed=failed)
    result.stdout.fnmatch_lines(["*111 B*", "*#0 test_asks at *test_suite.py:12"])

"""Fails a test that leaks GPU memory, and names the Python line that allocated."""

from collections.abc import Generator

import pytest

from .testing import CheckFailed, leak_check


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("millpond").addoption(
        "--millpond-leaks",
        action="store_true",
        help="fail each test that leaks memory from a millpond resource",
    )


def pytest_configure(config: pytest.Config) -> None:
    config.addinivalue_line(
        "markers", "millpond_allow_leaks: leave this test out of millpond's leak check"
    )


@pytest.fixture
def millpond_leak_check() -> None:
    """Fails the test if its body leaks memory from a millpond resource."""


def _is_checked(item: pytest.Item) -> bool:
    asked = "millpond_leak_check" in getattr(item, "fixturenames", ())
    wanted = asked or item.config.getoption("millpond_leaks")
    return wanted and item.get_closest_marker("millpond_allow_leaks") is None


# Round the call, as a fixture's own teardown could only report an error.
@pytest.hookimpl(wrapper=True)
def pytest_runtest_call(item: pytest.Item) -> Generator[None, object, object]:
    if not _is_checked(item):
        return (yield)
    finished = False
    try:
        with leak_check():
            result = yield
            finished = True
    except CheckFailed as failure:
        if not finished:
            raise
        message = str(failure)
    else:
        return result
    pytest.fail(message, pytrace=False)

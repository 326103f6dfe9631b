"""Hooks for pytest-timeout, whose exception a finaliser or an event loop can swallow."""

import math
import signal
import time

import pytest

_DEADLINE = pytest.StashKey[float]()


@pytest.hookimpl(wrapper=True)
def pytest_timeout_set_timer(item, settings):
    """The alarm repeats, so that a hang ends."""
    result = yield
    if signal.getitimer(signal.ITIMER_REAL)[0]:
        item.stash[_DEADLINE] = time.monotonic() + settings.timeout
        signal.setitimer(signal.ITIMER_REAL, settings.timeout, 10)
    return result


@pytest.hookimpl(wrapper=True)
def pytest_runtest_makereport(item):
    """A hang that the alarm ended is still a failure."""
    report = yield
    if time.monotonic() >= item.stash.get(_DEADLINE, math.inf):
        del item.stash[_DEADLINE]
        if report.passed:
            report.outcome, report.longrepr = "failed", "It outlasted its time limit."
    return report

import concurrent.futures.thread  # noqa: F401 (before any test's provider, or its fork hook hangs)
import json
import os

import pytest
from hypothesis import settings as hypothesis_settings

from opentelemetry_prism import guard, settings
from opentelemetry_prism.privacy import failed_errors, failed_traces
from tests.support.connection_pools import keep_pools_from_deadlocking
from tests.support.groups import BaseExceptionGroup
from tests.support.receiver import Receiver
from tests.support.time_limits import pytest_runtest_makereport, pytest_timeout_set_timer  # noqa: F401

hypothesis_settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
hypothesis_settings.load_profile("seeded")
keep_pools_from_deadlocking()


@pytest.fixture(autouse=True)
def journal_dir(tmp_path, monkeypatch):
    """Each test starts with no OTEL_* variable, and with a journal of its own."""
    for name in list(os.environ):
        if name.startswith("OTEL_"):
            monkeypatch.delenv(name)
    monkeypatch.setenv("OTEL_PRISM_DIR", str(tmp_path / "journal"))
    monkeypatch.setattr(guard, "_noticed", set())
    monkeypatch.setattr(failed_traces, "_generations", [set(), set()])
    monkeypatch.setattr(failed_errors, "_generations", [failed_errors._new(), failed_errors._new()])
    settings.current.cache_clear()
    return tmp_path / "journal"


@pytest.fixture(autouse=True)
def internal_errors():
    """Fails the test if the guard fired. A test that expects failures checks this list and clears it."""
    errors = []
    guard.error_listeners[:] = [errors.append]
    yield errors
    guard.error_listeners.clear()
    if errors:
        raise BaseExceptionGroup("the guard caught failures", errors)


@pytest.fixture
def trajectories(tmp_path, monkeypatch):
    """Turns the trajectory file on. Call it for the records so far."""
    path = tmp_path / "private" / "trajectories.jsonl"
    monkeypatch.setenv("OTEL_PRISM_TRAJECTORY_LOG_PATH", str(path))
    settings.current.cache_clear()

    def records():
        return [json.loads(line) for line in path.read_bytes().splitlines()] if path.exists() else []

    records.path = path
    return records


@pytest.fixture
def receiver():
    with Receiver() as server:
        yield server

import pytest

from tests.support.history import record_history


@pytest.fixture(scope="session")
def _recorded(tmp_path_factory):
    return record_history(tmp_path_factory.mktemp("history"))


@pytest.fixture
def history(_recorded, journal_dir, monkeypatch):
    """Commands read a journal that all tests share, so they must not add to it."""
    monkeypatch.setenv("OTEL_PRISM_DIR", str(_recorded))
    monkeypatch.setenv("COLUMNS", "80")
    return _recorded

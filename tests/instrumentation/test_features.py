"""How patches degrade, on a small library made for the purpose."""

import contextlib
import importlib
import sys

import pytest

from opentelemetry_prism.instrumentation.features import resolve
from opentelemetry_prism.instrumentation.instrumentor import LibraryInstrumentor
from opentelemetry_prism.libraries import Library
from tests.support.wiring import install

HOOKS = """
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Patch

def on(*names):
    return [Patch("toy", name, lambda *_: "traced") for name in names]

FEATURES = (
    Feature("calls", on("prepare", "send"), on("old_send")),
    Feature("tools", on("run_tool"), only_if="toy:Tool"),
    Feature(None, on("cache")),
)
"""


@pytest.fixture
def traced(tmp_path, monkeypatch):
    """Makes release 1.0 of a library with these functions, and gives the names of those that get patched."""

    class Toy(LibraryInstrumentor):
        library = Library("toy", "prism_toy", "2.0", "3.0", ())
        hooks = {"toy": "toy_hooks"}  # noqa: RUF012

    def patched(*names, metadata=True):
        source = "".join(f"def {name}(): pass\n" for name in names)
        if metadata:
            install(tmp_path, "toy", source, {})
        (tmp_path / "toy.py").write_text(source)
        (tmp_path / "toy_hooks.py").write_text(HOOKS)
        monkeypatch.syspath_prepend(tmp_path)
        Toy().instrument()
        toy = importlib.import_module("toy")
        found = [name for name in names if getattr(toy, name)()]
        Toy().uninstrument()
        assert not any(getattr(toy, name)() for name in names)
        return found

    yield patched
    for name in ("toy", "toy_hooks"):
        del sys.modules[name]


def test_a_release_below_the_floor_that_has_everything_is_traced_in_silence(traced, caplog):
    assert traced("prepare", "send", "old_send", "cache") == ["prepare", "send", "cache"]
    assert caplog.messages == []


def test_a_way_goes_in_whole_or_gives_place_to_the_next(traced, caplog):
    assert traced("prepare", "old_send") == ["old_send"]
    assert caplog.messages == []


def test_a_missing_feature_is_named_once_and_costs_no_other(traced, caplog):
    assert traced("old_send", "Tool") == ["old_send"]
    (warning,) = caplog.messages
    assert "toy 1.0" in warning and "will not be recorded: tools. Releases 2.0 to 3.0" in warning


def test_a_module_of_the_apps_own_with_a_librarys_name_gets_no_warning(traced, caplog):
    assert traced("helper", metadata=False) == []
    assert caplog.messages == []


def test_a_loaded_target_is_found_while_a_finaliser_imports():
    def finaliser(frame, event, argument):
        with contextlib.suppress(ImportError):
            importlib.import_module("no_such_module")

    sys.setprofile(finaliser)
    try:
        found = resolve("importlib:import_module.__name__"), resolve("importlib")
    finally:
        sys.setprofile(None)
    assert found == ("import_module", importlib)

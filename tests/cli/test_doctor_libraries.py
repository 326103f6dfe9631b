import json

import pytest
from click.testing import CliRunner

from opentelemetry_prism.cli.main import main
from opentelemetry_prism.libraries import LIBRARIES


@pytest.fixture
def package(tmp_path, monkeypatch):
    """Adds a distribution to the path. The real libraries are turned off, which spares their import."""
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    enable(monkeypatch)

    def add(name, version, *, requires=(), source=None, entry_points=""):
        info = tmp_path / f"{name.replace('-', '_')}-{version}.dist-info"
        info.mkdir()
        lines = [f"Name: {name}", f"Version: {version}", *(f"Requires-Dist: {line}" for line in requires)]
        (info / "METADATA").write_text("\n".join(lines))
        (info / "entry_points.txt").write_text(entry_points)
        if source is not None:
            (tmp_path / f"{name.replace('-', '_')}.py").write_text(source)

    return add


def enable(monkeypatch, *names):
    others = [row.entry_point for row in LIBRARIES.values() if row.name not in names]
    monkeypatch.setenv("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", ",".join(others))


def verdict(name):
    report = json.loads(CliRunner().invoke(main, ["doctor", "--json"], catch_exceptions=False).stdout)
    (found,) = (item for item in report["findings"] if item["subject"].startswith(f"{name} "))
    return found["level"], found["detail"]


def test_a_client_that_nothing_traces_is_a_problem_until_something_does(package):
    package("xai-sdk", "1.0")
    level, detail = verdict("xai-sdk")
    assert level == "problem" and detail.startswith("not traced")
    plugin = "[opentelemetry_instrumentor]\nxai = other:Instrumentor"
    package("too-new", "1.0", requires=['xai-sdk>=2; extra == "instruments"'], entry_points=plugin)
    assert verdict("xai-sdk")[0] == "problem"
    package("other", "1.0", requires=['xai_sdk>=1; extra == "instruments"'], entry_points=plugin)
    assert verdict("xai-sdk") == ("ok", "traced by other")


def test_the_last_line_does_not_pass_over_a_library_that_is_turned_off(package):
    result = CliRunner().invoke(main, ["doctor"], catch_exceptions=False)
    assert "not traced: prism_openai is disabled" in result.stdout
    assert "No problem found" not in result.stdout


def test_an_upgrade_is_advised_only_while_no_package_rules_it_out(package, monkeypatch):
    enable(monkeypatch, "qdrant-client")
    package("qdrant-client", "0.1", source="")
    level, detail = verdict("qdrant-client")
    assert level == "problem" and detail.startswith("not traced") and "upgrade it to 1.15" in detail
    package("old-framework", "1.0", requires=["qdrant_client<1"])
    detail = verdict("qdrant-client")[1]
    assert "old-framework rules out" in detail and "upgrade" not in detail


def test_a_library_that_cannot_be_imported_is_not_called_traced(package, monkeypatch):
    enable(monkeypatch, "qdrant-client")
    package("qdrant-client", "1.16", source="import no_such_module")
    level, detail = verdict("qdrant-client")
    assert level == "problem" and "No module named 'no_such_module'" in detail


def test_a_release_that_lacks_one_hook_is_partly_traced(package, monkeypatch):
    enable(monkeypatch, "openai")
    remove = "lambda module: delattr(module.AsyncStream, '__stream__')"
    source = f"import wrapt; wrapt.register_post_import_hook({remove}, 'openai._streaming')"
    package("sitecustomize", "1.0", source=source)
    level, detail = verdict("openai")
    assert level == "problem" and detail.startswith("partly traced, without errors inside streams. ")


def test_an_untraced_framework_is_given_the_package_to_install(package, monkeypatch):
    name = "openinference-instrumentation-haystack"
    package("haystack-ai", "2.20")
    level, detail = verdict("haystack-ai")
    assert level == "problem" and f"`pip install {name}`" in detail
    plugin = "[opentelemetry_instrumentor]\nhaystack = other:Instrumentor"
    package(name, "1.0", requires=['haystack-ai>=2.18; extra == "instruments"'], entry_points=plugin)
    assert verdict("haystack-ai") == ("ok", f"traced by {name}")
    monkeypatch.setenv("OTEL_PYTHON_DISABLED_INSTRUMENTATIONS", "*")
    assert verdict("haystack-ai") == ("note", f"not traced: {name} is disabled")


def test_a_framework_that_is_too_old_for_its_instrumentor_is_told_so(package):
    name, plugin = (
        "openinference-instrumentation-agno",
        "[opentelemetry_instrumentor]\nagno = other:Instrumentor",
    )
    package("agno", "2.1")
    package(name, "1.0", requires=['agno>=2.7; extra == "instruments"'], entry_points=plugin)
    assert verdict("agno") == ("problem", f"not traced: {name} 1.0 needs agno>=2.7")


def test_a_framework_whose_tracing_is_off_by_default_is_given_its_variable(package, monkeypatch):
    variable = "SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS"
    package("semantic-kernel", "1.40")
    level, detail = verdict("semantic-kernel")
    assert level == "note" and f"{variable}=true" in detail
    monkeypatch.setenv(variable, "true")
    assert verdict("semantic-kernel")[0] == "ok"


def test_the_package_that_a_framework_needs_is_no_rival(package):
    for name in ("dspy", "openai"):
        plugin = f"[opentelemetry_instrumentor]\n{name} = other:Instrumentor"
        package(f"openinference-instrumentation-{name}", "1.0", entry_points=plugin)
    findings = json.loads(CliRunner().invoke(main, ["doctor", "--json"]).stdout)["findings"]
    rivals = [each["subject"] for each in findings if each["section"] == "rivals"]
    assert rivals == ["openinference-instrumentation-openai"]

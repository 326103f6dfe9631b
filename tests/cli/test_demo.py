from tests.support.processes import otel_prism, otel_prism_json, run_app


def test_demo_says_that_it_is_scripted_and_leaves_a_run_with_a_retry():
    output = otel_prism("demo").stdout
    run = otel_prism_json("show")
    assert "scripted model" in output and "attempt 2" in output and "otel-prism run --" in output
    assert otel_prism("show").stdout in output
    assert [s["name"] for s in run["spans"] if s["kind"] == "agent"] == [
        f"invoke_agent {name}" for name in ("planner", "researcher", "analyst")
    ]
    calls = [span["usage"] for span in run["spans"] if span["kind"] == "model" and "usage" in span]
    assert run["usage"]["input_tokens"] == sum(call["input_tokens"] for call in calls) > 0
    assert (run["status"], run["errors"]) == ("succeeded", 1)


def test_demo_reaches_the_configured_backend(receiver):
    otel_prism("demo", OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    scopes = [scope for each in otel_prism_json("export")["resourceSpans"] for scope in each["scopeSpans"]]
    stored = [span["name"] for scope in scopes for span in scope["spans"]]
    assert sorted(receiver.names) == sorted(stored)


def test_demo_leaves_delegation_a_failing_agent_a_stuck_request_and_a_lost_run():
    otel_prism("demo")
    window = otel_prism_json("window")
    assert {arrow["kind"] for arrow in window["arrows"]} == {"run", "delegation", "message"}
    assert window["totals"]["outcomes"]["lost"] == 1
    assert [x["kind"] for x in otel_prism_json("alerts")["open"]] == ["lost", "errors", "stuck", "waiting"]


def test_demo_needs_no_model_client_and_writes_where_dir_says(tmp_path, journal_dir):
    elsewhere = tmp_path / "else where"
    source = f"""
        import sys
        sys.modules["openai"] = sys.modules["anthropic"] = None
        from opentelemetry_prism.cli.main import main
        main(["demo", "--dir", {str(elsewhere)!r}])
    """
    assert f"otel-prism show --dir '{elsewhere}'" in run_app(source, instrument=False).stdout
    assert otel_prism_json("show", "--dir", elsewhere)["name"] == "planner"
    assert not journal_dir.exists()


def test_demo_names_the_setting_that_keeps_it_from_recording():
    assert "OTEL_SDK_DISABLED" in otel_prism("demo", status=1, OTEL_SDK_DISABLED="true").stderr
    assert "OTEL_TRACES_SAMPLER" in otel_prism("demo", status=1, OTEL_TRACES_SAMPLER="always_off").stderr

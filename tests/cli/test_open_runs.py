from tests.support.processes import otel_prism, otel_prism_json, run_app, start_app

IN_A_CALL = """
    import opentelemetry_prism as prism
    with prism.agent("worker"):
        with prism.model_call("gpt-4.1", "openai") as call:
            call.set_usage(10, 5)
        with prism.model_call("gpt-4.1", "openai"):
            pass
        with prism.model_call("gpt-4.1", "openai"):
            print(flush=True)
            input()
"""


def test_a_call_in_flight_is_not_said_to_have_reported_none_and_a_lost_length_is_the_least():
    with start_app(IN_A_CALL) as app:
        app.stdout.readline()
        assert "(without 1 call under way and 1 call that reported none)" in otel_prism("show").stdout
        app.kill()
    shown = otel_prism("show").stdout
    assert "lost after at least" in shown and "without 2 calls that reported none" in shown
    assert "took at least" in otel_prism("runs").stdout


def test_without_keeps_the_runs_behind_the_row_that_has_no_key():
    run_app("""
        import opentelemetry_prism as prism
        with prism.session("s", identity=prism.Identity(principal="ana")), prism.agent("known"):
            with prism.model_call("gpt-4.1", "openai"): pass
        with prism.workflow("nightly"), prism.model_call("gpt-4.1", "openai"): pass
    """)
    for key in ("user", "session", "agent"):
        assert [run["name"] for run in otel_prism_json("runs", "--without", key)["runs"]] == ["nightly"]
    assert "Choose from" in otel_prism("runs", "--without", "colour", status=2).stderr

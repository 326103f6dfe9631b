import time

from tests.support.processes import otel_prism, otel_prism_json, run_app

REAL_RUN = "import opentelemetry_prism as prism\nwith prism.agent('real'): pass"


def test_the_week_is_kept_apart_from_the_journal_and_never_delivered(receiver, journal_dir, tmp_path):
    week, endpoint = journal_dir / "demo-week", {"OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url}
    trajectories = tmp_path / "runs.jsonl"
    otel_prism("demo", "--week")  # The next one replaces it.
    printed = otel_prism("demo", "--week", OTEL_PRISM_TRAJECTORY_LOG_PATH=trajectories, **endpoint).stdout
    assert f"otel-prism ui --dir {week}" in printed
    assert otel_prism_json("runs")["total"] == 0
    assert not trajectories.exists()

    days = otel_prism_json("stats", "--by", "day", "--last", "7d", "--dir", week)
    assert len(days["rows"]) >= 7 and days["total"]["cost"]["amount"] > 1
    assert days["complete_from"] < (time.time() - 6.8 * 86_400) * 1000
    assert otel_prism_json("runs", "--status", "lost", "--dir", week)["total"] == 1

    # A program that is later pointed at the directory has its own span sent, and none of the demo's.
    run_app(REAL_RUN, OTEL_PRISM_DIR=week)
    for directory in (journal_dir, week):
        otel_prism("flush", "--redirect", "--dir", directory, **endpoint)
    assert receiver.names == ["invoke_agent real"]
    assert "has spans of its own" in otel_prism("demo", "--week", status=1).stderr
    assert otel_prism_json("show", "--dir", week)["name"] == "real"


def test_the_week_refuses_a_journal_that_is_in_use_and_live(tmp_path):
    run_app(REAL_RUN, OTEL_PRISM_DIR=tmp_path / "used")
    assert "Choose another --dir" in otel_prism("demo", "--week", "--dir", tmp_path / "used", status=1).stderr
    assert otel_prism_json("runs", "--dir", tmp_path / "used")["total"] == 1
    assert "--live" in otel_prism("demo", "--week", "--live", status=2).stderr

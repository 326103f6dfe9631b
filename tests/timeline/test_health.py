from datetime import timedelta, timezone

import pytest

from opentelemetry_prism.backports import UTC
from opentelemetry_prism.timeline import AlertTracker, digest, health
from tests.timeline.teams import ms

OK, FAIL = (-20, -19, None), (-20, -19, "Boom")
EARLY_FAIL = (-200, -99, "Boom")


def flags(window, name="a"):
    report = health(window)
    (agent,) = (agent for agent in report["agents"] if agent["name"] == name)
    return [flag["code"] for flag in agent["flags"]], report["ok"]


@pytest.mark.parametrize(
    ("runs", "expected"),
    [
        ([FAIL, FAIL], ([], True)),
        ([FAIL, FAIL, OK], (["errors"], False)),
        ([FAIL, OK, OK], ([], True)),
        ([FAIL, FAIL, OK, OK], (["errors"], False)),
        ([FAIL, FAIL, OK, OK, OK], ([], True)),
        ([EARLY_FAIL] * 3, (["errors"], False)),
        ([EARLY_FAIL] * 2 + [OK] * 4, (["errors"], False)),
        ([(-90, 0, None)], (["busy"], True)),
        ([(-89.999, 0, None)], ([], True)),
        ([(-500, None, None)], (["busy"], True)),
        ([(-500, -101, None)], (["idle"], True)),
    ],
)
def test_flags_from_runs(team, runs, expected):
    team.answer(team.ask("b", "a", -5), -4)
    for start, end, error in runs:
        team.run("a", start, end, error=error)
    assert flags(team.window()) == expected


@pytest.mark.parametrize(
    ("age", "worked_on", "waiting"),
    [(10, True, False), (10, False, True), (899, True, False), (900, True, True)],
)
def test_a_delegation_that_is_worked_on_is_a_wait_only_once_stuck(team, age, worked_on, waiting):
    task = team.delegate("b", -age, None, team.run("a", -age))
    if worked_on:
        team.switch(1)
        team.run("b", -age, None, team.span("POST", -age, None, task))
    codes, ok = flags(team.window())
    assert ("waiting" in codes, ok) == (waiting, not waiting)


def test_an_unanswered_message_is_the_senders_wait(team):
    request = team.ask("a", "b", -5)
    assert (flags(team.window()), flags(team.window(), "b")) == (
        (["idle", "waiting"], False),
        (["idle"], False),
    )
    team.answer(request, -1)
    assert flags(team.window()) == (["idle"], True)


def test_alerts_open_once_resolve_and_are_forgotten(team):
    request = team.ask("a", "b", -890)
    team.answer(request, 30)
    tracker, stuck = AlertTracker(), f"stuck:{1:032x}-{request:016x}"
    table = [
        (0, ["waiting:a"], [], True, False),
        (5, ["waiting:a"], [], False, False),
        (10, [stuck, "waiting:a"], [], True, False),
        (0, [stuck, "waiting:a"], [], False, True),
        (40, [], [stuck, "waiting:a"], True, False),
        (100, [], [stuck, "waiting:a"], False, False),
        (101, [], [], False, False),
    ]
    for to, *expected in table:
        alerts = tracker.update(team.window(to=to))
        ids = [sorted(alert["id"] for alert in alerts[state]) for state in ("open", "resolved")]
        assert [*ids, alerts["changed"], alerts["stale"]] == expected
        assert all(alert["since"] == ms(-890) for alert in alerts["open"])


def test_an_errors_alert_keeps_its_since_and_the_stuck_limit_can_be_set(team, monkeypatch):
    for _ in range(3):
        team.run("a", -20, -19, error="Boom")
    team.run("slow", -60)
    tracker = AlertTracker()
    tracker.update(team.window(to=-10))
    assert [(x["id"], x["since"]) for x in tracker.update(team.window())["open"]] == [("errors:a", ms(-10))]
    monkeypatch.setenv("OTEL_PRISM_STUCK_AFTER_MINUTES", "1")
    assert [x["kind"] for x in tracker.update(team.window())["open"]] == ["stuck", "errors"]
    assert team.window(stuck_after_ms=61_000)["stuck"] == []


def test_the_digest_has_what_is_known_and_nothing_else(team):
    run = team.run("lead", -60, -10, error="Boom")
    team.call(-60, -50, run, (1200, 30, 800))
    team.tool("web_search", -40, -30, run)
    team.run("aide", -5, -4.9)
    team.ask("lead", "aide", -7199.8)
    assert digest(team.window(), "Night shift", zone=UTC).split("\n\n") == [
        "**Night shift**",
        "2023-11-14 22:11:40 to 22:13:20 UTC (1m40s)",
        "- `lead`: 1 run, 1 failed, busy 50%; tokens 1,200 in, 30 out, 800 cached; tools `web_search` 1; "
        "1 request unanswered\n- `aide`: 1 run, busy <1%",
        "Team: 2 runs, 1 failed; tokens 1,200 in, 30 out, 800 cached; 1 tool call; 1 request unanswered",
        "Longest open wait: `lead` on `aide`, 2h00m\n",
    ]


def test_the_digest_is_on_the_readers_clock_with_both_dates_across_midnight(team):
    text = digest(team.window(900), zone=timezone(timedelta(hours=2)))
    assert text == "2023-11-14 23:58 to 2023-11-15 00:13 UTC+02:00 (15m)\n\nNo agent ran.\n"


def test_the_digest_cleans_names_again_and_keeps_the_title_text(team):
    team.run("a", -5, -4)
    window = team.window()
    window["lanes"][1]["label"] = "x`\n```\n[y](http://e)\x1b"
    text = digest(window, "**@all** <b> http://e\n# h")
    assert text.startswith("**\\*\\*\\@all\\*\\* b http\\://e \\# h**\n")
    assert "- `x y(http://e)`: 1 run" in text

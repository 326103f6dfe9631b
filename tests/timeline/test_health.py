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


def alerts(window):
    return [(alert["id"], alert["severity"]) for alert in AlertTracker().update(window)["open"]]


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
    [(60, True, False), (60, False, True), (899, True, False), (900, True, True)],
)
def test_a_delegation_that_is_worked_on_is_a_wait_only_once_stuck(team, age, worked_on, waiting):
    task = team.delegate("b", -age, None, team.run("a", -age))
    if worked_on:
        team.switch(1)
        team.run("b", -age, None, team.span("POST", -age, None, task))
    codes, ok = flags(team.window())
    assert ("waiting" in codes, ok) == (waiting, not waiting)


def test_an_unanswered_message_is_the_senders_wait_and_only_information_for_a_minute(team):
    request = team.ask("a", "b", -61)
    assert (flags(team.window()), flags(team.window(), "b")) == (
        (["waiting", "idle"], False),
        (["idle"], False),
    )
    assert flags(team.window(to=-1.001)) == (["idle", "waiting"], True)
    assert [alerts(team.window(to=to)) for to in (-1.001, -1)] == [
        [("waiting:a", "info")],
        [("waiting:a", "warning")],
    ]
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


def test_an_errors_alert_dates_from_the_first_failure_and_the_stuck_limit_can_be_set(team, monkeypatch):
    for end in range(-19, -9):
        team.run("a", -20, end, error="Boom")
    team.run("slow", -60)
    tracker = AlertTracker()
    assert [(x["id"], x["since"]) for x in tracker.update(team.window())["open"]] == [("errors:a", ms(-19))]
    monkeypatch.setenv("OTEL_PRISM_STUCK_AFTER_MINUTES", "1")
    assert [x["kind"] for x in tracker.update(team.window())["open"]] == ["errors", "stuck"]
    assert team.window(stuck_after_ms=61_000)["stuck"] == []


def test_a_lost_run_is_not_ok_until_its_end_leaves_the_window(team):
    team.call(-45, -40, team.run("a", -50))
    team.die()
    assert (flags(team.window()), alerts(team.window())) == ((["lost"], False), [("lost:a", "critical")])
    assert AlertTracker().update(team.window())["open"][0]["since"] == ms(-40)
    assert "**Lost** `a`: 1 run lost when a process died" in digest(team.window())
    assert [health(team.window(to=to))["ok"] for to in (-41, 60, 60.001)] == [True, False, True]


def test_a_stuck_request_flags_who_owes_the_answer_or_else_who_asked_a_remote_party(team):
    team.run("a", -900)
    assert [flags(team.window(to=to)) for to in (-1, 0)] == [(["busy"], True), (["stuck", "busy"], False)]
    team.ask("b", None, -900, **{"prism.message.remote": "desk"})
    assert flags(team.window(), "b") == (["stuck", "waiting", "idle"], False)


@pytest.mark.parametrize(
    ("limit", "turns", "end", "more", "runaway"),
    [
        (None, 49, None, {}, False),
        (None, 50, None, {}, True),
        (None, 50, -1, {}, False),
        (None, 50, None, {"prism.imported": True}, False),
        ("3", 3, None, {}, True),
        ("0", 50, None, {}, False),
    ],
)
def test_a_runaway_is_still_going_at_the_limit_of_turns(team, monkeypatch, limit, turns, end, more, runaway):
    monkeypatch.setenv("OTEL_PRISM_RUNAWAY_TURNS", limit or "")
    run = team.run("a", -80, end, **more)
    aide = team.run("aide", -75, -5, run)
    for turn in range(turns):
        team.call(turn - 70, turn - 69.8, aide if turn % 2 else run, error="Busy", **{"prism.attempt": 1})
        team.call(turn - 69.7, turn - 69.5, aide if turn % 2 else run, **{"prism.attempt": 2})
    assert flags(team.window()) == (["runaway"] * runaway, not runaway)
    assert alerts(team.window()) == [("runaway:a", "critical")] * runaway
    assert (f"still going after {turns} turns" in digest(team.window())) == runaway
    assert health(team.window(to=-69.9))["ok"]
    team.die()
    assert "runaway" not in flags(team.window())[0]


def stuck_lanes(window):
    return sorted(x["lane"] for x in AlertTracker().update(window)["open"] if x["kind"] == "stuck")


def test_one_hang_is_one_stuck_alert_about_the_innermost_request(team):
    node = team.span("prism.workflow.node", -999, None, team.workflow("w", -1000))
    lead = team.run("lead", -998, None, node)
    assert stuck_lanes(team.window()) == ["agent:lead"]
    assert health(team.window())["workflows"][0]["flags"][0]["code"] == "stuck"
    aide = team.run("aide", -996, None, team.delegate("aide", -997, None, lead))
    assert stuck_lanes(team.window()) == ["agent:aide"]
    request = team.ask("aide", "expert", -995, parent=aide)
    assert stuck_lanes(team.window()) == ["agent:expert"]
    team.answer(request, -5)
    assert stuck_lanes(team.window()) == ["agent:aide"]


def test_separate_hangs_in_one_trace_each_have_an_alert(team):
    app = team.span("request", -1001, None)
    both = team.workflow("both", -1000, None, app)
    team.run("a", -999, None, both)
    team.run("b", -999, None, both)
    team.run("young", -5, None, team.workflow("slow", -1000, None, app))
    assert stuck_lanes(team.window()) == ["agent:a", "agent:b", "workflow:slow"]


def test_an_alert_that_gives_way_to_one_beneath_it_is_not_resolved(team):
    team.run("a", -900, None, team.workflow("w", -1000))
    tracker = AlertTracker()
    before, after = (tracker.update(team.window(to=to)) for to in (-1, 0))
    assert [x["lane"] for x in (*before["open"], *after["open"])] == ["workflow:w", "agent:a"]
    assert (after["resolved"], after["changed"]) == ([], True)


def test_a_workflow_has_health_alerts_and_lines_of_its_own(team):
    for _ in range(3):
        team.workflow("a", -20, -19, error="Boom")
    team.run("a", -20, -19)
    stuck = team.workflow("slow", -900)
    report = health(team.window())
    assert (report["ok"], report["agents"][0]["flags"]) == (False, [])
    assert [(x["lane"], x["flags"][0]["code"]) for x in report["workflows"]] == [
        ("workflow:a", "errors"),
        ("workflow:slow", "stuck"),
    ]
    assert [id for id, _ in alerts(team.window())] == ["errors:workflow:a", f"stuck:{1:032x}-{stuck:016x}"]
    assert "- `a (workflow)`: 3 runs, 3 failed, busy 1%" in digest(team.window())


def test_the_digest_leads_from_lone_calls_to_their_runs(team):
    team.call(-9, -8, None)
    assert "1 model call outside any agent or workflow: see `otel-prism runs`." in digest(team.window())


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
        "Longest open wait: `lead` on `aide`, 2h00m",
        "- **Stuck** `aide`: 1 request unanswered for up to 2h00m\n",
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
    assert "- `a (x y(http://e))`: 1 run" in text

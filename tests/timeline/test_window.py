import json
import time
from collections import Counter

import pytest

import opentelemetry_prism as prism
from opentelemetry_prism.timeline import drawing
from tests.timeline.teams import by_name, ms


@pytest.mark.parametrize(
    ("runs", "busy"),
    [
        ([(-50, -40)], 10),
        ([(-50, -30), (-40, -20)], 30),
        ([(-50, -10), (-40, -30)], 40),
        ([(-500, -90)], 10),
        ([(-10, 50)], 10),
        ([(-500, 500)], 100),
        ([(-30, None), (-50, -20), (-10, None)], 50),
    ],
)
def test_utilization_is_the_union_of_runs_clipped_to_the_window(team, runs, busy):
    for start, end in runs:
        team.run("a", start, end)
    (used,) = team.window()["utilization"]
    assert (used["busy_ms"], used["share"]) == (busy * 1000, busy / 100)


def test_a_run_is_split_into_model_tool_and_other_time(team):
    run = team.run("a", -60, -10)
    team.call(-60, -50, run, (30, 12, 4), model="first")
    team.call(-25, -20, team.tool("search", -40, -20, run), (10, 1), model="last")
    team.tool("search", -19, -18, team.run("b", -20, -10), error="KeyError")
    window = team.window()
    a, b = window["utilization"]
    assert (a["model_ms"], a["tool_ms"], a["other_ms"]) == (15_000, 15_000, 20_000)
    assert ("model_ms" in b, b["other_ms"]) == (False, 9000)
    assert [run.get("model") for run in window["runs"]] == ["last", None]
    assert [(agent["tokens"], agent["tools"]) for agent in window["agents"]] == [
        (
            {"input_tokens": 40, "output_tokens": 13, "cache_read_tokens": 4},
            [{"name": "search", "calls": 1, "errors": 0}],
        ),
        ({}, [{"name": "search", "calls": 1, "errors": 1}]),
    ]


@pytest.mark.parametrize(
    ("seconds", "to"), [(29.9, 0), (86_401, 0), (float("nan"), 0), (60, 10**10), (60, -2e9)]
)
def test_a_window_out_of_range_is_refused(team, seconds, to):
    with pytest.raises(ValueError, match="window"):
        team.window(seconds, to)


def test_the_default_window_is_the_last_quarter_of_an_hour():
    window = prism.timeline.window()
    assert (window["window_ms"], window["lanes"], window["trace"]["shorter"]) == (900_000, [], True)
    assert window["to_ms"] == pytest.approx(time.time() * 1000, abs=60_000)


def test_root_runs_delegations_and_messages_are_requests(team):
    lead = team.run("lead", -90, -10)
    team.run("aide", -80, -60, team.delegate("aide", -80, -60, lead))
    team.run("inner", -50, -40, team.tool("ask", -50, -40, lead))
    team.answer(team.ask("lead", "aide", -30), -26)
    team.ask("lead", "aide", -20)
    window = team.window()
    assert [(x["kind"], x["sender"], x["recipient"], x.get("end_ms")) for x in window["arrows"]] == [
        ("run", "you", "agent:lead", ms(-10)),
        ("delegation", "agent:lead", "agent:aide", ms(-60)),
        ("message", "agent:lead", "agent:aide", ms(-26)),
        ("message", "agent:lead", "agent:aide", None),
    ]
    keys = ("sender", "requests", "answered", "unanswered", "mean_latency_ms")
    assert [tuple(map(edge.get, keys)) for edge in window["edges"]] == [
        ("agent:lead", 3, 2, 1, 12_000),
        ("you", 1, 1, 0, 80_000),
    ]
    assert window["totals"]["runs"] == 3


def test_a_past_window_shows_things_as_they_stood(team):
    team.run("a", -50, 50, error="Boom")
    team.answer(team.ask("a", "b", -40), 40)
    team.run("later", 10, 20)
    window = team.window()
    assert [(run["status"], run.get("end_ms"), run.get("error")) for run in window["runs"]] == [
        ("running", None, None)
    ]
    assert (by_name(window)["a"]["waiting"], window["totals"]["failed"]) == (1, 0)
    assert team.window(to=60)["open_requests"] == []


def test_the_twenty_requests_open_longest_are_listed(team):
    for number in range(30):
        team.ask("a", "b", -number)
    window = team.window()
    assert [wait["start_ms"] for wait in window["open_requests"]] == [ms(at) for at in range(-29, -9)]
    assert window["edges"][0]["unanswered"] == 30


def test_a_dead_writers_open_spans_are_lost_at_its_last_record(team):
    run = team.run("a", -50)
    team.call(-45, -40, run)
    assert [bar["status"] for bar in team.window()["runs"]] == ["running"]
    team.die()
    window = team.window()
    assert [(bar["status"], bar["end_ms"]) for bar in window["runs"]] == [("lost", ms(-40))]
    assert (window["totals"]["outcomes"], window["open_requests"]) == ({"lost": 1}, [])
    assert window["utilization"][0]["busy_ms"] == 10_000


def test_a_lost_request_is_not_answered_and_in_no_mean(team):
    team.run("a", -90, -80)
    team.call(-45, -40, team.delegate("b", -48, None, team.run("a", -50)))
    team.die()
    keys = ("recipient", "requests", "answered", "lost", "unanswered", "mean_latency_ms")
    assert [tuple(map(edge.get, keys)) for edge in team.window()["edges"]] == [
        ("agent:a", 2, 1, 1, 0, 10_000),
        ("agent:b", 1, 0, 1, 0, None),
    ]


def test_a_real_wait_comes_before_any_number_of_runs_under_way(team):
    for number in range(60):
        team.run("a", -90 + number)
    team.ask("a", "b", -5)
    window = team.window()
    assert ([x["kind"] for x in window["waits"]], window["open_count"]) == (["message"] + ["run"] * 49, 61)


def test_a_workflow_under_no_agent_has_a_lane_and_leaves_the_agents_counts_alone(team):
    flow = team.workflow("flow", -60, -10)
    team.call(-60, -50, team.workflow("inner", -60, -50, flow), (30, 5))
    team.tool("search", -50, -45, flow)
    run = team.run("a", -40, -20, flow)
    team.call(-40, -30, team.workflow("the agent's", -40, -30, run), (7, 1))
    window = team.window()
    flows = window["workflows"]
    assert [[lane["id"] for lane in x["lanes"]] for x in (window, flows)] == [
        ["you", "agent:a"],
        ["you", "workflow:flow"],
    ]
    assert [tuple(map(x["totals"].get, ("runs", "tool_calls", "tokens"))) for x in (window, flows)] == [
        (1, 0, {"input_tokens": 7, "output_tokens": 1}),
        (1, 1, {"input_tokens": 30, "output_tokens": 5}),
    ]
    (used,) = flows["utilization"]
    assert (used["model_ms"], used["tool_ms"], used["other_ms"]) == (10_000, 5000, 35_000)
    assert (window["trace"]["calls_outside_agents"], window["trace"]["lone_calls"]) == (1, 0)


def test_lanes_have_local_names_and_never_a_session_id_or_a_hash(team):
    team.name("0123456789ab", "Night shift")
    team.run("a", -9, -8, **{"prism.agent.label": "0123456789ab", "prism.agent.group": "0123456789ab"})
    team.run("b", -9, -8, **{"prism.agent.label": "ffffffffffff", "prism.agent.group": "ffffffffffff"})
    team.run("sess-1", -9, -8, **{"gen_ai.conversation.id": "sess-1"})
    team.run(None, -9, -8)
    team.ask("a", None, -5, **{"prism.message.remote": "0123456789ab"})
    window = team.window()
    assert [
        (lane["kind"], lane.get("label", lane["name"]), lane.get("members")) for lane in window["lanes"]
    ] == [
        ("you", "You", None),
        ("agent", "Night shift", None),
        ("agent", "b", None),
        ("agent", "Removed agent", None),
        ("group", "Night shift", ["agent:a"]),
        ("group", "Removed group", ["agent:b"]),
        ("remote", "Night shift", None),
    ]
    assert list(by_name(window, "utilization")) == ["a", "b", "Removed agent"]


@pytest.mark.parametrize(
    ("name", "error", "run_id", "expected"),
    [
        ("a", "app.Boom", "r-1", ("agent:a", "app.Boom", "r-1")),
        ("<b>\x1b[31m\u202ex", "f.<locals>.Boom", "r 1", ("agent:b31mx", "f.Boom", None)),
        ("` ` `\n~~~", "it said: secret", "<i>", ("agent:Removed agent", "UNKNOWN", None)),
        ("研究者 مساعد", "429", "r", ("agent:研究者 مساعد", "429", "r")),
        ("x" * 500, "x" * 500, "x" * 500, ("agent:" + "x" * 79 + "…", "UNKNOWN", None)),
    ],
)
def test_names_codes_and_ids_are_cleaned(team, name, error, run_id, expected):
    team.run(name, -9, -8, error=error, **{"prism.run.id": run_id})
    (run,) = team.window()["runs"]
    assert (run["lane"], run["error"], run.get("run_id")) == expected


@pytest.mark.parametrize(
    ("own", "calls", "expected"),
    [
        ({"gen_ai.usage.input_tokens": 30}, [(30, 5)], {"input_tokens": 30, "output_tokens": 5}),
        ({"gen_ai.usage.input_tokens": 30}, [()], {"input_tokens": 30}),
        ({"prism.run.usage.input_tokens": 50}, [(30, 5)], {"input_tokens": 50, "output_tokens": 5}),
    ],
)
def test_a_runs_own_total_counts_once_with_its_calls(team, own, calls, expected):
    run = team.new_id()
    for tokens in calls:
        team.call(-9, -8, run, tokens)
    team.switch(0, new_segment=True)
    team.run("a", -10, -5, id=run, **own)
    assert team.window()["totals"]["tokens"] == team.window(fresh=True)["totals"]["tokens"] == expected


def test_a_call_seen_by_two_instrumentations_counts_once(team):
    run = team.run("a", -10, -5)
    team.call(-9, -8, team.call(-9, -8, run, (30, 5)), (30, 5))
    team.call(-7, -6, None, (99, 9))
    window = team.window()
    assert window["totals"]["tokens"] == {"input_tokens": 30, "output_tokens": 5}
    assert window["trace"]["calls_outside_agents"] == 1


def test_the_trace_says_when_it_is_sampled_or_shorter_than_the_window(team):
    team.run("a", -10, -5)
    assert [team.window()["trace"][flag] for flag in ("sampled", "shorter", "truncated")] == [False] * 3
    team.sampled()
    assert team.window()["trace"]["sampled"]
    assert team.window(to=-(2 * 10**6))["trace"]["shorter"]


def test_thinning_keeps_totals_and_rare_failures(team, monkeypatch):
    monkeypatch.setattr(drawing, "MAX_DRAWN", 50)
    for number in range(900):
        team.run("a", -number / 10 - 0.05, -number / 10, error="Boom" if number % 300 == 7 else None)
    window = team.window()
    assert 20 < len(window["runs"]) <= 50
    assert sum(run["status"] == "failed" for run in window["runs"]) == window["totals"]["failed"] == 3
    assert (window["totals"]["runs"], window["trace"]["truncated"]) == (900, True)
    assert window["utilization"][0]["busy_ms"] == 45_000
    assert max(window["utilization"][0]["profile"]) == pytest.approx(0.5, abs=0.05)


@pytest.mark.parametrize("failures", [90, 300])
def test_thinning_keeps_every_failure_before_any_success_evenly_over_time(team, monkeypatch, failures):
    monkeypatch.setattr(drawing, "MAX_DRAWN", 100)
    for number in range(600):
        team.run(f"agent {number % 150}", -number / 6 - 0.05, -number / 6)
    for number in range(failures):
        team.run("bad", -100 * number / failures - 0.05, -100 * number / failures, error="Boom")
    window = team.window()
    for drawn in (window["runs"], window["arrows"]):
        assert (len(drawn), sum(x["status"] == "failed" for x in drawn)) == (100, min(failures, 100))
        quarters = Counter((ms(0) - x["end_ms"]) // 25_000 for x in drawn)
        assert all(15 <= quarters[quarter] <= 35 for quarter in range(4))


def test_thousands_of_agents_with_long_names_give_a_small_reply(team):
    for number in range(3000):
        name = f"{number} " + "研" * 90
        team.tool(name, -9, -8, team.run(name, -9, -8, error="x" * 120), error="x" * 120)
    window = team.window()
    assert len(json.dumps(window, indent=2)) < 2_000_000
    assert (window["totals"]["runs"], window["trace"]["thinned"]) == (3000, True)


def test_a_nested_model_adds_its_tokens_and_hides_no_call(team):
    call = team.call(-60, -50, team.run("a", -60, -10), (30, 12), model="asked")
    team.call(-50, -50, call, (5, 1), model="advisor", **{"prism.call.nested": True})
    window = team.window()
    assert window["agents"][0]["tokens"] == {"input_tokens": 35, "output_tokens": 13}
    assert window["runs"][0]["model"] == "asked"

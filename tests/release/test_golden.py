"""Every reading command and route says what commit 60b3430 said, about a journal which that commit wrote.

Keys may be added. Any other difference is a fault, unless CORRECTIONS or golden/revisions.py names it.
golden/story.py has the runs.
"""

import gzip
import json
from collections import Counter

import pytest

import opentelemetry_prism as prism
from tests.release.golden.reading import ANSWERS, at, unpacked
from tests.release.golden.revisions import revised

RELEASED = json.loads(gzip.decompress(ANSWERS.read_bytes()))

LAYERED, HOUR, DAY = (f"--last {length}m --to {at(end)}" for length, end in ((5, 44), (60, 60), (1440, 1400)))
RESUMED_TRACE = "cff3ee88e578067ef7a844a07b18c1f7"
# By name: for each question, the right value at each place. A text of several lines is a list of them.
CORRECTIONS = {
    "currencies are in order of their names, not in the order in which they were read": {
        question: {
            "body.session.costs.0.currency": "EUR",
            "body.session.costs.0.amount": 0.5,
            "body.session.costs.1.currency": "USD",
            "body.session.costs.1.amount": 0.001792,
        }
        for question in (
            "runs --session chat-2",
            "runs --session chat-2 --limit 1",
            "/api/runs?session=chat-2",
        )
    },
    "the trace id of a resumed run's first part gives the whole run, as its run id does": {
        question: {
            "body.duration_ms": 12012.0,
            "body.turns.model": 2,
            "body.provider_attempts": 2,
            "body.usage.input_tokens": 330,
            "body.usage.output_tokens": 33,
            "body.cost.amount": 0.000462,
            "body.status": "succeeded",
            "body.spans": "a list of 4",
        }
        for question in (f"show {RESUMED_TRACE}", f"/api/runs/{RESUMED_TRACE}")
    },
    "a mounted panel names no printed URL": {
        "/api/trajectories?token=wrong": {
            "body.error": "This needs the panel's token. "
            "Open the panel's address with #token= and the token that create_app() was given."
        }
    },
    "a call under another library's chat span counts once": {
        f"window {LAYERED}": {
            "body.agents.0.tokens.input_tokens": 100,
            "body.agents.0.tokens.output_tokens": 10,
            "body.totals.tokens.input_tokens": 100,
            "body.totals.tokens.output_tokens": 10,
            "body.utilization.0.model_ms": 2002.0,
            "body.utilization.0.other_ms": 2011.0,
        },
        **{
            f"window {period}": {
                "body.agents.8.tokens.input_tokens": 100,
                "body.agents.8.tokens.output_tokens": 10,
                "body.totals.tokens.input_tokens": 6492,
                "body.totals.tokens.output_tokens": 831,
                "body.utilization.8.model_ms": 2002.0,
                "body.utilization.8.other_ms": 2011.0,
            }
            for period in (HOUR, DAY)
        },
        f"digest {LAYERED}": {
            "body.markdown.2": "- `layered`: 1 run, busy 1%; tokens 100 in, 10 out",
            "body.markdown.5": "Team: 1 run; tokens 100 in, 10 out; 1 request unanswered",
        },
        **{
            f"digest {period}": {
                "body.markdown.13": "- `layered`: 1 run, busy <1%; tokens 100 in, 10 out",
                "body.markdown.23": "Team: 26 runs, 5 failed; tokens 6,492 in, 831 out, 900 cached; "
                "12 tool calls; 1 request unanswered",
            }
            for period in (HOUR, DAY)
        },
    },
}


@pytest.fixture
def ask(tmp_path):
    with unpacked(tmp_path) as ask:
        yield ask


def places(value, place):
    """Each value by its place. A list also gives its length, so that only keys can be added unnoticed."""
    if isinstance(value, str) and "\n" in value:
        value = value.split("\n")
    if isinstance(value, dict):
        yield place, "an object"
        for key, inner in value.items():
            yield from places(inner, f"{place}.{key}".lstrip("."))
    elif isinstance(value, list):
        yield place, f"a list of {len(value)}"
        for index, inner in enumerate(value):
            yield from places(inner, f"{place}.{index}")
    else:
        yield place, value


def differences(expected, answer):
    """For each place that differs, what was expected and what is there."""
    found = dict(places(answer, ""))
    pairs = {place: (value, found.get(place, "(absent)")) for place, value in expected.items()}
    return {
        place: (value, now)
        for place, (value, now) in pairs.items()
        if value != now or isinstance(value, bool) != isinstance(now, bool)
    }


@pytest.mark.parametrize("group", RELEASED)
def test_answers_are_as_released(group, ask):
    changed = []
    for question, released in RELEASED[group].items():
        corrected = {place for correction in CORRECTIONS.values() for place in correction.get(question, ())}
        answer = revised(question, released)
        expected = {place: value for place, value in places(answer, "") if place not in corrected}
        changed += [
            f"{question}: {place} was {before!r}, and is {now!r}"
            for place, (before, now) in differences(expected, ask(question)).items()
        ]
    assert not changed, "\n".join([f"{len(changed)} differences", *changed[:60]])


@pytest.mark.parametrize("name", CORRECTIONS)
def test_corrected_answers_have_the_right_value(name, ask):
    wrong = {question: differences(right, ask(question)) for question, right in CORRECTIONS[name].items()}
    assert not any(wrong.values()), wrong


@pytest.mark.parametrize(
    ("start", "end"),
    [
        pytest.param(0, 5, id="a team"),
        pytest.param(0, 19, id="lost and resumed runs, and their own totals"),
        pytest.param(29, 35, id="dialects"),
        pytest.param(39, 44, id="a call under another library's chat span"),
        pytest.param(47, 50, id="an imported stream"),
    ],
)
def test_a_windows_totals_are_the_sum_of_its_runs_summaries(start, end, ask):
    """Each range holds its runs whole, and no call outside an agent, which a window leaves out."""
    runs = [run for run in ask("runs")["body"]["runs"] if at(start) <= run["start_ms"] < at(end)]
    summed = sum((Counter(run.get("usage", {})) for run in runs), Counter())
    totals = ask(f"window --last {end - start}m --to {at(end)}")["body"]["totals"]
    assert summed["input_tokens"] > 0
    for field in {"input_tokens", "output_tokens", "cache_read_tokens", *totals["tokens"]}:
        assert totals["tokens"].get(field) == summed.get(field), field
    assert totals["tool_calls"] == sum(run["tool_calls"] for run in runs)


def test_a_window_that_the_release_saved_is_judged_as_a_new_one_is(ask):
    saved = {question: x["body"] for question, x in RELEASED["window"].items() if "agents" in x["body"]}
    assert any(window["stuck"] for window in saved.values())
    for question, window in saved.items():
        new = ask(question)["body"]
        assert prism.timeline.health(window)["agents"] == prism.timeline.health(new)["agents"], question
        opened = {alert["id"] for alert in prism.timeline.AlertTracker().update(window)["open"]}
        assert opened <= {alert["id"] for alert in prism.timeline.AlertTracker().update(new)["open"]}
        assert ("No agent ran" in prism.timeline.digest(window)) == (not window["agents"])

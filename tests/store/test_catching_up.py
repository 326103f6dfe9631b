"""However the journal is cut up, read or stored, a window is the same."""

import random
import sqlite3
import stat
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import pytest
from hypothesis import given
from hypothesis import strategies as st

import opentelemetry_prism as prism
from opentelemetry_prism.store import database, segments
from opentelemetry_prism.timeline.slices import Cover, covered_after
from tests.store.answers import remove_store
from tests.support.processes import otel_prism
from tests.timeline.teams import Team, by_name


@given(st.lists(st.tuples(st.integers(0, 79), st.integers(0, 40)), max_size=12), st.lists(st.integers(0, 80)))
def test_coverage_over_slices_is_the_size_of_the_union(spans, times):
    intervals = [(end - length, end) for end, length in spans]
    slices = [[each for each in intervals if each[1] // 20 == number] for number in range(4)]
    covered = {at for start, end in intervals for at in range(start, end)}
    expected = [sum(at >= time for at in covered) for time in sorted(times)]
    assert covered_after([Cover(each) for each in slices if each], sorted(times), 80) == expected


@pytest.fixture
def decoded(monkeypatch):
    found, decode = [], segments.decode_span
    monkeypatch.setattr(segments, "decode_span", lambda stored: found.append(1) or decode(stored))
    return found


def story(team, chance):
    """The writes of some runs, in an order that has nothing to do with their times."""
    writes = []
    for _ in range(12):
        lead, request, task, aide, app = (team.new_id() for _ in range(5))
        at, tokens = chance.randrange(-200, 20), (chance.randrange(99), 3)
        reply = {"prism.message.length": 7}
        writes += [
            (team.run, ("lead", at, at + 30), {"id": lead, "error": chance.choice([None, "Boom"])}),
            (team.span, ("own work", at, at + 25, lead), {"id": app}),
            (
                team.span,
                ("prism.agent.delegate", at, at + 20, app),
                {"id": task, "prism.delegate.target": "aide"},
            ),
            (team.run, ("aide", at + 1, at + 19, task), {"id": aide}),
            (team.call, (at + 2, at + 9, aide, tokens), {"id": team.new_id()}),
            (team.tool, ("search", at + 21, at + 24, app), {"id": team.new_id()}),
            (team.ask, ("lead", "aide", at), {"id": request}),
            *[(team.span, ("prism.message.reply", at + 60, at + 60, request), reply)] * chance.randrange(2),
        ]
    chance.shuffle(writes)
    return writes


def comparable(window):
    lists = {part: sorted(window[part], key=repr) for part in ("runs", "tools", "arrows")}
    agents = [
        agent | {"failures": [run["end_ms"] for run in agent["failures"]]} for agent in window["agents"]
    ]
    return window | lists | {"agents": agents, "trace": None}


@pytest.mark.parametrize("seed", range(8))
def test_segments_processes_repeats_and_the_store_change_nothing(team, tmp_path, seed):
    plain = Team(tmp_path / "plain")
    for write, arguments, options in story(plain, random.Random(seed)):
        write(*arguments, **options)
    chance = random.Random(seed)
    writes = story(team, chance)
    for write, arguments, options in writes + writes[:5]:
        team.switch(chance.randrange(3), new_segment=chance.random() < 0.2)
        write(*arguments, **options)
        if chance.random() < 0.3:
            team.window(chance.choice([30, 300]), chance.randrange(-150, 50), fresh=chance.random() < 0.2)
    for seconds, to in ((100, 0), (30, -120), (400, 100)):
        found = [team.window(seconds, to), team.window(seconds, to, fresh=True)]
        remove_store(team.directory)
        found.append(team.window(seconds, to, fresh=True))
        assert list(map(comparable, found)) == [comparable(plain.window(seconds, to))] * 3
    plain.close()


def test_a_call_under_the_apps_open_span_finds_its_run_by_id(team):
    team.run("a", -50, **{"prism.run.id": "r1"})
    team.call(-40, -30, team.new_id(), (30, 12), **{"prism.run.id": "r1"})
    assert by_name(team.window())["a"]["tokens"]["input_tokens"] == 30


def test_an_old_segment_is_not_decoded_but_its_open_request_shows(team, decoded):
    for _ in range(50):
        team.run("old", -4000, -3900)
    team.name("0123456789ab", "Legal")
    team.ask("a", None, -3900, **{"prism.message.remote": "0123456789ab"})
    team.ask("a", "forgotten", -90_000)
    late = team.ask("a", "b", -3900)
    team.backdate(-3900)
    team.switch(0, new_segment=True)
    team.answer(late, -5)
    window = team.window()
    assert [wait["recipient"] for wait in window["stuck"]] == ["remote:Legal"]
    assert (len(decoded), len(window["arrows"])) == (4, 2)
    team.window()
    assert len(decoded) == 4
    team.run("new", -3, -2)
    assert team.window()["totals"]["runs"] == 1
    assert team.window(5000)["totals"]["runs"] == 51


def test_a_run_that_began_before_the_window_has_its_earlier_calls_read(team):
    run = team.new_id()
    team.call(-4000, -3900, run, (30, 5))
    team.backdate(-3900)
    team.switch(0, new_segment=True)
    team.run("a", -4000, -5, id=run, **{"prism.run.usage.input_tokens": 50})
    assert team.window()["totals"]["tokens"] == {"input_tokens": 20}


def test_a_long_live_run_is_not_worked_out_whole_at_each_poll(team, decoded):
    run = team.run("a", -90)
    for number in range(3000):
        team.call(-80 + number / 100, -80 + number / 100, run, (1, 1))
    team.window()
    decoded.clear()
    team.switch(0, new_segment=True)
    team.run("a", -90, id=run)
    team.call(-2, -1, run, (1, 1))
    (listed,) = prism.timeline.open_journal(team.directory).runs()
    assert (listed.status, listed.turns.model, listed.usage.input_tokens) == ("running", 3001, 3001)
    assert len(decoded) < 300


def cut_short(path):
    path.write_bytes(path.read_bytes()[:9000])


def overwrite(path):
    path.write_bytes(path.read_bytes()[:8192].ljust(path.stat().st_size, b"\xff"))


def give_another_version(path):
    db = sqlite3.connect(path)
    db.executescript("PRAGMA user_version = 7; DELETE FROM spans")
    db.close()


@pytest.mark.parametrize("harm", [cut_short, overwrite, give_another_version, lambda path: path.unlink()])
def test_a_store_that_cannot_be_used_is_made_again(team, harm):
    team.run("a", -50, -40)
    (team.directory / "index-none-none-0-1").touch()
    expected = team.window()
    (store,) = team.directory.glob("store-*")
    assert (stat.S_IMODE(store.stat().st_mode), list(team.directory.glob("index*"))) == (0o600, [])
    harm(store)
    assert team.window() == expected
    assert sqlite3.connect(store).execute("SELECT count(*) FROM spans").fetchone() == (1,)


def test_where_no_store_can_be_written_one_is_kept_in_memory(team):
    (team.directory / "store.lock").mkdir()  # Root may write anywhere, but cannot open this.
    journal = prism.timeline.open_journal(team.directory)
    for count in (1, 2):
        team.run("a", -50, -40)
        assert (journal.runs().total, team.window()["totals"]["runs"]) == (count, count)
        assert journal.connect().execute("SELECT count(attributes) FROM spans").fetchone() == (count,)
    assert not list(team.directory.glob("store-*"))


def test_a_store_past_its_allowance_gives_way_to_one_in_memory(team, monkeypatch):
    monkeypatch.setenv("OTEL_PRISM_JOURNAL_MAX_BYTES", "65536")
    monkeypatch.setattr(database, "_MIN_ALLOWANCE", 0)
    for _ in range(2500):
        team.run("a", -50, -40)
    assert prism.timeline.open_journal(team.directory).runs().total == 2500
    assert not list(team.directory.glob("store-*"))


def test_other_prices_get_a_store_of_their_own_and_two_are_kept(team, tmp_path, monkeypatch):
    team.call(-9, -8, None, (10**6, 0))
    monkeypatch.setenv("OTEL_PRISM_PRICES", str(prices := tmp_path / "prices.json"))
    for rate in (1, 20, 300):
        prices.write_text(f'{{"models": {{"m1": {{"input": {rate}, "output": 0}}}}}}')
        assert prism.timeline.open_journal(team.directory).runs().sum.cost.amount == rate
    assert len(list(team.directory.glob("store-*"))) == 2


def test_readers_work_at_once_beside_a_writer(team):
    script = "import sys, opentelemetry_prism as p; j = p.timeline.open_journal(sys.argv[1])\n"
    script += "while (n := j.runs().total) < 100: pass\nprint(n)"
    team.run("a", -50, -40)
    command = [sys.executable, "-c", script, team.directory]
    with ThreadPoolExecutor(3) as pool:
        readers = [pool.submit(subprocess.check_output, command, timeout=100) for _ in range(3)]
        for number in range(99):
            team.switch(number % 2, new_segment=number % 20 == 0)
            team.run("a", -50, -40)
            assert team.window()["totals"]["runs"] == number + 2
    assert [reader.result().strip() for reader in readers] == [b"100"] * 3


def test_the_host_is_in_the_journal_and_is_not_exported(journal_dir):
    script = "import opentelemetry_prism as p, socket\nsocket.gethostname = lambda: 'desk-7'\n"
    subprocess.run(
        [sys.executable, "-c", f"{script}p.configure(instrument=False)\np.agent('a').start().end()"]
    )
    assert [run.host for run in prism.timeline.open_journal().runs(host="desk-7")] == ["desk-7"]
    exported = otel_prism("export").stdout
    assert "invoke_agent" in exported
    assert "desk-7" not in exported

"""Readers say how many records they could not read."""

import json

import pytest
from click.testing import CliRunner

import opentelemetry_prism as prism
from opentelemetry_prism.cli.main import main
from opentelemetry_prism.journal.format import Kind, frame
from tests.store.answers import answers, remove_store
from tests.support.processes import otel_prism
from tests.timeline.teams import Team, ms

NOTE = "About 2 damaged records in the journal could not be read, so totals may be too low."
RANGE = ("--last", "5m", "--to", str(ms(0)))


@pytest.fixture
def team(journal_dir):
    made = Team(journal_dir)
    yield made
    made.close()


def record(team, at, *models):
    run = team.new_id()
    for model in models:
        team.call(at, at + 1, run, (100, 1), model)
    team.run("a", at, at + 2, id=run)


def alter(team):
    for path in team.directory.rglob("*.seg"):
        path.write_bytes(path.read_bytes().replace(b"doomed", b"broken"))


def damaged(team):
    journal = prism.timeline.open_journal(team.directory)
    documents = team.window()["trace"], journal.runs().to_dict(), journal.stats("model").to_dict()
    (count,) = {document.get("damaged_records", "absent") for document in documents}
    return count


def output(*arguments):
    return CliRunner().invoke(main, arguments, catch_exceptions=False, env={"COLUMNS": "200"}).stdout


def test_each_reader_says_once_that_records_are_damaged(team):
    record(team, -50, "doomed", "doomed", "whole")
    alter(team)
    over_range = (["runs"], ["runs", "--model", "none"], ["stats", "--by", "model"], ["window"], ["health"])
    for command in (["show"], *([*each, *RANGE] for each in (*over_range, ["digest"]))):
        assert output(*command).count(NOTE) == 1, command
    shown = json.loads(output("show", "--json"))
    assert (shown["usage"]["input_tokens"], shown["damaged_records"], damaged(team)) == (100, 2, 2)


def test_sql_tells_of_damage_apart_from_its_rows(team):
    record(team, -50, "doomed", "doomed", "whole")
    query = ("sql", "--format", "csv", "SELECT model FROM model_calls WHERE model = 'whole'")
    assert otel_prism(*query).stderr == ""
    alter(team)
    remove_store(team.directory)
    result = otel_prism(*query)
    assert (result.stdout.split(), result.stderr) == (["model", "whole"], f"{NOTE}\n")


def test_damage_counts_once_however_it_is_read_and_goes_with_its_segment(team):
    for count in (1, 2):
        record(team, -50, "doomed")
        alter(team)
        assert damaged(team) == count
    first = team.slot.segment_path(team.slot.segments()[0])
    team.switch(0, new_segment=True)
    record(team, -40, "whole")
    kept = answers(team.directory)
    remove_store(team.directory)
    assert (answers(team.directory), damaged(team)) == (kept, 2)
    first.unlink()
    assert damaged(team) == "absent"


def test_damage_from_before_a_range_is_not_mentioned(team):
    record(team, -500, "doomed")
    record(team, -50, "whole")
    alter(team)
    assert [team.window(seconds)["trace"].get("damaged_records") for seconds in (600, 100)] == [1, None]
    assert "damaged" not in output("runs", *RANGE) + output("stats", "--by", "day", *RANGE) + output("show")


@pytest.mark.parametrize(("then", "expected"), [("ends", "absent"), ("dies", 1), ("moves on", 1)])
def test_half_a_record_is_damage_only_once_its_writer_cannot_end_it(team, then, expected):
    record(team, -50, "whole")
    last = frame(Kind.ALIVE, 0, ms(-40) * 10**6, b"")
    team.slot.append(last[:10])
    assert damaged(team) == "absent"
    if then == "ends":
        team.slot.append(last[10:])
    elif then == "moves on":
        team.switch(0, new_segment=True)
    team.die()
    assert damaged(team) == expected


def test_show_says_so_of_records_that_were_damaged_after_the_store_read_them(team):
    record(team, -50, "doomed", "doomed")
    assert "damaged" not in output("show")
    alter(team)
    assert NOTE in output("show")

import csv
import io
import json
import os
import shutil
import signal
import sqlite3
import stat
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pyarrow.parquet as pq
import pytest
from click.testing import CliRunner

from opentelemetry_prism.cli.main import main
from tests.support.processes import BIN, environment, otel_prism, otel_prism_json, run_app
from tests.support.receiver import wait_until

ENDLESS = "with recursive n(i) as (select 1 union all select i + 1 from n)"
needs_proc = pytest.mark.skipif(sys.platform != "linux", reason="it reads /proc")


def sql(*arguments, status=0):
    result = CliRunner().invoke(main, ["sql", *map(str, arguments)], catch_exceptions=False)
    assert result.exit_code == status, result.output
    return result.output


def start(*arguments):
    pipes = dict.fromkeys(("stdout", "stderr"), subprocess.PIPE)
    return subprocess.Popen([BIN / "otel-prism", "sql", *arguments], env=environment(), **pipes)


def test_a_query_gives_a_table_or_json(history):
    query = "select model, count(*) calls, sum(cost) cost from model_calls group by 1"
    assert sql(query) == "model      calls    cost\ngpt-4.1       18  0.0504\nhome-made      2\n"
    answer = otel_prism_json("sql", query)
    assert (answer["version"], answer["columns"]) == (1, ["model", "calls", "cost"])
    assert answer["rows"][1] == {"model": "home-made", "calls": 2, "cost": None}


def test_no_query_lists_the_views():
    assert "feedback\n  run_id, kind," in sql()
    assert {"view": "tool_calls", "column": "tool"} in json.loads(sql("--json"))["rows"]


@pytest.mark.parametrize(
    ("query", "message"),
    [
        *(
            (query, "can only read")
            for query in (
                *("delete from runs", "delete from main.spans", "drop view runs", "create temp table t(a)"),
                *("attach 'other.db' as other", "vacuum into 'copy.db'", "pragma query_only = off"),
                "select load_extension('x')",
            )
        ),
        ("select 1; select 2", "one statement"),
        ("select colour from runs", "lists the views"),
        ("select json('{')", "malformed JSON"),
        ("/* only a comment */", "selects nothing"),
    ],
)
def test_a_query_that_would_write_or_is_wrong_is_refused(query, message, history, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert message in sql(query, status=2)
    assert not list(tmp_path.iterdir())
    assert sql("select count(*) n from runs").split() == ["n", "6"]


def test_csv_text_is_never_a_formula_and_numbers_stay_numbers():
    starts = ["=1+1", "+1", "-1", "@A1", "\t=1", " =1", "\uff1d1"]
    cells = ", ".join(f"'{text}'" for text in starts)
    query = f"""select -1 "=a", -0.5, 'a,"b"' || char(10) || 'c', null, {cells}"""
    heading, row = csv.reader(io.StringIO(sql(query, "--format", "csv")))
    assert heading[:2] == ["'=a", "'-0.5"]
    assert row == ["-1", "-0.5", 'a,"b"\nc', "", *(f"'{text}" for text in starts)]


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_control_characters_do_not_reach_the_terminal(form):
    text = sql(
        """select char(27, 155, 13, 8, 127) || '[2J' "\x1b]0;", cast(x'ff' as text)""", "--format", form
    )
    assert "[2J" in text and text.replace("\n", "").isprintable()
    assert "\x1b" not in sql("select [\x1bc]", "--format", form, status=2)


def test_json_keeps_columns_of_one_name_blobs_and_infinity():
    answer = json.loads(sql("select 1 a, x'00ff' a, 9e999 a_2, char(27) a", "--json"))
    assert answer["rows"] == [{"a": 1, "a_3": "00ff", "a_2": "inf", "a_4": "\x1b"}]
    assert json.loads(sql("select 1 a where 0", "--json"))["rows"] == []


def test_a_parquet_column_has_the_type_that_fits_even_its_last_row(tmp_path):
    path = tmp_path / "rows.parquet"
    last = {"i": "i", "f": "0.5", "s": "'x'", "b": "x'00'", "n": "null"}
    columns = ", ".join(f"case when i < 5000 then i else {value} end {name}" for name, value in last.items())
    columns += ", x'ff' b, null z, iif(i = 1, 9007199254740993, 0.5) big"
    sql(f"{ENDLESS} select {columns} from n limit 5000", "--output", path)
    rows = pq.read_table(path).to_pylist()
    assert list(rows[0].values()) == [1, 1.0, "1", "1", 1, b"\xff", None, "9007199254740993"]
    assert list(rows[-1].values()) == [5000, 0.5, "x", "00", None, b"\xff", None, "0.5"]

    sql("select name, cost from runs", "--format", "parquet", "--output", path)
    assert pq.read_table(path).to_pydict() == {"name": [], "cost": []}
    assert "--output" in sql("select 1", "--format", "parquet", status=2)


def test_parquet_without_its_extra_says_what_to_install(tmp_path):
    source = f"""
        import sys
        sys.modules["pyarrow"] = None
        from opentelemetry_prism.cli.main import main
        main(["sql", "select 1", "--output", {str(tmp_path / "a.parquet")!r}])
    """
    assert "opentelemetry-prism[parquet]" in run_app(source, instrument=False, status=1).stderr


@pytest.mark.parametrize("name", ["kept.csv", "kept.parquet"])
def test_only_a_query_that_succeeds_replaces_the_output(name, tmp_path):
    (path := tmp_path / name).write_text("earlier")
    path.chmod(0o600)
    (link := tmp_path / f"link-{name}").symlink_to(path)
    sql(f"{ENDLESS} select json(iif(i < 5000, i, '{{')) from n", "--output", link, status=2)
    assert path.read_text() == "earlier" and set(tmp_path.iterdir()) == {path, link}
    sql("select 'later'", "--output", link)
    assert b"later" in path.read_bytes() and stat.S_IMODE(path.stat().st_mode) == 0o600
    assert "Cannot write" in sql("select 1", "--output", tmp_path / "missing" / name, status=1)


@needs_proc
def test_ctrl_c_stops_a_query_that_gives_no_more_rows():
    def ticks():
        return int(Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11])

    # Its first batch shows that it has begun, and further work that it is inside SQLite again.
    with start(f"{ENDLESS} select i, 'some text' from n where i < 2500") as process:
        process.stdout.readline()
        begun = ticks()
        wait_until(lambda: ticks() > begun + 10)
        process.send_signal(signal.SIGINT)
        try:
            _, errors = process.communicate(timeout=60)
        finally:
            process.kill()
    assert (process.returncode, errors.strip()) == (1, b"Aborted!")


@pytest.mark.parametrize("form", ["table", "csv", "json"])
def test_an_endless_result_streams_until_the_pipe_is_closed_and_that_is_quiet(form):
    with start(f"{ENDLESS} select i from n", "--format", form) as process:
        assert b"i" in process.stdout.readline()
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 0)


@needs_proc
def test_parquet_does_not_hold_the_result_in_memory():
    def peak_megabytes(rows):
        query = f"{ENDLESS} select i || hex(zeroblob(5000)) from n limit {rows}"
        source = f"""
            from opentelemetry_prism.cli.main import main
            main(["sql", {query!r}, "--format", "parquet", "--output", {os.devnull!r}], standalone_mode=False)
            print(open("/proc/self/status").read().partition("VmHWM:")[2].split()[0])
        """
        return int(run_app(source, instrument=False).stdout) / 1024

    assert peak_megabytes(20_000) - peak_megabytes(5_000) < 50  # The rows add 150 MB.


def test_damage_that_only_a_query_meets_names_the_files_to_delete(history, tmp_path):
    copy = shutil.copytree(history, tmp_path / "copy")
    sql("select 1", "--dir", copy)
    (store,) = copy.glob("store-*.sqlite")
    with closing(sqlite3.connect(store)) as db:
        (page,) = db.execute("select rootpage from sqlite_master where name = 'spans'").fetchone()
    with store.open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(b"x" * 4096)
    query = ("select sum(input_tokens) n from spans", "--dir", copy)
    assert f"delete {copy}/store-*" in sql(*query, status=1)
    store.unlink()
    assert sql(*query).split() == ["n", "20000"]


def test_two_formats_are_a_wrong_call():
    assert "Give one" in otel_prism("sql", "select 1", "--json", "--format", "csv", status=2).stderr

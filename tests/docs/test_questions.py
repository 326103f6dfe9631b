"""Each question's command gives the answer, and the views are as the page says."""

import csv
import re
import subprocess
from contextlib import closing

import pandas
import pytest

import opentelemetry_prism as prism
from opentelemetry_prism.store.views import VIEWS
from tests.docs.pages import blocks, text
from tests.support.history import record_history
from tests.support.processes import environment

PAGE = "docs/questions.md"
# For each block in turn, lines that it prints.
ANSWERS = [
    [r"gpt-4.1, acme +15 .* ~\$0.042000 +0 +█", r"home-made, globex +2 .* \? +2 "],
    [r"fetch_invoice +1 +0 +40s +40s +█+$"],
    [r"1.0 +3 .* ~\$0.0028 ", r"1.1 +3 .* ~\$0.0140\+ ", r"looper +1 .*\n  before +0 "],
    [r"cost\n\w+ .* looper +succeeded +36s +12 ", r"\w+ +search +12$"],
    [r"\w+ .* refunds .*\n  └ rating -1, citation 0.25$", r"1 run matches: "],
    [],
]


@pytest.fixture(scope="module")
def history(tmp_path_factory):
    return record_history(tmp_path_factory.mktemp("history"))


def test_each_command_answers_its_question(history, tmp_path):
    for block, lines in zip(blocks(PAGE, "sh"), ANSWERS, strict=True):
        variables = environment(OTEL_PRISM_DIR=history, COLUMNS=80)
        shell = subprocess.run(
            ["sh", "-ec", block], cwd=tmp_path, env=variables, capture_output=True, text=True
        )
        assert (shell.returncode, shell.stderr) == (0, ""), block
        for line in lines:
            assert re.search(line, shell.stdout, re.MULTILINE), shell.stdout
    assert len(list(csv.DictReader((tmp_path / "runs.csv").read_text().splitlines()))) == 6


def test_pandas_reads_the_calls_and_their_times(history):
    with closing(prism.timeline.open_journal(history).connect()) as db:
        calls = pandas.read_sql("select * from model_calls", db, parse_dates=["started_at"])
        recent = re.search(r"`(julianday.*?)`", text(PAGE))[1]
        assert db.execute(f"select count(*) from runs where {recent}").fetchone() == (3,)
    assert (len(calls), calls.input_tokens.sum(), calls.cost.isna().sum()) == (20, 20_000, 2)
    assert (pandas.Timestamp.now("UTC") - calls.started_at.min()).days == 15


def test_the_page_has_every_view_and_column():
    section = text(PAGE).partition("## The views")[2]
    amounts = re.findall(r"`(\w+)`", re.search(r"The amounts are (.*?)\.", section, re.DOTALL)[1])
    documented = {
        view: sorted(re.findall(r"`(\w+)`", columns) + amounts * ("the amounts" in columns))
        for view, columns in re.findall(r"^\| `(\w+)` \|[^|\n]+\|([^|\n]+)\|$", section, re.MULTILINE)
    }
    with closing(prism.timeline.open_journal().connect()) as db:
        real = {view: sorted(x[0] for x in db.execute(f"select * from {view}").description) for view in VIEWS}
    assert documented == real

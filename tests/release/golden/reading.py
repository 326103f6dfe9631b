"""Puts one question to the journal, the same way for the recording and for the tests.

A question is a command line, or a route if it begins with a slash.
"""

import asyncio
import json
import os
import shlex
import shutil
import time
from contextlib import contextmanager
from decimal import Decimal
from pathlib import Path
from unittest import mock

from click.testing import CliRunner
from genai_prices import data_snapshot, types

import opentelemetry_prism as prism
from opentelemetry_prism.cli.main import main
from tests.release.golden.story import START_MS

FILES = Path(__file__).with_name("files.zip")
ANSWERS = Path(__file__).with_name("answers.json.gz")
TOKEN = "golden"
# In dollars. No real table has these models, so no release of one can move their prices.
RATES = ("input_mtok", "output_mtok", "cache_read_mtok", "cache_write_mtok")
PRICES = {"acme-large": (2, 8, 1, 3), "acme-small": (1, 4, 1, 2)}


def at(minute):
    """A minute of the story, in Unix milliseconds."""
    return START_MS + round(minute * 60_000)


@contextmanager
def fixed_prices():
    models = [
        types.ModelInfo(
            id=name,
            match=types.ClauseEquals(equals=name),
            prices=types.ModelPrice(**dict(zip(RATES, map(Decimal, prices), strict=True))),
        )
        for name, prices in PRICES.items()
    ]
    seller = types.Provider(id="acme", name="Acme", api_pattern="acme", models=models)
    data_snapshot.set_custom_snapshot(data_snapshot.DataSnapshot([seller], from_auto_update=False))
    try:
        yield
    finally:
        data_snapshot.set_custom_snapshot(None)


@contextmanager
def unpacked(directory):
    """Gives a function that answers questions about a copy of the files, in UTC and at the fixed prices."""
    shutil.unpack_archive(FILES, directory)
    for path in directory.rglob("*"):
        os.utime(path, (at(60) / 1000,) * 2)
    variables = {
        "TZ": "UTC",
        "OTEL_PRISM_DIR": str(directory / "journal"),
        "OTEL_PRISM_TRAJECTORY_LOG_PATH": str(directory / "trajectories.jsonl"),
    }

    def ask(question):
        if question.startswith("/"):
            status, text = asyncio.run(_get(question, directory))
        else:
            status, text = _command(question)
        text = text.replace(json.dumps(str(directory))[1:-1], "DIRECTORY")
        return {"status": status, "body": json.loads(text)}

    try:
        with mock.patch.dict(os.environ, variables), fixed_prices():
            time.tzset()
            yield ask
    finally:
        time.tzset()


def _command(line):
    result = CliRunner().invoke(main, [*shlex.split(line), "--json"], catch_exceptions=False)
    # The usage lines before an error are click's own, and change with its version.
    _, failed, message = result.output.partition("Error: ") if result.exit_code else ("", "", "")
    return result.exit_code, json.dumps({"error": message.strip()}) if failed else result.stdout


async def _get(url, directory):
    """Each request has a new app, since an app remembers the alerts that it has seen."""
    app = prism.ui.create_app(
        directory / "journal", token=TOKEN, trajectories=directory / "trajectories.jsonl"
    )
    path, _, query = url.partition("?")
    headers = [(b"host", b"localhost")]
    if "token=" not in query:
        headers.append((b"authorization", f"Bearer {TOKEN}".encode()))
    scope = {
        "type": "http",
        "method": "GET",
        "path": path,
        "query_string": query.encode(),
        "headers": headers,
    }
    received, sent = asyncio.Queue(), asyncio.Queue()
    received.put_nowait({"type": "http.request"})
    await app(scope | {"client": ("127.0.0.1", 1)}, received.get, sent.put)
    start, *parts = (sent.get_nowait() for _ in range(sent.qsize()))
    return start["status"], b"".join(part.get("body", b"") for part in parts).decode()

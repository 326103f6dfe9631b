"""Spans a second that the receiver stores and makes searchable, beside Phoenix.

    python -m benchmarks.receiver [SPANS]

It needs `uv`, `unshare` and `ip`. Phoenix listens on every interface, so all runs in a network namespace.
"""

import itertools
import os
import random
import socket
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path

import requests

from benchmarks.peers.contenders import Contender
from opentelemetry_prism.export.otlp_json import to_json
from tests.support.ports import answers
from tests.support.receiving import JSON, PROTOBUF, Receiving, receiving, runs_request

_RUNS_IN_REQUEST = 170
_SPANS_IN_REQUEST = 3 * _RUNS_IN_REQUEST
_PHOENIX = Contender("Phoenix", ("arize-phoenix", "opentelemetry-sdk<1.46"), frameworks=())
_PHOENIX_SWITCHES = {
    "PHOENIX_TELEMETRY_ENABLED": "false",
    "PHOENIX_ALLOW_EXTERNAL_RESOURCES": "false",
    "PHOENIX_DISABLE_AGENT_ASSISTANT": "true",
    "PHOENIX_ALLOWED_SANDBOX_PROVIDERS": "NONE",
    "PHOENIX_ENABLE_MCP_SERVER": "false",
    "PHOENIX_HOST": "127.0.0.1",
    "PHOENIX_PORT": "6006",
}
# Real ids come in no order, which costs a database more.
_traces = map(random.Random(0).getrandbits, itertools.repeat(60))


def bodies(spans: int, media_type: str = PROTOBUF) -> list[bytes]:
    made = (
        runs_request(itertools.islice(_traces, _RUNS_IN_REQUEST)) for _ in range(spans // _SPANS_IN_REQUEST)
    )
    encoded = (request.SerializeToString() for request in made)
    return list(map(to_json, encoded) if media_type == JSON else encoded)


def rate(endpoint: str, sent: Sequence[bytes], media_type: str, stored: Callable[[], int]) -> float:
    """From the first request until a query finds every span, with two senders."""

    def post(body: bytes) -> None:
        requests.post(f"{endpoint}/v1/traces", body, headers={"content-type": media_type}).raise_for_status()

    spans = len(sent) * _SPANS_IN_REQUEST
    expected, began = stored() + spans, time.perf_counter()
    with ThreadPoolExecutor(2) as senders:
        list(senders.map(post, sent))
    while stored() < expected:
        time.sleep(0.05)
    return spans / (time.perf_counter() - began)


def phoenix_rate() -> float:
    def stored() -> int:
        with closing(sqlite3.connect(f"{folder}/phoenix.db")) as db:
            return db.execute("SELECT count(*) FROM spans").fetchone()[0]

    with tempfile.TemporaryDirectory() as folder:
        variables = os.environ | _PHOENIX_SWITCHES | {"PHOENIX_WORKING_DIR": folder}
        quiet = {"stdout": subprocess.DEVNULL, "stderr": subprocess.DEVNULL}
        with subprocess.Popen([_PHOENIX.bin / "phoenix", "serve"], env=variables, **quiet) as process:
            try:
                while not answers("http://127.0.0.1:6006/healthz"):
                    if process.poll() is not None:
                        raise SystemExit("Phoenix did not start.")
                    time.sleep(0.2)
                rate("http://127.0.0.1:6006", bodies(_SPANS_IN_REQUEST), PROTOBUF, stored)
                return rate("http://127.0.0.1:6006", bodies(5100), PROTOBUF, stored)
            finally:
                process.kill()


def our_rate(server: Receiving, spans: int, media_type: str) -> tuple[float, list[float]]:
    """Also how long each refresh took for a panel that is open on the newest runs."""
    sent, waits, done = bodies(spans, media_type), [], threading.Event()

    def watch() -> None:
        while not done.wait(1):
            began = time.perf_counter()
            server.get("runs")
            waits.append(time.perf_counter() - began)

    with ThreadPoolExecutor(1) as watcher:
        watching = watcher.submit(watch)
        try:
            found = rate(server.endpoint, sent, media_type, lambda: 3 * server.get("runs")["total"])
        finally:
            done.set()
        watching.result()
    return found, waits


def peak_megabytes(pid: int) -> float:
    return int(Path(f"/proc/{pid}/status").read_text().partition("VmHWM:")[2].split()[0]) / 1000


def main(spans: int) -> None:
    if socket.if_nameindex() != [(1, "lo")]:
        _PHOENIX.install()
        again = ["sh", "-c", 'ip link set lo up && exec "$@"', "-", *sys.orig_argv]
        os.execvp("unshare", ["unshare", "--net", "--map-root-user", *again])
    peer = phoenix_rate()
    print(f"Phoenix   {peer:7,.0f} spans/s")
    with tempfile.TemporaryDirectory() as folder, receiving("--dir", folder) as server:
        for number, media_type in enumerate((PROTOBUF, PROTOBUF, PROTOBUF, JSON), 1):
            ours, waits = our_rate(server, spans // 4, media_type)
            print(
                f"prism     {ours:7,.0f} spans/s, {ours / peer:.0f}x, {media_type}. A page of runs takes "
                f"{statistics.median(waits):.2f} s, and at most {max(waits):.2f} s. Peak memory after "
                f"{number * spans // 4:,} spans: {peak_megabytes(server.process.pid):.0f} MB",
                flush=True,
            )


if __name__ == "__main__":
    main(int(sys.argv[1]) if sys.argv[1:] else 600_000)

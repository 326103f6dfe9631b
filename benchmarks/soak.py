"""Model calls and streams, while collections, signals and interrupts strike at random points.

Exits 1 on a hang, a span sent twice, or a span that was neither delivered nor counted as dropped. The seed
fixes the calls and the kinds of strike. Where each strike lands still varies.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections import Counter
from pathlib import Path

from benchmarks.journals import environment
from opentelemetry_prism.conventions import LOST
from opentelemetry_prism.journal.drop_counts import read_counts
from tests.support.processes import BIN
from tests.support.receiver import Receiver

APP = Path(__file__).with_name("soak_app.py")


def soak(seed: int, calls: int) -> tuple[dict[str, int], list[str]]:
    """The figures, and what went wrong."""
    with tempfile.TemporaryDirectory() as name, Receiver() as backend:
        folder = Path(name)
        variables = environment(folder / "journal", backend.url, OTEL_METRICS_EXPORTER="otlp")
        command = [BIN / "opentelemetry-instrument", sys.executable, APP, str(seed), str(calls), folder]
        app = subprocess.run(command, env=variables, capture_output=True, text=True)
        if app.returncode:
            return {}, [f"the program hung or failed:\n{app.stderr}"]
        subprocess.run([BIN / "otel-prism", "flush"], env=variables, capture_output=True, check=True)
        report = json.loads((folder / "made.json").read_text())
        dropped = read_counts(folder / "journal").dropped.total()
        arrived, lost = Counter[int](), 0
        for span in (span for request in backend.kept for span in request.spans):
            arrived[int.from_bytes(span.span_id, "big")] += 1
            lost += any(pair.value.string_value == LOST for pair in span.attributes)
    made = dict(report["made"])
    missing = Counter(made[span_id] for span_id in made.keys() - arrived.keys())
    figures = {
        "spans made": len(made),
        "of them delivered": len(made) - missing.total(),
        "counted as dropped": dropped,
        "sent twice": arrived.total() - len(arrived),
        "interrupted as they began": len(arrived.keys() - made.keys()),
        "never ended, so sent as lost": lost,
    } | report["strikes"]
    checks = {
        f"spans are missing, which were current in: {dict(missing)}": missing.total() != dropped,
        "spans were sent twice": figures["sent twice"],
        f"the program printed:\n{app.stderr}": app.stderr,
    }
    return figures, [text for text, broken in checks.items() if broken]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--calls", type=int, default=100_000)
    parser.add_argument("--seed", type=int, default=0)
    options, began = parser.parse_args(), time.monotonic()
    figures, failures = soak(options.seed, options.calls)
    print(f"{options.calls:,} calls on Python {sys.version.split()[0]}, in {time.monotonic() - began:.0f} s")
    for name, count in figures.items():
        print(f"{name:36}{count:10,}")
    if failures:
        raise SystemExit("\n".join(failures))


if __name__ == "__main__":
    main()

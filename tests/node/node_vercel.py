"""A real Node program, with each release of the Vercel AI SDK, exports to a real receiver.

`.ci/run node` runs this. PRISM_TEST_NODE_PROJECT is a copy of this folder in which `npm ci` has run.
"""

import os
import subprocess
from pathlib import Path

import pytest

from tests.support.model_server import ModelServer, Reply, ToolCall, Usage
from tests.support.processes import environment
from tests.support.receiving import receiving

USED = Usage(input=1210, output=30, cache_read=1000, cache_write=200)
WHOLE = {"input_tokens": 4840, "output_tokens": 120, "cache_read_tokens": 4000, "cache_write_tokens": 800}
WITH_REASONING = WHOLE | {"reasoning_tokens": 0}
# Release 4 reports nothing of the cache.
UNCACHED = {"input_tokens": 40, "output_tokens": 120}


@pytest.mark.parametrize(
    ("release", "protocol", "usage", "dollars"),
    [
        ("4", "http/protobuf", UNCACHED, 0.00192),
        ("5", "http/json", WHOLE, 0.00612),
        ("6", "http/protobuf", WITH_REASONING, 0.00612),
        ("7", "http/json", WITH_REASONING, 0.00612),
        ("7", "http/protobuf", WITH_REASONING, 0.00612),
    ],
)
def test_the_program_is_one_run_with_its_tokens_and_no_content(
    release, protocol, usage, dollars, journal_dir, tmp_path
):
    prices = tmp_path / "prices.json"
    prices.write_text(
        '{"models": {"claude-*": {"input": 3, "output": 15, "cache_read": 0.3, "cache_write": 3.75}}}'
    )
    with ModelServer() as model, receiving(OTEL_PRISM_PRICES=prices) as prism:
        for _ in range(2):
            asked = ToolCall("weather", {"city": "CANARY_argument"})
            model.script(Reply("CANARY_plan", [asked], USED), Reply("CANARY_answer", usage=USED))
        variables = environment(
            **model.environment(),
            OTEL_SERVICE_NAME="travel",
            OTEL_RESOURCE_ATTRIBUTES="host.name=worker-1",
            OTEL_NODE_RESOURCE_DETECTORS="env,process",
            OTEL_EXPORTER_OTLP_ENDPOINT=prism.endpoint,
            OTEL_EXPORTER_OTLP_PROTOCOL=protocol,
            # Each span comes in a request of its own, so children come before their parents.
            OTEL_BSP_MAX_EXPORT_BATCH_SIZE=1,
        )
        program = Path(os.environ["PRISM_TEST_NODE_PROJECT"], "agent.mjs")
        subprocess.run(["node", program, release, "CANARY_prompt"], env=variables, check=True, timeout=60)
        (run,) = prism.get("runs")["runs"]

    assert len(model.requests) == 4
    assert b"CANARY_result" in model.requests[-1].body
    assert (run["name"], run["status"], run["session"]) == ("trip", "succeeded", "chat-1")
    assert (run["service"], run["host"]) == ("travel", "worker-1")
    assert (run["provider_attempts"], run["tool_counts"]) == (4, {"weather": 2})
    assert run["usage"] == usage
    assert (run["cost"]["amount"], run["cost"]["partial"]) == (dollars, False)
    stored = b"".join(path.read_bytes() for path in journal_dir.rglob("*") if path.is_file())
    assert b"weather" in stored
    assert b"CANARY" not in stored

"""One framework's app, running under `opentelemetry-instrument` against a scripted model."""

import json
import os
import subprocess
from contextlib import contextmanager
from importlib.metadata import version
from pathlib import Path

from opentelemetry.proto.collector.metrics.v1.metrics_service_pb2 import ExportMetricsServiceRequest
from packaging.version import Version

from opentelemetry_prism.libraries import FRAMEWORKS
from tests.support.model_server import Reply, ToolCall
from tests.support.processes import command, environment

OFFLINE = {
    "GOOGLE_API_KEY": "test-key",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_ACCESS_KEY_ID": "test",
    "AWS_SECRET_ACCESS_KEY": "test",
    "AGNO_TELEMETRY": "false",
    "HAYSTACK_TELEMETRY_ENABLED": "false",
    "HF_HUB_OFFLINE": "1",
    "LITELLM_LOCAL_MODEL_COST_MAP": "True",
    # The first agent-framework brings Azure Monitor's distro with it.
    "OTEL_PYTHON_DISTRO": "prism",
    "OTEL_PYTHON_CONFIGURATOR": "prism",
}
# ADK, Strands and OpenInference capture content unasked.
TRACING_WITH_CONTENT = {
    "ENABLE_OTEL": "true",
    "ENABLE_SENSITIVE_DATA": "true",
    "HAYSTACK_CONTENT_TRACING_ENABLED": "true",
    "SEMANTICKERNEL_EXPERIMENTAL_GENAI_ENABLE_OTEL_DIAGNOSTICS_SENSITIVE": "true",
}


class Program:
    def __init__(self, process, errors):
        self.process, self._errors = process, errors

    def do(self, line):
        """What the app printed meanwhile."""
        print(line, file=self.process.stdin, flush=True)
        printed = []
        while (answer := self.process.stdout.readline()) != "done\n":
            assert answer, self.stderr
            printed.append(answer)
        return "".join(printed)

    @property
    def stderr(self):
        return self._errors.read_text()


@contextmanager
def running(name, server, receiver, folder, **variables):
    # An instrumentor imports its framework before the app's first line, so other hosts are refused earlier.
    hook = folder / "loopback-0.dist-info"
    hook.mkdir()
    (hook / "METADATA").write_text("Name: loopback\nVersion: 0\n")
    (hook / "entry_points.txt").write_text(
        "[opentelemetry_pre_instrument]\nloopback = tests.support.loopback:refuse_other_hosts\n"
    )
    others = (row.instrumentor for row in FRAMEWORKS.values() if row.instrumentor and row.name != name)
    unused = [package.split("-", 2)[2].replace("-", "_") for package in others]
    variables |= OFFLINE | TRACING_WITH_CONTENT | server.environment()
    variables |= {
        "GOOGLE_GEMINI_BASE_URL": server.url,
        "DSPY_CACHEDIR": folder / "dspy",
        "OTEL_EXPORTER_OTLP_ENDPOINT": receiver.url,
        "OTEL_PYTHON_DISABLED_INSTRUMENTATIONS": ",".join(unused),
        "PYTHONPATH": os.pathsep.join([str(folder), str(Path.cwd())]),
    }
    arguments = command(f"from tests.frameworks.driver import main; main({name.replace('-', '_')!r})")
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    with (
        (folder / "stderr").open("w") as errors,
        subprocess.Popen(arguments, env=environment(**variables), stderr=errors, **pipes) as process,
    ):
        try:
            yield Program(process, folder / "stderr")
        finally:
            process.kill()


def replies(name, city, first, second):
    """A call of the tool and then an answer, as this framework wants them. They use these tokens."""
    if name == "dspy":
        step = {"next_thought": "CANARY_THOUGHT", "next_tool_name": "look_up"}
        step["next_tool_args"] = json.dumps({"city": city})
        fields = (step, {"reasoning": "CANARY_THOUGHT", "answer": "CANARY_REPLY"})
        if Version(version("dspy")) >= Version("3.5"):
            calls = (
                {"name": "look_up", "args": {"city": city}},
                {"name": "submit", "args": {"answer": "CANARY_REPLY"}},
            )
            fields = [
                {"next_thought": "CANARY_THOUGHT", "tool_calls": json.dumps({"tool_calls": [each]})}
                for each in calls
            ]
        texts = ["".join(f"[[ ## {key} ## ]]\n{text}\n\n" for key, text in each.items()) for each in fields]
        return Reply(texts[0], usage=first), Reply(texts[1], usage=second)
    call = ToolCall("Maps-look_up" if name == "semantic-kernel" else "look_up", {"city": city})
    if name == "smolagents":
        answer = ToolCall("final_answer", {"answer": "CANARY_REPLY"})
        return Reply("", [call], first), Reply("", [answer], second)
    return Reply("", [call], first), Reply("CANARY_REPLY", usage=second)


def latest_metrics(receiver):
    """Each metric with its scope's name. The values are cumulative."""
    body = [request.body for request in receiver.requests if request.path.endswith("/metrics")][-1]
    scopes = ExportMetricsServiceRequest.FromString(body).resource_metrics[0].scope_metrics
    return [(scope.scope.name, metric) for scope in scopes for metric in scope.metrics]

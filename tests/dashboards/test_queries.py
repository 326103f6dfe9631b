"""Every query of the dashboard and the rules, on a Prometheus that scrapes the demo.

The right answers are worked out from the spans that a backend received, which never pass through a metric.
"""

import json
import math
import os
import re
import shutil
import subprocess
import sys
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import pytest
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceResponse
from pytest import approx

from tests.dashboards.prometheus import JOB, Prometheus, scraping
from tests.support.otlp import attributes
from tests.support.ports import free_port
from tests.support.receiver import Receiver, Reply, wait_until

yaml = pytest.importorskip("yaml")
pytest.importorskip("opentelemetry.exporter.prometheus")
pytestmark = pytest.mark.skipif(not shutil.which("prometheus"), reason="prometheus is not on PATH")

SHIPPED = Path(__file__).parents[2] / "dashboards"
AGENT, TOOL, MODEL = "gen_ai.agent.name", "gen_ai.tool.name", "gen_ai.request.model"
WORKFLOW, ERROR = "prism.workflow.id", "error.type"
REJECTED, UNSENT = 2, 7


@dataclass
class Scene:
    """`spans` ended between the scrapes at `start` and `end`. Just before `end`, the backend went down."""

    prometheus: Prometheus
    start: float
    end: float
    spans: list
    backlog: dict

    def ask(self, query):
        """The range is from one scrape to another, so Prometheus has nothing to extrapolate."""
        window = f"{round((self.end - self.start) * 1000)}ms"
        query = re.sub(r"\$__rate_interval|\$__range", window, query).replace("$job", ".+")
        found = self.prometheus.get("query", query=query, time=self.end)["result"]
        return [(series["metric"], float(series["value"][1])) for series in found]

    def of(self, operation):
        return [span for span in self.spans if span.get("gen_ai.operation.name") == operation]

    def per_minute(self, counts):
        return approx(
            {name: 60 * count / (self.end - self.start) for name, count in counts.items()}, rel=1e-3
        )

    @property
    def backlog_age(self):
        return approx(self.end - self.backlog["oldest"] / 1000, abs=2)


@pytest.fixture(scope="module")
def scene(tmp_path_factory):
    directory, port = tmp_path_factory.mktemp("scene"), free_port()
    partial = ExportTraceServiceResponse(partial_success={"rejected_spans": REJECTED})
    replies = [Reply(body=partial.SerializeToString())]
    with (
        Receiver(
            lambda request: replies.pop() if replies and len(request.spans) > REJECTED else Reply()
        ) as backend,
        scraping(port, SHIPPED / "alerts.yml", directory) as prometheus,
    ):
        variables = {name: value for name, value in os.environ.items() if not name.startswith("OTEL_")} | {
            "OTEL_PRISM_DIR": str(directory / "journal"),
            "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": f"{backend.url}/v1/traces",
            "OTEL_METRICS_EXPORTER": "prometheus",
            "OTEL_EXPORTER_PROMETHEUS_HOST": "127.0.0.1",
            "OTEL_EXPORTER_PROMETHEUS_PORT": str(port),
        }
        command = [sys.executable, Path(__file__).with_name("scraped_app.py")]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with subprocess.Popen(command, env=variables, text=True, **pipes) as app:

            def next_act():
                print(file=app.stdin, flush=True)
                assert app.stdout.readline() == "done\n"

            try:
                assert app.stdout.readline() == "done\n"
                start, earlier = prometheus.next_scrape(), len(backend.spans)
                next_act()
                backend.answer = lambda request: Reply(503)
                next_act()
                end = prometheus.next_scrape(after=3)
                spans = [
                    attributes(span)
                    | {"seconds": (span.end_time_unix_nano - span.start_time_unix_nano) / 1e9}
                    for span in backend.spans[earlier:]
                ]
                status = [Path(sys.executable).with_name("otel-prism"), "status", "--json"]
                (backlog,) = json.loads(subprocess.check_output(status, env=variables))["destinations"]
                yield Scene(prometheus, start, end, spans, backlog)
            finally:
                app.kill()


def counts(spans, *keys):
    return Counter(" ".join(span[key] for key in keys) for span in spans)


def failed(spans):
    return [span for span in spans if ERROR in span]


def failed_shares(spans, key):
    return {name: counts(failed(spans), key)[name] / count for name, count in counts(spans, key).items()}


def nonzero(values):
    return {name: value for name, value in values.items() if value}


def tokens(calls, kind):
    return sum(call.get(f"gen_ai.usage.{kind}_tokens", 0) for call in calls)


def percentile(spans, percent):
    """Each bucket is twice the one before, so an estimate is within that factor of the true duration."""
    seconds, rank = sorted(span["seconds"] for span in spans), len(spans) * percent / 100
    low, high = seconds[math.ceil(rank) - 1] / 2, seconds[math.floor(rank)] * 2
    return approx((low + high) / 2, abs=(high - low) / 2)


def percentiles(spans, key):
    groups = defaultdict(list)
    for span in spans:
        groups[span[key]].append(span)
    return {f"{name} p{p}": percentile(group, p) for name, group in groups.items() for p in (50, 95)}


def drawn(scene, panel):
    """Each line's value, under its name in the legend."""
    lines = []
    for target in panel["targets"]:
        legend = target.get("legendFormat", "").replace("{{", "{").replace("}}", "}")
        lines += [(legend.format_map(labels), value) for labels, value in scene.ask(target["expr"])]
    assert len(dict(lines)) == len(lines), f"{panel['title']} has two lines of one name"
    return dict(lines)


def test_every_panel_shows_what_happened(scene):
    runs, calls, tools, flows = map(scene.of, ("invoke_agent", "chat", "execute_tool", "invoke_workflow"))
    used = {f"scripted-model {kind}": tokens(calls, kind) for kind in ("input", "output")}
    panels = json.loads((SHIPPED / "grafana.json").read_text())["panels"]
    assert {panel["title"]: drawn(scene, panel) for panel in panels if panel["type"] != "row"} == {
        "Agent runs": {"": len(runs)},
        "Runs that failed": {"": approx(len(failed(runs)) / len(runs))},
        "Model calls": {"": len(calls)},
        "Tokens": {"": approx(sum(used.values()), rel=1e-3)},
        "Tool calls": {"": len(tools)},
        "Oldest unsent span": {"": scene.backlog_age},
        "Runs a minute": scene.per_minute(counts(runs, AGENT)),
        "Failed runs": approx(failed_shares(runs, AGENT)),
        "Run duration": percentiles(runs, AGENT),
        "Model calls a minute": scene.per_minute(counts(calls, MODEL)),
        "Model errors a minute": scene.per_minute(counts(failed(calls), MODEL, ERROR)),
        "Model latency": percentiles(calls, MODEL),
        "Tokens a minute": scene.per_minute(used),
        "Tool calls a minute": scene.per_minute(counts(tools, TOOL)),
        "Failed tool calls": approx(failed_shares(tools, TOOL)),
        "Tool duration": percentiles(tools, TOOL),
        "Workflow runs a minute": scene.per_minute({"triage succeeded": 2, "triage failed": 1}),
        "Workflow duration": percentiles(flows, WORKFLOW),
        "Spans a minute": scene.per_minute(
            {"journalled": len(scene.spans) + UNSENT, "sent to otlp": len(scene.spans)}
        ),
        "Spans that wait": {"otlp": UNSENT},
        "Backlog size": {"otlp": scene.backlog["pending_bytes"]},
        "Spans dropped": {"too_large": 2, "partial_success": REJECTED},
    }


def measured(scene, rule):
    """What the rule compares with its threshold, over the scene's range."""
    query = re.sub(r"> [\d.]+", "> 0", re.sub(r"\[\w+\](?! offset)", "[$__range]", rule["expr"]))
    found = scene.ask(query)
    assert all(labels.pop("job") == JOB for labels, _ in found)
    return {" ".join(labels.values()): value for labels, value in found}


def test_every_rule_measures_what_happened(scene):
    runs, calls, tools = map(scene.of, ("invoke_agent", "chat", "execute_tool"))
    groups = yaml.safe_load((SHIPPED / "alerts.yml").read_text())["groups"]
    assert {rule["alert"]: measured(scene, rule) for group in groups for rule in group["rules"]} == {
        "PrismAgentRunsFailing": approx(nonzero(failed_shares(runs, AGENT))),
        "PrismWorkflowsFailing": approx({"triage": 1 / 3}),
        "PrismModelCallsFailing": approx(failed_shares(calls, MODEL)),
        "PrismToolCallsFailing": approx(nonzero(failed_shares(tools, TOOL))),
        "PrismModelCallsSlow": {"scripted-model": percentile(calls, 95)},
        "PrismTokenUseHigh": {"": approx(tokens(calls, "input") + tokens(calls, "output"), rel=1e-3)},
        "PrismBacklogOld": {"otlp": scene.backlog_age},
        "PrismBacklogLarge": {"otlp": scene.backlog["pending_bytes"]},
        "PrismSpansDropped": {"too_large": 2},
        "PrismSpansRefused": {"partial_success": REJECTED},
    }


def test_the_scene_has_failures_of_each_kind(scene):
    for operation in ("invoke_agent", "chat", "execute_tool", "invoke_workflow"):
        assert 0 < len(failed(scene.of(operation))) < len(scene.of(operation))


def test_the_job_menu_lists_the_demo(scene):
    variables = json.loads((SHIPPED / "grafana.json").read_text())["templating"]["list"]
    (query,) = (variable["query"] for variable in variables if variable["type"] == "query")
    series, label = re.fullmatch(r"label_values\((.+), (\w+)\)", query).groups()
    assert scene.prometheus.get(f"label/{label}/values", **{"match[]": series}) == [JOB]


def test_the_rules_as_shipped_fire_for_the_drops_alone(scene):
    def states():
        rules = [rule for group in scene.prometheus.get("rules")["groups"] for rule in group["rules"]]
        return {rule["health"] for rule in rules}, {
            rule["name"] for rule in rules if rule["state"] == "firing"
        }

    wait_until(lambda: states() == ({"ok"}, {"PrismSpansDropped", "PrismSpansRefused"}))

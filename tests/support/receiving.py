"""A real `otel-prism ui --receive`, and requests for it that are built with protobuf's own classes."""

import re
import subprocess
import time
from contextlib import contextmanager
from dataclasses import dataclass

import requests
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest

from tests.support.processes import BIN, environment

PROTOBUF, JSON = "application/x-protobuf", "application/json"


@dataclass(frozen=True)
class Receiving:
    process: subprocess.Popen
    panel: str
    endpoint: str

    def post(self, body, media_type=PROTOBUF, path="/v1/traces", **headers):
        headers = {name.replace("_", "-"): value for name, value in headers.items()}
        data = body if not hasattr(body, "SerializeToString") else body.SerializeToString()
        return requests.post(self.endpoint + path, data, headers={"content-type": media_type} | headers)

    def get(self, route, **query):
        answer = requests.get(f"{self.panel}/api/{route}", query)
        answer.raise_for_status()
        return answer.json()


@contextmanager
def receiving(*arguments, **variables):
    command = [BIN / "otel-prism", "ui", "--port", "0", "--receive", "--receive-port", "0", *arguments]
    with subprocess.Popen(
        command, env=environment(**variables), stdout=subprocess.PIPE, text=True
    ) as process:
        try:
            yield Receiving(
                process, *(re.search(r"http://[^/]+", process.stdout.readline())[0] for _ in "12")
            )
        finally:
            process.kill()


def set_attributes(item, attributes):
    for key, value in attributes.items():
        setattr(
            item.attributes.add(key=key).value, "int_value" if type(value) is int else "string_value", value
        )


def new_request(scope="shop.agent", **resource):
    request = ExportTraceServiceRequest()
    group = request.resource_spans.add()
    set_attributes(group.resource, {key.replace("__", "."): value for key, value in resource.items()})
    group.scope_spans.add().scope.name = scope
    return request


def add_span(request, trace, number, name, attributes, parent=0):
    now = time.time_ns()
    span = (
        request.resource_spans[0]
        .scope_spans[0]
        .spans.add(
            trace_id=trace.to_bytes(16, "big"),
            span_id=number.to_bytes(8, "big"),
            parent_span_id=parent.to_bytes(8, "big") if parent else b"",
            name=name,
            start_time_unix_nano=now - 10**9,
            end_time_unix_nano=now,
        )
    )
    set_attributes(span, attributes)
    return span


def runs_request(traces, **resource):
    """Each run is an agent, a model call of 100 and 20 tokens, and a tool call, all with content."""
    request = new_request(**resource)
    for trace in traces:
        root = trace * 4
        call = {
            "gen_ai.operation.name": "chat",
            "gen_ai.provider.name": "openai",
            "gen_ai.request.model": "gpt-4.1",
            "gen_ai.response.id": f"chatcmpl-{trace}",
            "gen_ai.usage.input_tokens": 100,
            "gen_ai.usage.output_tokens": 20,
            "gen_ai.input.messages": f"CANARY prompt {trace}",
        }
        tool = {
            "gen_ai.operation.name": "execute_tool",
            "gen_ai.tool.name": "search",
            "gen_ai.tool.call.arguments": f"CANARY arguments {trace}",
        }
        agent = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "planner"}
        add_span(request, trace, root + 1, "chat gpt-4.1", call, root)
        add_span(request, trace, root + 2, "execute_tool search", tool, root)
        add_span(request, trace, root, "invoke_agent planner", agent)
    return request

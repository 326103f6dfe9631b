"""The three generating APIs behind one face, so that a promise is tested once for all of them.

What differs between releases of `openai` and `anthropic` is found out here.
"""

import importlib
import inspect
import operator
import weakref
from dataclasses import dataclass

import anthropic
import openai

from opentelemetry_prism.instrumentation.features import exists

HAS_RESPONSES = exists("openai.resources:Responses")
HAS_TOOL_RUNNER = exists("anthropic:beta_tool")
CLOSES_TOOL_RUNNER = exists("anthropic.lib.tools:BetaToolRunner.close")
RUNS_TOOLS_EAGERLY = exists("anthropic.lib.tools._beta_runner:EagerToolCalls")
ANTHROPIC_TRACES_ITSELF = "open_telemetry" in inspect.signature(anthropic.Anthropic).parameters

PROMPT = "CANARY prompt"
_MESSAGES = [{"role": "user", "content": PROMPT}]
_SCHEMA = {"type": "object", "properties": {"q": {"type": "string", "description": "CANARY field"}}}
_TOOL = {"name": "search", "description": "CANARY description"}


@dataclass(frozen=True)
class Api:
    library: str
    path: str
    request: dict
    finish_reason: str
    stream_options: dict

    def resource(self, server, asynchronous=False, **options):
        return operator.attrgetter(self.path)(getattr(server, self.library)(asynchronous, **options))

    def helpers(self, resource):
        """The resource that has `stream` and `parse`. Those of chat completions began under `beta`."""
        return resource if hasattr(resource, "stream") else resource._client.beta.chat.completions

    @property
    def httpx(self):
        """`httpx` or `httpx2`, whichever the library sends with."""
        client = importlib.import_module(f"{self.library}._base_client")
        return getattr(client, "httpx2", None) or client.httpx

    def frees_dropped_streams(self, resource):
        """In older releases a stream and its generator refer to each other, until a garbage collection."""
        stream = importlib.import_module(self.library).Stream
        untraced = {"cast_to": object, "response": self.httpx.Response(200), "client": resource._client}
        return weakref.ref(stream(**untraced))() is None

    @property
    def streamed(self):
        return self.request | self.stream_options | {"stream": True}


CHAT = Api(
    "openai",
    "chat.completions",
    {
        "model": "m",
        "messages": [{"role": "system", "content": "CANARY system"}, *_MESSAGES],
        "tools": [{"type": "function", "function": _TOOL | {"parameters": _SCHEMA, "strict": True}}],
        "stop": ["CANARY stop"],
        "max_completion_tokens": 64,
    },
    "stop",
    {"stream_options": {"include_usage": True}},
)
RESPONSES = Api(
    "openai",
    "responses",
    {
        "model": "m",
        "input": PROMPT,
        "instructions": "CANARY system",
        "tools": [{"type": "function", "parameters": _SCHEMA} | _TOOL],
        "max_output_tokens": 64,
    },
    "stop",
    {},
)
MESSAGES = Api(
    "anthropic",
    "messages",
    {
        "model": "m",
        "messages": _MESSAGES,
        "system": "CANARY system",
        "tools": [_TOOL | {"input_schema": _SCHEMA}],
        "max_tokens": 64,
    },
    "end_turn",
    {},
)
APIS = (CHAT, RESPONSES, MESSAGES) if HAS_RESPONSES else (CHAT, MESSAGES)
ERRORS = (openai.APIError, anthropic.APIError)


def only_span(telemetry):
    (span,) = telemetry.spans
    return span


def tokens(span):
    return tuple(span.attributes.get(f"gen_ai.usage.{kind}_tokens") for kind in ("input", "output"))


def token_totals(metrics):
    totals = {}
    for metric in metrics:
        if metric.name == "gen_ai.client.token.usage":
            for point in metric.data.data_points:
                kind = point.attributes["gen_ai.token.type"]
                totals[kind] = totals.get(kind, 0) + point.sum
    return totals

"""A Bedrock `converse` call through boto3, with 10 messages and 3 tools, answered from memory."""

import io
import itertools
import json
import os
import time
from collections.abc import Callable

import boto3
from botocore.awsrequest import AWSResponse
from urllib3 import HTTPResponse

from tests.support import bedrock_server
from tests.support.model_server import Reply, Usage

_MESSAGES = [
    {"role": ("assistant", "user")[n % 2], "content": [{"text": f"Message {n}. " * 12}]} for n in range(10)
]
_SCHEMA = {"type": "object", "properties": {"query": {"type": "string"}}, "required": ["query"]}
_TOOLS = [
    {"toolSpec": {"name": name, "description": "Looks a thing up.", "inputSchema": {"json": _SCHEMA}}}
    for name in ("search", "weather", "orders")
]


def converse(delay: float) -> Callable[[], object]:
    os.environ.update(bedrock_server.OFFLINE)
    template = json.dumps(bedrock_server.converse(Reply("word " * 97, usage=Usage(input=77777)))[0]).encode()
    numbers = itertools.count(10**6)

    def answer(request, **_) -> AWSResponse:
        """As in real traffic, ids never repeat and token counts vary."""
        number = next(numbers)
        body = template.replace(b"77777", b"%d" % (200 + number * 7919 % 20_000))
        headers = {"content-type": "application/json", "x-amzn-requestid": f"req_{number}"}
        if delay:
            time.sleep(delay)
        return AWSResponse(request.url, 200, headers, HTTPResponse(io.BytesIO(body), preload_content=False))

    client = boto3.client("bedrock-runtime", endpoint_url="http://127.0.0.1:9")
    client.meta.events.register("before-send", answer)
    return lambda: client.converse(
        modelId="us.amazon.nova-pro-v1:0", messages=_MESSAGES, toolConfig={"tools": _TOOLS}
    )

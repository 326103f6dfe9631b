"""Replies in the shapes that providers document, and a real client that reaches any host on loopback."""

import json

import openai

from tests.support.model_apis import CHAT
from tests.support.model_server import Reply, encode_event

MESSAGES = [{"role": "user", "content": "Question"}]


def client_at(server, host, path="/v1"):
    httpx = CHAT.httpx

    class ToLoopback(httpx.HTTPTransport):
        def handle_request(self, request):
            url = request.url.copy_with(scheme="http", host="127.0.0.1", port=server.port)
            return super().handle_request(httpx.Request("POST", url, content=request.read()))

    sender = httpx.Client(transport=ToLoopback(verify=False), trust_env=False)
    return openai.OpenAI(base_url=f"https://{host}{path}", api_key="key", http_client=sender, max_retries=0)


def whole(body, **headers):
    return Reply(body=json.dumps(body).encode(), headers=headers)


def streamed(*events):
    body = b"".join(map(encode_event, [*events, "[DONE]"]))
    return Reply(body=body, headers={"content-type": "text/event-stream"})


def completion(model, choice=None, **fields):
    only = {"index": 0, "message": {"role": "assistant", "content": "Hi"}, "finish_reason": "stop"}
    return {
        "id": "1",
        "object": "chat.completion",
        "model": model,
        "choices": [only | (choice or {})],
    } | fields


def chunk(model, choice=None, **fields):
    only = {"index": 0, "delta": {"content": "Hi"}, "finish_reason": None}
    return {"id": "1", "model": model, "choices": [only | (choice or {})]} | fields


def response(model, *output, **fields):
    return {"id": "1", "object": "response", "model": model, "status": "completed", "output": output} | fields

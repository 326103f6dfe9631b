"""Amazon Bedrock's runtime on loopback, for the real `boto3` and `aiobotocore`.

    with BedrockServer() as server:             # or serve_bedrock(server), on a ModelServer that you have
        server.script(Reply(status=429), Reply("Done."))
        client = boto3_client(server)           # or `async with aiobotocore_client(server)`
        os.environ.update(environment(server))  # for a client that another library makes

It is scripted as a ModelServer is, and still answers that server's paths. The model's id picks the body
that `invoke_model` gets. For a stream, a reply's `body` is its events, one JSON object to a line.
"""

import base64
import json
import os
import re
import struct
import zlib
from urllib.parse import unquote

from tests.support.loopback import refuse_other_hosts
from tests.support.model_server import ModelServer, Reply, Request, _halves, _Handler, _words, render

# No credentials or settings of the machine's, and no look-up of an instance's metadata.
OFFLINE = {
    "AWS_ACCESS_KEY_ID": "test-key",
    "AWS_SECRET_ACCESS_KEY": "test-secret",
    "AWS_DEFAULT_REGION": "us-east-1",
    "AWS_EC2_METADATA_DISABLED": "true",
    "AWS_CONFIG_FILE": os.devnull,
    "AWS_SHARED_CREDENTIALS_FILE": os.devnull,
}
_PATH = re.compile(r"/model/(.+)/(converse|invoke)(-stream|-with-response-stream)?$")
_CODES = {400: "ValidationException", 429: "ThrottlingException"}


class BedrockServer(ModelServer):
    def __init__(self):
        super().__init__()
        serve_bedrock(self)


def serve_bedrock(server):
    server._server.RequestHandlerClass = _BedrockHandler


def environment(server):
    return OFFLINE | {"AWS_ENDPOINT_URL": server.url}


def boto3_client(server, service="bedrock-runtime", **config):
    import boto3
    from botocore.config import Config

    _stay_offline()
    return boto3.client(service, endpoint_url=server.url, config=Config(**config))


def aiobotocore_client(server, session=None, **config):
    from aiobotocore.config import AioConfig
    from aiobotocore.session import get_session

    _stay_offline()
    session = session or get_session()
    return session.create_client("bedrock-runtime", endpoint_url=server.url, config=AioConfig(**config))


def requests(prompt):
    """The arguments of a `converse` call, and of an `invoke_model` call with Anthropic's body."""
    body = {"anthropic_version": "bedrock-2023-05-31", "messages": [{"role": "user", "content": prompt}]}
    return (
        {"modelId": "amazon.nova-pro-v1:0", "messages": [{"role": "user", "content": [{"text": prompt}]}]},
        {"modelId": "us.anthropic.claude-sonnet-4-20250514-v1:0", "body": json.dumps(body)},
    )


def _stay_offline():
    os.environ.update(OFFLINE)
    refuse_other_hosts()


class _BedrockHandler(_Handler):
    def do_POST(self):
        if not (match := _PATH.search(self.path)):
            return super().do_POST()
        owner, sent = self.server.owner, self.rfile.read(int(self.headers.get("content-length", 0)))
        reply = owner._reply_to(Request(self.path, {k.lower(): v for k, v in self.headers.items()}, sent))
        owner._closing.wait(reply.delay)
        return self._answer(reply, *match.groups())

    def _start(self, reply, headers):
        super()._start(reply, headers | {"x-amzn-requestid": "req_1"})

    def _answer(self, reply, model, api, streams):
        headers, body = {"content-type": "application/json"}, reply.body
        if reply.status != 200:
            headers["x-amzn-errortype"] = _CODES.get(reply.status, "ServiceUnavailableException")
            body = json.dumps({"message": reply.error}).encode()
        elif reply.body is None:
            whole, events = converse(reply) if api == "converse" else _invoke(unquote(model), reply)
            if streams:
                return self._send_events(reply, events if api == "converse" else _chunks(events, reply))
            body = json.dumps(whole).encode()
        elif streams:
            events = list(map(json.loads, body.splitlines()))
            return self._send_events(
                reply, events if api == "converse" else _chunks(events, Reply(usage=None))
            )
        if api == "invoke" and reply.status == 200:
            for name, tokens in _metrics(reply).items():
                headers["x-amzn-bedrock-" + re.sub("([A-Z])", r"-\1", name).lower()] = str(tokens)
        self._start(reply, headers | {"content-length": str(len(body))})
        self.wfile.write(body[: len(body) // 2] if reply.fault else body)
        self.close_connection = bool(reply.fault)
        return None

    def _send_events(self, reply, events):
        self._start(
            reply, {"content-type": "application/vnd.amazon.eventstream", "transfer-encoding": "chunked"}
        )
        frames = [_frame("event", *next(iter(event.items()))) for event in events]
        if reply.fault:
            failure = _frame("exception", "modelStreamErrorException", {"message": reply.error})
            frames = frames[: reply.fault_after] + [failure] * (reply.fault == "error")
        for data in frames:
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if reply.fault == "stall":
            self.server.owner._closing.wait()
        if reply.fault in ("cut", "stall"):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def _frame(kind, name, payload):
    """A message of AWS's event stream encoding: lengths, string headers, payload and two checksums."""
    fields = {":message-type": kind, f":{kind}-type": name, ":content-type": "application/json"}
    headers = b"".join(
        struct.pack("!B", len(key)) + key.encode() + struct.pack("!BH", 7, len(value)) + value.encode()
        for key, value in fields.items()
    )
    body = json.dumps(payload).encode()
    start = struct.pack("!II", 16 + len(headers) + len(body), len(headers))
    message = start + struct.pack("!I", zlib.crc32(start)) + headers + body
    return message + struct.pack("!I", zlib.crc32(message))


def _counts(usage, cache_suffix):
    return {
        "inputTokens": usage.input - usage.cache_read - usage.cache_write,
        "outputTokens": usage.output,
        "totalTokens": usage.input + usage.output,
        f"cacheReadInput{cache_suffix}": usage.cache_read,
        f"cacheWriteInput{cache_suffix}": usage.cache_write,
    }


def _metrics(reply):
    counts = _counts(reply.usage, "Tokens") if reply.usage else {}
    return {name[:-1] + "Count": tokens for name, tokens in counts.items() if name != "totalTokens"}


def _chunks(events, reply):
    if reply.usage:
        events = [*events[:-1], events[-1] | {"amazon-bedrock-invocationMetrics": _metrics(reply)}]
    return [{"chunk": {"bytes": base64.b64encode(json.dumps(event).encode()).decode()}} for event in events]


def converse(reply, cache_suffix="Tokens"):
    """The plain body and the stream's events. Benchmarks use it without a socket."""
    content, events = [], [{"messageStart": {"role": "assistant"}}]

    def add(block, start, deltas):
        place = {"contentBlockIndex": len(content)}
        events.extend([{"contentBlockStart": {"start": start} | place}] if start else [])
        events.extend({"contentBlockDelta": {"delta": delta} | place} for delta in deltas)
        events.append({"contentBlockStop": place})
        content.append(block)

    if reply.text:
        add({"text": reply.text}, None, [{"text": word} for word in _words(reply.text)])
    for call in reply.tool_calls:
        use = {"toolUseId": call.id, "name": call.name}
        halves = [{"toolUse": {"input": half}} for half in _halves(call.arguments)]
        add({"toolUse": use | {"input": call.arguments}}, {"toolUse": use}, halves)
    stop = {"stopReason": "tool_use" if reply.tool_calls else "end_turn"}
    facts = {"metrics": {"latencyMs": 1}} | (
        {"usage": _counts(reply.usage, cache_suffix)} if reply.usage else {}
    )
    whole = {"output": {"message": {"role": "assistant", "content": content}}} | stop | facts
    return whole, [*events, {"messageStop": stop}, {"metadata": facts}]


def _invoke(model, reply):
    words, usage = _words(reply.text), reply.usage

    def pieces(form):
        return form(reply.text, "stop"), [*(form(word, None) for word in words), form("", "stop")]

    if "embed" in model:
        return {"embeddings": [[0.5] * 4]} if "cohere" in model else {"embedding": [0.5] * 4}, []
    if "claude" in model:
        whole, events = render("/v1/messages", {}, reply)
        named = {"model": re.sub(r".*anthropic\.|-v\d:\d$", "", model)}
        events[0]["message"] |= named
        return whole | named, events
    if "nova" in model:
        return converse(reply, "TokenCount")
    if "llama" in model:
        whole, events = pieces(lambda text, reason: {"generation": text, "stop_reason": reason})
        for number, event in enumerate(events, 1):
            event["generation_token_count"] = usage.output if event["stop_reason"] else number
            event["prompt_token_count"] = usage.input if number == 1 else None
        return whole | {"prompt_token_count": usage.input, "generation_token_count": usage.output}, events
    if "mistral-large-2407" in model:
        return pieces(
            lambda text, reason: {
                "model": "mistral-large-2407",
                "choices": [{"index": 0, "message": {"content": text}, "stop_reason": reason}],
            }
        )
    if "mistral" in model:
        return pieces(lambda text, reason: {"outputs": [{"text": text, "stop_reason": reason}]})
    return pieces(lambda text, _: {"unheard_of": text})

"""A scripted model provider on loopback, for the real `openai` and `anthropic` clients.

    with ModelServer() as server:
        server.script(Reply(status=503), Reply(tool_calls=[ToolCall("search", {"q": "x"})]), Reply("Done."))
        client = server.openai()        # or server.anthropic(); asynchronous=True; or use server.url
        ...
        server.requests[0].body         # the bytes as sent; also .json, .path and .headers

Each request takes the next scripted reply. When none is left, `server.respond(request)` gives one: assign
your own function to answer by content, as concurrent runs need. The request's path picks the format (chat
completions, Responses, embeddings, Gemini, Ollama, Cohere or messages), and its `stream` field picks events
or a plain body.
"""

import collections
import itertools
import json
import re
import threading
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

_ids = itertools.count(1)


@dataclass(frozen=True)
class Usage:
    """`input` includes both cache counts, and `output` includes `reasoning`."""

    input: int = 30
    output: int = 12
    cache_read: int = 0
    cache_write: int = 0
    reasoning: int = 0


@dataclass(frozen=True)
class ToolCall:
    name: str
    arguments: Mapping = field(default_factory=dict)
    id: str = field(default_factory=lambda: f"call_{next(_ids)}")


@dataclass(frozen=True)
class Reply:
    """A stream sends `text` a word at a time. The response's model is the request's, plus "-v1"."""

    text: str = "Hello from the model."
    tool_calls: Sequence[ToolCall] = ()
    usage: Usage | None = Usage()
    status: int = 200
    error: str = "The request failed."  # the message of an error body or an error event
    headers: Mapping[str, str] = field(default_factory=dict)
    delay: float = 0  # seconds before the response starts
    fault: str | None = None  # after `fault_after` events: "error" (an error event), "cut" or "stall"
    fault_after: int = 3
    body: bytes | None = None  # sent as it is, in place of the format's own body


@dataclass(frozen=True)
class Request:
    path: str
    headers: dict
    body: bytes

    @property
    def json(self):
        return json.loads(self.body)


class ModelServer:
    def __init__(self):
        self.requests = []
        self.respond = lambda request: Reply()
        self._script = collections.deque()
        self._closing = threading.Event()
        self._server = _Server(("127.0.0.1", 0), _Handler)
        self._server.owner = self
        self.port = self._server.server_port
        self.url = f"http://127.0.0.1:{self.port}"

    def __enter__(self):
        threading.Thread(target=self._server.serve_forever, args=(0.005,), daemon=True).start()
        return self

    def __exit__(self, *error):
        self._closing.set()
        self._server.shutdown()
        self._server.server_close()

    def script(self, *replies):
        self._script.extend(replies)

    def environment(self):
        """The variables that point both libraries' default clients here."""
        return {
            "OPENAI_BASE_URL": f"{self.url}/v1",
            "OPENAI_API_KEY": "test-key",
            "ANTHROPIC_BASE_URL": self.url,
            "ANTHROPIC_API_KEY": "test-key",
        }

    def openai(self, asynchronous=False, **options):
        import openai

        client = openai.AsyncOpenAI if asynchronous else openai.OpenAI
        return client(base_url=f"{self.url}/v1", api_key="test-key", **options)

    def anthropic(self, asynchronous=False, **options):
        import anthropic

        client = anthropic.AsyncAnthropic if asynchronous else anthropic.Anthropic
        return client(base_url=self.url, api_key="test-key", **options)

    def _reply_to(self, request):
        self.requests.append(request)
        try:
            return self._script.popleft()
        except IndexError:
            return self.respond(request)


class _Server(ThreadingHTTPServer):
    request_queue_size = 128


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"
    disable_nagle_algorithm = True

    def log_message(self, *arguments):
        pass

    def handle(self):
        try:
            super().handle()
        except ConnectionError:
            self.close_connection = True  # clients hang up on purpose

    def do_POST(self):
        owner = self.server.owner
        body = self.rfile.read(int(self.headers.get("content-length", 0)))
        request = Request(self.path, {name.lower(): value for name, value in self.headers.items()}, body)
        reply = owner._reply_to(request)
        owner._closing.wait(reply.delay)
        if reply.status != 200:
            self._send(reply, reply.body or json.dumps(_error(reply, self.path)).encode())
        elif reply.body is not None:
            self._send(reply, reply.body)
        else:
            whole, events = render(self.path, request.json, reply)
            if request.json.get("stream") or ":stream" in self.path:
                self._stream(reply, events)
            else:
                self._send(reply, json.dumps(whole).encode())

    def _start(self, reply, headers):
        self.send_response_only(reply.status)  # With no date, which cohere's errors would quote.
        defaults = {"x-request-id": "req_1", "request-id": "req_1", "retry-after-ms": "1"}
        for name, value in (defaults | headers | dict(reply.headers)).items():
            self.send_header(name, value)
        self.end_headers()

    def _send(self, reply, body):
        self._start(reply, {"content-type": "application/json", "content-length": str(len(body))})
        self.wfile.write(body)

    def _stream(self, reply, events):
        has_lines = self.path.endswith(("/api/chat", "/api/generate", "/v1/chat"))
        kind = "application/x-ndjson" if has_lines else "text/event-stream"
        self._start(reply, {"content-type": kind, "transfer-encoding": "chunked"})
        if reply.fault:
            events = events[: reply.fault_after] + [_error_event(reply, self.path)] * (reply.fault == "error")
        for data in map(_encode_line if has_lines else encode_event, events):
            self.wfile.write(b"%x\r\n%s\r\n" % (len(data), data))
        if reply.fault == "stall":
            self.server.owner._closing.wait()
        if reply.fault in ("cut", "stall"):
            self.close_connection = True
        else:
            self.wfile.write(b"0\r\n\r\n")


def render(path, request, reply):
    """The plain body and the list of stream events for a reply. Benchmarks use it without a socket."""
    path = path.partition("?")[0]
    formats = {"/chat/completions": _chat, "/responses": _responses, "/embeddings": _embeddings}
    formats |= {"enerateContent": _gemini, ":batchEmbedContents": _gemini_embeddings}
    formats = {"/api/embeddings": _ollama_embeddings, "/api/embed": _ollama_embeddings} | formats
    formats |= {"/api/chat": _ollama, "/api/generate": _ollama}
    formats |= {"/v1/chat": _cohere_v1, "/v2/chat": _cohere, "/embed": _cohere_embeddings, "/rerank": _rerank}
    formats = {"/openai/v1/chat/completions": _groq, "/mistral/v1/embeddings": _mistral_embeddings} | formats
    formats = {f"/mistral/v1/{api}/completions": _mistral for api in ("chat", "fim", "agents")} | formats
    build = next((build for suffix, build in formats.items() if path.endswith(suffix)), _messages)
    return build(request, reply, f"{request.get('model', 'model')}-v1")


def encode_event(event):
    if isinstance(event, str):
        return f"data: {event}\n\n".encode()
    name = f"event: {event['type']}\n" if "type" in event else ""
    return f"{name}data: {json.dumps(event)}\n\n".encode()


def _encode_line(event):
    return f"{json.dumps(event)}\n".encode()


def _error_event(reply, path):
    if path.endswith("/v2/chat"):
        return {"type": "message-end", "delta": {"finish_reason": "ERROR", "error": reply.error}}
    if path.endswith("/v1/chat"):
        return {"event_type": "stream-end", "finish_reason": "ERROR", "response": {"text": ""}}
    return _error(reply, path)


def _error(reply, path=""):
    if re.search("/api/(chat|generate|embed)", path):
        return {"error": reply.error}
    return {"type": "error", "error": {"type": "api_error", "message": reply.error}}


def _words(text):
    return re.findall(r"\s*\S+", text)


def _halves(arguments):
    text = json.dumps(arguments)
    return text[: len(text) // 2], text[len(text) // 2 :]


def _openai_usage(usage, input_name, output_name):
    return usage and {
        input_name: usage.input,
        output_name: usage.output,
        "total_tokens": usage.input + usage.output,
        f"{input_name}_details": {"cached_tokens": usage.cache_read, "cache_write_tokens": usage.cache_write},
        f"{output_name}_details": {"reasoning_tokens": usage.reasoning},
    }


def _chat(request, reply, model, usage_field=None):
    """`usage_field` turns the usage into what a provider adds, unasked, to the chunk that finishes."""
    head = {"id": "chatcmpl-1", "created": 1, "model": model, "system_fingerprint": "fp_1"}
    finish = "tool_calls" if reply.tool_calls else "stop"
    usage = _openai_usage(reply.usage, "prompt_tokens", "completion_tokens")
    message = {"role": "assistant", "content": reply.text or None}
    opening = {"role": "assistant", "content": None if reply.tool_calls and not reply.text else ""}
    deltas = [opening, *({"content": word} for word in _words(reply.text))]
    for index, call in enumerate(reply.tool_calls):
        start, rest = _halves(call.arguments)
        entry = {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": start}}
        deltas.append({"tool_calls": [entry | {"index": index}]})
        deltas.append({"tool_calls": [{"index": index, "function": {"arguments": rest}}]})
        whole_call = entry | {"function": {"name": call.name, "arguments": start + rest}}
        message.setdefault("tool_calls", []).append(whole_call)
    chunk = head | {"object": "chat.completion.chunk"}
    events = [chunk | {"choices": [{"index": 0, "delta": delta, "finish_reason": None}]} for delta in deltas]
    events.append(chunk | {"choices": [{"index": 0, "delta": {}, "finish_reason": finish}]})
    if usage and usage_field:
        events[-1] |= usage_field(usage)
    elif usage and (request.get("stream_options") or {}).get("include_usage"):
        events.append(chunk | {"choices": [], "usage": usage})
    choice = {"index": 0, "message": message, "finish_reason": finish}
    return head | {"object": "chat.completion", "choices": [choice], "usage": usage}, [*events, "[DONE]"]


def _groq(request, reply, model):
    # Azure's path ends alike, and its client asks for the usage.
    if "stream_options" in request:
        return _chat(request, reply, model)
    return _chat(request, reply, model, lambda usage: {"x_groq": {"id": "req_1", "usage": usage}})


def _mistral(request, reply, model):
    """Served below /mistral. Each tool call of a stream comes whole."""
    whole, events = _chat(request, reply, model, lambda usage: {"usage": usage})
    events = [event for event in events if 'tool_calls": [' not in json.dumps(event)]
    if calls := whole["choices"][0]["message"].get("tool_calls"):
        events[-2]["choices"][0]["delta"] = {"tool_calls": calls}
    return whole, events


def _mistral_embeddings(request, reply, model):
    return _embeddings(request, reply, model)[0] | {"id": "embd_1"}, []


def _responses(request, reply, model):
    head = {"id": "resp_1", "object": "response", "created_at": 1, "model": model, "tools": []}
    head |= {"tool_choice": "auto", "parallel_tool_calls": True, "top_p": 1}
    events = [{"type": "response.created", "response": head | {"status": "in_progress", "output": []}}]
    output = []

    def add(item, opening, middle):
        place = {"output_index": len(output), "item_id": item["id"]}
        events.append({"type": "response.output_item.added", "item": item | opening} | place)
        events.extend(event | place for event in middle)
        events.append({"type": "response.output_item.done", "item": item} | place)
        output.append(item)

    if reply.text:
        part = {"type": "output_text", "text": reply.text, "annotations": []}
        at = {"content_index": 0, "logprobs": []}
        add(
            {"type": "message", "id": "msg_1", "role": "assistant", "status": "completed", "content": [part]},
            {"content": [], "status": "in_progress"},
            [
                {"type": "response.content_part.added", "part": part | {"text": ""}} | at,
                *({"type": "response.output_text.delta", "delta": word} | at for word in _words(reply.text)),
                {"type": "response.output_text.done", "text": reply.text} | at,
                {"type": "response.content_part.done", "part": part} | at,
            ],
        )
    for call in reply.tool_calls:
        item = {"type": "function_call", "id": f"fc_{call.id}", "call_id": call.id, "name": call.name}
        add(
            item | {"arguments": json.dumps(call.arguments), "status": "completed"},
            {"arguments": "", "status": "in_progress"},
            [{"type": "response.function_call_arguments.delta", "delta": h} for h in _halves(call.arguments)],
        )
    usage = _openai_usage(reply.usage, "input_tokens", "output_tokens")
    whole = head | {"status": "completed", "output": output, "usage": usage}
    events.append({"type": "response.completed", "response": whole})
    return whole, [event | {"sequence_number": number} for number, event in enumerate(events)]


def _embeddings(request, reply, model):
    inputs = request["input"] if isinstance(request["input"], list) else [request["input"]]
    vector = [0.5] * request.get("dimensions", 4)
    data = [{"object": "embedding", "index": index, "embedding": vector} for index in range(len(inputs))]
    usage = reply.usage and {"prompt_tokens": reply.usage.input, "total_tokens": reply.usage.input}
    return {"object": "list", "model": model, "data": data, "usage": usage}, []


def _gemini(request, reply, model):
    counts = reply.usage
    usage = counts and {
        "promptTokenCount": counts.input,
        "cachedContentTokenCount": counts.cache_read,
        "candidatesTokenCount": counts.output - counts.reasoning,
        "thoughtsTokenCount": counts.reasoning,
    }
    calls = [{"functionCall": {"name": call.name, "args": call.arguments}} for call in reply.tool_calls]

    def answer(parts, last):
        candidate = {"content": {"role": "model", "parts": parts}} | (
            {"finishReason": "STOP"} if last else {}
        )
        return {"candidates": [candidate], "responseId": "gem_1", "usageMetadata": usage if last else None}

    pieces = [{"text": word} for word in _words(reply.text)] + calls
    events = [answer([piece], piece is pieces[-1]) for piece in pieces]
    return answer([{"text": reply.text}] * bool(reply.text) + calls, True), events


def _gemini_embeddings(request, reply, model):
    return {"embeddings": [{"values": [0.5] * 4} for _ in request["requests"]]}, []


def _messages(request, reply, model):
    counts = reply.usage
    usage = counts and {
        "input_tokens": counts.input - counts.cache_read - counts.cache_write,
        "cache_read_input_tokens": counts.cache_read,
        "cache_creation_input_tokens": counts.cache_write,
        "output_tokens": counts.output,
        "output_tokens_details": {"thinking_tokens": counts.reasoning},
    }
    head = {"id": "msg_1", "type": "message", "role": "assistant", "model": model, "stop_sequence": None}
    # As at the real service, the opening event has an output count that means nothing yet.
    opening = usage and usage | {"output_tokens": 1, "output_tokens_details": None}
    events = [
        {"type": "message_start", "message": head | {"content": [], "stop_reason": None, "usage": opening}}
    ]
    content = []

    def add(block, empty, deltas):
        place = {"index": len(content)}
        events.append({"type": "content_block_start", "content_block": block | empty} | place)
        events.extend({"type": "content_block_delta", "delta": delta} | place for delta in deltas)
        events.append({"type": "content_block_stop"} | place)
        content.append(block)

    if reply.text:
        words = [{"type": "text_delta", "text": word} for word in _words(reply.text)]
        add({"type": "text", "text": reply.text}, {"text": ""}, words)
    for call in reply.tool_calls:
        halves = [{"type": "input_json_delta", "partial_json": half} for half in _halves(call.arguments)]
        add(
            {"type": "tool_use", "id": call.id, "name": call.name, "input": call.arguments},
            {"input": {}},
            halves,
        )
    stop = {"stop_reason": "tool_use" if reply.tool_calls else "end_turn", "stop_sequence": None}
    closing = usage and {name: usage[name] for name in ("output_tokens", "output_tokens_details")}
    events += [{"type": "message_delta", "delta": stop, "usage": closing}, {"type": "message_stop"}]
    return head | stop | {"content": content, "usage": usage}, events


def _ollama(request, reply, model):
    def piece(text, calls=()):
        message = {"role": "assistant", "content": text} | ({"tool_calls": calls} if calls else {})
        said = {"message": message} if "messages" in request else {"response": text}
        return {"model": model, "done": False} | said

    calls = [{"function": {"name": call.name, "arguments": call.arguments}} for call in reply.tool_calls]
    ending = {"done": True, "done_reason": "stop"}
    if usage := reply.usage:
        ending |= {"prompt_eval_count": usage.input, "eval_count": usage.output}
        ending |= {"prompt_eval_cached_count": usage.cache_read}
    events = [*map(piece, _words(reply.text)), *(piece("", [call]) for call in calls), piece("") | ending]
    return piece(reply.text, calls) | ending, events


def _ollama_embeddings(request, reply, model):
    if "prompt" in request:
        return {"embedding": [0.5] * 4}, []
    inputs = request["input"] if isinstance(request["input"], list) else [request["input"]]
    return {
        "model": model,
        "embeddings": [[0.5] * 4] * len(inputs),
        "prompt_eval_count": reply.usage.input,
    }, []


def _cohere_usage(usage):
    counts = usage and {"input_tokens": usage.input, "output_tokens": usage.output}
    return usage and {"billed_units": counts, "tokens": counts, "cached_tokens": usage.cache_read}


def _cohere(request, reply, model):
    def event(kind, index, **message):
        return {"type": kind, "index": index, "delta": {"message": message}}

    events = [event("message-start", 0, role="assistant", content=[], tool_calls=[]) | {"id": "co_1"}]
    events += [event("content-start", 0, content={"type": "text", "text": ""})]
    events += [event("content-delta", 0, content={"text": word}) for word in _words(reply.text)]
    calls = []
    for index, call in enumerate(reply.tool_calls):
        entry, halves = {"id": call.id, "type": "function"}, _halves(call.arguments)
        opening = entry | {"function": {"name": call.name, "arguments": ""}}
        events.append(event("tool-call-start", index, tool_calls=opening))
        events += [event("tool-call-delta", index, tool_calls={"function": {"arguments": h}}) for h in halves]
        calls.append(entry | {"function": {"name": call.name, "arguments": "".join(halves)}})
    ending = {"finish_reason": "TOOL_CALL" if calls else "COMPLETE", "usage": _cohere_usage(reply.usage)}
    message = {"role": "assistant", "content": [{"type": "text", "text": reply.text}]}
    whole = {"id": "co_1", "message": message | ({"tool_calls": calls} if calls else {})} | ending
    return whole, [*events, {"type": "message-end", "delta": ending}, "[DONE]"]


def _cohere_v1(request, reply, model):
    head, ending = {"generation_id": "co_1"}, {"finish_reason": "COMPLETE"}
    calls = [{"name": call.name, "parameters": call.arguments} for call in reply.tool_calls]
    whole = head | ending | {"text": reply.text, "tool_calls": calls, "meta": _cohere_usage(reply.usage)}
    words = [{"event_type": "text-generation", "text": word} for word in _words(reply.text)]
    last = ending | {"event_type": "stream-end", "response": whole}
    return whole, [head | {"event_type": "stream-start"}, *words, last]


def _cohere_embeddings(request, reply, model):
    vectors, is_typed = [[0.5] * 4] * len(request["texts"]), "embedding_types" in request
    return {
        "id": "co_1",
        "response_type": "embeddings_by_type" if is_typed else "embeddings_floats",
        "embeddings": {"float": vectors} if is_typed else vectors,
        "texts": request["texts"],
        "meta": {"api_version": {"version": "1"}, "billed_units": {"input_tokens": reply.usage.input}},
    }, []


def _rerank(request, reply, model):
    results = [{"index": index, "relevance_score": 0.5} for index in range(len(request["documents"]))]
    return {"results": results[: request.get("top_n")], "meta": {"billed_units": {"search_units": 1}}}, []

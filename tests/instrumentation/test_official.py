"""Our spans of `openai` calls have what the official instrumentation's have."""

import functools

from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from tests.support.model_apis import CHAT, RESPONSES
from tests.support.official import compare
from tests.support.provider_replies import chunk, completion, response, streamed, whole

OFFICIAL = "opentelemetry.instrumentation.genai.openai:OpenAIInstrumentor"
SETTINGS = {"temperature": 0.5, "top_p": 0.9, "service_tier": "flex"}
CHAT_SETTINGS = {"seed": 1, "n": 2, "frequency_penalty": 0.1, "presence_penalty": 0.2}
SERVED = {"service_tier": "flex", "system_fingerprint": "fp_1"}
# JSON whose layout is free, and a time.
OWN_VALUES = ("messages", "definitions", "instructions", "time_to_first_chunk")


def usage(given, made):
    return {
        f"{given}_tokens": 100,
        f"{made}_tokens": 50,
        "total_tokens": 150,
        f"{given}_tokens_details": {"cached_tokens": 10, "cache_write_tokens": 5, "audio_tokens": 20},
        f"{made}_tokens_details": {"reasoning_tokens": 7, "audio_tokens": 9},
    }


def test_openai_spans_have_every_official_attribute(server):
    client = server.openai()

    def chat(stream):
        served = SERVED | {"usage": usage("prompt", "completion")}
        events = streamed(chunk("m"), chunk("m", {"finish_reason": "stop"}, **served))
        server.script(events if stream else whole(completion("m", **served)))
        settings = SETTINGS | CHAT_SETTINGS | {"response_format": {"type": "json_object"}}
        list(client.chat.completions.create(**CHAT.request, **settings, stream=stream))

    def respond(stream):
        said = {"type": "output_text", "text": "Hi", "annotations": []}
        message = {
            "type": "message",
            "id": "1",
            "role": "assistant",
            "status": "completed",
            "content": [said],
        }
        compaction = {"type": "compaction", "id": "2", "encrypted_content": "x"}
        body = response("m", compaction, message, service_tier="flex", usage=usage("input", "output"))
        events = [
            {"type": "response.output_text.delta", "delta": "Hi"},
            {"type": "response.completed", "response": body},
        ]
        server.script(streamed(*events) if stream else whole(body))
        settings = SETTINGS | {"conversation": "conv_1", "prompt": {"id": "pmpt_1", "version": "2"}}
        settings |= {"text": {"format": {"type": "json_object"}}}
        list(client.responses.create(**RESPONSES.request, **settings, stream=stream))

    def embed():
        client.embeddings.create(model="m", input="Text", dimensions=4, encoding_format="float")

    calls = [functools.partial(call, stream) for call in (chat, respond) for stream in (False, True)]
    for theirs, ours in compare("openai", OFFICIAL, [OpenAIInstrumentor()], [*calls, embed]):
        shared = [key for key in theirs.keys() & ours.keys() if not key.endswith(OWN_VALUES)]
        assert {key: ours[key] for key in shared} == {key: theirs[key] for key in shared}

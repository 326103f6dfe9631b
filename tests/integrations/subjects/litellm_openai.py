import gc
import weakref

from litellm import acompletion, completion, error_logs

# Loads the bundled tokenizer, which some releases would otherwise try to download.
from litellm.litellm_core_utils import default_encoding  # noqa: F401

from opentelemetry_prism.instrumentation.litellm import LiteLLMInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.event_loops import stop_litellms_logging_task_for_sure
from tests.support.model_server import Reply
from tests.support.receiver import wait_until

stop_litellms_logging_task_for_sure()


class SUBJECT(Subject):
    instrumentors = (LiteLLMInstrumentor, OpenAIInstrumentor)
    tree = "chat gpt-test"
    model, path = "openai/gpt-test", "/v1"

    def request(self):
        messages = [{"role": "user", "content": f"{CANARY} prompt"}]
        return {"model": self.model, "messages": messages, "api_base": self.server.url + self.path}

    def stream(self):
        return completion(**self.request(), stream=True, stream_options={"include_usage": True})

    def run_sync(self):
        return completion(**self.request()).choices[0].message.content

    async def run_async(self):
        return (await acompletion(**self.request())).choices[0].message.content

    def run_stream(self):
        return [choice.delta.content for chunk in self.stream() for choice in chunk.choices]

    def fall_back(self):
        self.server.script(Reply(status=400))
        # A fallback does not inherit the address.
        second = {"model": "deepseek/second", "api_base": f"{self.server.url}/v1", "api_key": "key"}
        return completion(**self.request(), fallbacks=[second]).choices[0].message.content

    def leave(self):
        stream = self.stream()
        for _ in stream:
            break
        error_logs.clear()  # Older releases keep the latest stream here.
        # LiteLLM's logging thread holds the stream for a moment after each chunk.
        stream = weakref.ref(stream)
        wait_until(lambda: gc.collect() >= 0 and stream() is None)

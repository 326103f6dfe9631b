import groq

from opentelemetry_prism.instrumentation.groq import GroqInstrumentor
from tests.integrations.subject import CANARY, Subject

REQUEST = {"model": "llama-test", "messages": [{"role": "user", "content": f"{CANARY} prompt"}]}


class SUBJECT(Subject):
    instrumentors = (GroqInstrumentor,)
    tree = "chat llama-test"

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.options = {"base_url": server.url, "api_key": "test-key"}
        self.client = groq.Groq(**self.options)

    def run_sync(self):
        return self.client.chat.completions.create(**REQUEST).choices[0].message.content

    async def run_async(self):
        async with groq.AsyncGroq(**self.options) as client:
            return (await client.chat.completions.create(**REQUEST)).choices[0].message.content

    def run_stream(self):
        chunks = self.client.chat.completions.create(**REQUEST, stream=True)
        return [chunk.choices[0].delta.content for chunk in chunks]

    def leave(self):
        for _ in self.client.chat.completions.create(**REQUEST, stream=True):
            break

import ollama

from opentelemetry_prism.instrumentation.ollama import OllamaInstrumentor
from tests.integrations.subject import CANARY, Subject

REQUEST = {"model": "llama-test", "messages": [{"role": "user", "content": f"{CANARY} prompt"}]}


class SUBJECT(Subject):
    instrumentors = (OllamaInstrumentor,)
    tree = "chat llama-test"

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.client = ollama.Client(server.url)

    def run_sync(self):
        return self.client.chat(**REQUEST).message.content

    async def run_async(self):
        client = ollama.AsyncClient(self.server.url)
        async with client._client:
            return [part.message.content async for part in await client.chat(**REQUEST, stream=True)]

    def run_stream(self):
        return [part.response for part in self.client.generate("llama-test", CANARY, stream=True)]

    def leave(self):
        for _ in self.client.chat(**REQUEST, stream=True):
            break

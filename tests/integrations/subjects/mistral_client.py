import mistralai.client

from opentelemetry_prism.instrumentation.mistralai import MistralInstrumentor
from tests.integrations.subject import CANARY, Subject

Mistral = getattr(mistralai, "Mistral", None) or mistralai.client.Mistral
REQUEST = {"model": "mistral-test", "messages": [{"role": "user", "content": f"{CANARY} prompt"}]}


def client_of(server, **options):
    return Mistral(server_url=f"{server.url}/mistral", api_key="test-key", **options)


class SUBJECT(Subject):
    instrumentors = (MistralInstrumentor,)
    tree = "chat mistral-test"

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.client = client_of(server)

    def run_sync(self):
        return self.client.chat.complete(**REQUEST).choices[0].message.content

    async def run_async(self):
        async with client_of(self.server) as client:
            events = await client.chat.stream_async(**REQUEST)
            return [event.data.choices[0].delta.content or "" async for event in events]

    def run_stream(self):
        return [event.data.choices[0].delta.content or "" for event in self.client.chat.stream(**REQUEST)]

    def leave(self):
        for _ in self.client.chat.stream(**REQUEST):
            break

import cohere

from opentelemetry_prism.instrumentation.cohere import CohereInstrumentor
from tests.integrations.subject import CANARY, Subject

REQUEST = {"model": "command-test", "message": f"{CANARY} prompt"}


class SUBJECT(Subject):
    instrumentors = (CohereInstrumentor,)
    tree = "chat command-test"

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.options = {"base_url": server.url, "api_key": "test-key"}
        self.client = cohere.Client(**self.options)

    def run_sync(self):
        return self.client.chat(**REQUEST).text

    async def run_async(self):
        async with cohere.AsyncClient(**self.options) as client:
            return (await client.chat(**REQUEST)).text

    def run_stream(self):
        return [event.event_type for event in self.client.chat_stream(**REQUEST)]

    def leave(self):
        for _ in self.client.chat_stream(**REQUEST):
            break

from typing import ClassVar

import cohere

from opentelemetry_prism.instrumentation.cohere import CohereInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.model_server import Reply

REQUEST = {"model": "command-test", "messages": [{"role": "user", "content": f"{CANARY} prompt"}]}
RERANK = {"model": "rerank-test", "query": CANARY, "documents": [CANARY] * 3, "top_n": 2}


class SUBJECT(Subject):
    instrumentors = (CohereInstrumentor,)
    tree = "chat command-test"
    trees: ClassVar = {"async": "retrieval.rerank\nchat command-test"}

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.options = {"base_url": server.url, "api_key": "test-key"}
        self.client = cohere.ClientV2(**self.options)

    def reply(self, request):
        return Reply(usage=None) if request.path.endswith("/rerank") else super().reply(request)

    def run_sync(self):
        return self.client.chat(**REQUEST).message.content[0].text

    async def run_async(self):
        async with cohere.AsyncClientV2(**self.options) as client:
            ranked = await client.rerank(**RERANK)
            return len(ranked.results), [event.type async for event in client.chat_stream(**REQUEST)]

    def run_stream(self):
        return [event.type for event in self.client.chat_stream(**REQUEST)]

    def leave(self):
        for _ in self.client.chat_stream(**REQUEST):
            break

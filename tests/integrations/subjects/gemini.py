from google.genai import Client

from opentelemetry_prism.instrumentation.google_genai import GoogleGenAIInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.model_server import Reply, ToolCall, Usage


def search(query: str) -> str:
    """CANARY description"""
    return f"{CANARY} result"


REQUEST = {"model": "gemini-test", "contents": CANARY, "config": {"tools": [search]}}


def client_of(server, **options):
    return Client(vertexai=False, api_key="test-key", http_options={"base_url": server.url, **options})


class SUBJECT(Subject):
    instrumentors = (GoogleGenAIInstrumentor,)
    tree = """
        generate_content gemini-test
        execute_tool search
        generate_content gemini-test
    """

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.client = client_of(server)

    def reply(self, request):
        if b"functionResponse" in request.body:
            return Reply(f"{CANARY} completion from the model", usage=Usage(reasoning=5))
        return Reply("", [ToolCall("search", {"query": f"{CANARY} argument"})])

    def run_sync(self):
        return self.client.models.generate_content(**REQUEST).text

    async def run_async(self):
        async with client_of(self.server).aio as client:
            return (await client.models.generate_content(**REQUEST)).text

    def run_stream(self):
        chunks = self.client.models.generate_content_stream(**REQUEST)
        return [part.text for chunk in chunks for part in chunk.candidates[0].content.parts]

    def reject(self):
        self.server.script(Reply("", [ToolCall("search", {"query": [CANARY]})]))
        return self.run_sync()

    def leave(self):
        self.server.script(Reply())
        for _ in self.client.models.generate_content_stream(**REQUEST):
            break

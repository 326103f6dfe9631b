import os

from llama_index.core import VectorStoreIndex
from llama_index.core.schema import TextNode
from llama_index.embeddings.openai import OpenAIEmbedding
from llama_index.llms.openai import OpenAI

from opentelemetry_prism.instrumentation.llama_index import LlamaIndexInstrumentor
from opentelemetry_prism.instrumentation.openai import OpenAIInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.model_server import Reply

QUESTION = f"{CANARY} question"


def client_options():
    """LlamaIndex ignores OPENAI_BASE_URL. A client is not reused, because each run has a new loop."""
    options = {"api_base": os.environ["OPENAI_BASE_URL"], "max_retries": 0, "reuse_client": False}
    # A collected client that still holds a connection can disturb a new one with the same descriptor.
    return options | {"default_headers": {"Connection": "close"}}


def openai_llm():
    """LlamaIndex takes only model names that it knows."""
    usage = {"stream_options": {"include_usage": True}}
    return OpenAI("gpt-4o-mini", additional_kwargs=usage, **client_options())


class SUBJECT(Subject):
    instrumentors = (OpenAIInstrumentor, LlamaIndexInstrumentor)
    tree = """
        rag_index
          embedding.index
            embeddings text-embedding-3-small
        rag_request
          embedding.query
            embeddings text-embedding-3-small
          retrieval.vector_search
          prompt.assembly
          chat gpt-4o-mini
    """

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.llm = openai_llm()
        self.embedder = OpenAIEmbedding(model="text-embedding-3-small", **client_options())

    def engine(self, **options):
        node = TextNode(id_="chunk-1", text=f"{CANARY} document", metadata={"owner": CANARY})
        return VectorStoreIndex([node], embed_model=self.embedder).as_query_engine(self.llm, **options)

    def run_sync(self):
        return str(self.engine().query(QUESTION))

    async def run_async(self):
        return str(await self.engine().aquery(QUESTION))

    def run_stream(self):
        return list(self.engine(streaming=True).query(QUESTION).response_gen)

    async def cancel(self):
        engine = self.engine()
        self.run_async = lambda: engine.aquery(QUESTION)
        await super().cancel()

    def fail(self):
        engine = self.engine()
        self.server.script(Reply(), Reply(status=400, error=f"{CANARY} error"))
        engine.query(QUESTION)

    def leave(self):
        for _ in self.engine(streaming=True).query(QUESTION).response_gen:
            break

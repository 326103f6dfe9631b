import asyncio
import atexit
import functools
import subprocess
import sys
import tempfile
import uuid
from pathlib import Path

import chromadb

from opentelemetry_prism.instrumentation.chromadb import ChromaInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.ports import answers, free_port
from tests.support.receiver import wait_until

RECORDS = {
    "ids": [f"{CANARY} {number}" for number in range(3)],
    "embeddings": [[1.0, 0.0], [0.5, 0.5], [0.0, 1.0]],
    "documents": [f"{CANARY} document"] * 3,
    "metadatas": [{"owner": CANARY}] * 3,
}
QUERY = {"query_embeddings": [[1.0, 0.1]], "n_results": 2, "where": {"owner": CANARY}}


def new_collection(client=None, embedding_function=None):
    """Never with the default embedding function, which downloads a model."""
    client = client or chromadb.EphemeralClient()
    return client.create_collection(f"docs-{uuid.uuid4().hex}", embedding_function=embedding_function)


@functools.cache
def server_port():
    """Chroma's async client works over HTTP only, so this starts its server, once for all tests."""
    port = free_port()
    folder = tempfile.TemporaryDirectory()
    program = Path(sys.executable).with_name("chroma")
    command = [program, "run", "--path", folder.name, "--host", "127.0.0.1", "--port", str(port)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=folder.name)
    atexit.register(lambda: (process.kill(), process.wait(), folder.cleanup()))

    wait_until(lambda: answers(f"http://127.0.0.1:{port}/api/v2/heartbeat"), 60)
    return port


class SUBJECT(Subject):
    instrumentors = (ChromaInstrumentor,)
    tree = """
        rag_index
        retrieval.vector_search
    """
    # Chroma keeps a connection pool under each loop's hash, which a new loop must not take over.
    loops = set()  # noqa: RUF012
    leave = None

    def __init__(self, server, folder):
        super().__init__(server, folder)
        self.collection = new_collection()

    async def remote_collection(self):
        self.loops.add(asyncio.get_running_loop())
        client = await chromadb.AsyncHttpClient("127.0.0.1", server_port())
        return await client.create_collection(f"docs-{uuid.uuid4().hex}", embedding_function=None)

    def run_sync(self):
        self.collection.upsert(**RECORDS)
        return self.collection.query(**QUERY)

    async def run_async(self):
        collection = await self.remote_collection()
        await collection.upsert(**RECORDS)
        return await collection.query(**QUERY)

    def fail(self):
        self.collection.query(**QUERY | {"where": {"owner": {"$eq": [CANARY, {}]}}})

    async def cancel(self):
        task = asyncio.create_task((await self.remote_collection()).query(**QUERY))
        await asyncio.sleep(0)
        assert task.cancel()
        await asyncio.wait([task])

import json

from aiobotocore.session import get_session

from opentelemetry_prism.instrumentation.bedrock import AioBedrockInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.bedrock_server import aiobotocore_client, requests, serve_bedrock

CONVERSE, INVOKE = requests(f"{CANARY} prompt")
# A session reads the service's description once, for all its clients.
SESSION = get_session()


class SUBJECT(Subject):
    instrumentors = (AioBedrockInstrumentor,)
    tree = f"""
        chat {CONVERSE["modelId"]}
        chat {INVOKE["modelId"]}
    """

    def __init__(self, server, folder):
        super().__init__(server, folder)
        serve_bedrock(server)

    async def run_async(self):
        async with aiobotocore_client(self.server, SESSION) as client:
            output = (await client.converse(**CONVERSE))["output"]
            async with (await client.invoke_model(**INVOKE))["body"] as body:
                return output, json.loads(await body.read())

    async def run_stream(self):
        async with aiobotocore_client(self.server, SESSION) as client:
            events = [event async for event in (await client.converse_stream(**CONVERSE))["stream"]]
            response = await client.invoke_model_with_response_stream(**INVOKE)
            return events, [event async for event in response["body"]]

    async def leave(self):
        async with aiobotocore_client(self.server, SESSION) as client:
            async for _ in (await client.converse_stream(**CONVERSE))["stream"]:
                break

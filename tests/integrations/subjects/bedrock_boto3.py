import json

import boto3  # noqa: F401 (without it, the subject is skipped)

from opentelemetry_prism.instrumentation.bedrock import BedrockInstrumentor
from tests.integrations.subject import CANARY, Subject
from tests.support.bedrock_server import boto3_client, requests, serve_bedrock

CONVERSE, INVOKE = requests(f"{CANARY} prompt")


class SUBJECT(Subject):
    instrumentors = (BedrockInstrumentor,)
    tree = f"""
        chat {CONVERSE["modelId"]}
        chat {INVOKE["modelId"]}
    """
    cancel = None

    def __init__(self, server, folder):
        super().__init__(server, folder)
        serve_bedrock(server)
        self.client = boto3_client(server, max_pool_connections=20)

    def run_sync(self):
        return self.client.converse(**CONVERSE)["output"], json.load(
            self.client.invoke_model(**INVOKE)["body"]
        )

    def run_stream(self):
        events = list(self.client.converse_stream(**CONVERSE)["stream"])
        return events, list(self.client.invoke_model_with_response_stream(**INVOKE)["body"])

    def leave(self):
        for _ in self.client.converse_stream(**CONVERSE)["stream"]:
            break

"""Import this before `crewai`, which otherwise reports to its makers and writes to the home directory."""

import atexit
import json
import os
import shutil
import tempfile

from tests.integrations.subject import OFFLINE
from tests.support.loopback import refuse_other_hosts
from tests.support.model_server import Reply, ToolCall

_STORAGE = tempfile.mkdtemp(prefix="crewai-")
atexit.register(shutil.rmtree, _STORAGE, ignore_errors=True)
os.environ.update(
    OFFLINE,
    CREWAI_DISABLE_TELEMETRY="true",
    CREWAI_DISABLE_VERSION_CHECK="true",
    CREWAI_TRACING_ENABLED="false",
    CREWAI_TESTING="true",
    CREWAI_STORAGE_DIR=_STORAGE,
)
refuse_other_hosts()


def asking(request, name, arguments):
    """A tool call in the form that the request asks for: native if it offers tools, or else as text."""
    if request.json.get("tools"):
        return Reply("", [ToolCall(name.lower().replace(" ", "_"), arguments)])
    return Reply(written(name, arguments))


def written(name, arguments):
    return f"Thought: I need a tool\nAction: {name}\nAction Input: {json.dumps(arguments)}"


def answering(text):
    return f"Thought: I know the answer\nFinal Answer: {text}"


def has_asked(messages):
    return any(message["role"] == "assistant" for message in messages)

"""Where frames and prompts are seen. The SDK's public hooks would change what it asks of the CLI."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any
from weakref import WeakKeyDictionary

from opentelemetry.propagate import inject

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.claude_agent_sdk.conversations import Conversation
from opentelemetry_prism.instrumentation.features import Feature
from opentelemetry_prism.instrumentation.patches import Arguments, Keywords, Patch
from opentelemetry_prism.tracing.decorators import decorate

_QUERY = "claude_agent_sdk._internal.query"
_GUARD = Guard("Tracing claude-agent-sdk")

# By the stream into which a connection's reader puts each frame as it arrives.
_conversations: "WeakKeyDictionary[object, Conversation]" = WeakKeyDictionary()
# What `query()` has begun, for the connection that it is about to open.
_awaiting: ContextVar[Conversation | None] = ContextVar("prism_claude", default=None)


@contextmanager
def _one_query(prompt: object) -> Iterator[None]:
    conversation = Conversation()
    conversation.prompt(prompt)
    _awaiting.set(conversation)
    try:
        yield
    except BaseException as error:
        conversation.close(error)
        raise
    finally:
        conversation.close()
        if _awaiting.get() is conversation:
            _awaiting.set(None)


def _process_query(wrapped: Callable[..., Any], _: Any, args: Arguments, kwargs: Keywords) -> Any:
    return decorate(wrapped, lambda _: _one_query(argument(args, kwargs, 0, "prompt")))(*args, **kwargs)


def _before(name: str, step: Callable[[Any, object], None], module: str = _QUERY) -> Patch:
    def call(wrapped: Callable[..., Any], instance: Any, args: Arguments, kwargs: Keywords) -> Any:
        with _GUARD:
            step(instance, argument(args, kwargs, 0, "prompt"))
        return wrapped(*args, **kwargs)

    return Patch(module, name, call)


def _connect(query: Any, _: object) -> None:
    _conversations.setdefault(query._message_send, _awaiting.get() or Conversation())
    _awaiting.set(None)


def _prompt(client: Any, prompt: object) -> None:
    if client._query is not None and (conversation := _conversations.get(client._query._message_send)):
        conversation.prompt(prompt)


def _frame(stream: object, frame: Any) -> None:
    if conversation := _conversations.get(stream):
        conversation.read(frame)


def _disconnect(query: Any, _: object) -> None:
    if conversation := _conversations.pop(query._message_send, None):
        conversation.close()


async def _serve(wrapped: Callable[..., Any], query: Any, args: Arguments, kwargs: Keywords) -> Any:
    """An in-process MCP server runs in a task of its own, so the tool's span travels in the request."""
    with _GUARD:
        server, request = args
        conversation = _conversations.get(query._message_send)
        if conversation and request.get("method") == c.MCP_CALL_TOOL:
            params = request["params"]
            meta = dict(params.get("_meta") or {})
            name, call_id = f"mcp__{server}__{params['name']}", meta.get("claudecode/toolUseId")
            if tool := conversation.open_tool(name, call_id):
                inject(meta, tool.context)
                args = (server, request | {"params": params | {"_meta": meta}})
    return await wrapped(*args, **kwargs)


PATCHES = (
    Patch(_QUERY, "Query._handle_sdk_mcp_request", _serve),
    Patch("claude_agent_sdk._internal.client", "InternalClient.process_query", _process_query),
    _before("ClaudeSDKClient.query", _prompt, "claude_agent_sdk.client"),
    _before("Query.start", _connect),
    _before("_NotifyingSendStream.send", _frame),
    _before("Query.close", _disconnect),
)
FEATURES = (Feature("its calls", PATCHES),)

"""Where frames and prompts are seen. The SDK's public hooks would change what it asks of the CLI."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any
from weakref import WeakKeyDictionary

from opentelemetry.propagate import inject

from opentelemetry_prism import conventions as c
from opentelemetry_prism.guard import Guard, guarded
from opentelemetry_prism.instrumentation.arguments import argument
from opentelemetry_prism.instrumentation.claude_agent_sdk.conversations import Conversation
from opentelemetry_prism.instrumentation.features import Feature, exists
from opentelemetry_prism.instrumentation.mcp.client import waiting
from opentelemetry_prism.instrumentation.patches import Arguments, DirectPatch, Keywords, Patch
from opentelemetry_prism.tracing.decorators import decorate
from opentelemetry_prism.variables import ContextVar

_QUERY = "claude_agent_sdk._internal.query"
_GUARD = Guard("Tracing claude-agent-sdk")
# If an in-process MCP server runs in a task of its own, the tool's span must travel in the request.
# Older releases call its handler directly.
_SERVERS_HAVE_A_TASK = exists("claude_agent_sdk._internal.sdk_mcp_bridge:SdkMcpBridge")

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


def _start(original: Callable[..., Any], armed: list[bool]) -> Callable[..., Any]:
    async def start(query: Any, *args: Any, **kwargs: Any) -> Any:
        if armed:
            _connect(query, armed)
        return await original(query, *args, **kwargs)

    return start


@guarded("Tracing claude-agent-sdk")
def _connect(query: Any, armed: list[bool]) -> None:
    """The stream's class is anyio's in most releases, so `send` is replaced on this one stream."""
    stream, conversation = query._message_send, _awaiting.get() or Conversation()
    _awaiting.set(None)
    if stream in _conversations:
        return
    send = stream.send

    def read_and_send(item: Any) -> Any:
        if armed:
            conversation.read(item)
        return send(item)

    stream.send = read_and_send
    _conversations[stream] = conversation


def _prompt(client: Any, prompt: object) -> None:
    if client._query is not None and (conversation := _conversations.get(client._query._message_send)):
        conversation.prompt(prompt)


def _disconnect(query: Any, _: object) -> None:
    if conversation := _conversations.pop(query._message_send, None):
        del query._message_send.send
        conversation.close()


async def _serve(wrapped: Callable[..., Any], query: Any, args: Arguments, kwargs: Keywords) -> Any:
    with ExitStack() as stack:
        with _GUARD:
            server, request = args
            conversation = _conversations.get(query._message_send)
            if conversation and request.get("method") == c.MCP_CALL_TOOL:
                params = request["params"]
                meta = dict(params.get("_meta") or {})
                name, call_id = f"mcp__{server}__{params['name']}", meta.get("claudecode/toolUseId")
                tool = conversation.open_tool(name, call_id)
                if tool and _SERVERS_HAVE_A_TASK:
                    inject(meta, tool.context)
                    args = (server, request | {"params": params | {"_meta": meta}})
                    span_id = tool.span.get_span_context().span_id
                    waiting.add(span_id)  # So that the server's side does not measure the call again.
                    stack.callback(waiting.discard, span_id)
                elif tool:
                    stack.enter_context(tool.activate())
        return await wrapped(*args, **kwargs)


FEATURES = (
    Feature("runs, model calls and tool calls", (DirectPatch(_QUERY, "Query.start", _start),)),
    Feature("a run that a disconnection cuts short", (_before("Query.close", _disconnect),)),
    Feature(
        "the prompt and start of a query()",
        (Patch("claude_agent_sdk._internal.client", "InternalClient.process_query", _process_query),),
        only_if=f"{_QUERY}:Query.start",  # Without its frames, every run would seem cancelled.
    ),
    Feature(
        "the prompt and start of a ClaudeSDKClient's run",
        (_before("ClaudeSDKClient.query", _prompt, "claude_agent_sdk.client"),),
    ),
    Feature(
        "which call a span in an in-process tool belongs to",
        (Patch(_QUERY, "Query._handle_sdk_mcp_request", _serve),),
    ),
)

import asyncio
import socket
import threading
from contextlib import contextmanager, suppress
from pathlib import Path
from types import SimpleNamespace

import pytest
from opentelemetry import propagate, trace
from opentelemetry.propagators.composite import CompositePropagator
from opentelemetry.trace import SpanKind

import opentelemetry_prism as prism
from opentelemetry_prism.instrumentation.mcp import MCPInstrumentor
from tests.integrations.subject import CANARY, draw, sorted_tree, tree_of
from tests.support import otlp
from tests.support.processes import otel_prism_json, run_app
from tests.support.receiver import wait_until

pytest.importorskip("mcp")

from tests.integrations.subjects.mcp import ARGUMENTS, library
from tests.support import mcp_releases as release

ROOT = str(Path(__file__).parents[2])
SERVE = f"""
import sys
sys.path.insert(0, {ROOT!r})
from tests.integrations.subjects.mcp import library
library().run()
"""


@contextmanager
def over_http(server):
    import uvicorn

    with socket.create_server(("127.0.0.1", 0)) as listener:
        web = uvicorn.Server(uvicorn.Config(server.streamable_http_app(), log_level="critical"))
        thread = threading.Thread(target=web.run, args=([listener],))
        thread.start()
        try:
            wait_until(lambda: web.started)
            yield f"http://127.0.0.1:{listener.getsockname()[1]}/mcp"
        finally:
            web.should_exit = True
            thread.join()


@pytest.fixture(params=[f"{transport} {mode}" for transport in ("memory", "http") for mode in release.MODES])
def use(request, tracing):
    """`use(work, server)` runs `await work(client)` on each transport and protocol era."""
    transport, mode = request.param.split()

    async def connect(work, target):
        async with release.connect(target, mode) as client:
            await client.list_tools()
            await work(client)

    def run(work, server=None):
        server = server or library()
        with tracing(MCPInstrumentor) as telemetry:
            if transport == "http":
                with over_http(server) as url:
                    asyncio.run(connect(work, url))
            else:
                asyncio.run(connect(work, server))
        assert CANARY not in "".join(span.to_json() for span in telemetry.watch.unfiltered)
        assert not telemetry.watch.open
        return telemetry

    return run


def tools(telemetry):
    """The tool spans, outermost first."""
    found = [s for s in telemetry.spans if s.attributes.get("gen_ai.operation.name") == "execute_tool"]
    return sorted(found, key=lambda span: span.start_time)


def measured(telemetry):
    durations = [metric for metric in telemetry.metrics if metric.name == "gen_ai.execute_tool.duration"]
    return [
        (point.attributes["gen_ai.tool.name"], point.attributes.get("error.type"), point.count)
        for metric in durations
        for point in metric.data.data_points
    ]


def test_a_call_has_one_span_on_each_side_and_is_measured_once(use):
    telemetry = use(lambda client: client.call_tool("search", ARGUMENTS))
    sent, served = tools(telemetry)
    assert (sent.kind, served.kind) == (SpanKind.CLIENT, SpanKind.SERVER)
    assert (served.context.trace_id, served.parent.span_id) == (sent.context.trace_id, sent.context.span_id)
    assert sent.attributes["mcp.method.name"] == served.attributes["mcp.method.name"] == "tools/call"
    assert measured(telemetry) == [("search", None, 1)]
    assert {span.instrumentation_scope.name for span in telemetry.spans} == {"opentelemetry_prism"}


@pytest.mark.parametrize("mode", release.MODES)
def test_both_sides_name_their_connection_over_http(tracing, mode):
    async def work(url):
        async with release.connect(url, mode) as client:
            with prism.tool("search"):
                await client.call_tool("search", ARGUMENTS)

    with tracing(MCPInstrumentor) as telemetry, over_http(library()) as url:
        asyncio.run(work(url))
    assert {span.attributes["network.transport"] for span in telemetry.spans} == {"tcp"}
    sent, served = (span.attributes for span in tools(telemetry))
    assert f"http://{sent['server.address']}:{sent['server.port']}/mcp" == url
    assert served["client.address"] == "127.0.0.1"
    assert served["client.port"] != sent["server.port"]
    assert sent.get("mcp.session.id") == served.get("mcp.session.id")
    assert ("mcp.session.id" in sent) == (mode == "legacy")  # The later era has no sessions.


def test_a_call_in_memory_has_no_transport(tracing):
    async def work():
        async with release.connect(library()) as client:
            await client.call_tool("search", ARGUMENTS)

    with tracing(MCPInstrumentor) as telemetry:
        asyncio.run(work())
    assert {span.attributes.get("network.transport") for span in telemetry.spans} == {None}


@pytest.mark.parametrize(("name", "error_type"), [("broken", "tool_error"), ("refuse", "-32050")])
def test_a_failure_has_the_same_type_on_both_sides(use, name, error_type):
    async def work(client):
        with suppress(release.Error):
            assert (await client.call_tool(name, ARGUMENTS)).model_dump(by_alias=True)["isError"]

    telemetry = use(work)
    outcomes = [(span.status.is_ok, span.attributes["error.type"]) for span in tools(telemetry)]
    assert outcomes == [(False, error_type)] * 2
    assert measured(telemetry) == [(name, error_type, 1)]


@pytest.mark.parametrize("outer", ["broken", "mcp_library__broken"])
def test_a_tool_span_for_the_same_call_gets_the_attributes_and_the_error(use, outer):
    async def work(client):
        with suppress(RuntimeError), prism.tool(outer):
            await client.call_tool("broken", ARGUMENTS)
            raise RuntimeError(CANARY)

    telemetry = use(work)
    assert tree_of(tools(telemetry)) == f"execute_tool {outer}\n  tools/call broken\n"
    expected = {"mcp.method.name": "tools/call", "error.type": "tool_error", "prism.tool.status": "error"}
    for span in tools(telemetry):
        assert expected.items() <= span.attributes.items()
        assert not span.status.is_ok
    assert measured(telemetry) == [(outer, "tool_error", 1)]


def test_another_tool_that_uses_mcp_has_the_calls_as_children(use):
    async def work(client):
        with prism.tool("research"):
            await asyncio.gather(*(client.call_tool("search", ARGUMENTS) for _ in range(2)))

    call = "  execute_tool search\n    tools/call search\n"
    assert tree_of(tools(use(work))) == "execute_tool research\n" + call * 2


def test_a_span_opened_in_a_servers_tool_is_its_child(use):
    server = library()

    @server.tool()
    def count() -> int:
        with trace.get_tracer("app").start_as_current_span("query"):
            return 1

    telemetry = use(lambda client: client.call_tool("count"), server)
    assert "execute_tool count\n  tools/call count\n    query\n" in tree_of(telemetry.spans)


def test_a_missing_resource_has_its_code_on_each_side_and_its_uri_stays_out(use):
    async def work(client):
        with pytest.raises(release.Error):
            await client.read_resource(f"notes://{CANARY}/missing")

    reads = [span for span in use(work).spans if span.name == "resources/read"]
    assert SpanKind.SERVER in {span.kind for span in reads}
    for span in reads:
        assert span.attributes["rpc.status_code"] == release.MISSING_RESOURCE
        assert span.status.is_ok == (span.kind is SpanKind.SERVER and release.MISSING_RESOURCE == "-32602")


def test_an_unknown_request_is_not_the_servers_failure(use):
    async def work(client):
        with pytest.raises(release.Error):
            await client.complete({"type": "ref/prompt", "name": "greet"}, {"name": "query", "value": CANARY})

    spans = [span for span in use(work).spans if span.name == "completion/complete"]
    assert SpanKind.SERVER in {span.kind for span in spans}
    for span in spans:
        assert span.attributes["rpc.status_code"] == "-32601"
        assert span.status.is_ok == (span.kind is SpanKind.SERVER)


def test_both_sides_have_the_requests_id_and_the_server_has_the_protocols_version(tracing):
    async def work(url):
        async with release.connect(url) as client:
            await client.call_tool("search", ARGUMENTS)

    with tracing(MCPInstrumentor) as telemetry, over_http(library()) as url:
        asyncio.run(work(url))
    by_id = {span.context.span_id: span for span in telemetry.spans}
    served = [span for span in telemetry.spans if span.kind is SpanKind.SERVER]
    assert [span.name for span in served] == ["initialize", "tools/call search", "tools/list"]
    for span in served:
        assert (
            span.attributes["jsonrpc.request.id"]
            == by_id[span.parent.span_id].attributes["jsonrpc.request.id"]
        )
        assert span.attributes["mcp.protocol.version"].startswith("202")


def test_a_server_in_memory_works_in_the_session_of_each_call(tracing):
    async def work():
        with prism.session("at start"):
            async with release.connect(library()) as client:
                with prism.session("at call"):
                    await client.call_tool("search", ARGUMENTS)

    with tracing(MCPInstrumentor) as telemetry:
        asyncio.run(work())
    assert [(span.attributes["gen_ai.conversation.id"], span.links) for span in tools(telemetry)] == [
        ("at call", ())
    ] * 2


def test_a_call_that_names_no_trace_is_not_put_under_the_request_that_opened_its_session(tracing):
    inner = library().streamable_http_app()

    async def app(scope, receive, send):
        if scope["type"] != "http":
            return await inner(scope, receive, send)
        with trace.get_tracer("app").start_as_current_span(scope["method"]):
            return await inner(scope, receive, send)

    async def work(url):
        async with release.connect(url) as client:
            await client.call_tool("search", ARGUMENTS)

    usual = propagate.get_global_textmap()
    propagate.set_global_textmap(CompositePropagator([]))
    try:
        with (
            tracing(MCPInstrumentor) as telemetry,
            over_http(SimpleNamespace(streamable_http_app=lambda: app)) as url,
        ):
            asyncio.run(work(url))
    finally:
        propagate.set_global_textmap(usual)
    served = [span for span in telemetry.spans if span.kind is SpanKind.SERVER]
    assert len({span.context.trace_id for span in served}) == len(served) == 3


@pytest.mark.parametrize("traceparent", ["garbage", 7, [None], {"a": 1}])
def test_the_apps_own_meta_arrives_and_an_unreadable_trace_context_is_ignored(tracing, traceparent):
    server = library()

    @server.tool()
    def tenant(context: release.Context) -> str:
        return dict(context.request_context.meta)["tenant"]

    async def work():
        async with release.connect(server) as client:
            return await release.call_with_meta(
                client, "tenant", {"tenant": "acme", "traceparent": traceparent}
            )

    usual = propagate.get_global_textmap()
    for injecting in (usual, SimpleNamespace(extract=usual.extract, inject=lambda *_, **__: None)):
        propagate.set_global_textmap(injecting)
        try:
            with tracing(MCPInstrumentor) as telemetry:
                assert asyncio.run(work()).content[0].text == "acme"
        finally:
            propagate.set_global_textmap(usual)
        assert [span.name for span in tools(telemetry)] == ["execute_tool tenant", "tools/call tenant"]


def test_a_child_process_on_stdio_joins_the_trace_and_each_call_counts_once(receiver):
    source = f"""
        import asyncio, os, sys
        sys.path.insert(0, {ROOT!r})
        from mcp import StdioServerParameters
        from tests.support.mcp_releases import MODES, connect
        import opentelemetry_prism as prism

        settings = {{name: value for name, value in os.environ.items() if name.startswith("OTEL_")}}
        server = StdioServerParameters(
            command="opentelemetry-instrument", args=[sys.executable, "-c", {SERVE!r}], env=settings
        )

        async def main():
            with prism.agent("librarian"):
                async with connect(server, MODES[0]) as client:
                    await client.call_tool("search", {ARGUMENTS!r})
                    with prism.tool("library_broken"):
                        await client.call_tool("broken", {ARGUMENTS!r})

        asyncio.run(main())
    """
    result = run_app(source, OTEL_EXPORTER_OTLP_ENDPOINT=receiver.url)
    assert "opentelemetry-prism:" not in result.stderr
    requests = [span for span in receiver.spans if span.name != "invoke_agent librarian"]
    assert {otlp.attributes(span).get("network.transport") for span in requests} == {"pipe"}
    assert draw((span.name, span.span_id, span.parent_span_id) for span in receiver.spans) == sorted_tree(f"""
        invoke_agent librarian
          {release.GREETING}
            {release.GREETING}
          execute_tool search
            tools/call search
            tools/list
              tools/list
          execute_tool library_broken
            tools/call broken
    """)
    assert len({span.trace_id for span in receiver.spans}) == 1
    assert CANARY.encode() not in b"".join(request.body for request in receiver.requests)
    (run,) = otel_prism_json("runs")["runs"]
    assert (run["tool_calls"], run["errors"]) == (2, 1)
    assert run["tool_counts"] == {"search": 1, "library_broken": 1}
